# A Study Runner timing profile, for the timing option of simulate. docs/timing.md explains it.
version: 2
errors:
  any:
    calibrated:
      decode: 0.06754
      prefill: 0.2383
      cache: 0.02
    measured:
      decode: 0.1077
      prefill: 0.4725
      cache: 0.02
    new_combination:
      decode: 0.1437
      prefill: 0.4919
      cache: 0.02
    new_model:
      decode: 0.1504
      prefill: 0.5021
      cache: 0.04
  sglang experts:
    calibrated:
      decode: 0.1068
      prefill: 0.439
      cache: 0.02
    measured:
      decode: 0.2845
      prefill: 0.7861
      cache: 0.02
    new_combination:
      decode: 0.3065
      prefill: 0.7861
      cache: 0.02
    new_model:
      decode: 0.3097
      prefill: 0.7861
      cache: 0.04
  trtllm dense:
    calibrated:
      decode: 0.05555
      prefill: 0.3859
      cache: 0.02
    measured:
      decode: 0.08055
      prefill: 0.5977
      cache: 0.02
    new_combination:
      decode: 0.1239
      prefill: 0.5977
      cache: 0.02
    new_model:
      decode: 0.1334
      prefill: 0.6206
      cache: 0.04
  trtllm experts:
    calibrated:
      decode: 0.08447
      prefill: 0.1756
      cache: 0.02
    measured:
      decode: 0.08447
      prefill: 0.4137
      cache: 0.02
    new_combination:
      decode: 0.08554
      prefill: 0.4461
      cache: 0.02
    new_model:
      decode: 0.1042
      prefill: 0.4461
      cache: 0.04
  vllm dense:
    calibrated:
      decode: 0.0557
      prefill: 0.2052
      cache: 0.02
    measured:
      decode: 0.08124
      prefill: 0.2463
      cache: 0.02
    new_combination:
      decode: 0.1547
      prefill: 0.2749
      cache: 0.02
    new_model:
      decode: 0.1547
      prefill: 0.3074
      cache: 0.04
  vllm experts:
    calibrated:
      decode: 0.05662
      prefill: 0.1226
      cache: 0.02
    measured:
      decode: 0.09464
      prefill: 0.324
      cache: 0.02
    new_combination:
      decode: 0.1087
      prefill: 0.3538
      cache: 0.02
    new_model:
      decode: 0.1087
      prefill: 0.3543
      cache: 0.04
entries:
  - coefficients: {weight_read: 1.15, matmul: 1.4, expert_read: 1.25, expert_matmul: 3, serial: 0.7, imbalance: 0.6, skew: 0.3, activations: 12, expert_activations: 6, kv_read: 1.15, fp8_kv_read: 1.1, group_read: 0.02, mixed_read: 0.15, latent_matmul: 2, attention: 2, state_read: 1.5, state_matmul: 20, link: 1.6, hop_us: 2.5, exchange: 1.5, exchange_us: 50, sampling: 20, step_us: 400, sequence_us: 10, sequence_layer_us: 0.1, prompt_us: 200, draft_us: 500, layer_us: 20, wide_layer_us: 25, expert_layer_us: 45, window_layer_us: 5, latent_layer_us: 15, sparse_layer_us: 100, recurrent_layer_us: 50, prefill_layer_us: 30, layer_floor_us: 300, expert_floor_us: 600, front_end_ms: 6, input_token_us: 3, response_steps: 0.5, draft_scale: 1.1, step_scale: 1, prefill_scale: 1}
    factors: {weight_read: 1.075, matmul: 1.175, expert_read: 1.003, expert_matmul: 1.142, serial: 0.7573, imbalance: 1.093, skew: 0.7319, activations: 1.101, expert_activations: 1.54, kv_read: 1.114, fp8_kv_read: 1.219, group_read: 0.9528, mixed_read: 1.227, latent_matmul: 0.7782, attention: 0.7939, state_read: 0.9573, state_matmul: 1.043, link: 1.046, hop_us: 0.6578, exchange: 1.434, exchange_us: 1.218, sampling: 1.228, step_us: 1.034, sequence_us: 0.6747, sequence_layer_us: 0.7879, prompt_us: 1.033, draft_us: 0.7621, layer_us: 1.117, wide_layer_us: 1.067, expert_layer_us: 0.6647, window_layer_us: 0.9592, latent_layer_us: 0.9688, sparse_layer_us: 0.8476, recurrent_layer_us: 0.899, prefill_layer_us: 0.7908, layer_floor_us: 2.151, expert_floor_us: 1.464, front_end_ms: 0.6845, input_token_us: 1.186, response_steps: 0.8218, draft_scale: 1.031}
  - engine: vllm
    factors: {weight_read: 0.999, matmul: 1.035, expert_read: 0.9932, expert_matmul: 1.041, serial: 0.9466, imbalance: 1.021, skew: 0.9786, activations: 1.011, expert_activations: 1.094, kv_read: 1.019, fp8_kv_read: 1.052, group_read: 0.9949, mixed_read: 1.036, attention: 1.079, state_read: 0.9883, state_matmul: 1.001, link: 1.026, hop_us: 0.9644, exchange: 0.999, exchange_us: 1.003, sampling: 1.058, step_us: 1.021, sequence_us: 0.8219, sequence_layer_us: 0.8903, prompt_us: 0.9892, layer_us: 0.9251, wide_layer_us: 1.206, expert_layer_us: 0.8012, window_layer_us: 0.9912, latent_layer_us: 0.9907, sparse_layer_us: 1.029, recurrent_layer_us: 0.9472, prefill_layer_us: 0.8752, layer_floor_us: 1.104, expert_floor_us: 0.6677, front_end_ms: 0.6523, input_token_us: 1.18, response_steps: 0.612, draft_scale: 1.011}
  - engine: sglang
    factors: {weight_read: 1.01, matmul: 1.011, expert_read: 1.014, expert_matmul: 1.001, serial: 1.013, imbalance: 0.9249, skew: 0.9814, activations: 1.003, expert_activations: 1.087, kv_read: 1.053, fp8_kv_read: 1.05, group_read: 1.004, latent_matmul: 1.026, attention: 1.009, state_read: 1.004, state_matmul: 1.007, link: 1.013, hop_us: 0.978, exchange: 1.054, exchange_us: 1.015, sampling: 1.049, step_us: 1.017, sequence_us: 1.167, sequence_layer_us: 1.066, prompt_us: 1.004, draft_us: 0.9978, layer_us: 1.111, wide_layer_us: 1.022, expert_layer_us: 1.208, window_layer_us: 1.015, latent_layer_us: 0.874, sparse_layer_us: 0.9108, recurrent_layer_us: 1.013, prefill_layer_us: 1.008, layer_floor_us: 1.166, expert_floor_us: 1.616, front_end_ms: 1.024, input_token_us: 1.081, response_steps: 1.039, draft_scale: 1.15}
  - engine: trtllm
    factors: {weight_read: 0.9995, matmul: 0.9722, expert_read: 0.993, expert_matmul: 0.9736, serial: 0.9944, imbalance: 1.075, skew: 0.988, activations: 1.003, expert_activations: 0.9027, kv_read: 0.949, fp8_kv_read: 0.9365, group_read: 0.9923, latent_matmul: 0.9336, attention: 0.8804, link: 0.9729, hop_us: 0.9602, exchange: 1.035, exchange_us: 1.031, sampling: 0.9761, step_us: 0.9756, sequence_us: 0.896, sequence_layer_us: 0.9598, prompt_us: 1.019, draft_us: 0.902, layer_us: 1.016, wide_layer_us: 0.8324, expert_layer_us: 0.8827, window_layer_us: 0.9781, latent_layer_us: 1.141, prefill_layer_us: 1.034, layer_floor_us: 1.02, expert_floor_us: 1.091, front_end_ms: 1.02, input_token_us: 0.9294, response_steps: 1.27, draft_scale: 0.8643}
  - format: int4
    factors: {weight_read: 1.033, matmul: 1.008, expert_read: 1.116, expert_matmul: 1.006}
  - format: fp8
    factors: {weight_read: 0.9601, matmul: 1.12, expert_read: 0.9264, expert_matmul: 1.051}
  - format: nvfp4
    factors: {weight_read: 1.021, matmul: 0.9882, expert_read: 1.003, expert_matmul: 0.9432}
  - format: none
    factors: {weight_read: 0.9498, matmul: 0.8922, expert_read: 1.032, expert_matmul: 0.9533}
  - format: mxfp4
    factors: {weight_read: 1.074, matmul: 1.079, expert_read: 0.9372, expert_matmul: 1.118}
  - generation: ada
    format: int4
    factors: {weight_read: 1.028, matmul: 1.007, expert_read: 1.025, expert_matmul: 1.005}
  - generation: blackwell-rtx
    format: int4
    factors: {weight_read: 1.002, matmul: 0.9977, expert_read: 1.024, expert_matmul: 0.9944}
  - generation: hopper
    format: int4
    factors: {weight_read: 1.001, matmul: 1.002, expert_read: 1.054, expert_matmul: 1.006}
  - generation: blackwell-rtx
    format: fp8
    factors: {weight_read: 0.9929, matmul: 1.005, expert_read: 0.9225, expert_matmul: 1.006}
  - generation: blackwell
    format: int4
    factors: {weight_read: 1.001, matmul: 1.001, expert_read: 1.006, expert_matmul: 1.001}
  - generation: blackwell
    format: nvfp4
    factors: {weight_read: 1.021, matmul: 0.9882, expert_read: 1.003, expert_matmul: 0.9432}
  - generation: hopper
    format: none
    factors: {weight_read: 0.9425, matmul: 0.9718, expert_read: 1.045, expert_matmul: 0.9603}
  - generation: hopper
    format: fp8
    factors: {weight_read: 0.9945, matmul: 1.044, expert_read: 0.8861, expert_matmul: 0.9807}
  - generation: hopper
    format: mxfp4
    factors: {weight_read: 1.028, matmul: 1.007, expert_read: 1.043, expert_matmul: 1.057}
  - generation: ampere
    format: none
    factors: {weight_read: 0.9946, matmul: 0.9483, expert_read: 1.006, expert_matmul: 0.993}
  - generation: ampere
    format: fp8
    factors: {matmul: 1.005, expert_read: 1.01, expert_matmul: 1.019}
  - generation: ampere
    format: mxfp4
    factors: {weight_read: 1.006, matmul: 0.9981, expert_read: 1.023, expert_matmul: 0.9827}
  - generation: cdna3
    format: fp8
    factors: {weight_read: 0.9848, matmul: 1.055, expert_read: 1.036, expert_matmul: 0.9982}
  - generation: cdna4
    format: fp8
    factors: {weight_read: 0.9886, matmul: 0.9977}
  - generation: cdna4
    format: mxfp4
    factors: {weight_read: 1.019, matmul: 1.042, expert_read: 0.9392, expert_matmul: 1.006}
  - generation: blackwell
    format: fp8
    factors: {weight_read: 0.9986, matmul: 1.006, expert_read: 1.078, expert_matmul: 1.047}
  - generation: blackwell
    format: mxfp4
    factors: {weight_read: 1.008, matmul: 1.028, expert_read: 0.9222, expert_matmul: 1.061}
  - generation: cdna3
    format: mxfp4
    factors: {weight_read: 1.011, matmul: 1.001, expert_read: 1.013, expert_matmul: 1.005}
  - generation: blackwell
    format: none
    factors: {weight_read: 1.034, matmul: 0.983, expert_read: 0.9934, expert_matmul: 0.9979}
  - generation: cdna3
    format: none
    factors: {weight_read: 0.9969, expert_read: 0.9889}
  - generation: ada
    format: none
    factors: {weight_read: 0.951, matmul: 0.958}
  - generation: blackwell-rtx
    format: none
    factors: {weight_read: 1.033, matmul: 1.032, expert_read: 0.9986, expert_matmul: 1.002}
  - generation: ada
    factors: {weight_read: 0.978, matmul: 0.9652, expert_read: 1.025, expert_matmul: 1.005, serial: 1.005, skew: 0.9927, activations: 1.001, expert_activations: 1.005, kv_read: 1.038, fp8_kv_read: 1.012, group_read: 1.004, mixed_read: 1.026, attention: 0.997, sampling: 1.005, step_us: 1.004, sequence_us: 1.001, sequence_layer_us: 1.001, prompt_us: 1.001, layer_us: 1.004, expert_layer_us: 1.002, prefill_layer_us: 1.002, layer_floor_us: 1.006, front_end_ms: 1.001, input_token_us: 0.9986, response_steps: 0.9918, step_scale: 1.022, prefill_scale: 0.9702}
  - generation: blackwell-rtx
    factors: {weight_read: 1.028, matmul: 1.034, expert_read: 0.9446, expert_matmul: 1.003, serial: 1.005, imbalance: 1.02, skew: 0.9954, activations: 1.016, expert_activations: 1.018, kv_read: 0.885, fp8_kv_read: 0.9914, group_read: 0.9946, attention: 0.99, state_read: 0.9837, state_matmul: 1.007, link: 1.211, hop_us: 1.007, exchange: 0.9983, exchange_us: 1.005, sampling: 0.9999, step_us: 0.9978, sequence_us: 0.9996, sequence_layer_us: 1.004, prompt_us: 1.001, layer_us: 0.9751, wide_layer_us: 0.992, expert_layer_us: 0.9766, recurrent_layer_us: 0.9854, prefill_layer_us: 1.003, layer_floor_us: 0.9899, expert_floor_us: 0.9936, front_end_ms: 0.9999, response_steps: 1.001, step_scale: 0.9412, prefill_scale: 1.051}
  - generation: hopper
    factors: {weight_read: 0.9649, matmul: 1.024, expert_read: 1.022, expert_matmul: 1.001, serial: 0.8856, imbalance: 1.011, skew: 0.9917, activations: 0.9707, expert_activations: 0.9548, kv_read: 0.9192, fp8_kv_read: 1.055, group_read: 0.9774, latent_matmul: 0.9876, attention: 0.9834, state_read: 1.002, state_matmul: 0.9974, link: 0.8227, hop_us: 1.012, exchange: 1.175, exchange_us: 1.134, sampling: 1.025, step_us: 1.051, sequence_us: 0.9672, sequence_layer_us: 0.969, prompt_us: 0.9987, draft_us: 1.026, layer_us: 1.078, wide_layer_us: 1.057, expert_layer_us: 1.165, window_layer_us: 1.014, latent_layer_us: 1.023, sparse_layer_us: 0.9613, recurrent_layer_us: 1.005, prefill_layer_us: 0.9365, layer_floor_us: 0.9405, expert_floor_us: 0.9368, front_end_ms: 0.9642, input_token_us: 0.9747, response_steps: 0.966, draft_scale: 1.085, step_scale: 0.9981, prefill_scale: 0.9535}
  - generation: blackwell
    factors: {weight_read: 1.064, matmul: 1.005, expert_read: 0.9969, expert_matmul: 1.046, serial: 1.008, imbalance: 0.9792, skew: 0.9439, activations: 1.029, expert_activations: 1.109, kv_read: 1.027, fp8_kv_read: 0.8849, group_read: 1.004, latent_matmul: 0.9509, attention: 0.9375, state_read: 1.003, state_matmul: 1.006, link: 1.086, hop_us: 0.8984, exchange: 0.997, exchange_us: 0.9578, sampling: 0.9886, step_us: 0.9846, sequence_us: 0.9758, sequence_layer_us: 0.9847, prompt_us: 1.005, draft_us: 0.9398, layer_us: 0.987, wide_layer_us: 0.9417, expert_layer_us: 0.8524, window_layer_us: 1.002, latent_layer_us: 0.9523, sparse_layer_us: 1.016, recurrent_layer_us: 0.9952, prefill_layer_us: 1.016, layer_floor_us: 0.8814, expert_floor_us: 0.9868, front_end_ms: 0.9716, input_token_us: 0.9772, response_steps: 1.015, draft_scale: 0.9765, step_scale: 0.8904, prefill_scale: 1.142}
  - generation: ampere
    factors: {weight_read: 1.001, matmul: 0.9512, expert_read: 1.04, expert_matmul: 0.9948, serial: 1.025, imbalance: 1.003, skew: 0.9897, activations: 0.9997, expert_activations: 1.008, kv_read: 1.084, group_read: 1.004, mixed_read: 1.025, attention: 1.012, link: 0.9961, hop_us: 1.009, sampling: 1.016, step_us: 1.006, sequence_us: 1.012, sequence_layer_us: 1.007, prompt_us: 0.998, layer_us: 1.018, wide_layer_us: 1.023, expert_layer_us: 1.012, window_layer_us: 1.001, prefill_layer_us: 1.004, layer_floor_us: 1.022, expert_floor_us: 0.9965, front_end_ms: 0.9938, input_token_us: 0.9929, response_steps: 0.9849, step_scale: 1.102, prefill_scale: 0.9261}
  - generation: cdna3
    factors: {weight_read: 0.9926, matmul: 1.056, expert_read: 1.038, expert_matmul: 1.003, serial: 1.006, imbalance: 1.009, skew: 1.005, activations: 1.004, expert_activations: 1.01, kv_read: 1.014, fp8_kv_read: 1.038, latent_matmul: 1.001, attention: 1.005, link: 0.9931, hop_us: 0.904, sampling: 0.9972, step_us: 0.992, sequence_us: 0.9966, prompt_us: 1.001, draft_us: 0.9982, layer_us: 0.9772, wide_layer_us: 0.9259, expert_layer_us: 1.063, window_layer_us: 0.9972, latent_layer_us: 1.022, prefill_layer_us: 1.006, layer_floor_us: 1.202, expert_floor_us: 1.069, front_end_ms: 1.011, input_token_us: 1.044, response_steps: 1.008, draft_scale: 0.9516, step_scale: 1.205, prefill_scale: 1.203}
  - generation: cdna4
    factors: {weight_read: 1.008, matmul: 1.039, expert_read: 0.9392, expert_matmul: 1.006, serial: 1.002, skew: 1.008, activations: 1.005, expert_activations: 1.005, kv_read: 1.076, fp8_kv_read: 1.078, group_read: 1.004, attention: 1.021, link: 0.9538, hop_us: 1.002, sampling: 0.9966, step_us: 0.9714, sequence_us: 0.9949, sequence_layer_us: 1.001, layer_us: 0.9809, wide_layer_us: 1.078, expert_layer_us: 0.9033, window_layer_us: 0.9793, prefill_layer_us: 1.002, layer_floor_us: 1.094, expert_floor_us: 1.078, front_end_ms: 1.008, input_token_us: 1.039, response_steps: 1.006, step_scale: 1.057, prefill_scale: 1.13}
  - gpu: l40s
    measured: [experts, fp8_kv, int4_weights, pipeline_parallelism]
    factors: {expert_read: 1.001, skew: 0.9999, kv_read: 1.003, mixed_read: 1.001, front_end_ms: 0.9997, input_token_us: 0.9997, response_steps: 0.9989, step_scale: 1.015, prefill_scale: 1.001}
  - gpu: rtx5090
    measured: [experts, fp8_kv, int4_weights, pipeline_parallelism, tensor_parallelism]
    factors: {weight_read: 0.9996, matmul: 0.9999, expert_read: 0.9979, expert_matmul: 0.9994, expert_activations: 0.9998, kv_read: 0.9971, group_read: 0.9997, attention: 0.9997, link: 1.001, step_us: 0.9996, layer_us: 0.9991, wide_layer_us: 0.9993, expert_layer_us: 0.999, input_token_us: 0.9999, step_scale: 0.977, prefill_scale: 0.9967}
  - gpu: rtxpro6000-ws
    measured: [experts, fp8_kv, fp8_weights, int4_weights, pipeline_parallelism, recurrent_layers, tensor_parallelism]
    factors: {expert_read: 0.9997, skew: 0.9997, kv_read: 0.9995, fp8_kv_read: 0.9996, group_read: 0.9999, state_read: 0.9995, link: 1.001, recurrent_layer_us: 0.9995, prefill_scale: 1.003}
  - gpu: h100
    measured: [data_parallel_attention, eagle3, experts, fp8_kv, fp8_weights, int4_weights, latent_attention, mtp, mxfp4_weights, pipeline_parallelism, recurrent_layers, tensor_parallelism]
    factors: {weight_read: 0.9975, matmul: 1.001, expert_read: 1.002, serial: 0.9965, imbalance: 0.9999, skew: 0.9993, activations: 0.9993, expert_activations: 0.9993, kv_read: 0.9969, group_read: 0.9993, state_matmul: 0.9999, link: 0.9916, hop_us: 1.008, exchange: 1.009, exchange_us: 1.006, sampling: 1.001, step_us: 1.002, sequence_us: 0.9989, sequence_layer_us: 0.9988, prompt_us: 0.9998, draft_us: 1.001, layer_us: 1.003, wide_layer_us: 1.005, expert_layer_us: 1.001, latent_layer_us: 1.001, prefill_layer_us: 0.998, layer_floor_us: 0.9947, expert_floor_us: 0.9929, front_end_ms: 0.9947, input_token_us: 0.9948, response_steps: 0.994, draft_scale: 1.015, step_scale: 0.9923, prefill_scale: 0.9858}
  - gpu: rtxpro6000
    measured: [data_parallel_attention, experts, fp8_weights, recurrent_layers, tensor_parallelism]
    factors: {weight_read: 1.001, matmul: 1.001, link: 1.01, exchange: 0.9999, layer_floor_us: 0.9997, expert_floor_us: 0.9998, front_end_ms: 0.9999, response_steps: 0.9999, step_scale: 1.016, prefill_scale: 1.007}
  - gpu: b200
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, int4_weights, latent_attention, mtp, mxfp4_weights, nvfp4_weights, recurrent_layers, sparse_attention, tensor_parallelism]
    factors: {weight_read: 1.004, matmul: 0.9994, expert_read: 1.005, expert_matmul: 1.001, imbalance: 1.002, skew: 0.9982, activations: 1.001, expert_activations: 1.003, kv_read: 0.9999, fp8_kv_read: 0.9969, group_read: 0.9999, latent_matmul: 1.001, attention: 0.9993, link: 1.011, hop_us: 0.9966, exchange: 0.9965, exchange_us: 1.007, sampling: 0.9998, sequence_us: 0.9996, sequence_layer_us: 0.9995, draft_us: 0.9993, layer_us: 1.002, wide_layer_us: 1.002, expert_layer_us: 0.9997, latent_layer_us: 0.9999, recurrent_layer_us: 0.9999, layer_floor_us: 0.9972, expert_floor_us: 0.9978, front_end_ms: 0.9968, input_token_us: 0.9983, response_steps: 1.002, draft_scale: 1.008, step_scale: 1.041, prefill_scale: 0.9983}
  - gpu: rtx4090
    measured: [experts, fp8_kv, int4_weights, pipeline_parallelism]
    factors: {weight_read: 0.9975, matmul: 0.9982, serial: 0.9999, skew: 0.9999, activations: 0.9999, kv_read: 0.9976, group_read: 0.9999, attention: 0.9999, sampling: 0.9998, step_us: 0.9999, sequence_us: 0.9999, layer_us: 0.9998, wide_layer_us: 0.9998, step_scale: 0.982, prefill_scale: 0.9947}
  - gpu: h200
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, int4_weights, latent_attention, mtp, mxfp4_weights, sparse_attention, tensor_parallelism]
    factors: {weight_read: 1.001, expert_read: 0.9985, expert_matmul: 0.9999, activations: 0.9999, expert_activations: 0.9994, kv_read: 1.001, fp8_kv_read: 1.001, latent_matmul: 0.9993, attention: 0.9992, link: 0.9966, hop_us: 0.9933, exchange: 1.001, exchange_us: 1.002, step_us: 0.9998, layer_us: 0.9993, wide_layer_us: 0.9967, expert_layer_us: 1.004, latent_layer_us: 0.9994, sparse_layer_us: 0.9989, layer_floor_us: 1.004, expert_floor_us: 1.005, front_end_ms: 1.001, input_token_us: 1.002, response_steps: 1.002, draft_scale: 0.9872, step_scale: 1.008, prefill_scale: 1.008}
  - gpu: a100
    measured: [experts, fp8_weights, mxfp4_weights, tensor_parallelism]
    factors: {matmul: 0.998, expert_read: 1.002, expert_matmul: 0.9998, serial: 1.001, skew: 0.9997, kv_read: 1.002, mixed_read: 1.001, link: 0.9998, hop_us: 1.001, prompt_us: 0.9999, wide_layer_us: 1.001, layer_floor_us: 1.001, expert_floor_us: 0.9999, front_end_ms: 0.9993, input_token_us: 0.9992, response_steps: 0.9983, step_scale: 1.012, prefill_scale: 0.9908}
  - gpu: mi300x
    measured: [experts, fp8_kv, fp8_weights, tensor_parallelism]
    factors: {weight_read: 1.002, matmul: 1.002, kv_read: 1.001, fp8_kv_read: 1.001, link: 0.9962, hop_us: 0.9974, step_us: 0.9998, layer_us: 0.9996, wide_layer_us: 0.9991, expert_layer_us: 0.9999, window_layer_us: 0.9999, layer_floor_us: 1.001, expert_floor_us: 0.9999, step_scale: 1.01, prefill_scale: 1.006}
  - gpu: mi325x
    measured: [experts, fp8_kv, fp8_weights, latent_attention, mtp, mxfp4_weights, tensor_parallelism]
    factors: {weight_read: 0.998, expert_read: 1.001, kv_read: 0.9995, link: 1.003, hop_us: 0.9963, sampling: 0.9999, sequence_us: 0.9998, sequence_layer_us: 0.9999, draft_us: 0.9999, layer_us: 0.9997, wide_layer_us: 0.9987, expert_layer_us: 1.002, latent_layer_us: 1.001, layer_floor_us: 1.004, expert_floor_us: 1.002, front_end_ms: 1.001, input_token_us: 1.004, draft_scale: 0.9986, step_scale: 1.011, prefill_scale: 1.015}
  - gpu: mi355x
    measured: [experts, fp8_kv, fp8_weights, mxfp4_weights, tensor_parallelism]
    factors: {matmul: 1.002, expert_read: 0.9975, kv_read: 1.002, fp8_kv_read: 1.002, attention: 1.001, link: 0.9971, sampling: 0.9999, step_us: 0.9992, sequence_us: 0.9999, layer_us: 0.9995, wide_layer_us: 1.002, expert_layer_us: 0.9972, window_layer_us: 0.9994, layer_floor_us: 1.002, expert_floor_us: 1.002, front_end_ms: 1.001, input_token_us: 1.004, response_steps: 1.001, step_scale: 1.007, prefill_scale: 1.015}
  - gpu: b300
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, latent_attention, mtp, nvfp4_weights, tensor_parallelism]
    factors: {weight_read: 0.9997, matmul: 0.9991, expert_read: 0.9986, expert_matmul: 0.9997, imbalance: 0.9994, skew: 0.9998, activations: 0.9998, expert_activations: 0.9988, fp8_kv_read: 0.9996, latent_matmul: 1.002, attention: 0.999, link: 0.9981, hop_us: 0.997, exchange: 1.003, exchange_us: 1.005, step_us: 0.9995, draft_us: 0.9997, layer_us: 0.9987, wide_layer_us: 0.998, expert_layer_us: 0.9974, latent_layer_us: 0.9993, prefill_layer_us: 0.9999, layer_floor_us: 0.9982, expert_floor_us: 0.9982, front_end_ms: 0.9996, input_token_us: 0.9985, response_steps: 0.9992, draft_scale: 0.999, step_scale: 0.9719, prefill_scale: 0.9794}
  - gpu: gb200
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, latent_attention, mtp, nvfp4_weights, tensor_parallelism]
    factors: {weight_read: 0.9993, matmul: 1.001, expert_read: 0.9985, expert_matmul: 1.001, imbalance: 0.9997, expert_activations: 1.001, kv_read: 0.9996, latent_matmul: 0.9982, link: 0.9997, hop_us: 0.9992, exchange: 1.008, exchange_us: 0.999, sampling: 0.9999, step_us: 0.9998, sequence_us: 0.9998, draft_us: 0.9999, layer_us: 0.9991, wide_layer_us: 0.9993, expert_layer_us: 0.9993, latent_layer_us: 0.9994, layer_floor_us: 1.001, expert_floor_us: 1.001, draft_scale: 1.003, step_scale: 0.9966, prefill_scale: 1.02}
  - gpu: gb300
    measured: [data_parallel_attention, experts, fp8_kv, fp8_weights, latent_attention, mtp, nvfp4_weights, tensor_parallelism]
    factors: {weight_read: 0.9978, expert_read: 0.9979, serial: 0.9996, imbalance: 0.9987, kv_read: 0.9994, latent_matmul: 0.9982, attention: 0.9995, link: 1.001, hop_us: 1.002, exchange: 0.9927, exchange_us: 0.9862, sampling: 0.9999, step_us: 0.9999, sequence_us: 0.9994, sequence_layer_us: 0.9998, draft_us: 0.9993, layer_us: 0.9995, wide_layer_us: 0.9995, expert_layer_us: 0.9993, layer_floor_us: 1.002, expert_floor_us: 1.003, input_token_us: 1.001, response_steps: 1.001, draft_scale: 0.9894, step_scale: 0.9754, prefill_scale: 1.021}
  - gpu: l4
    factors: {weight_read: 1.001, step_scale: 1.006, prefill_scale: 1.001}
  - gpu: unnamed
    measured: [tensor_parallelism]
    factors: {weight_read: 1.001, matmul: 1.001, activations: 0.9998, kv_read: 1.001, link: 0.995, hop_us: 0.9989, wide_layer_us: 0.9998, layer_floor_us: 0.9989, step_scale: 1.004, prefill_scale: 0.9974}
  - format: int4
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 0.9725, prefill_scale: 0.9958}
  - format: int4
    family: 62x6144-480.2b-a35.47b
    factors: {step_scale: 1.021, prefill_scale: 1.005}
  - format: fp8
    family: 48x2048-79.67b-a3.873b
    factors: {step_scale: 0.9831, prefill_scale: 1.004}
  - format: int4
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.03, prefill_scale: 1.002}
  - format: int4
    family: 80x8192-70.55b
    factors: {step_scale: 1.006, prefill_scale: 1.001}
  - format: nvfp4
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 0.9879, prefill_scale: 0.9875}
  - format: none
    family: 126x16384-405.8b
    factors: {step_scale: 1.013, prefill_scale: 0.9987}
  - format: none
    family: 80x8192-70.55b
    factors: {step_scale: 1.014, prefill_scale: 1.004}
  - format: fp8
    family: 126x16384-405.8b
    factors: {step_scale: 1.004, prefill_scale: 1.003}
  - format: mxfp4
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 0.9855, prefill_scale: 1.001}
  - format: none
    family: 40x5120-14.77b
    factors: {step_scale: 1.023, prefill_scale: 0.9928}
  - format: none
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.991, prefill_scale: 0.9877}
  - format: fp8
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.9758, prefill_scale: 0.9961}
  - format: none
    family: 64x5120-32.76b
    factors: {step_scale: 1.026, prefill_scale: 0.9876}
  - format: none
    family: 36x4096-8.19b
    factors: {step_scale: 1.008, prefill_scale: 0.9967}
  - format: fp8
    family: 36x4096-8.19b
    factors: {step_scale: 1.001, prefill_scale: 0.9989}
  - format: fp8
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.109, prefill_scale: 1.011}
  - format: fp8
    family: 61x7168-671.9b-a38.4b
    factors: {step_scale: 1.013, prefill_scale: 1.008}
  - format: mxfp4
    family: 24x2880-20.91b-a4.186b
    factors: {step_scale: 1.001, prefill_scale: 1.001}
  - format: none
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.006, prefill_scale: 1.002}
  - format: fp8
    family: 80x8192-70.55b
    factors: {step_scale: 0.9458, prefill_scale: 1.002}
  - format: mxfp4
    family: 80x8192-70.55b
    factors: {step_scale: 1.045, prefill_scale: 1.018}
  - format: nvfp4
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 0.9301, prefill_scale: 0.9899}
  - format: nvfp4
    family: 80x8192-70.55b
    factors: {step_scale: 1.037, prefill_scale: 1.009}
  - format: none
    family: 60x4096-396.3b-a17.35b
    factors: {step_scale: 0.9734, prefill_scale: 0.9984}
  - format: fp8
    family: 60x4096-396.3b-a17.35b
    factors: {step_scale: 1.029, prefill_scale: 1.02}
  - format: int4
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 0.9962, prefill_scale: 1.005}
  - format: nvfp4
    family: 78x6144-743.9b-a41.78b
    factors: {step_scale: 1.007, prefill_scale: 1.008}
  - format: fp8
    family: 78x6144-743.9b-a41.78b
    factors: {step_scale: 1.003, prefill_scale: 1.008}
  - format: fp8
    family: 64x5120-32.76b
    factors: {step_scale: 1.015, prefill_scale: 1.024}
  - format: none
    family: 32x4096-8.03b
    factors: {step_scale: 0.9742, prefill_scale: 1.007}
  - format: none
    family: 48x3072-122.1b-a9.769b
    factors: {step_scale: 0.9979, prefill_scale: 0.9973}
  - format: none
    family: 64x5120-26.89b
    factors: {step_scale: 0.9984, prefill_scale: 0.9967}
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
    factors: {step_scale: 0.9987, prefill_scale: 0.9995}
  - format: fp8
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 1.003, prefill_scale: 1.001}
  - format: none
    family: 52x2688-31.58b-a3.579b
    factors: {step_scale: 0.9979, prefill_scale: 0.9991}
  - format: fp8
    family: 52x2688-31.58b-a3.579b
    factors: {step_scale: 0.9999}
  - format: none
    family: 24x896-0.494b
    factors: {step_scale: 1.008, prefill_scale: 1.001}
  - format: none
    family: 32x4096-6.738b
    factors: {step_scale: 0.9791, prefill_scale: 0.9974}
  - format: none
    family: 80x8192-68.98b
    factors: {step_scale: 0.9797, prefill_scale: 0.9929}
  - format: none
    family: 32x4096-46.7b-a12.88b
    factors: {step_scale: 0.973, prefill_scale: 0.9977}
  - format: none
    family: 48x8192-33.74b
    factors: {step_scale: 0.9709, prefill_scale: 0.9931}
  - format: none
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 0.9979, prefill_scale: 0.9976}
  - generation: ada
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 1.002}
  - generation: blackwell-rtx
    family: 48x2048-30.53b-a3.353b
    factors: {step_scale: 0.9678, prefill_scale: 0.9933}
  - generation: hopper
    family: 62x6144-480.2b-a35.47b
    factors: {step_scale: 1.005, prefill_scale: 1.002}
  - generation: blackwell-rtx
    family: 62x6144-480.2b-a35.47b
    factors: {step_scale: 1.016, prefill_scale: 1.003}
  - generation: blackwell-rtx
    family: 48x2048-79.67b-a3.873b
    factors: {step_scale: 0.9831, prefill_scale: 1.004}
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
    factors: {step_scale: 1.007, prefill_scale: 0.9998}
  - generation: ada
    family: 80x8192-70.55b
    factors: {step_scale: 1.006, prefill_scale: 1.001}
  - generation: blackwell-rtx
    family: 80x8192-70.55b
    factors: {prefill_scale: 0.9998}
  - generation: blackwell
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 0.991, prefill_scale: 0.9889}
  - generation: hopper
    family: 126x16384-405.8b
    factors: {step_scale: 1.017, prefill_scale: 1.002}
  - generation: hopper
    family: 80x8192-70.55b
    factors: {step_scale: 0.9786, prefill_scale: 0.9959}
  - generation: hopper
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 1.044, prefill_scale: 1.012}
  - generation: ampere
    family: 40x5120-14.77b
    factors: {step_scale: 1.011, prefill_scale: 0.9979}
  - generation: ampere
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 1.008, prefill_scale: 1.003}
  - generation: hopper
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.9589, prefill_scale: 0.9872}
  - generation: ampere
    family: 64x5120-32.76b
    factors: {step_scale: 0.9916, prefill_scale: 0.9924}
  - generation: hopper
    family: 36x4096-8.19b
    factors: {step_scale: 1.009, prefill_scale: 0.9956}
  - generation: hopper
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.009, prefill_scale: 0.9623}
  - generation: hopper
    family: 61x7168-671.9b-a38.4b
    factors: {step_scale: 1.013, prefill_scale: 1.008}
  - generation: ampere
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 1.004, prefill_scale: 0.9953}
  - generation: hopper
    family: 24x2880-20.91b-a4.186b
    factors: {step_scale: 1.001, prefill_scale: 1.001}
  - generation: ampere
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.004, prefill_scale: 1.001}
  - generation: cdna3
    family: 80x8192-70.55b
    factors: {step_scale: 0.9926, prefill_scale: 1.01}
  - generation: cdna4
    family: 80x8192-70.55b
    factors: {step_scale: 1.039, prefill_scale: 1.004}
  - generation: blackwell
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 0.9988, prefill_scale: 1.048}
  - generation: cdna3
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.013, prefill_scale: 0.993}
  - generation: blackwell
    family: 80x8192-70.55b
    factors: {step_scale: 1.025, prefill_scale: 1.024}
  - generation: blackwell
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 0.9414, prefill_scale: 0.9532}
  - generation: cdna3
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 1.025, prefill_scale: 1.025}
  - generation: cdna4
    family: 36x2880-116.8b-a5.71b
    factors: {step_scale: 0.9714, prefill_scale: 1.015}
  - generation: blackwell
    family: 60x4096-396.3b-a17.35b
    factors: {step_scale: 1.002, prefill_scale: 1.019}
  - generation: hopper
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 0.9962, prefill_scale: 1.005}
  - generation: blackwell
    family: 78x6144-743.9b-a41.78b
    factors: {step_scale: 1.009, prefill_scale: 1.006}
  - generation: hopper
    family: 78x6144-743.9b-a41.78b
    factors: {prefill_scale: 1.01}
  - generation: hopper
    family: 64x5120-32.76b
    factors: {step_scale: 1.019, prefill_scale: 1.018}
  - generation: hopper
    family: 32x4096-8.03b
    factors: {step_scale: 1.028, prefill_scale: 1.021}
  - generation: hopper
    family: 40x5120-14.77b
    factors: {step_scale: 0.9983, prefill_scale: 0.9946}
  - generation: blackwell
    family: 64x5120-32.76b
    factors: {step_scale: 0.9921, prefill_scale: 0.9871}
  - generation: hopper
    family: 48x3072-122.1b-a9.769b
    factors: {step_scale: 0.9979, prefill_scale: 0.9973}
  - generation: hopper
    family: 64x5120-26.89b
    factors: {step_scale: 0.9984, prefill_scale: 0.9967}
  - generation: blackwell
    family: 94x4096-235.1b-a22.19b
    factors: {step_scale: 0.9995, prefill_scale: 0.994}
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
    factors: {step_scale: 1.007}
  - generation: cdna3
    family: 48x5120-400.7b-a17.18b
    factors: {step_scale: 0.9927, prefill_scale: 0.9988}
  - generation: cdna3
    family: 48x5120-107.8b-a17.17b
    factors: {step_scale: 0.9987, prefill_scale: 0.9995}
  - generation: blackwell
    family: 52x2688-31.58b-a3.579b
    factors: {step_scale: 0.9978, prefill_scale: 0.9993}
  - generation: ada
    family: 24x896-0.494b
    factors: {step_scale: 1.008, prefill_scale: 1.001}
  - generation: hopper
    family: 32x4096-6.738b
    factors: {step_scale: 0.9791, prefill_scale: 0.9974}
  - generation: hopper
    family: 80x8192-68.98b
    factors: {step_scale: 0.9797, prefill_scale: 0.9929}
  - generation: hopper
    family: 32x4096-46.7b-a12.88b
    factors: {step_scale: 0.973, prefill_scale: 0.9977}
  - generation: hopper
    family: 48x8192-33.74b
    factors: {step_scale: 0.9811, prefill_scale: 0.9946}
  - generation: ampere
    family: 48x8192-33.74b
    factors: {step_scale: 0.9899, prefill_scale: 0.9986}
  - generation: ada
    family: 40x5120-14.77b
    factors: {step_scale: 1.013}
  - generation: ada
    family: 32x4096-8.03b
    factors: {step_scale: 0.968, prefill_scale: 0.9919}
  - generation: blackwell-rtx
    family: 32x4096-8.03b
    factors: {step_scale: 0.9786, prefill_scale: 0.9945}
  - generation: blackwell-rtx
    family: 64x5120-32.76b
    factors: {step_scale: 1.04, prefill_scale: 1.013}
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
    factors: {front_end_ms: 0.9999, input_token_us: 0.9993, response_steps: 0.9999, step_scale: 0.972, prefill_scale: 0.9947}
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
    factors: {step_scale: 1.012, prefill_scale: 1.003}
  - engine: sglang
    gpu: rtxpro6000
    family: 48x2048-79.67b-a3.873b
    factors: {input_token_us: 1.001, step_scale: 1.004, prefill_scale: 1.003}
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
    factors: {step_scale: 1.003}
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
    factors: {response_steps: 1.001, step_scale: 1.003, prefill_scale: 0.9988}
  - engine: vllm
    gpu: rtx4090
    family: 80x8192-70.55b
    factors: {step_scale: 1.004, prefill_scale: 1.001}
  - engine: vllm
    gpu: rtx5090
    family: 80x8192-70.55b
    factors: {prefill_scale: 0.9999}
  - engine: sglang
    gpu: b200
    family: 61x7168-1026b-a32.86b
    factors: {step_scale: 1.012, prefill_scale: 1.003}
  - engine: sglang
    gpu: h200
    family: 126x16384-405.8b
    factors: {front_end_ms: 0.9995, input_token_us: 0.9998, response_steps: 0.9982, step_scale: 1.01, prefill_scale: 0.999}
  - engine: sglang
    gpu: h200
    family: 80x8192-70.55b
    factors: {front_end_ms: 0.9985, input_token_us: 0.9995, response_steps: 0.9978, step_scale: 1.014, prefill_scale: 1.01}
  - engine: vllm
    gpu: h100
    family: 126x16384-405.8b
    factors: {step_scale: 1.003, prefill_scale: 1.003}
  - engine: sglang
    gpu: h200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9999, input_token_us: 0.9994, response_steps: 0.9999, step_scale: 1.016, prefill_scale: 0.9966}
  - engine: trtllm
    gpu: a100
    family: 40x5120-14.77b
    factors: {step_scale: 0.994, prefill_scale: 0.9948}
  - engine: vllm
    gpu: a100
    family: 40x5120-14.77b
    factors: {front_end_ms: 0.9992, input_token_us: 0.9991, response_steps: 0.9982, step_scale: 1.015, prefill_scale: 1.004}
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
    factors: {step_scale: 0.999, prefill_scale: 0.9999}
  - engine: sglang
    gpu: a100
    family: 64x5120-32.76b
    factors: {step_scale: 1.002}
  - engine: trtllm
    gpu: a100
    family: 64x5120-32.76b
    factors: {step_scale: 0.9956, prefill_scale: 0.9982}
  - engine: vllm
    gpu: a100
    family: 64x5120-32.76b
    factors: {step_scale: 0.9956, prefill_scale: 0.9956}
  - engine: sglang
    gpu: h100
    family: 36x4096-8.19b
    factors: {front_end_ms: 0.9972, input_token_us: 0.9991, response_steps: 0.997, step_scale: 0.9883, prefill_scale: 0.9948}
  - engine: trtllm
    gpu: h100
    family: 36x4096-8.19b
    factors: {front_end_ms: 1.001, response_steps: 1.001, step_scale: 1.006, prefill_scale: 1.001}
  - engine: vllm
    gpu: h100
    family: 36x4096-8.19b
    factors: {front_end_ms: 1.003, input_token_us: 1.002, response_steps: 1.001, step_scale: 1.013, prefill_scale: 1.001}
  - engine: sglang
    gpu: h200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 0.9991, input_token_us: 0.9975, response_steps: 0.9976, step_scale: 0.9625, prefill_scale: 0.9821}
  - engine: trtllm
    gpu: h200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.002, input_token_us: 1.001, response_steps: 1.005, step_scale: 0.9799, prefill_scale: 0.9876}
  - engine: vllm
    gpu: h200
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.012, prefill_scale: 1.008}
  - engine: vllm
    gpu: h200
    family: 61x7168-671.9b-a38.4b
    factors: {step_scale: 1.01, prefill_scale: 1.006}
  - engine: sglang
    gpu: a100
    family: 36x2880-116.8b-a5.71b
    factors: {input_token_us: 0.9999, prefill_scale: 0.9994}
  - engine: vllm
    gpu: a100
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9996, input_token_us: 0.9999, response_steps: 0.9992, step_scale: 1.003, prefill_scale: 0.997}
  - engine: trtllm
    gpu: h100
    family: 36x2880-116.8b-a5.71b
    measured: [experts, mxfp4_weights]
  - engine: vllm
    gpu: h100
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9972, input_token_us: 0.9957, response_steps: 0.999, step_scale: 1.002, prefill_scale: 0.9978}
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
    factors: {step_scale: 0.997, prefill_scale: 0.9971}
  - engine: vllm
    gpu: a100
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.006, prefill_scale: 1.004}
  - engine: sglang
    gpu: h100
    family: 46x4096-106.9b-a13.42b
    factors: {step_scale: 1.001}
  - engine: vllm
    gpu: mi300x
    family: 80x8192-70.55b
    factors: {front_end_ms: 1.002, input_token_us: 1.002, response_steps: 1.003, step_scale: 1.012, prefill_scale: 1.006}
  - engine: vllm
    gpu: mi325x
    family: 80x8192-70.55b
    factors: {input_token_us: 1.001, response_steps: 0.9999, step_scale: 0.982, prefill_scale: 1.001}
  - engine: vllm
    gpu: mi355x
    family: 80x8192-70.55b
    factors: {front_end_ms: 0.9995, input_token_us: 0.9992, response_steps: 1.001, step_scale: 1.03, prefill_scale: 1.003}
  - engine: sglang
    gpu: b200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.001, response_steps: 1.002, step_scale: 1.018, prefill_scale: 1.015}
  - engine: trtllm
    gpu: b200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.011, input_token_us: 0.9985, response_steps: 1.024, step_scale: 1.019, prefill_scale: 0.988}
  - engine: sglang
    gpu: mi325x
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 0.9996, input_token_us: 0.9986, response_steps: 0.9988, step_scale: 1.01, prefill_scale: 0.9946}
  - engine: trtllm
    gpu: b200
    family: 80x8192-70.55b
    factors: {front_end_ms: 0.9949, input_token_us: 0.9847, response_steps: 0.9955, step_scale: 1.001, prefill_scale: 0.9772}
  - engine: vllm
    gpu: b200
    family: 80x8192-70.55b
    factors: {front_end_ms: 1.005, input_token_us: 1.03, response_steps: 1.003, step_scale: 1.018, prefill_scale: 1.043}
  - engine: trtllm
    gpu: h200
    family: 80x8192-70.55b
    factors: {front_end_ms: 1.002, response_steps: 1.002, step_scale: 0.9521, prefill_scale: 0.9971}
  - engine: vllm
    gpu: h200
    family: 80x8192-70.55b
    factors: {front_end_ms: 0.998, input_token_us: 0.9923, response_steps: 0.9982, step_scale: 1.025, prefill_scale: 0.9965}
  - engine: trtllm
    gpu: b200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9785, input_token_us: 0.9921, response_steps: 0.9891, step_scale: 0.9485, prefill_scale: 0.9825}
  - engine: vllm
    gpu: b200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9878, input_token_us: 0.9797, response_steps: 0.9949, step_scale: 1.009, prefill_scale: 0.9835}
  - engine: trtllm
    gpu: h200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 1.007, input_token_us: 1.008, response_steps: 1.005, step_scale: 1.021, prefill_scale: 1.004}
  - engine: vllm
    gpu: h200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9982, input_token_us: 1.011, step_scale: 0.9939, prefill_scale: 1.01}
  - engine: vllm
    gpu: mi325x
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 1.006, input_token_us: 1.029, response_steps: 1.004, step_scale: 1.019, prefill_scale: 1.019}
  - engine: vllm
    gpu: mi355x
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 1.006, input_token_us: 1.028, response_steps: 1.003, step_scale: 0.9781, prefill_scale: 1.012}
  - engine: sglang
    gpu: b200
    family: 60x4096-396.3b-a17.35b
    factors: {front_end_ms: 1.002, input_token_us: 1.003, response_steps: 1.002, step_scale: 1.001, prefill_scale: 1.014}
  - engine: sglang
    gpu: b300
    family: 61x7168-671b-a37.55b
    factors: {input_token_us: 0.9989, step_scale: 0.9728, prefill_scale: 1.001}
  - engine: vllm
    gpu: h200
    family: 61x7168-1026b-a32.86b
    factors: {front_end_ms: 1.001, input_token_us: 1.001, response_steps: 1.002, step_scale: 0.9971, prefill_scale: 1.004}
  - engine: sglang
    gpu: b200
    family: 78x6144-743.9b-a41.78b
    factors: {input_token_us: 1.002, step_scale: 1.007, prefill_scale: 1.005}
  - engine: vllm
    gpu: b300
    family: 61x7168-1026b-a32.86b
    factors: {front_end_ms: 0.998, input_token_us: 0.9918, response_steps: 0.9978, step_scale: 0.9816, prefill_scale: 0.9885}
  - engine: sglang
    gpu: h200
    family: 78x6144-743.9b-a41.78b
    factors: {front_end_ms: 1.001, input_token_us: 1.002, response_steps: 1.003, prefill_scale: 1.008}
  - engine: trtllm
    gpu: b300
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 0.9993, response_steps: 0.9972, step_scale: 1.018, prefill_scale: 0.9903}
  - engine: sglang
    gpu: gb200
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.002, prefill_scale: 0.9984}
  - engine: trtllm
    gpu: gb200
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.001, response_steps: 1.001, step_scale: 0.9943, prefill_scale: 1.022}
  - engine: sglang
    gpu: gb300
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.001, input_token_us: 1.004, response_steps: 1.002, step_scale: 0.9804, prefill_scale: 1.009}
  - engine: trtllm
    gpu: gb300
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 1.001, response_steps: 1.002, step_scale: 0.995, prefill_scale: 1.012}
  - engine: sglang
    gpu: h100
    family: 61x7168-671b-a37.55b
    factors: {front_end_ms: 0.9998, input_token_us: 0.9997, response_steps: 0.9993, step_scale: 1.023, prefill_scale: 0.994}
  - engine: trtllm
    gpu: h100
    family: 61x7168-671b-a37.55b
    factors: {step_scale: 1.032, prefill_scale: 0.9999}
  - engine: trtllm
    gpu: h100
    family: 94x4096-235.1b-a22.19b
    factors: {front_end_ms: 0.9987, input_token_us: 0.9991, response_steps: 0.9964, step_scale: 0.9363, prefill_scale: 0.981}
  - engine: sglang
    gpu: h200
    family: 94x4096-235.1b-a22.19b
    factors: {front_end_ms: 1.002, input_token_us: 1.003, response_steps: 1.004, step_scale: 1.031, prefill_scale: 1.009}
  - engine: trtllm
    gpu: h100
    family: 64x5120-32.76b
    factors: {front_end_ms: 1.003, input_token_us: 1.004, response_steps: 1.003, step_scale: 1.011, prefill_scale: 1.018}
  - engine: vllm
    gpu: h100
    family: 64x5120-32.76b
    factors: {front_end_ms: 0.9998, response_steps: 0.9998, step_scale: 1.018, prefill_scale: 1.006}
  - engine: trtllm
    gpu: h100
    family: 32x4096-8.03b
    factors: {front_end_ms: 1.004, input_token_us: 1.005, response_steps: 1.002, step_scale: 1.027, prefill_scale: 1.017}
  - engine: vllm
    gpu: h100
    family: 40x5120-14.77b
    factors: {front_end_ms: 1.001, input_token_us: 1.001, step_scale: 0.9987, prefill_scale: 0.9959}
  - engine: vllm
    gpu: b200
    family: 64x5120-32.76b
    factors: {input_token_us: 0.9999, step_scale: 0.9903, prefill_scale: 0.9927}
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
    factors: {input_token_us: 0.9999, step_scale: 0.9988, prefill_scale: 0.9975}
  - engine: sglang
    gpu: h100
    family: 80x8192-70.55b
    factors: {step_scale: 0.9918, prefill_scale: 0.9936}
  - engine: sglang
    gpu: b200
    family: 94x4096-235.1b-a22.19b
    factors: {front_end_ms: 0.9995, input_token_us: 0.9993, response_steps: 0.9992, step_scale: 0.9996, prefill_scale: 0.9954}
  - engine: sglang
    gpu: mi300x
    family: 62x6144-480.2b-a35.47b
    factors: {response_steps: 0.9999, step_scale: 1.004, prefill_scale: 1.001}
  - engine: sglang
    gpu: b200
    family: 48x2048-79.67b-a3.873b
    factors: {front_end_ms: 1.001, response_steps: 1.001, step_scale: 1.017, prefill_scale: 1.003}
  - engine: sglang
    gpu: mi300x
    family: 30x2816-25.23b-a3.822b
    factors: {prefill_scale: 0.9998}
  - engine: sglang
    gpu: a100
    family: 80x8192-70.55b
    factors: {response_steps: 1.001, step_scale: 1.005}
  - engine: sglang
    gpu: mi300x
    family: 48x5120-400.7b-a17.18b
    factors: {step_scale: 0.9944, prefill_scale: 0.9991}
  - engine: sglang
    gpu: mi300x
    family: 48x5120-107.8b-a17.17b
    factors: {front_end_ms: 0.9999, response_steps: 0.9999, step_scale: 0.999, prefill_scale: 0.9996}
  - engine: sglang
    gpu: b200
    family: 52x2688-31.58b-a3.579b
    factors: {step_scale: 0.9983, prefill_scale: 0.9994}
  - engine: sglang
    gpu: b200
    family: 36x2880-116.8b-a5.71b
    factors: {front_end_ms: 0.9997, input_token_us: 0.9999, response_steps: 0.9999, step_scale: 0.9976, prefill_scale: 0.9989}
  - engine: vllm
    gpu: l4
    family: 24x896-0.494b
    factors: {front_end_ms: 1.002, input_token_us: 1.001, response_steps: 1.001, step_scale: 1.006, prefill_scale: 1.001}
  - engine: vllm
    gpu: h100
    family: 32x4096-6.738b
    factors: {front_end_ms: 0.9899, input_token_us: 0.9879, response_steps: 0.9936, step_scale: 0.984, prefill_scale: 0.998}
  - engine: vllm
    gpu: h100
    family: 80x8192-68.98b
    factors: {front_end_ms: 0.9855, input_token_us: 0.9866, response_steps: 0.9766, step_scale: 0.9844, prefill_scale: 0.9946}
  - engine: vllm
    gpu: h100
    family: 32x4096-46.7b-a12.88b
    factors: {front_end_ms: 1.025, input_token_us: 1.023, response_steps: 1.039, step_scale: 0.9793, prefill_scale: 0.9983}
  - engine: vllm
    gpu: h100
    family: 48x8192-33.74b
    factors: {front_end_ms: 0.9762, input_token_us: 0.9782, response_steps: 0.9682, step_scale: 0.9855, prefill_scale: 0.9958}
  - engine: vllm
    gpu: h100
    family: 32x4096-8.03b
    factors: {front_end_ms: 0.9856, input_token_us: 0.9859, response_steps: 0.986, step_scale: 0.9949, prefill_scale: 0.9989}
  - engine: vllm
    gpu: a100
    family: 48x8192-33.74b
    factors: {front_end_ms: 0.9966, input_token_us: 0.9961, response_steps: 0.9914, step_scale: 0.9923, prefill_scale: 0.9989}
  - engine: vllm
    gpu: l40s
    family: 40x5120-14.77b
    factors: {front_end_ms: 0.9984, input_token_us: 0.9982, response_steps: 0.9932, step_scale: 1.01}
  - engine: vllm
    gpu: rtx4090
    family: 32x4096-8.03b
    factors: {input_token_us: 0.9999, response_steps: 0.9999, step_scale: 0.9756, prefill_scale: 0.9938}
  - engine: vllm
    gpu: rtxpro6000
    family: 32x4096-8.03b
    factors: {front_end_ms: 0.9997, input_token_us: 0.9995, response_steps: 0.9996, step_scale: 0.9836, prefill_scale: 0.9958}
  - engine: vllm
    gpu: rtxpro6000
    family: 48x2048-30.53b-a3.353b
    factors: {front_end_ms: 0.9997, input_token_us: 0.9996, response_steps: 0.9993, step_scale: 0.9984, prefill_scale: 0.9982}
  - engine: vllm
    gpu: rtxpro6000
    family: 64x5120-32.76b
    factors: {step_scale: 1.03, prefill_scale: 1.01}
  - engine: vllm
    gpu: unnamed
    family: 64x5120-32.76b
    factors: {step_scale: 1.004, prefill_scale: 0.9974}
