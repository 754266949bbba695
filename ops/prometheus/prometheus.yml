# Paths are relative to this file. Prometheus notices changes to the two lists of daemons without a restart.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: streamer
    file_sd_configs:
      - files: [daemons.yml]

  - job_name: streamer-with-token
    authorization:
      credentials_file: secrets/token
    file_sd_configs:
      - files: [daemons-with-token.yml]
    relabel_configs:
      # The alerts and the dashboard know one job.
      - {target_label: job, replacement: streamer}
