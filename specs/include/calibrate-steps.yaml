# Engine steps of Qwen3-32B from NVIDIA's aiconfigurator, each row beside its server's settings.
params:
  data: ../data/measured

stages:
  step_logs:
    kind: load
    path: ${data}/steps/tp{tp}_steps.csv
    format: table
    columns:
      prefills: ctx_requests
      prefill_tokens: ctx_tokens
      prefill_context: ctx_kv_tokens
      decodes: decode_requests
      decode_context: decode_kv_tokens
      step_ms: latency_ms
  step_servers:
    kind: configs
    # The logs do not name the GPU. It reads the weights at 5 TB/s, so it gets a B200's datasheet, but not its name.
    gpus:
      unnamed: {generation: blackwell, memory_gib: 178.3, bandwidth_tb_per_s: 7.7, tflops: 2250, link_gb_per_s: 1800, price_per_hour: 0, power_w: 1000}
    grid: {model: qwen3-32b, gpu: unnamed, tp: [1, 2, 4, 8]}
  steps:
    kind: join
    input: step_logs
    with: step_servers
    on: tp
