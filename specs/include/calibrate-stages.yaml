# Mean latencies of load stages from BLIS's validation runs. Each row has its own settings.
params:
  data: ../data/measured

stages:
  stage_logs:
    kind: load
    path: ${data}/stages.csv
    format: table
  all_stages:
    kind: derive
    input: stage_logs
    columns:
      run: experiment
      # Every run sent the same 10 questions after each of 10 system prompts.
      prompts: 100
      system_prompts: 10
      # These are the only runs of mostly cached prompts, and have thousands of requests each.
      fit_weight: 8
      split: '"train"'
  # In the others, latency depends on the length of the run and on the client's time-out.
  stages:
    kind: filter
    input: all_stages
    where: regime == "steady"
