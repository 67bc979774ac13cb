# Round guesses for specs/calibrate.yaml to start from, so that the built-in profile is not its own prior.
version: 2
# A fit replaces the errors in decode and prefill. That in the cache's size is from docs/models.md.
errors:
  any:
    calibrated: {decode: 0.05, prefill: 0.15, cache: 0.02}
    measured: {decode: 0.1, prefill: 0.25, cache: 0.02}
    new_combination: {decode: 0.15, prefill: 0.35, cache: 0.02}
    new_model: {decode: 0.2, prefill: 0.5, cache: 0.04}
entries:
  - coefficients:
      weight_read: 1.15
      matmul: 1.4
      expert_read: 1.25
      expert_matmul: 3
      serial: 0.7
      imbalance: 0.6
      skew: 0.3
      activations: 12
      expert_activations: 6
      kv_read: 1.15
      fp8_kv_read: 1.1
      group_read: 0.02
      mixed_read: 0.15
      latent_matmul: 2
      attention: 2
      state_read: 1.5
      state_matmul: 20
      link: 1.6
      hop_us: 2.5
      exchange: 1.5
      exchange_us: 50
      sampling: 20
      step_us: 400
      sequence_us: 10
      sequence_layer_us: 0.1
      prompt_us: 200
      draft_us: 500
      layer_us: 20
      wide_layer_us: 25
      expert_layer_us: 45
      window_layer_us: 5
      latent_layer_us: 15
      sparse_layer_us: 100
      recurrent_layer_us: 50
      prefill_layer_us: 30
      layer_floor_us: 300
      expert_floor_us: 600
      front_end_ms: 6
      input_token_us: 3
      response_steps: 0.5
      draft_scale: 1.1
      step_scale: 1
      prefill_scale: 1
