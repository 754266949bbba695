# Daemons whose STREAMER_TOKEN is in secrets/token. Replace the [] with entries such as:
#
# - targets: ["192.0.2.10:9464"]
#   labels: {set: banks}
[]
