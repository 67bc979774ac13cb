# Published benchmark points: a row is one server at one load. docs/accuracy.md gives the sources.
params:
  data: ../data/measured

stages:
  benchmark_logs:
    kind: load
    path: ${data}/benchmarks.csv
    format: table
  benchmark_points:
    kind: derive
    input: benchmark_logs
    number: {position: []}
    columns:
      row: position + 1
      shape: string(input_tokens) + " to " + string(output_tokens)
      remarks: flags ?? ""
      # These are predicted, but move no coefficient and count in no headline figure.
      set_aside: >-
        source == "ix-long" ? "medians only" :
        remarks contains "suspect_slow" ? "far slower than like measurements" :
        remarks contains "clients_idle" ? "idle clients" :
        remarks contains "little_inexact" ? "inconsistent figures" : ""
      stalled: remarks contains "ttft_stall" || ttft_ms_mean > 4 * ttft_ms_p50
  benchmarks:
    kind: derive
    input: benchmark_points
    columns:
      split: 'set_aside == "" ? "train" : "test"'
      fit_weight: 'remarks contains "few_waves" || remarks contains "all_at_once" || remarks contains "cache_may_be_warm" ? 0.5 : 1'
      # A stall of the server says nothing of its speed, so that TTFT is left out.
      ttft_ms_mean: 'stalled ? nil : ttft_ms_mean'
      ttft_ms_p50: 'stalled ? nil : ttft_ms_p50'
      # What the sources leave unsaid is taken to be as their benchmark usually is.
      requests: requests ?? (10 * concurrency)
      length_spread: string(length_spread) ?? "0.95"
      kv_cache_dtype: 'kv_cache_dtype ?? (quantization == "nvfp4" ? "fp8" : "auto")'
      # SGLang's own rule leaves almost no cache beside so large a chunk, and InferenceMAX's scripts set this.
      gpu_memory_utilization: 'gpu_memory_utilization ?? (engine == "sglang" && max_num_batched_tokens >= 32768 ? 0.82 : nil)'
      admission_interval: 'layout != nil ? 1 : engine == "sglang" ? int(stream_interval ?? 1) : engine == "trtllm" && dp > 1 ? 50 : 1'
    drop: [launch, gpus]
