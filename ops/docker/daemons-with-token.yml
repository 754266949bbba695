# The compose file's daemons, by service name.
- targets: ["streamer:9464"]
  labels: {set: demo}
