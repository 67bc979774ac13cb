# yaml-language-server: $schema=../schemas/study.json
# Which fleet serves this chat traffic within its SLO at least cost?
#   runner run specs/quickstart.yaml
#   runner run specs/quickstart.yaml --set rate=200
version: 1
name: quickstart
seed: 1
params:
  rate: 60            # requests per second

stages:
  trace:              # for traffic of your own: {kind: load, path: requests.csv}
    kind: generate
    rate: ${rate}
    requests: 12000
    input_tokens: {mean: 1200, std: 900, max: 12000}
    output_tokens: {mean: 250, std: 180, max: 2000}
  usable:
    kind: filter
    input: trace
    where: input_tokens + output_tokens <= 8192
  parts:
    kind: split
    input: usable
  settled:            # checks that the trace is long enough to be typical of itself
    kind: converge
    input: parts
  workload:
    kind: summarize
    input: parts
    by: [split]
    columns: [input_tokens, output_tokens]
  fleets:
    kind: configs
    grid:
      model: gpt-oss-120b
      gpu: [a100, h100, h200]
      tp: auto        # the values worth trying
      replicas: auto
      router: auto
    gpus:             # put your own prices here
      a100: {price_per_hour: 1.80}
      h100: {price_per_hour: 3.00}
      h200: {price_per_hour: 4.00}
  runs:
    kind: simulate
    input: parts
    configs: fleets
    search: cheapest
    slo:
      request: ttft_ms <= 500 && tpot_ms <= 30
      attainment: 0.95
  best:
    kind: select
    input: runs
    minimize: cost_per_hour
