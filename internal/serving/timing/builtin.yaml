# A Study Runner timing profile, for the timing option of simulate. docs/timing.md explains it.
version: 2
errors:
  any:
    calibrated:
      decode: 0.06776
      prefill: 0.2384
      cache: 0.02
    measured:
      decode: 0.1088
      prefill: 0.4733
      cache: 0.02
    new_combination:
      decode: 0.1439
      prefill: 0.4911
      cache: 0.02
    new_model:
      decode: 0.1498
      prefill: 0.5014
      cache: 0.04
  sglang experts:
    calibrated:
      decode: 0.1051
      prefill: 0.4395
      cache: 0.02
    measured:
      decode: 0.2851
      prefill: 0.7899
      cache: 0.02
    new_combination:
      decode: 0.3075
      prefill: 0.7899
      cache: 0.02
    new_model:
      decode: 0.3101
      prefill: 0.7899
      cache: 0.04
  trtllm dense:
    calibrated:
      decode: 0.05603
      prefill: 0.3825
      cache: 0.02
    measured:
      decode: 0.0817
      prefill: 0.5961
      cache: 0.02
    new_combination:
      decode: 0.1232
      prefill: 0.5961
      cache: 0.02
    new_model:
      decode: 0.1343
      prefill: 0.6208
      cache: 0.04
  trtllm experts:
    calibrated:
      decode: 0.08513
      prefill: 0.1746
      cache: 0.02
    measured:
      decode: 0.08513
      prefill: 0.4186
      cache: 0.02
    new_combination:
      decode: 0.08863
      prefill: 0.4426
      cache: 0.02
    new_model:
      decode: 0.1041
      prefill: 0.4451
      cache: 0.04
  vllm dense:
    calibrated:
      decode: 0.05649
      prefill: 0.205
      cache: 0.02
    measured:
      decode: 0.0826
      prefill: 0.2464
      cache: 0.02
    new_combination:
      decode: 0.1536
      prefill: 0.2758
      cache: 0.02
    new_model:
      decode: 0.1536
      prefill: 0.3083
      cache: 0.04
  vllm experts:
    calibrated:
      decode: 0.05731
      prefill: 0.1225
      cache: 0.02
    measured:
      decode: 0.09573
      prefill: 0.3265
      cache: 0.02
    new_combination:
      decode: 0.1084
      prefill: 0.3556
      cache: 0.02
    new_model:
      decode: 0.1084
      prefill: 0.3558
      cache: 0.04
entries:
  - coefficients: {weight_read: 1.15, matmul: 1.4, expert_read: 1.25, expert_matmul: 3, serial: 0.7, imbalance: 0.6, skew: 0.3, activations: 12, expert_activations: 6, kv_read: 1.15, fp8_kv_read: 1.1, group_read: 0.02, mixed_read: 0.15, latent_matmul: 2, attention: 2, state_read: 1.5, state_matmul: 20, link: 1.6, hop_us: 2.5, exchange: 1.5, exchange_us: 50, sampling: 20, step_us: 400, sequence_us: 10, sequence_layer_us: 0.1, prompt_us: 200, draft_us: 500, layer_us: 20, wide_layer_us: 25, expert_layer_us: 45, window_layer_us: 5, latent_layer_us: 15, sparse_layer_us: 100, recurrent_layer_us: 50, prefill_layer_us: 30, layer_floor_us: 300, expert_floor_us: 600, front_end_ms: 6, input_token_us: 3, response_steps: 0.5, draft_scale: 1.1, step_scale: 1, prefill_scale: 1}
    factors: {weight_read: 1.075, matmul: 1.163, expert_read: 0.9985, expert_matmul: 1.123, serial: 0.7924, imbalance: 1.086, skew: 0.7351, activations: 1.088, expert_activations: 1.562, kv_read: 1.13, fp8_kv_read: 1.219, group_read: 0.9113, mixed_read: 1.203, latent_matmul: 0.7952, attention: 0.805, state_read: 0.9562, state_matmul: 1.042, link: 1.059, hop_us: 0.6573, exchange: 1.413, exchange_us: 1.191, sampling: 1.171, step_us: 0.9235, sequence_us: 0.6772, sequence_layer_us: 0.8134, prompt_us: 1.031, draft_us: 0.7629, layer_us: 1.161, wide_layer_us: 1.051, expert_layer_us: 0.6641, window_layer_us: 0.9731, latent_layer_us: 0.9607, sparse_layer_us: 0.8442, recurrent_layer_us: 0.8945, prefill_layer_us: 0.8515, layer_floor_us: 2.168, expert_floor_us: 1.459, front_end_ms: 0.6768, input_token_us: 1.19, response_steps: 0.8284, draft_scale: 1.029}
  - engine: vllm
    factors: {weight_read: 0.9968, matmul: 1.034, expert_read: 0.9925, expert_matmul: 1.039, serial: 0.9551, imbalance: 1.021, skew: 0.9776, activations: 1.01, expert_activations: 1.088, kv_read: 1.021, fp8_kv_read: 1.05, group_read: 0.9877, mixed_read: 1.032, attention: 1.081, state_read: 0.9883, state_matmul: 1.001, link: 1.026, hop_us: 0.9637, exchange: 0.9991, sampling: 1.041, step_us: 0.986, sequence_us: 0.8264, sequence_layer_us: 0.9002, prompt_us: 0.9892, layer_us: 0.9505, wide_layer_us: 1.191, expert_layer_us: 0.7994, window_layer_us: 0.9943, latent_layer_us: 0.9965, sparse_layer_us: 1.029, recurrent_layer_us: 0.9473, prefill_layer_us: 0.899, layer_floor_us: 1.111, expert_floor_us: 0.6637, front_end_ms: 0.6395, input_token_us: 1.183, response_steps: 0.6043, draft_scale: 1.011}
  - engine: sglang
    factors: {weight_read: 1.011, matmul: 1.011, expert_read: 1.014, expert_matmul: 1.001, serial: 1.014, imbalance: 0.9272, skew: 0.9826, activations: 1.003, expert_activations: 1.088, kv_read: 1.059, fp8_kv_read: 1.049, group_read: 1.004, latent_matmul: 1.028, attention: 1.005, state_read: 1.004, state_matmul: 1.006, link: 1.018, hop_us: 0.9775, exchange: 1.05, exchange_us: 1.023, sampling: 1.048, step_us: 1.018, sequence_us: 1.165, sequence_layer_us: 1.066, prompt_us: 1.004, draft_us: 0.9981, layer_us: 1.098, wide_layer_us: 1.029, expert_layer_us: 1.203, window_layer_us: 1.016, latent_layer_us: 0.8706, sparse_layer_us: 0.9092, recurrent_layer_us: 1.011, prefill_layer_us: 1.008, layer_floor_us: 1.161, expert_floor_us: 1.613, front_end_ms: 1.029, input_token_us: 1.084, response_steps: 1.046, draft_scale: 1.151}
  - engine: trtllm
    factors: {matmul: 0.9723, expert_read: 0.9938, expert_matmul: 0.9738, serial: 0.9923, imbalance: 1.071, skew: 0.9885, activations: 1.001, expert_activations: 0.9096, kv_read: 0.9444, fp8_kv_read: 0.9386, group_read: 0.9919, latent_matmul: 0.9351, attention: 0.8844, link: 0.9713, hop_us: 0.9614, exchange: 1.036, exchange_us: 1.021, sampling: 0.9748, step_us: 0.966, sequence_us: 0.8941, sequence_layer_us: 0.9617, prompt_us: 1.018, draft_us: 0.9021, layer_us: 1.016, wide_layer_us: 0.8312, expert_layer_us: 0.8875, window_layer_us: 0.9797, latent_layer_us: 1.134, prefill_layer_us: 1.036, layer_floor_us: 1.021, expert_floor_us: 1.096, front_end_ms: 1.023, input_token_us: 0.9283, response_steps: 1.286, draft_scale: 0.8632}
  - format: int4
    factors: {weight_read: 1.032, matmul: 0.9933, expert_read: 1.107, expert_matmul: 1.002}
  - format: fp8
    factors: {weight_read: 0.9607, matmul: 1.125, expert_read: 0.9286, expert_matmul: 1.049}
  - format: nvfp4
    factors: {weight_read: 1.021, matmul: 0.9905, expert_read: 1.004, expert_matmul: 0.9434}
  - format: none
    factors: {weight_read: 0.9505, matmul: 0.8963, expert_read: 1.035, expert_matmul: 0.9496}
  - format: mxfp4
    factors: {weight_read: 1.074, matmul: 1.078, expert_read: 0.936, expert_matmul: 1.121}
  - generation: ada
    format: int4
    factors: {weight_read: 1.027, matmul: 1.009, expert_read: 1.018, expert_matmul: 1.006}
  - generation: blackwell-rtx
    format: int4
    factors: {weight_read: 1.002, matmul: 0.9814, expert_read: 1.021, expert_matmul: 0.9893}
  - generation: hopper
    format: int4
    factors: {weight_read: 1.002, matmul: 1.002, expert_read: 1.057, expert_matmul: 1.006}
  - generation: blackwell-rtx
    format: fp8
    factors: {weight_read: 0.9931, matmul: 1.004, expert_read: 0.9231, expert_matmul: 1.006}
  - generation: blackwell
    format: int4
    factors: {weight_read: 1.001, matmul: 1.001, expert_read: 1.005, expert_matmul: 1.001}
  - generation: blackwell
    format: nvfp4
    factors: {weight_read: 1.021, matmul: 0.9905, expert_read: 1.004, expert_matmul: 0.9434}
  - generation: hopper
    format: none
    factors: {weight_read: 0.9401, matmul: 0.975, expert_read: 1.046, expert_matmul: 0.9583}
  - generation: hopper
    format: fp8
    factors: {weight_read: 0.994, matmul: 1.042, expert_read: 0.8858, expert_matmul: 0.9843}
  - generation: hopper
    format: mxfp4
    factors: {weight_read: 1.028, matmul: 1.007, expert_read: 1.041, expert_matmul: 1.058}
  - generation: ampere
    format: none
    factors: {weight_read: 0.9953, matmul: 0.9469, expert_read: 1.007, expert_matmul: 0.993}
  - generation: ampere
    format: fp8
    factors: {matmul: 1.005, expert_read: 1.01, expert_matmul: 1.021}
  - generation: ampere
    format: mxfp4
    factors: {weight_read: 1.006, matmul: 0.9981, expert_read: 1.024, expert_matmul: 0.9833}
  - generation: cdna3
    format: fp8
    factors: {weight_read: 0.9864, matmul: 1.056, expert_read: 1.037, expert_matmul: 0.9981}
  - generation: cdna4
    format: fp8
    factors: {weight_read: 0.9894, matmul: 0.9983}
  - generation: cdna4
    format: mxfp4
    factors: {weight_read: 1.017, matmul: 1.041, expert_read: 0.9395, expert_matmul: 1.006}
  - generation: blackwell
    format: fp8
    factors: {weight_read: 0.9972, matmul: 1.009, expert_read: 1.08, expert_matmul: 1.04}
  - generation: blackwell
    format: mxfp4
    factors: {weight_read: 1.008, matmul: 1.028, expert_read: 0.9212, expert_matmul: 1.06}
  - generation: cdna3
    format: mxfp4
    factors: {weight_read: 1.011, matmul: 1.001, expert_read: 1.013, expert_matmul: 1.007}
  - generation: blackwell
    format: none
    factors: {weight_read: 1.033, matmul: 0.9864, expert_read: 0.9924, expert_matmul: 0.998}
  - generation: cdna3
    format: none
    factors: {weight_read: 0.9971, expert_read: 0.9891}
  - generation: ada
    format: none
    factors: {weight_read: 0.9534, matmul: 0.9553}
  - generation: blackwell-rtx
    format: none
    factors: {weight_read: 1.033, matmul: 1.034, expert_read: 1.001}
  - generation: ada
    factors: {weight_read: 0.9795, matmul: 0.9644, expert_read: 1.018, expert_matmul: 1.006, serial: 1.007, skew: 0.9936, activations: 1.002, expert_activations: 1.006, kv_read: 1.039, fp8_kv_read: 1.019, group_read: 1.005, mixed_read: 1.021, attention: 0.9972, sampling: 1.008, step_us: 1.005, sequence_us: 1.002, sequence_layer_us: 1.001, prompt_us: 1.001, layer_us: 1.006, expert_layer_us: 1.001, prefill_layer_us: 1.002, layer_floor_us: 1.007, front_end_ms: 1.001, input_token_us: 0.999, response_steps: 0.9932, step_scale: 1.022, prefill_scale: 0.9724}
  - generation: blackwell-rtx
    factors: {weight_read: 1.028, matmul: 1.019, expert_read: 0.9448, expert_matmul: 0.9954, serial: 1.013, imbalance: 1.02, skew: 0.9933, activations: 1.012, expert_activations: 1.013, kv_read: 0.8928, fp8_kv_read: 0.9958, group_read: 0.9976, mixed_read: 0.9997, attention: 0.9961, state_read: 0.9838, state_matmul: 1.007, link: 1.237, hop_us: 1.008, exchange: 0.9984, exchange_us: 1.001, sampling: 0.9998, step_us: 0.9849, sequence_us: 0.9999, sequence_layer_us: 1.006, prompt_us: 0.9981, layer_us: 0.9811, wide_layer_us: 0.9962, expert_layer_us: 0.973, recurrent_layer_us: 0.9858, prefill_layer_us: 0.9991, layer_floor_us: 0.9947, expert_floor_us: 0.9926, front_end_ms: 0.9998, response_steps: 1.001, step_scale: 0.9392, prefill_scale: 1.039}
  - generation: hopper
    factors: {weight_read: 0.9631, matmul: 1.026, expert_read: 1.024, expert_matmul: 1.004, serial: 0.8896, imbalance: 1.015, skew: 0.9913, activations: 0.972, expert_activations: 0.9534, kv_read: 0.9204, fp8_kv_read: 1.051, group_read: 0.9663, latent_matmul: 0.9854, attention: 0.9821, state_read: 1.002, state_matmul: 0.9973, link: 0.825, hop_us: 1.017, exchange: 1.191, exchange_us: 1.133, sampling: 1.017, step_us: 1.053, sequence_us: 0.971, sequence_layer_us: 0.973, prompt_us: 1.001, draft_us: 1.025, layer_us: 1.067, wide_layer_us: 1.063, expert_layer_us: 1.171, window_layer_us: 1.015, latent_layer_us: 1.022, sparse_layer_us: 0.9606, recurrent_layer_us: 1.004, prefill_layer_us: 0.9489, layer_floor_us: 0.9327, expert_floor_us: 0.93, front_end_ms: 0.9608, input_token_us: 0.9731, response_steps: 0.9623, draft_scale: 1.085, step_scale: 0.9999, prefill_scale: 0.9536}
  - generation: blackwell
    factors: {weight_read: 1.062, matmul: 1.014, expert_read: 0.9971, expert_matmul: 1.039, serial: 1.006, imbalance: 0.9738, skew: 0.9469, activations: 1.028, expert_activations: 1.117, kv_read: 1.024, fp8_kv_read: 0.8806, group_read: 1.001, latent_matmul: 0.9582, attention: 0.938, state_read: 1.003, state_matmul: 1.006, link: 1.084, hop_us: 0.8957, exchange: 0.9791, exchange_us: 0.9543, sampling: 0.9882, step_us: 0.9791, sequence_us: 0.9732, sequence_layer_us: 0.9842, prompt_us: 1.005, draft_us: 0.9409, wide_layer_us: 0.9319, expert_layer_us: 0.8507, window_layer_us: 1.004, latent_layer_us: 0.9525, sparse_layer_us: 1.017, recurrent_layer_us: 0.9942, prefill_layer_us: 1.016, layer_floor_us: 0.8832, expert_floor_us: 0.9964, front_end_ms: 0.9729, input_token_us: 0.9775, response_steps: 1.018, draft_scale: 0.978, step_scale: 0.8924, prefill_scale: 1.133}
  - generation: ampere
    factors: {weight_read: 1.002, matmul: 0.9502, expert_read: 1.041, expert_matmul: 0.9967, serial: 1.025, imbalance: 1.004, skew: 0.9894, activations: 0.9994, expert_activations: 1.009, kv_read: 1.082, group_read: 1.003, mixed_read: 1.025, attention: 1.01, link: 0.9956, hop_us: 1.009, sampling: 1.016, step_us: 1.006, sequence_us: 1.011, sequence_layer_us: 1.007, prompt_us: 0.9979, layer_us: 1.017, wide_layer_us: 1.022, expert_layer_us: 1.012, window_layer_us: 1.001, prefill_layer_us: 1.004, layer_floor_us: 1.021, expert_floor_us: 0.9964, front_end_ms: 0.9943, input_token_us: 0.9933, response_steps: 0.986, step_scale: 1.101, prefill_scale: 0.9269}
  - generation: cdna3
    factors: {weight_read: 0.9947, matmul: 1.058, expert_read: 1.039, expert_matmul: 1.005, serial: 1.006, imbalance: 1.009, skew: 1.005, activations: 1.003, expert_activations: 1.01, kv_read: 1.013, fp8_kv_read: 1.037, latent_matmul: 1.001, attention: 1.005, link: 0.9872, hop_us: 0.9025, sampling: 0.997, step_us: 0.9901, sequence_us: 0.9956, sequence_layer_us: 0.9997, prompt_us: 1.001, draft_us: 0.998, layer_us: 0.9769, wide_layer_us: 0.9212, expert_layer_us: 1.065, window_layer_us: 0.9975, latent_layer_us: 1.022, prefill_layer_us: 1.007, layer_floor_us: 1.196, expert_floor_us: 1.07, front_end_ms: 1.011, input_token_us: 1.045, response_steps: 1.008, draft_scale: 0.9499, step_scale: 1.205, prefill_scale: 1.205}
  - generation: cdna4
    factors: {weight_read: 1.006, matmul: 1.039, expert_read: 0.9395, expert_matmul: 1.006, serial: 1.002, skew: 1.008, activations: 1.005, expert_activations: 1.006, kv_read: 1.074, fp8_kv_read: 1.076, group_read: 1.004, attention: 1.021, link: 0.9449, hop_us: 1.001, sampling: 0.9965, step_us: 0.9735, sequence_us: 0.995, sequence_layer_us: 1.001, layer_us: 0.9767, wide_layer_us: 1.084, expert_layer_us: 0.9029, window_layer_us: 0.9793, prefill_layer_us: 1.003, layer_floor_us: 1.101, expert_floor_us: 1.074, front_end_ms: 1.008, input_token_us: 1.039, response_steps: 1.006, step_scale: 1.056, prefill_scale: 1.131}
  - gpu: l40s
    measured: [experts, fp8_kv, int4_weights, pipeline_parallelism]
    factors: {skew: 0.9999, kv_read: 1.003, mixed_read: 1.001, front_end_ms: 0.9998, input_token_us: 0.9997, response_steps: 0.999, step_scale: 1.014, prefill_scale: 1.001}
  - gpu: rtx5090
    measured: [experts, fp8_kv, int4_weights, pipeline_parallelism, tensor_parallelism]
    factors: {weight_read: 0.9995, matmul: 0.9992, expert_read: 0.9978, expert_matmul: 0.9994, expert_activations: 0.9998, kv_read: 0.997, group_read: 0.9997, attention: 0.9997, link: 1.001, step_us: 0.9997, layer_us: 0.9991, wide_layer_us: 0.9992, expert_layer_us: 0.999, input_token_us: 0.9999, step_scale: 0.9742, prefill_scale: 0.995}
  - gpu: rtxpro6000-ws
    measured: [experts, fp8_kv, fp8_weights, int4_weights, pipeline_parallelism, recurrent_layers, tensor_parallelism]
    factors: {expert_read: 0.9997, skew: 0.9996, kv_read: 0.9999, fp8_kv_read: 0.9998, state_read: 0.9995, link: 1.002, recurrent_layer_us: 0.9995, step_scale: 1.001, prefill_scale: 1.002}
  - gpu: h100
    measured: [data_parallel_attention, eagle3, experts, fp8_kv, fp8_weights, int4_weights, latent_attention, mtp, mxfp4_weights, pipeline_parallelism, recurrent_layers, tensor_parallelism]
    factors: {weight_read: 0.9973, matmul: 1.001, expert_read: 1.003, serial: 0.9966, skew: 0.9993, activations: 0.9994, expert_activations: 0.9993, kv_read: 0.9971, group_read: 0.999, state_matmul: 0.9999, link: 0.993, hop_us: 1.008, exchange: 1.009, exchange_us: 1.006, step_us: 1.002, sequence_us: 0.9991, sequence_layer_us: 0.9989, prompt_us: 0.9999, draft_us: 1.001, layer_us: 1.003, wide_layer_us: 1.005, latent_layer_us: 1.001, prefill_layer_us: 0.9984, layer_floor_us: 0.9943, expert_floor_us: 0.993, front_end_ms: 0.9942, input_token_us: 0.9944, response_steps: 0.9935, draft_scale: 1.015, step_scale: 0.9927, prefill_scale: 0.985}
  - gpu: rtxpro6000
    measured: [data_parallel_attention, experts, fp8_weights, recurrent_layers, tensor_parallelism]
    factors: {weight_read: 1.001, matmul: 1.001, link: 1.011, exchange: 0.9999, step_us: 0.9999, prompt_us: 0.9999, layer_floor_us: 0.9998, expert_floor_us: 0.9998, front_end_ms: 0.9999, response_steps: 0.9999, step_scale: 1.017, prefill_scale: 1.008}
  - gpu: b200
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, int4_weights, latent_attention, mtp, mxfp4_weights, nvfp4_weights, recurrent_layers, sparse_attention, tensor_parallelism]
    factors: {weight_read: 1.004, matmul: 0.9993, expert_read: 1.005, imbalance: 1.002, skew: 0.9981, activations: 1.001, expert_activations: 1.003, fp8_kv_read: 0.9968, group_read: 0.9999, latent_matmul: 1.001, attention: 0.9988, link: 1.011, hop_us: 0.9964, exchange: 0.9933, exchange_us: 1.008, sampling: 0.9998, sequence_us: 0.9996, sequence_layer_us: 0.9994, draft_us: 0.9993, layer_us: 1.003, wide_layer_us: 1.002, expert_layer_us: 0.9999, recurrent_layer_us: 0.9998, layer_floor_us: 0.9974, expert_floor_us: 0.9982, front_end_ms: 0.9969, input_token_us: 0.9983, response_steps: 1.002, draft_scale: 1.009, step_scale: 1.042, prefill_scale: 0.9937}
  - gpu: rtx4090
    measured: [experts, fp8_kv, int4_weights, pipeline_parallelism]
    factors: {weight_read: 0.9974, matmul: 0.9981, serial: 0.9999, skew: 0.9999, activations: 0.9999, kv_read: 0.9977, group_read: 0.9999, attention: 0.9999, sampling: 0.9999, step_us: 0.9999, sequence_us: 0.9999, layer_us: 0.9998, wide_layer_us: 0.9998, step_scale: 0.9818, prefill_scale: 0.9947}
  - gpu: h200
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, int4_weights, latent_attention, mtp, mxfp4_weights, sparse_attention, tensor_parallelism]
    factors: {weight_read: 1.001, expert_read: 0.9984, activations: 0.9998, expert_activations: 0.9993, kv_read: 1.001, fp8_kv_read: 1.001, latent_matmul: 0.9992, attention: 0.9992, link: 0.9954, hop_us: 0.9933, exchange: 1.002, exchange_us: 1.002, step_us: 0.9999, layer_us: 0.999, wide_layer_us: 0.9968, expert_layer_us: 1.004, latent_layer_us: 0.9994, sparse_layer_us: 0.9989, layer_floor_us: 1.004, expert_floor_us: 1.005, front_end_ms: 1.001, input_token_us: 1.003, response_steps: 1.002, draft_scale: 0.9872, step_scale: 1.007, prefill_scale: 1.009}
  - gpu: a100
    measured: [experts, fp8_weights, mxfp4_weights, tensor_parallelism]
    factors: {matmul: 0.998, expert_read: 1.002, expert_matmul: 0.9999, serial: 1.001, skew: 0.9997, kv_read: 1.002, mixed_read: 1.001, link: 0.9997, hop_us: 1.001, prompt_us: 0.9999, wide_layer_us: 1.001, layer_floor_us: 1.001, expert_floor_us: 0.9999, front_end_ms: 0.9994, input_token_us: 0.9992, response_steps: 0.9984, step_scale: 1.012, prefill_scale: 0.9909}
  - gpu: mi300x
    measured: [experts, fp8_kv, fp8_weights, tensor_parallelism]
    factors: {weight_read: 1.002, matmul: 1.002, kv_read: 1.001, fp8_kv_read: 1.001, link: 0.9959, hop_us: 0.9973, step_us: 0.9998, layer_us: 0.9996, wide_layer_us: 0.9991, window_layer_us: 0.9999, layer_floor_us: 1.001, expert_floor_us: 0.9999, step_scale: 1.01, prefill_scale: 1.006}
  - gpu: mi325x
    measured: [experts, fp8_kv, fp8_weights, latent_attention, mtp, mxfp4_weights, tensor_parallelism]
    factors: {weight_read: 0.998, expert_read: 1.001, kv_read: 0.9996, link: 1.003, hop_us: 0.9963, sampling: 0.9999, step_us: 0.9999, sequence_us: 0.9998, sequence_layer_us: 0.9999, draft_us: 0.9999, layer_us: 0.9998, wide_layer_us: 0.9987, expert_layer_us: 1.002, latent_layer_us: 1.001, layer_floor_us: 1.004, expert_floor_us: 1.002, front_end_ms: 1.001, input_token_us: 1.004, draft_scale: 0.9986, step_scale: 1.011, prefill_scale: 1.015}
  - gpu: mi355x
    measured: [experts, fp8_kv, fp8_weights, mxfp4_weights, tensor_parallelism]
    factors: {matmul: 1.002, expert_read: 0.9975, kv_read: 1.002, fp8_kv_read: 1.002, attention: 1.001, link: 0.9965, sampling: 0.9999, step_us: 0.9993, sequence_us: 0.9999, layer_us: 0.9993, wide_layer_us: 1.002, expert_layer_us: 0.9972, window_layer_us: 0.9994, layer_floor_us: 1.003, expert_floor_us: 1.002, front_end_ms: 1.001, input_token_us: 1.004, response_steps: 1.001, step_scale: 1.007, prefill_scale: 1.015}
  - gpu: b300
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, latent_attention, mtp, nvfp4_weights, tensor_parallelism]
    factors: {weight_read: 0.9996, matmul: 0.9992, expert_read: 0.9984, expert_matmul: 0.9997, imbalance: 0.9993, skew: 0.9999, activations: 0.9998, expert_activations: 0.9988, fp8_kv_read: 0.9996, latent_matmul: 1.001, attention: 0.9988, link: 0.9979, hop_us: 0.9973, exchange: 1.003, exchange_us: 1.004, step_us: 0.9995, draft_us: 0.9998, layer_us: 0.9989, wide_layer_us: 0.9981, expert_layer_us: 0.9975, latent_layer_us: 0.9994, prefill_layer_us: 0.9999, layer_floor_us: 0.9982, expert_floor_us: 0.9981, front_end_ms: 0.9996, input_token_us: 0.9985, response_steps: 0.9992, draft_scale: 0.9975, step_scale: 0.9709, prefill_scale: 0.9791}
  - gpu: gb200
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, latent_attention, mtp, nvfp4_weights, tensor_parallelism]
    factors: {weight_read: 0.9992, matmul: 1.001, expert_read: 0.9983, expert_matmul: 1.001, imbalance: 0.9995, expert_activations: 1.001, kv_read: 0.9997, latent_matmul: 0.9979, link: 0.9997, hop_us: 0.9993, exchange: 1.008, exchange_us: 0.9977, sampling: 0.9999, step_us: 0.9998, sequence_us: 0.9998, draft_us: 0.9999, layer_us: 0.9992, wide_layer_us: 0.9991, expert_layer_us: 0.9992, latent_layer_us: 0.9994, layer_floor_us: 1.001, expert_floor_us: 1.001, draft_scale: 1.003, step_scale: 0.9966, prefill_scale: 1.023}
  - gpu: gb300
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, latent_attention, mtp, nvfp4_weights, tensor_parallelism]
    factors: {weight_read: 0.9977, expert_read: 0.9977, serial: 0.9996, imbalance: 0.9988, kv_read: 0.9992, latent_matmul: 0.9983, attention: 0.9999, link: 1.001, hop_us: 1.001, exchange: 0.9946, exchange_us: 0.987, sampling: 0.9999, step_us: 0.9999, sequence_us: 0.9994, sequence_layer_us: 0.9999, draft_us: 0.9993, layer_us: 0.9993, wide_layer_us: 0.9993, expert_layer_us: 0.9991, latent_layer_us: 0.9999, layer_floor_us: 1.002, expert_floor_us: 1.003, input_token_us: 1.001, response_steps: 1.001, draft_scale: 0.9896, step_scale: 0.9765, prefill_scale: 1.023}
  - gpu: l4
    factors: {weight_read: 1.001, step_scale: 1.007, prefill_scale: 1.001}
  - gpu: unnamed
    measured: [tensor_parallelism]
    factors: {weight_read: 1.001, matmul: 1.001, activations: 0.9998, kv_read: 1.001, link: 0.9951, hop_us: 0.9988, step_us: 0.9999, layer_us: 0.9999, wide_layer_us: 0.9997, layer_floor_us: 0.9987, step_scale: 1.003, prefill_scale: 0.9976}
  - format: int4
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 0.9722, prefill_scale: 0.9954}
  - format: int4
    family: 62x6144-480.2b-a35.47b
    factors: {step_scale: 1.02, prefill_scale: 1.003}
  - format: fp8
    family: 48x2048-79.67b-a3.873b
    factors: {step_scale: 0.9832, prefill_scale: 1.004}
  - format: int4
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.033, prefill_scale: 1.003}
  - format: int4
    family: 80x8192-70.55b
    factors: {step_scale: 1.003, prefill_scale: 0.999}
  - format: nvfp4
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 0.9885, prefill_scale: 0.9872}
  - format: none
    family: 126x16384-405.8b
    factors: {step_scale: 1.012, prefill_scale: 0.9983}
  - format: none
    family: 80x8192-70.55b
    factors: {step_scale: 1.015, prefill_scale: 1.005}
  - format: fp8
    family: 126x16384-405.8b
    factors: {step_scale: 1.003, prefill_scale: 1.003}
  - format: mxfp4
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 0.9872}
  - format: none
    family: 40x5120-14.77b
    factors: {step_scale: 1.025, prefill_scale: 0.9932}
  - format: none
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.9906, prefill_scale: 0.9874}
  - format: fp8
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.976, prefill_scale: 0.9964}
  - format: none
    family: 64x5120-32.76b
    factors: {step_scale: 1.025, prefill_scale: 0.9884}
  - format: none
    family: 36x4096-8.19b
    factors: {step_scale: 1.008, prefill_scale: 0.9957}
  - format: fp8
    family: 36x4096-8.19b
    factors: {step_scale: 1.002, prefill_scale: 0.999}
  - format: fp8
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.108, prefill_scale: 1.009}
  - format: fp8
    family: 61x7168-671.9b-a38.4b
    factors: {step_scale: 1.013, prefill_scale: 1.009}
  - format: mxfp4
    family: 24x2880-20.91b-a4.186b
    factors: {step_scale: 1.001, prefill_scale: 1.001}
  - format: none
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.006, prefill_scale: 1.002}
  - format: fp8
    family: 80x8192-70.55b
    factors: {step_scale: 0.9441, prefill_scale: 1.003}
  - format: mxfp4
    family: 80x8192-70.55b
    factors: {step_scale: 1.045, prefill_scale: 1.018}
  - format: nvfp4
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 0.9312, prefill_scale: 0.9901}
  - format: nvfp4
    family: 80x8192-70.55b
    factors: {step_scale: 1.036, prefill_scale: 1.01}
  - format: none
    family: 60x4096-396.3b-a17.35b
    factors: {step_scale: 0.9735, prefill_scale: 0.9986}
  - format: fp8
    family: 60x4096-396.3b-a17.35b
    factors: {step_scale: 1.029, prefill_scale: 1.02}
  - format: int4
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 0.9968, prefill_scale: 1.006}
  - format: nvfp4
    family: 78x6144-743.9b-a41.78b
    factors: {step_scale: 1.007, prefill_scale: 1.008}
  - format: fp8
    family: 78x6144-743.9b-a41.78b
    factors: {step_scale: 1.002, prefill_scale: 1.008}
  - format: fp8
    family: 64x5120-32.76b
    factors: {step_scale: 1.015, prefill_scale: 1.023}
  - format: none
    family: 32x4096-8.03b
    factors: {step_scale: 0.9739, prefill_scale: 1.006}
  - format: none
    family: 48x3072-122.1b-a9.769b
    factors: {step_scale: 0.9979, prefill_scale: 0.9973}
  - format: none
    family: 64x5120-26.89b
    factors: {step_scale: 0.9983, prefill_scale: 0.9967}
  - format: fp8
    family: 62x6144-480.2b-a35.47b
    factors: {step_scale: 1.006, prefill_scale: 1.001}
  - format: none
    family: 48x2048-79.67b-a3.873b
    factors: {step_scale: 1.022, prefill_scale: 1.004}
  - format: none
    family: 30x2816-25.23b-a3.822b
    factors: {prefill_scale: 0.9998}
  - format: none
    family: 48x5120-400.7b-a17.18b
    factors: {step_scale: 0.9927, prefill_scale: 0.9988}
  - format: none
    family: 48x5120-107.8b-a17.17b
    factors: {step_scale: 0.9991, prefill_scale: 0.9995}
  - format: fp8
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 1.003, prefill_scale: 1.001}
  - format: none
    family: 52x2688-31.58b-a3.579b
    factors: {step_scale: 0.9979, prefill_scale: 0.9991}
  - format: fp8
    family: 52x2688-31.58b-a3.579b
    measured: [experts, fp8_weights, recurrent_layers]
  - format: none
    family: 24x896-0.494b
    factors: {step_scale: 1.009, prefill_scale: 1.001}
  - format: none
    family: 32x4096-6.738b
    factors: {step_scale: 0.9792, prefill_scale: 0.9981}
  - format: none
    family: 80x8192-68.98b
    factors: {step_scale: 0.9797, prefill_scale: 0.9929}
  - format: none
    family: 32x4096-46.7b-a12.88b
    factors: {step_scale: 0.9716, prefill_scale: 0.997}
  - format: none
    family: 48x8192-33.74b
    factors: {step_scale: 0.9708, prefill_scale: 0.9933}
  - format: none
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 0.999, prefill_scale: 0.998}
  - generation: ada
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 1.003}
  - generation: blackwell-rtx
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 0.9685, prefill_scale: 0.9931}
  - generation: hopper
    family: 62x6144-480.2b-a35.47b
    factors: {step_scale: 1.005, prefill_scale: 1.002}
  - generation: blackwell-rtx
    family: 62x6144-480.2b-a35.47b
    factors: {step_scale: 1.014, prefill_scale: 1.002}
  - generation: blackwell-rtx
    family: 48x2048-79.67b-a3.873b
    factors: {step_scale: 0.9832, prefill_scale: 1.004}
  - generation: blackwell
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.003}
  - generation: hopper
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.016, prefill_scale: 1.002}
  - generation: ada
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.006, prefill_scale: 1.001}
  - generation: blackwell-rtx
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.01, prefill_scale: 1.001}
  - generation: ada
    family: 80x8192-70.55b
    factors: {step_scale: 1.006, prefill_scale: 1.001}
  - generation: blackwell-rtx
    family: 80x8192-70.55b
    factors: {step_scale: 0.9968, prefill_scale: 0.9982}
  - generation: blackwell
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 0.9916, prefill_scale: 0.9886}
  - generation: hopper
    family: 126x16384-405.8b
    factors: {step_scale: 1.016, prefill_scale: 1.001}
  - generation: hopper
    family: 80x8192-70.55b
    factors: {step_scale: 0.9786, prefill_scale: 0.9966}
  - generation: hopper
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 1.045, prefill_scale: 1.012}
  - generation: ampere
    family: 40x5120-14.77b
    factors: {step_scale: 1.011, prefill_scale: 0.9972}
  - generation: ampere
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 1.008, prefill_scale: 1.003}
  - generation: hopper
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.9584, prefill_scale: 0.9871}
  - generation: ampere
    family: 64x5120-32.76b
    factors: {step_scale: 0.9918, prefill_scale: 0.9928}
  - generation: hopper
    family: 36x4096-8.19b
    factors: {step_scale: 1.01, prefill_scale: 0.9947}
  - generation: hopper
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.009, prefill_scale: 0.9635}
  - generation: hopper
    family: 61x7168-671.9b-a38.4b
    factors: {step_scale: 1.013, prefill_scale: 1.009}
  - generation: ampere
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 1.004, prefill_scale: 0.9954}
  - generation: hopper
    family: 24x2880-20.91b-a4.186b
    factors: {step_scale: 1.001, prefill_scale: 1.001}
  - generation: ampere
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.004, prefill_scale: 1.001}
  - generation: cdna3
    family: 80x8192-70.55b
    factors: {step_scale: 0.9917, prefill_scale: 1.01}
  - generation: cdna4
    family: 80x8192-70.55b
    factors: {step_scale: 1.039, prefill_scale: 1.004}
  - generation: blackwell
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 0.9994, prefill_scale: 1.045}
  - generation: cdna3
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.013, prefill_scale: 0.9932}
  - generation: blackwell
    family: 80x8192-70.55b
    factors: {step_scale: 1.025, prefill_scale: 1.025}
  - generation: blackwell
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 0.9425, prefill_scale: 0.9529}
  - generation: cdna3
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 1.025, prefill_scale: 1.025}
  - generation: cdna4
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 0.9711, prefill_scale: 1.015}
  - generation: blackwell
    family: 60x4096-396.3b-a17.35b
    factors: {step_scale: 1.001, prefill_scale: 1.019}
  - generation: hopper
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 0.9968, prefill_scale: 1.006}
  - generation: blackwell
    family: 78x6144-743.9b-a41.78b
    factors: {step_scale: 1.009, prefill_scale: 1.006}
  - generation: hopper
    family: 78x6144-743.9b-a41.78b
    factors: {prefill_scale: 1.01}
  - generation: hopper
    family: 64x5120-32.76b
    factors: {step_scale: 1.018, prefill_scale: 1.017}
  - generation: hopper
    family: 32x4096-8.03b
    factors: {step_scale: 1.028, prefill_scale: 1.02}
  - generation: hopper
    family: 40x5120-14.77b
    factors: {step_scale: 1.001, prefill_scale: 0.9958}
  - generation: blackwell
    family: 64x5120-32.76b
    factors: {step_scale: 0.9912, prefill_scale: 0.9872}
  - generation: hopper
    family: 48x3072-122.1b-a9.769b
    factors: {step_scale: 0.9979, prefill_scale: 0.9973}
  - generation: hopper
    family: 64x5120-26.89b
    factors: {step_scale: 0.9983, prefill_scale: 0.9967}
  - generation: blackwell
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.9993, prefill_scale: 0.994}
  - generation: cdna3
    family: 62x6144-480.2b-a35.47b
    factors: {step_scale: 1.006, prefill_scale: 1.001}
  - generation: blackwell
    family: 48x2048-79.67b-a3.873b
    factors: {step_scale: 1.022, prefill_scale: 1.004}
  - generation: cdna3
    family: 30x2816-25.23b-a3.822b
    factors: {prefill_scale: 0.9998}
  - generation: ampere
    family: 80x8192-70.55b
    factors: {step_scale: 1.006}
  - generation: cdna3
    family: 48x5120-400.7b-a17.18b
    factors: {step_scale: 0.9927, prefill_scale: 0.9988}
  - generation: cdna3
    family: 48x5120-107.8b-a17.17b
    factors: {step_scale: 0.9991, prefill_scale: 0.9995}
  - generation: blackwell
    family: 52x2688-31.58b-a3.579b
    factors: {step_scale: 0.9979, prefill_scale: 0.9993}
  - generation: ada
    family: 24x896-0.494b
    factors: {step_scale: 1.009, prefill_scale: 1.001}
  - generation: hopper
    family: 32x4096-6.738b
    factors: {step_scale: 0.9792, prefill_scale: 0.9981}
  - generation: hopper
    family: 80x8192-68.98b
    factors: {step_scale: 0.9797, prefill_scale: 0.9929}
  - generation: hopper
    family: 32x4096-46.7b-a12.88b
    factors: {step_scale: 0.9716, prefill_scale: 0.997}
  - generation: hopper
    family: 48x8192-33.74b
    factors: {step_scale: 0.981, prefill_scale: 0.9946}
  - generation: ampere
    family: 48x8192-33.74b
    factors: {step_scale: 0.9899, prefill_scale: 0.9987}
  - generation: ada
    family: 40x5120-14.77b
    factors: {step_scale: 1.012}
  - generation: ada
    family: 32x4096-8.03b
    factors: {step_scale: 0.9678, prefill_scale: 0.9919}
  - generation: blackwell-rtx
    family: 32x4096-8.03b
    factors: {step_scale: 0.9787, prefill_scale: 0.9946}
  - generation: blackwell-rtx
    family: 64x5120-32.76b
    factors: {step_scale: 1.041, prefill_scale: 1.014}
  - engine: vllm
    gpu: l40s
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 1.002}
  - engine: sglang
    gpu: rtx5090
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 1.002, prefill_scale: 1.001}
  - engine: vllm
    gpu: rtx5090
    family: 48x2048-30.53b-a3.353b
    factors: {front_end_ms: 0.9999, input_token_us: 0.9992, response_steps: 0.9999, step_scale: 0.9718, prefill_scale: 0.9944}
  - engine: vllm
    gpu: rtxpro6000-ws
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 1.003, prefill_scale: 1.001}
  - engine: vllm
    gpu: h100
    family: 62x6144-480.2b-a35.47b
    factors: {response_steps: 1.001, step_scale: 1.004, prefill_scale: 1.001}
  - engine: vllm
    gpu: rtxpro6000-ws
    family: 62x6144-480.2b-a35.47b
    factors: {step_scale: 1.011, prefill_scale: 1.001}
  - engine: sglang
    gpu: rtxpro6000
    family: 48x2048-79.67b-a3.873b
    factors: {input_token_us: 1.001, step_scale: 1.005, prefill_scale: 1.002}
  - engine: vllm
    gpu: rtxpro6000-ws
    family: 48x2048-79.67b-a3.873b
    factors: {step_scale: 0.9826}
  - engine: vllm
    gpu: b200
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.002}
  - engine: vllm
    gpu: h100
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.011, prefill_scale: 1.001}
  - engine: vllm
    gpu: l40s
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.003, prefill_scale: 1.001}
  - engine: vllm
    gpu: rtx4090
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.002}
  - engine: vllm
    gpu: rtx5090
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.003, prefill_scale: 1.001}
  - engine: vllm
    gpu: rtxpro6000-ws
    family: 46x4096-106.9b-a13.42b
    factors: {response_steps: 1.001, step_scale: 1.005, prefill_scale: 0.9995}
  - engine: vllm
    gpu: rtx4090
    family: 80x8192-70.55b
    factors: {step_scale: 1.005, prefill_scale: 1.001}
  - engine: vllm
    gpu: rtx5090
    family: 80x8192-70.55b
    factors: {step_scale: 0.9975, prefill_scale: 0.9986}
  - engine: sglang
    gpu: b200
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 1.012, prefill_scale: 1.003}
  - engine: sglang
    gpu: h200
    family: 126x16384-405.8b
    factors: {front_end_ms: 0.9995, input_token_us: 0.9998, response_steps: 0.9982, step_scale: 1.01, prefill_scale: 0.9987}
  - engine: sglang
    gpu: h200
    family: 80x8192-70.55b
    factors: {front_end_ms: 0.9985, input_token_us: 0.9995, response_steps: 0.9978, step_scale: 1.015, prefill_scale: 1.01}
  - engine: vllm
    gpu: h100
    family: 126x16384-405.8b
    factors: {step_scale: 1.002, prefill_scale: 1.002}
  - engine: sglang
    gpu: h200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9999, input_token_us: 0.9993, response_steps: 0.9999, step_scale: 1.016, prefill_scale: 0.9966}
  - engine: trtllm
    gpu: a100
    family: 40x5120-14.77b
    factors: {step_scale: 0.9935, prefill_scale: 0.9945}
  - engine: vllm
    gpu: a100
    family: 40x5120-14.77b
    factors: {front_end_ms: 0.9989, input_token_us: 0.9988, response_steps: 0.9976, step_scale: 1.015, prefill_scale: 1.003}
  - engine: sglang
    gpu: a100
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.9972, prefill_scale: 0.9982}
  - engine: vllm
    gpu: a100
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 1.009, prefill_scale: 1.004}
  - engine: vllm
    gpu: h100
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.9989, prefill_scale: 0.9998}
  - engine: sglang
    gpu: a100
    family: 64x5120-32.76b
    factors: {step_scale: 1.002}
  - engine: trtllm
    gpu: a100
    family: 64x5120-32.76b
    factors: {step_scale: 0.9959, prefill_scale: 0.9985}
  - engine: vllm
    gpu: a100
    family: 64x5120-32.76b
    factors: {step_scale: 0.9956, prefill_scale: 0.9955}
  - engine: sglang
    gpu: h100
    family: 36x4096-8.19b
    factors: {front_end_ms: 0.9973, input_token_us: 0.9991, response_steps: 0.9971, step_scale: 0.9887, prefill_scale: 0.9948}
  - engine: trtllm
    gpu: h100
    family: 36x4096-8.19b
    factors: {front_end_ms: 1.001, response_steps: 1.001, step_scale: 1.006, prefill_scale: 1.001}
  - engine: vllm
    gpu: h100
    family: 36x4096-8.19b
    factors: {front_end_ms: 1.003, input_token_us: 1.002, response_steps: 1.001, step_scale: 1.013}
  - engine: sglang
    gpu: h200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 0.9991, input_token_us: 0.9975, response_steps: 0.9976, step_scale: 0.9623, prefill_scale: 0.9822}
  - engine: trtllm
    gpu: h200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.001, input_token_us: 1.001, response_steps: 1.005, step_scale: 0.9802, prefill_scale: 0.9885}
  - engine: vllm
    gpu: h200
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.011, prefill_scale: 1.007}
  - engine: vllm
    gpu: h200
    family: 61x7168-671.9b-a38.4b
    factors: {step_scale: 1.01, prefill_scale: 1.007}
  - engine: sglang
    gpu: a100
    family: 36x2880-116.8b-a5.71b
    factors: {input_token_us: 0.9999, prefill_scale: 0.9994}
  - engine: vllm
    gpu: a100
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9997, input_token_us: 0.9999, response_steps: 0.9993, step_scale: 1.003, prefill_scale: 0.9971}
  - engine: trtllm
    gpu: h100
    family: 36x2880-116.8b-a5.71b
    measured: [experts, mxfp4_weights]
  - engine: vllm
    gpu: h100
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9972, input_token_us: 0.9961, response_steps: 0.999, step_scale: 1.002, prefill_scale: 0.9979}
  - engine: sglang
    gpu: h100
    family: 24x2880-20.91b-a4.186b
    measured: [experts, mxfp4_weights]
  - engine: trtllm
    gpu: h100
    family: 24x2880-20.91b-a4.186b
    measured: [experts, mxfp4_weights]
  - engine: sglang
    gpu: a100
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 0.9972, prefill_scale: 0.9972}
  - engine: vllm
    gpu: a100
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.006, prefill_scale: 1.004}
  - engine: sglang
    gpu: h100
    family: 46x4096-106.9b-a13.42b
    factors: {response_steps: 0.9999, step_scale: 1.001}
  - engine: vllm
    gpu: mi300x
    family: 80x8192-70.55b
    factors: {front_end_ms: 1.002, input_token_us: 1.002, response_steps: 1.003, step_scale: 1.012, prefill_scale: 1.006}
  - engine: vllm
    gpu: mi325x
    family: 80x8192-70.55b
    factors: {input_token_us: 1.001, response_steps: 0.9998, step_scale: 0.9818, prefill_scale: 1.001}
  - engine: vllm
    gpu: mi355x
    family: 80x8192-70.55b
    factors: {front_end_ms: 0.9997, input_token_us: 0.9999, response_steps: 1.001, step_scale: 1.03, prefill_scale: 1.003}
  - engine: sglang
    gpu: b200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.002, response_steps: 1.002, step_scale: 1.019, prefill_scale: 1.014}
  - engine: trtllm
    gpu: b200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.011, input_token_us: 0.9998, response_steps: 1.025, step_scale: 1.019, prefill_scale: 0.9834}
  - engine: sglang
    gpu: mi325x
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 0.9996, input_token_us: 0.9986, response_steps: 0.9988, step_scale: 1.01, prefill_scale: 0.9948}
  - engine: trtllm
    gpu: b200
    family: 80x8192-70.55b
    factors: {front_end_ms: 0.995, input_token_us: 0.9846, response_steps: 0.9956, step_scale: 1.001, prefill_scale: 0.9777}
  - engine: vllm
    gpu: b200
    family: 80x8192-70.55b
    factors: {front_end_ms: 1.005, input_token_us: 1.031, response_steps: 1.003, step_scale: 1.017, prefill_scale: 1.044}
  - engine: trtllm
    gpu: h200
    family: 80x8192-70.55b
    factors: {front_end_ms: 1.002, response_steps: 1.002, step_scale: 0.9511, prefill_scale: 0.997}
  - engine: vllm
    gpu: h200
    family: 80x8192-70.55b
    factors: {front_end_ms: 0.9981, input_token_us: 0.9926, response_steps: 0.9984, step_scale: 1.024, prefill_scale: 0.9965}
  - engine: trtllm
    gpu: b200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9784, input_token_us: 0.9901, response_steps: 0.9889, step_scale: 0.9488, prefill_scale: 0.9823}
  - engine: vllm
    gpu: b200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9879, input_token_us: 0.9795, response_steps: 0.9949, step_scale: 1.009, prefill_scale: 0.9834}
  - engine: trtllm
    gpu: h200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 1.008, input_token_us: 1.008, response_steps: 1.005, step_scale: 1.021, prefill_scale: 1.004}
  - engine: vllm
    gpu: h200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9982, input_token_us: 1.012, step_scale: 0.9941, prefill_scale: 1.01}
  - engine: vllm
    gpu: mi325x
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 1.006, input_token_us: 1.029, response_steps: 1.004, step_scale: 1.019, prefill_scale: 1.019}
  - engine: vllm
    gpu: mi355x
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 1.006, input_token_us: 1.027, response_steps: 1.003, step_scale: 0.9779, prefill_scale: 1.011}
  - engine: sglang
    gpu: b200
    family: 60x4096-396.3b-a17.35b
    factors: {front_end_ms: 1.002, input_token_us: 1.003, response_steps: 1.002, step_scale: 1.001, prefill_scale: 1.014}
  - engine: sglang
    gpu: b300
    family: 61x7168-671b-a37.55b
    factors: {input_token_us: 0.9989, step_scale: 0.9726, prefill_scale: 1.001}
  - engine: vllm
    gpu: h200
    family: 61x7168-1026b-a32.86b
    factors: {front_end_ms: 1.001, input_token_us: 1.002, response_steps: 1.002, step_scale: 0.9975, prefill_scale: 1.004}
  - engine: sglang
    gpu: b200
    family: 78x6144-743.9b-a41.78b
    factors: {input_token_us: 1.002, step_scale: 1.007, prefill_scale: 1.005}
  - engine: vllm
    gpu: b300
    family: 61x7168-1026b-a32.86b
    factors: {front_end_ms: 0.998, input_token_us: 0.9917, response_steps: 0.9977, step_scale: 0.982, prefill_scale: 0.9883}
  - engine: sglang
    gpu: h200
    family: 78x6144-743.9b-a41.78b
    factors: {front_end_ms: 1.001, input_token_us: 1.002, response_steps: 1.003, prefill_scale: 1.008}
  - engine: trtllm
    gpu: b300
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 0.9993, response_steps: 0.9971, step_scale: 1.017, prefill_scale: 0.9903}
  - engine: sglang
    gpu: gb200
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.002, prefill_scale: 0.9984}
  - engine: trtllm
    gpu: gb200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.001, response_steps: 1.001, step_scale: 0.9942, prefill_scale: 1.024}
  - engine: sglang
    gpu: gb300
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.001, input_token_us: 1.004, response_steps: 1.002, step_scale: 0.9798, prefill_scale: 1.008}
  - engine: trtllm
    gpu: gb300
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.001, response_steps: 1.002, step_scale: 0.9967, prefill_scale: 1.014}
  - engine: sglang
    gpu: h100
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 0.9998, input_token_us: 0.9997, response_steps: 0.9993, step_scale: 1.023, prefill_scale: 0.9943}
  - engine: trtllm
    gpu: h100
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.032, prefill_scale: 0.9999}
  - engine: trtllm
    gpu: h100
    family: 94x4096-235.1b-a22.19b
    factors: {front_end_ms: 0.9987, input_token_us: 0.9991, response_steps: 0.9964, step_scale: 0.9364, prefill_scale: 0.9811}
  - engine: sglang
    gpu: h200
    family: 94x4096-235.1b-a22.19b
    factors: {front_end_ms: 1.002, input_token_us: 1.004, response_steps: 1.004, step_scale: 1.03, prefill_scale: 1.009}
  - engine: trtllm
    gpu: h100
    family: 64x5120-32.76b
    factors: {front_end_ms: 1.003, input_token_us: 1.004, response_steps: 1.003, step_scale: 1.011, prefill_scale: 1.018}
  - engine: vllm
    gpu: h100
    family: 64x5120-32.76b
    factors: {front_end_ms: 0.9997, input_token_us: 1.001, response_steps: 0.9998, step_scale: 1.018, prefill_scale: 1.006}
  - engine: trtllm
    gpu: h100
    family: 32x4096-8.03b
    factors: {front_end_ms: 1.004, input_token_us: 1.005, response_steps: 1.002, step_scale: 1.028, prefill_scale: 1.016}
  - engine: vllm
    gpu: h100
    family: 40x5120-14.77b
    factors: {step_scale: 1.001, prefill_scale: 0.9968}
  - engine: vllm
    gpu: b200
    family: 64x5120-32.76b
    factors: {input_token_us: 0.9998, step_scale: 0.99, prefill_scale: 0.9927}
  - engine: vllm
    gpu: h200
    family: 64x5120-32.76b
    factors: {input_token_us: 0.9999, step_scale: 0.9851, prefill_scale: 0.9901}
  - engine: sglang
    gpu: h100
    family: 48x3072-122.1b-a9.769b
    factors: {input_token_us: 0.9999, response_steps: 0.9999, step_scale: 0.9984, prefill_scale: 0.9979}
  - engine: sglang
    gpu: h100
    family: 64x5120-26.89b
    factors: {input_token_us: 0.9999, step_scale: 0.9987, prefill_scale: 0.9974}
  - engine: sglang
    gpu: h100
    family: 80x8192-70.55b
    factors: {step_scale: 0.9919, prefill_scale: 0.9936}
  - engine: sglang
    gpu: b200
    family: 94x4096-235.1b-a22.19b
    factors: {front_end_ms: 0.9995, input_token_us: 0.9993, response_steps: 0.9992, step_scale: 0.9995, prefill_scale: 0.9954}
  - engine: sglang
    gpu: mi300x
    family: 62x6144-480.2b-a35.47b
    factors: {response_steps: 0.9999, step_scale: 1.004, prefill_scale: 1.001}
  - engine: sglang
    gpu: b200
    family: 48x2048-79.67b-a3.873b
    factors: {front_end_ms: 1.001, input_token_us: 1.001, response_steps: 1.001, step_scale: 1.017, prefill_scale: 1.003}
  - engine: sglang
    gpu: mi300x
    family: 30x2816-25.23b-a3.822b
    factors: {prefill_scale: 0.9998}
  - engine: sglang
    gpu: a100
    family: 80x8192-70.55b
    factors: {response_steps: 1.001, step_scale: 1.004}
  - engine: sglang
    gpu: mi300x
    family: 48x5120-400.7b-a17.18b
    factors: {step_scale: 0.9944, prefill_scale: 0.9991}
  - engine: sglang
    gpu: mi300x
    family: 48x5120-107.8b-a17.17b
    factors: {front_end_ms: 0.9999, response_steps: 0.9999, step_scale: 0.9993, prefill_scale: 0.9996}
  - engine: sglang
    gpu: b200
    family: 52x2688-31.58b-a3.579b
    factors: {step_scale: 0.9984, prefill_scale: 0.9995}
  - engine: sglang
    gpu: b200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9997, input_token_us: 0.9999, response_steps: 0.9999, step_scale: 0.9977, prefill_scale: 0.9989}
  - engine: vllm
    gpu: l4
    family: 24x896-0.494b
    factors: {front_end_ms: 1.002, input_token_us: 1.001, response_steps: 1.001, step_scale: 1.007, prefill_scale: 1.001}
  - engine: vllm
    gpu: h100
    family: 32x4096-6.738b
    factors: {front_end_ms: 0.985, input_token_us: 0.9827, response_steps: 0.9906, step_scale: 0.9841, prefill_scale: 0.9985}
  - engine: vllm
    gpu: h100
    family: 80x8192-68.98b
    factors: {front_end_ms: 0.9837, input_token_us: 0.9848, response_steps: 0.9732, step_scale: 0.9844, prefill_scale: 0.9945}
  - engine: vllm
    gpu: h100
    family: 32x4096-46.7b-a12.88b
    factors: {front_end_ms: 1.025, input_token_us: 1.024, response_steps: 1.04, step_scale: 0.9783, prefill_scale: 0.9977}
  - engine: vllm
    gpu: h100
    family: 48x8192-33.74b
    factors: {front_end_ms: 0.9761, input_token_us: 0.9779, response_steps: 0.9675, step_scale: 0.9855, prefill_scale: 0.9959}
  - engine: vllm
    gpu: h100
    family: 32x4096-8.03b
    factors: {front_end_ms: 0.9896, input_token_us: 0.989, response_steps: 0.9885, step_scale: 0.9941, prefill_scale: 0.9995}
  - engine: vllm
    gpu: a100
    family: 48x8192-33.74b
    factors: {front_end_ms: 0.9971, input_token_us: 0.9967, response_steps: 0.9927, step_scale: 0.9923, prefill_scale: 0.999}
  - engine: vllm
    gpu: l40s
    family: 40x5120-14.77b
    factors: {front_end_ms: 0.9986, input_token_us: 0.9984, response_steps: 0.994, step_scale: 1.009}
  - engine: vllm
    gpu: rtx4090
    family: 32x4096-8.03b
    factors: {input_token_us: 0.9999, response_steps: 0.9999, step_scale: 0.9754, prefill_scale: 0.9938}
  - engine: vllm
    gpu: rtxpro6000
    family: 32x4096-8.03b
    factors: {front_end_ms: 0.9997, input_token_us: 0.9995, response_steps: 0.9996, step_scale: 0.9837, prefill_scale: 0.9959}
  - engine: vllm
    gpu: rtxpro6000
    family: 48x2048-30.53b-a3.353b
    factors: {front_end_ms: 0.9997, input_token_us: 0.9996, response_steps: 0.9993, step_scale: 0.9992, prefill_scale: 0.9985}
  - engine: vllm
    gpu: rtxpro6000
    family: 64x5120-32.76b
    factors: {step_scale: 1.031, prefill_scale: 1.011}
  - engine: vllm
    gpu: unnamed
    family: 64x5120-32.76b
    factors: {step_scale: 1.003, prefill_scale: 0.9976}
