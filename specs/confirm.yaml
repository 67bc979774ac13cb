# yaml-language-server: $schema=../schemas/study.json
# Simulation proposes and a measurement decides: simulate a grid, replay the finalists, fit the
# simulator to what was measured, simulate again with the smaller error that leaves, and select.
#   runner run specs/confirm.yaml
# No benchmark has measured this model on these GPUs, so the first answer carries a spare margin,
# which the measurement then removes. As it stands the study takes about a minute and needs no GPU,
# since `runner serve` plays each finalist. For real ones, make the window some minutes long and
# launch your own server: see docs/live.md.
version: 1
name: confirm
seed: 1
params:
  trace: data/chat.csv
  rate: 30            # requests per second
  window_s: 30        # how long each finalist is measured; a verdict takes 8 times the mean latency
  # To see a confirmation fail, add --gpu a100 at the end: the H100 finalist then runs slower than predicted.
  server: ["{runner}", serve, --port, "{port}", --model, "{model}", --gpu, "{gpu}", --tp, "{tp}", --replicas, "{replicas}"]
  max_send_lag_ms: 100  # a client that is later than this makes a probe invalid
  slo:
    request: ttft_ms <= 500 + input_tokens / 8 && tpot_ms <= 30
    attainment: 0.95

stages:
  trace:
    kind: load
    path: ${trace}
  peak:
    kind: rescale
    input: trace
    rate: ${rate}
  fleets:
    kind: configs
    grid:
      model: gpt-oss-20b
      gpu: [a100, h100]
      tp: [1, 2]
      replicas: {from: 1, to: 8}
    gpus:             # put your own prices here
      a100: {price_per_hour: 1.80}
      h100: {price_per_hour: 3.00}
  proposed:
    kind: simulate
    input: peak
    configs: fleets
    slo: ${slo}
  unmeasured:         # what you would buy with no measurement
    kind: select
    input: proposed
    minimize: cost_per_hour
  finalists:          # each GPU's cheapest fleet that a narrower error may let win
    kind: select
    input: proposed
    where: meets_slo || (confidence ?? 0) >= 0.7
    per: gpu
    minimize: [cost_per_hour, e2e_ms_p50]

  window:
    kind: window
    input: peak
    to_s: ${window_s}
  predicted:          # on the very requests that are measured
    kind: simulate
    input: window
    configs: finalists
    slo: ${slo}
  measured:           # each row also has the prediction, as predicted_*
    kind: replay
    input: window
    configs: predicted
    launch:
      command: ${server}
      ready_url: http://127.0.0.1:{port}/health
    max_send_lag_ms: ${max_send_lag_ms}
    slo: ${slo}

  timing:
    kind: fit
    input: measured.requests
    configs: finalists
  calibrated:
    kind: simulate
    input: peak
    configs: fleets
    timing: timing
    slo: ${slo}
  compared:           # every candidate's figures and, for the finalists, *_measured
    kind: join
    input: calibrated
    with: measured
    on: config_id
    how: left
    suffix: _measured
  best:               # a measurement overrules its prediction, and lowers the confidence of related ones
    kind: select
    input: compared
    minimize: cost_per_hour
