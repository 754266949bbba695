# promtool test rules ops/prometheus/alerts.test.yml
# Beside the series that fires, each case has some that must not, and a time before the holding period is over.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a daemon that stays down fires, but not one that restarts, nor another job
    interval: 1m
    input_series:
      - {series: 'up{job="streamer", set="banks", instance="a:9464"}', values: 1 0x10}
      - {series: 'up{job="streamer", set="cars", instance="b:9464"}', values: 1x5 0x1 1x4}
      - {series: 'up{job="node", instance="c:9100"}', values: 0x11}
    alert_rule_test:
      - {alertname: StreamerDown, eval_time: 5m}
      - alertname: StreamerDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamer, set: banks, instance: "a:9464"}
            exp_annotations:
              summary: The daemon for banks cannot be scraped
              description: a:9464 is stopped or unreachable, or it refuses the token.

  - name: a daemon that stays unhealthy fires, but not one that recovers
    interval: 1m
    input_series:
      - {series: 'streamer_healthy{set="banks", instance="a:9464"}', values: 1 0x15}
      - {series: 'streamer_healthy{set="cars", instance="b:9464"}', values: 0x7 1x8}
    alert_rule_test:
      - {alertname: StreamerUnhealthy, eval_time: 10m}
      - alertname: StreamerUnhealthy
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, set: banks, instance: "a:9464"}
            exp_annotations:
              summary: The daemon for banks is not doing its job
              description: http://a:9464/healthz says why.

  - name: a refused reload fires, unless it is mended at once
    interval: 1m
    input_series:
      - {series: 'streamer_settings_valid{set="banks"}', values: 1 0x10}
      - {series: 'streamer_settings_valid{set="cars"}', values: 1 0 0 1x8}
    alert_rule_test:
      - {alertname: StreamerReloadRefused, eval_time: 5m}
      - alertname: StreamerReloadRefused
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, set: banks}
            exp_annotations:
              summary: The daemon for banks refused its new settings
              description: It runs on the old ones, and would not start again. Its log names the mistake.

  - name: a source is silent by its own patience
    interval: 1m
    input_series:
      - {series: 'streamer_source_last_success_timestamp_seconds{set="banks", source="jetstream"}', values: 0x20}
      - {series: 'streamer_source_patience_seconds{set="banks", source="jetstream"}', values: 300x20}
      - {series: 'streamer_source_last_success_timestamp_seconds{set="banks", source="hourly"}', values: 0x20}
      - {series: 'streamer_source_patience_seconds{set="banks", source="hourly"}', values: 7200x20}
      - {series: 'streamer_source_last_success_timestamp_seconds{set="cars", source="jetstream"}', values: 0+60x20}
      - {series: 'streamer_source_patience_seconds{set="cars", source="jetstream"}', values: 300x20}
    alert_rule_test:
      - {alertname: StreamerSourceSilent, eval_time: 10m}
      - alertname: StreamerSourceSilent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, set: banks, source: jetstream}
            exp_annotations:
              summary: Source jetstream of banks is silent
              description: It last answered 15m 0s ago. Try its credentials with `streamer check`.

  - name: a cap that is reached again and again fires, but not a single burst
    interval: 1m
    input_series:
      - {series: 'streamer_source_cap_reached{set="banks", source="x"}', values: 1 0x8 1 0x8 1 0x8 1 0x8}
      - {series: 'streamer_source_cap_reached{set="cars", source="x"}', values: 1x3 0x36}
    alert_rule_test:
      - {alertname: StreamerCapReached, eval_time: 29m}
      - alertname: StreamerCapReached
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, set: banks, source: x}
            exp_annotations:
              summary: Source x of banks has reached its cap
              description: It is skipping posts. Raise `max_posts_per_day`, or check the credit of its account.

  - name: a sink that takes nothing fires, but not a slow one or an idle one
    interval: 1m
    input_series:
      - {series: 'streamer_sink_backlog_verdicts{set="banks", sink="webhook"}', values: 0+10x20}
      - {series: 'streamer_sink_verdicts_total{set="banks", sink="webhook"}', values: 50x20}
      - {series: 'streamer_sink_backlog_verdicts{set="banks", sink="slow"}', values: 0+10x20}
      - {series: 'streamer_sink_verdicts_total{set="banks", sink="slow"}', values: 0+5x20}
      - {series: 'streamer_sink_backlog_verdicts{set="banks", sink="idle"}', values: 0x20}
      - {series: 'streamer_sink_verdicts_total{set="banks", sink="idle"}', values: 50x20}
    alert_rule_test:
      - {alertname: StreamerSinkStuck, eval_time: 5m}
      - alertname: StreamerSinkStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, set: banks, sink: webhook}
            exp_annotations:
              summary: Sink webhook of banks is stuck
              description: 120 verdicts wait in the store. The log says why the sink takes none.

  # In the cases below, the change comes after eight and a half hours.
  - name: accuracy that falls fires, but not one that is always low, slips a little, or rises
    interval: 2m
    input_series:
      - {series: 'streamer_accuracy_ratio{set="fruit", company="apple"}', values: 0.9x254 0.7x90}
      - {series: 'streamer_accuracy_ratio{set="fruit", company="orange"}', values: 0.6x345}
      - {series: 'streamer_accuracy_ratio{set="fruit", company="blackberry"}', values: 0.9x254 0.85x90}
      - {series: 'streamer_accuracy_ratio{set="fruit", company="mango"}', values: 0.7x254 0.9x90}
    alert_rule_test:
      - {alertname: StreamerAccuracyFalling, eval_time: 9h20m}
      - alertname: StreamerAccuracyFalling
        eval_time: 9h40m
        exp_alerts:
          - exp_labels: {severity: warning, set: fruit, company: apple}
            exp_annotations:
              summary: Accuracy is falling for apple in fruit
              description: On random labels it is 18% below its week's mean. Review some posts.

  - name: an estimate that stays down fires, but not one that dips for an hour
    interval: 2m
    input_series:
      - {series: 'streamer_estimated_accuracy_ratio{set="fruit", company="apple"}', values: 0.9x254 0.68x90}
      - {series: 'streamer_estimated_accuracy_ratio{set="fruit", company="orange"}', values: 0.9x254 0.68x30 0.9x60}
    alert_rule_test:
      - {alertname: StreamerEstimatedAccuracyFalling, eval_time: 10h20m}
      - alertname: StreamerEstimatedAccuracyFalling
        eval_time: 10h40m
        exp_alerts:
          - exp_labels: {severity: info, set: fruit, company: apple}
            exp_annotations:
              summary: Verdicts are growing less sure for apple in fruit
              description: The estimate is 18% below its week's mean. Review some posts.

  - name: the active profile's overlap fires when it falls, but not the basic one's, one that is always zero, or a quiet company's
    interval: 2m
    input_series:
      - {series: 'streamer_profile_overlap_ratio{set="fruit", company="apple", profile="active"}', values: 0.8x254 0.25x90}
      - {series: 'streamer_profile_overlap_ratio{set="fruit", company="apple", profile="basic"}', values: 0.2x254 0x90}
      - {series: 'streamer_profile_overlap_ratio{set="fruit", company="orange", profile="active"}', values: 0x345}
      - {series: 'streamer_profile_overlap_ratio{set="fruit", company="lime", profile="active"}', values: 0.8x254 0.25x90}
      - {series: 'streamer_verdicts_total{set="fruit", company="apple", related="true"}', values: 0+5x345}
      - {series: 'streamer_verdicts_total{set="fruit", company="orange", related="true"}', values: 0+5x345}
      - {series: 'streamer_verdicts_total{set="fruit", company="lime", related="true"}', values: 0x10 16x335}
    alert_rule_test:
      - {alertname: StreamerOverlapFalling, eval_time: 10h20m}
      - alertname: StreamerOverlapFalling
        eval_time: 10h40m
        exp_alerts:
          - exp_labels: {severity: info, set: fruit, company: apple, profile: active}
            exp_annotations:
              summary: The stream is moving away from the profile of apple in fruit
              description: Overlap is 35.71% of its week's mean. Add keywords or labels.

  - name: a steady source that stops fires after two hours, but not a quiet one, a daily one, or a young one
    interval: 2m
    input_series:
      - {series: 'streamer_source_posts_total{set="fruit", source="file"}', values: 0+2x600 1200x120}
      - {series: 'streamer_source_posts_total{set="fruit", source="steady"}', values: 0+2x721}
      - {series: 'streamer_source_posts_total{set="fruit", source="quiet"}', values: 0x100 1x300 2x320}
      - {series: 'streamer_source_posts_total{set="fruit", source="daily"}', values: 0x60 500x660}
      - {series: 'streamer_source_posts_total{set="young", source="file"}', values: _x570 0+50x30 1500x120}
    alert_rule_test:
      - {alertname: StreamerSourceDry, eval_time: 21h50m}
      - alertname: StreamerSourceDry
        eval_time: 22h30m
        exp_alerts:
          - exp_labels: {severity: warning, set: fruit, source: file}
            exp_annotations: &dry
              summary: Source file of fruit has stopped bringing posts
              description: It used to bring them steadily. Check whatever feeds it, and its search terms.

  - name: a file that grows once a day fires when a day is missed
    interval: 2m
    input_series:
      - {series: 'streamer_source_posts_total{set="fruit", source="file"}', values: 0x30 500x830}
    alert_rule_test:
      - {alertname: StreamerSourceDry, eval_time: 26h}
      - alertname: StreamerSourceDry
        eval_time: 27h30m
        exp_alerts:
          - exp_labels: {severity: warning, set: fruit, source: file}
            exp_annotations: *dry

  - name: real mentions fire when they spike, but not the fruit's flood, a quiet company's few, or a young daemon's
    interval: 2m
    input_series:
      - {series: 'streamer_mentions_total{set="fruit", company="apple", related="true"}', values: 0+1x780 790+10x30}
      - {series: 'streamer_mentions_total{set="fruit", company="apple", related="false"}', values: 0+1x811}
      - {series: 'streamer_mentions_total{set="fruit", company="orange", related="true"}', values: 0+1x780 790+10x30}
      - {series: 'streamer_mentions_total{set="fruit", company="orange", related="false"}', values: 0+1x780 880+100x30}
      - {series: 'streamer_mentions_total{set="fruit", company="lime", related="true"}', values: 0x780 12x30}
      - {series: 'streamer_mentions_total{set="fruit", company="lime", related="false"}', values: 0x811}
      - {series: 'streamer_mentions_total{set="young", company="kiwi", related="true"}', values: _x600 0x180 10+10x30}
      - {series: 'streamer_mentions_total{set="young", company="kiwi", related="false"}', values: _x600 0x211}
    alert_rule_test:
      - {alertname: StreamerMentionsSpiking, eval_time: 26h}
      - alertname: StreamerMentionsSpiking
        eval_time: 26h50m
        exp_alerts:
          - exp_labels: {severity: warning, set: fruit, company: apple}
            exp_annotations:
              summary: Mentions of apple in fruit are spiking
              description: The last hour had over three times as many as a busy hour of the past week.
