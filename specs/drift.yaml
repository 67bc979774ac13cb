# yaml-language-server: $schema=../schemas/study.json
# Does the deployed answer still hold? This exits with 3 once production's traffic or latency has moved so far
# that the fleet misses its SLO, or is much larger than it need be.
#   runner run specs/drift.yaml
#   runner run specs/drift.yaml --set growth=3
# The sample metrics are of a simulated fleet. For your own, see docs/observe.md.
version: 1
name: drift
seed: 1
params:
  metrics: data/metrics.json
  model: llama-3.1-8b # the answer that is deployed
  gpu: l40s
  tp: 1
  replicas: 2
  slo:
    request: ttft_ms <= 1000 + input_tokens / 4 && tpot_ms <= 50
    attainment: 0.95
  growth: 1           # the traffic that it must take, over today's
  most_spare: 2       # it is too large with over this many times the replicas that it needs

stages:
  metrics:
    kind: observe
    path: ${metrics}  # in CI: url, selector, `from: now-1d` and `step_s: 300`
  busiest:
    kind: select
    input: metrics
    where: rate > 0
    maximize: rate * (input_tokens_mean + output_tokens_mean)
    top: 6
  grown:
    kind: derive
    input: busiest
    columns: {rate: rate * params.growth}
  traffic:
    kind: generate
    input: grown
    block_tokens: 64
  deployed:
    kind: configs
    grid: {model: "${model}", gpu: "${gpu}", tp: "${tp}", replicas: "${replicas}"}
  timing:             # how fast the servers are today
    kind: fit
    input: metrics
    configs: deployed

  today:
    kind: simulate
    input: traffic
    configs: deployed
    timing: timing
    slo: ${slo}
  holds:
    kind: assert
    input: today
    that: meets_slo
    message: the deployed fleet no longer meets its SLO; size it again

  sizes:
    kind: configs
    grid: {model: "${model}", gpu: "${gpu}", tp: "${tp}", replicas: {from: 1, to: "${replicas}"}}
  needed:
    kind: simulate
    input: traffic
    configs: sizes
    timing: timing
    search: replicas
    slo: ${slo}
  lean:
    kind: assert
    input: needed
    that: "!meets_slo || replicas * params.most_spare >= params.replicas"
    message: far fewer replicas would now do; size the fleet again
