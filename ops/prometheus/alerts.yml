groups:
  - name: streamer-daemon
    rules:
      - alert: StreamerDown
        expr: up{job="streamer"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The daemon for {{ $labels.set }} cannot be scraped"
          description: "{{ $labels.instance }} is stopped or unreachable, or it refuses the token."

      - alert: StreamerUnhealthy
        expr: streamer_healthy == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The daemon for {{ $labels.set }} is not doing its job"
          description: "http://{{ $labels.instance }}/healthz says why."

      - alert: StreamerReloadRefused
        expr: streamer_settings_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The daemon for {{ $labels.set }} refused its new settings"
          description: "It runs on the old ones, and would not start again. Its log names the mistake."

      # Each source states its own patience, since a stream and an hourly poll fall silent at different speeds.
      - alert: StreamerSourceSilent
        expr: time() - streamer_source_last_success_timestamp_seconds > streamer_source_patience_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} of {{ $labels.set }} is silent"
          description: "It last answered {{ $value | humanizeDuration }} ago. Try its credentials with `streamer check`."

      # A cap is spread over the day, so the gauge goes on and off. The window bridges the pauses.
      - alert: StreamerCapReached
        expr: max_over_time(streamer_source_cap_reached[15m]) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} of {{ $labels.set }} has reached its cap"
          description: "It is skipping posts. Raise `max_posts_per_day`, or check the credit of its account."

      - alert: StreamerSinkStuck
        expr: streamer_sink_backlog_verdicts > 0 and rate(streamer_sink_verdicts_total[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} of {{ $labels.set }} is stuck"
          description: "{{ $value | humanize }} verdicts wait in the store. The log says why the sink takes none."

  # Some names are harder than others, so each company is compared with its own past week. Sampling that week by the
  # hour, and evaluating less often, keeps these cheap for thousands of companies.
  - name: streamer-companies
    interval: 2m
    rules:
      # A source can answer, and still bring nothing. A steady one is missed after two hours, and any other after a day.
      - alert: StreamerSourceDry
        expr: |
          increase(streamer_source_posts_total[2h]) == 0
            and quantile_over_time(0.2, increase(streamer_source_posts_total[2h])[7d:1h] offset 2h) >= 10
            and streamer_source_posts_total offset 6h
          or increase(streamer_source_posts_total[26h]) == 0
            and increase(streamer_source_posts_total[7d]) >= 100
            and streamer_source_posts_total offset 26h
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.source }} of {{ $labels.set }} has stopped bringing posts"
          description: "It used to bring them steadily. Check whatever feeds it, and its search terms."

      # A flood of the name's other sense lets some through by mistake, so a fifth of the noise is not counted.
      - alert: StreamerMentionsSpiking
        expr: |
          (
            increase(streamer_mentions_total{related="true"}[1h])
              - ignoring (related) 0.2 * increase(streamer_mentions_total{related="false"}[1h]) >= 30
          ) > ignoring (related)
            3 * quantile_over_time(0.9, increase(streamer_mentions_total{related="true"}[1h])[7d:1h] offset 1h)
          and ignoring (related) streamer_mentions_total{related="true"} offset 1d
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Mentions of {{ $labels.company }} in {{ $labels.set }} are spiking"
          description: "The last hour had over three times as many as a busy hour of the past week."

      - alert: StreamerAccuracyFalling
        expr: avg_over_time(streamer_accuracy_ratio[7d:1h]) - streamer_accuracy_ratio > 0.1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Accuracy is falling for {{ $labels.company }} in {{ $labels.set }}"
          description: "On random labels it is {{ $value | humanizePercentage }} below its week's mean. Review some posts."

      # Measured accuracy moves only while someone labels. The estimate moves with every post.
      - alert: StreamerEstimatedAccuracyFalling
        expr: avg_over_time(streamer_estimated_accuracy_ratio[7d:1h]) - streamer_estimated_accuracy_ratio > 0.1
        for: 2h
        labels: {severity: info}
        annotations:
          summary: "Verdicts are growing less sure for {{ $labels.company }} in {{ $labels.set }}"
          description: "The estimate is {{ $value | humanizePercentage }} below its week's mean. Review some posts."

      - alert: StreamerOverlapFalling
        expr: |
          streamer_profile_overlap_ratio{profile="active"}
            / avg_over_time(streamer_profile_overlap_ratio{profile="active"}[7d:1h]) < 0.7
          and ignoring (profile) sum without (related) (increase(streamer_verdicts_total[1d] offset 2h)) >= 300
        for: 2h
        labels: {severity: info}
        annotations:
          summary: "The stream is moving away from the profile of {{ $labels.company }} in {{ $labels.set }}"
          description: "Overlap is {{ $value | humanizePercentage }} of its week's mean. Add keywords or labels."
