version: 1
name: old
stages:
  load: {kind: generate, rate: 40, requests: 200}
  fleets: {kind: configs, grid: {model: llama-3.1-8b, gpu: h100, replicas: [1, 2, 4]}}
  runs: {kind: simulate, input: load, configs: fleets, slo: {request: tpot_ms <= 25}}
  best: {kind: select, input: runs, minimize: cost_per_hour}
