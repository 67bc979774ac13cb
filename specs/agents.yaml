# yaml-language-server: $schema=../schemas/study.json
# For agents with long sessions, how many GPUs do a cache-aware router and a CPU cache tier save?
#   runner run specs/agents.yaml --set pause_s=60
version: 1
name: agents
seed: 1
params:
  rate: 4 # turns per second
  pause_s: 20 # the mean time that a tool or a person takes between turns

stages:
  traffic: # each turn repeats its session so far, and waits for the reply before it
    kind: generate
    rate: ${rate}
    duration_s: 1800
    prefix: {tokens: 6144, count: 4}
    sessions:
      turns: {mean: 10, std: 5, max: 24}
      think_time_s: ${pause_s}
    input_tokens: {mean: 1500, std: 1200, max: 6000}
    output_tokens: {mean: 250, std: 150, max: 1000}
    block_tokens: 256
  fleets:
    kind: configs
    grid:
      model: llama-3.3-70b
      quantization: fp8
      gpu: h100
      tp: 2
      replicas: {from: 1, to: 48}
      router: [least_loaded, session_affine, llm_d, dynamo]
      kv_offload_gib: [0, 256]
  runs:
    kind: simulate
    input: traffic
    configs: fleets
    search: replicas
    slo: {request: ttft_ms <= 3000 + input_tokens / 5 && tpot_ms <= 50}
  each:
    kind: select
    input: runs
    minimize: cost_per_hour
    per: [router, kv_offload_gib]
  best:
    kind: select
    input: each
    minimize: cost_per_hour
