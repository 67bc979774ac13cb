# A Study Runner timing profile, for the timing option of simulate. docs/accuracy.md explains it.
version: 1
entries:
  - coefficients:
      weight_read: 1.173
      matmul: 1.279
      kv_read: 1.072
      attention: 2.063
      link: 2.292
      group_read: 0.05575
      mixed_read: 0.3707
      sampling: 58.65
      step_us: 509.8
      layer_us: 41.07
      prefill_layer_us: 43.99
      hop_us: 1.995
      sequence_us: 11.22
      front_end_ms: 7.439
  - gpu: h100
    measured: [llama, mixtral, tensor_parallelism]
    assumed: [attention, mixed_read, sampling, step_us, prefill_layer_us]
    coefficients:
      weight_read: 1.088
      matmul: 1.517
      kv_read: 1.011
      attention: 2.063
      link: 1.496
      group_read: 0.03873
      mixed_read: 0.3707
      sampling: 58.65
      step_us: 509.8
      layer_us: 37.55
      prefill_layer_us: 43.99
      hop_us: 3.894
      sequence_us: 10.11
      front_end_ms: 6.122
  - gpu: a100
    measured: [llama, qwen3, tensor_parallelism]
    assumed: [matmul, attention, group_read, mixed_read, sampling, step_us, layer_us, prefill_layer_us, sequence_us]
    coefficients:
      weight_read: 1.347
      matmul: 1.279
      kv_read: 1.233
      attention: 2.063
      link: 1.844
      group_read: 0.05575
      mixed_read: 0.3707
      sampling: 58.65
      step_us: 509.8
      layer_us: 41.07
      prefill_layer_us: 43.99
      hop_us: 0
      sequence_us: 11.22
      front_end_ms: 8.703
  - gpu: l40s
    measured: [qwen3]
    assumed: [matmul, attention, link, group_read, mixed_read, sampling, step_us, layer_us, prefill_layer_us, hop_us, sequence_us, front_end_ms]
    coefficients:
      weight_read: 1.204
      matmul: 1.279
      kv_read: 1.177
      attention: 2.063
      link: 2.292
      group_read: 0.05575
      mixed_read: 0.3707
      sampling: 58.65
      step_us: 509.8
      layer_us: 41.07
      prefill_layer_us: 43.99
      hop_us: 1.995
      sequence_us: 11.22
      front_end_ms: 7.439
  - gpu: rtx4090
    measured: [llama]
    assumed: [kv_read, attention, link, group_read, mixed_read, sampling, step_us, layer_us, prefill_layer_us, hop_us, sequence_us, front_end_ms]
    coefficients:
      weight_read: 1.031
      matmul: 1.048
      kv_read: 1.072
      attention: 2.063
      link: 2.292
      group_read: 0.05575
      mixed_read: 0.3707
      sampling: 58.65
      step_us: 509.8
      layer_us: 41.07
      prefill_layer_us: 43.99
      hop_us: 1.995
      sequence_us: 11.22
      front_end_ms: 7.439
  - gpu: rtxpro6000
    measured: [llama, qwen3, tensor_parallelism]
    assumed: [attention, group_read, mixed_read, sampling, step_us, layer_us, prefill_layer_us, hop_us, sequence_us, front_end_ms]
    coefficients:
      weight_read: 1.178
      matmul: 1.22
      kv_read: 0.8288
      attention: 2.063
      link: 4.517
      group_read: 0.05575
      mixed_read: 0.3707
      sampling: 58.65
      step_us: 509.8
      layer_us: 41.07
      prefill_layer_us: 43.99
      hop_us: 1.995
      sequence_us: 11.22
      front_end_ms: 7.439
  - gpu: unnamed
    measured: [qwen3, tensor_parallelism]
    assumed: [group_read, mixed_read, sampling, step_us, front_end_ms]
    coefficients:
      weight_read: 1.214
      matmul: 1.552
      kv_read: 1.252
      attention: 2.086
      link: 2.008
      group_read: 0.05575
      mixed_read: 0.3707
      sampling: 58.65
      step_us: 509.8
      layer_us: 43.05
      prefill_layer_us: 50.16
      hop_us: 0
      sequence_us: 12.1
      front_end_ms: 7.439
