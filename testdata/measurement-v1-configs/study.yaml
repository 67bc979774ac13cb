# The measurements beside this spec are in format 1, which recorded the defaults of its day with each config.
# Every later version must find and reuse them, so never record them again.
version: 1
name: study
stages:
  trace: {kind: load, path: trace.csv}
  fleets: {kind: configs, grid: {model: llama-3.1-8b, gpu: [h100, l40s], max_num_seqs: [64, 256]}}
  live:
    kind: replay
    input: trace
    configs: fleets
    launch:
      command: ["{runner}", serve, --port, "{port}", --gpu, "{gpu}", --max-num-seqs, "{max_num_seqs}"]
      ready_url: http://127.0.0.1:{port}/health
    max_send_lag_ms: 1000
    slo: {request: ttft_ms <= 2000}
  plain: {kind: configs, grid: {model: llama-3.1-8b, gpu: h100}}
  running:
    kind: replay
    input: trace
    configs: plain
    url: http://127.0.0.1:16831
    max_send_lag_ms: 1000
    reuse: true
    slo: {request: ttft_ms <= 2000}
