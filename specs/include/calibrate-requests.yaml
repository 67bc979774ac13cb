# Per-request times from LLMServingSim's benchmarks, each row beside its server's settings.
params:
  data: ../data/measured

stages:
  request_logs:
    kind: load
    path: ${data}/requests/{run}/requests.jsonl
    format: table
  request_times:
    kind: derive
    input: request_logs
    columns:
      id: request_id
      # The file's arrival_time is on another clock than its other times.
      arrival_s: queued_ts
      input_tokens: input_toks
      output_tokens: output_toks
      ttft_ms: 1000 * (first_token_ts - queued_ts)
      e2e_ms: 1000 * (last_token_ts - queued_ts)
  request_servers:
    kind: configs
    base: {max_num_seqs: 128, max_num_batched_tokens: 2048, gpu_memory_utilization: 0.9}
    list:
      - {config: RTX4090_Llama-3.1-8B, model: llama-3.1-8b, gpu: rtx4090, max_num_seqs: 256, kv_blocks: 2588}
      - {config: RTXPRO6000_Llama-3.1-8B, model: llama-3.1-8b, gpu: rtxpro6000}
      - {config: RTXPRO6000_Qwen3-32B, model: qwen3-32b, gpu: rtxpro6000, tp: 2}
      - {config: RTXPRO6000_Qwen3-30B-A3B-Instruct-2507, model: qwen3-30b-a3b, gpu: rtxpro6000, dp: 2, expert_parallel: true}
  requests:
    kind: join
    input: request_times
    with: request_servers
    on: {run: config}
