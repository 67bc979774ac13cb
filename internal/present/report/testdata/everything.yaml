# A small study that gives every picture of a simulation.
version: 1
name: everything
stages:
  load: {kind: generate, rate: 40, requests: 400, prefix: {tokens: 256, count: 3}}
  settled: {kind: converge, input: load}
  fleets:
    kind: configs
    grid: {model: llama-3.1-8b, gpu: h100, replicas: {from: 1, to: 3}, decode_replicas: {from: 1, to: 3}}
  runs: {kind: simulate, input: load, configs: fleets, keep_requests: true, slo: {request: ttft_ms <= 150 && tpot_ms <= 20, confidence: 0.5, sustained: false}}
  best: {kind: select, input: runs, minimize: cost_per_hour}
