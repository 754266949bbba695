# Daemons on this machine that have no token. Each needs a `set` of its own, which names its companies.
- targets: ["127.0.0.1:9464"]
  labels: {set: demo}
