# yaml-language-server: $schema=../schemas/study.json
# Fits the built-in timing profile to four sorts of public measurement at once, and gives the error tables
# of docs/accuracy.md, which says where the data is. To fit your own results, replace benchmarks.csv.
#   runner run specs/calibrate.yaml --set data=DIR/measured --set models=DIR/models
#   cp out/calibrate/profile/timing.yaml internal/serving/timing/builtin.yaml
# By default it runs on simulated stand-ins.
version: 1
include:
  - include/calibrate-benchmarks.yaml
  - include/calibrate-stages.yaml
  - include/calibrate-requests.yaml
  - include/calibrate-steps.yaml
params:
  models: data/models
  regularization: 25
  cross_validate: true

stages:
  profile:
    kind: fit
    input: [benchmarks, stages, requests, steps]
    models: ${models}
    # One server under one sort of traffic.
    by: [source, engine_version, date, shape]
    prior: data/starting-profile.yaml
    # No entry for a single deployment: this profile must carry over to other layouts and models.
    entries: [any, engine, format, generation, gpu, model, combination]
    regularization: ["${regularization}"]
    cross_validate: ${cross_validate}

  errors:
    kind: derive
    input: profile.predictions
    columns:
      fitted: abs(error_percent)
      calibrated: abs(calibrated_error_percent)
      new_layout: abs(measured_error_percent)
      new_combination: abs(new_combination_error_percent)
      new_model: abs(new_model_error_percent)
  benchmark_errors: {kind: filter, input: errors, where: input == "benchmarks"}
  with_points: {kind: join, input: benchmark_errors, with: benchmarks, on: row}
  points:
    kind: derive
    input: with_points
    columns:
      load: 'layout != nil ? "split pools" : rate != nil ? "open loop" : cache_limited ? "cache-limited" : "closed loop"'
  scored: {kind: filter, input: points, where: set_aside == "" && measure endsWith "_mean" && measure != "e2e_ms_mean"}
  overall: &table
    kind: summarize
    input: scored
    by: [measure]
    columns: [calibrated, new_layout, new_combination, new_model]
    stats: [p50, mean, p90]
    sort: true
  by_load: {<<: *table, by: [measure, load]}
  by_class: {<<: *table, by: [measure, class]}
  aside: {<<: *table, input: scored.dropped, by: [measure, set_aside], columns: [fitted]}
  stage_errors: {kind: filter, input: errors, where: input == "stages"}
  by_stage: {<<: *table, input: stage_errors, columns: [fitted, new_model]}
