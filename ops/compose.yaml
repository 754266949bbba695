# docker compose -f ops/compose.yaml up --build
#
# Dashboard:    http://localhost:3000
# Review page:  http://localhost:9464, with the token from
#               docker compose -f ops/compose.yaml exec streamer cat /var/lib/streamer-token/token
name: streamer

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # it rotates, which the default does not

services:
  streamer:
    <<: *confined
    build: {context: .., dockerfile: ops/docker/Dockerfile}
    ports: ["127.0.0.1:${STREAMER_PORT:-9464}:9464"]
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 60s
    volumes:
      - state:/var/lib/streamer
      - models:/var/cache/streamer
      - token:/var/lib/streamer-token

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    depends_on: [streamer]
    group_add: ["10001"]  # to read the token
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - ./docker/daemons-with-token.yml:/etc/prometheus/daemons-with-token.yml:ro
      - token:/etc/prometheus/secrets:ro
      - metrics:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    depends_on: [prometheus]
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      # Anyone on this machine may look. There is no account, and so no default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      # A site that points its own name at this machine is sent away.
      GF_SERVER_ENFORCE_DOMAIN: "true"
      GF_SERVER_ROOT_URL: http://localhost:${GRAFANA_PORT:-3000}/
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamer.json
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  state:
  models:
  token:
  metrics:
