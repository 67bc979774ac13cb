# yaml-language-server: $schema=../schemas/study.json
# What does autoscaling save over a week, if every hour must meet the SLO and a replica takes minutes to start?
#   runner run specs/week.yaml --set growth=3
#   runner show specs/week.yaml policies.scaling
version: 1
name: week
seed: 1
params:
  growth: 1 # multiplies the requests, and keeps the daily shape
  startup_s: 300

stages:
  recorded: # put a `load` of your own week here
    kind: generate
    input_tokens: {mean: 6000, std: 4000, max: 24000}
    output_tokens: {mean: 300, std: 200, max: 2000}
    phases:
      - &night {rate: 0.05, duration_s: 21600}
      - &morning {rate: 0.05, end_rate: 1.2, duration_s: 14400}
      - &day {rate: 1.2, duration_s: 21600}
      - &evening {rate: 1.2, end_rate: 0.05, duration_s: 28800}
      - *night
      - *morning
      - *day
      - *evening
      - *night
      - *morning
      - *day
      - *evening
      - *night
      - *morning
      - *day
      - *evening
      - *night
      - *morning
      - *day
      - *evening
      - {rate: 0.15, duration_s: 172800} # the weekend
  traffic:
    kind: rescale
    input: recorded
    speedup: ${growth}
    keep_times: true
  fleets:
    kind: configs
    grid:
      model: qwen3-32b
      gpu: a100
      tp: 2
      router: least_loaded
      autoscale:
        - {policy: hpa, target: auto, startup_s: "${startup_s}"}
        - {policy: schedule, schedule: auto, startup_s: "${startup_s}"}
  policies:
    kind: simulate
    input: traffic
    configs: fleets
    slo:
      request: ttft_ms <= 2000 + input_tokens / 2 && tpot_ms <= 60
      window_s: 3600
  best:
    kind: select
    input: policies
    minimize: cost_per_hour
