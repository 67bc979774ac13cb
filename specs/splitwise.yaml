# yaml-language-server: $schema=../schemas/study.json
# The provisioning study of the Splitwise paper (Patel et al., ISCA 2024), for all six systems.
# See docs/splitwise.md.
#   runner run specs/splitwise.yaml --set trace=AzureLLMInferenceTrace_code.csv --set rate=70
#   runner run specs/splitwise.yaml --set trace=AzureLLMInferenceTrace_code.csv --set rate=70 --set reference=false
version: 1
name: splitwise
seed: 1
include: [include/splitwise.yaml]
params:
  trace: data/chat.csv    # gives only the lengths; arrivals are generated
  rate: 10                # requests per second; the paper provisions for 70
  duration_s: 120
  model: bloom-176b       # or llama2-70b
  reference: true         # false leaves out SplitwiseSim's faults
  a100_pool: {from: 1, to: 90}
  h100_pool: {from: 1, to: 45}
  single_pool: {from: 1, to: 200}
  budget_per_rate: 2.72   # times rate, for the throughput search: 40 H100 servers at 70 requests/s

stages:
  lengths:
    kind: load
    path: ${trace}
  load:
    kind: generate
    input: lengths
    draw: shuffled
    rate: ${rate}
    duration_s: ${duration_s}

  # Fixed load: the smallest clusters that carry it.
  clusters:
    kind: configs
    base: &server
      model: ${model}
      tp: 8
      batching: whole_prompt
      gpu_memory_utilization: 1
      max_model_len: 65536
    list: &systems
      - {labels: {system: Baseline-A100}, gpu: a100, replicas: "${single_pool}"}
      - {labels: {system: Baseline-H100}, gpu: h100, replicas: "${single_pool}"}
      - {labels: {system: Splitwise-AA}, gpu: a100, replicas: "${a100_pool}", decode_replicas: "${a100_pool}"}
      - {labels: {system: Splitwise-HH}, gpu: h100, replicas: "${h100_pool}", decode_replicas: "${h100_pool}"}
      - {labels: {system: Splitwise-HA}, gpu: h100, replicas: "${h100_pool}", decode_gpu: a100, decode_replicas: "${a100_pool}"}
      - {labels: {system: Splitwise-HHcap}, gpu: h100, replicas: "${h100_pool}", decode_power_cap: 0.7, decode_replicas: "${h100_pool}"}
    gpus: ${gpus}
  frontier:
    <<: &simulation
      kind: simulate
      input: load
      timing: table
      reference: ${reference}
      baseline: {gpu: a100}
      slo: ${slo}
    configs: clusters
    search: replicas
  cheapest:
    <<: &selection
      kind: select
      currency: none      # the paper's costs have no unit
    input: frontier
    per: system
    minimize: cost_per_hour
  least_power:
    <<: *selection
    input: frontier
    per: system
    minimize: power_w
  fewest_servers:
    <<: *selection
    input: frontier
    per: system
    minimize: servers
  front:
    <<: *selection
    input: frontier
    minimize: [cost_per_hour, power_w, servers]
    pareto: true

  # Fixed cost: the clusters that spend the budget, and the most that each can carry.
  affordable:
    kind: configs
    base: *server
    list: *systems
    gpus: ${gpus}
    where: >-
      cost_per_hour < params.budget_per_rate * params.rate + 0.001 &&
      cost_per_hour + (gpu == "a100" ? params.gpus.a100.price_per_hour : params.gpus.h100.price_per_hour) * tp >
      params.budget_per_rate * params.rate + 0.001
  rough_peaks:            # the first steps of the bisection below, which rule most clusters out
    <<: *simulation
    configs: affordable
    search: rate
    rate_search: {vary: speedup, max: 4, steps: 4}
  contenders:
    <<: *selection
    input: rough_peaks
    per: system
    maximize: peak_requests_per_s
  peaks:
    <<: *simulation
    configs: contenders
    search: rate
    rate_search: {vary: speedup, max: 4}
  highest_throughput:
    <<: *selection
    input: peaks
    per: system
    maximize: peak_requests_per_s

  # What the cheapest clusters do.
  detail:
    <<: *simulation
    configs: cheapest
    keep_requests: true
    keep_iterations: true
  batch_tokens_by_iterations:
    <<: &batch_tokens
      kind: summarize
      input: detail.iterations
      by: [config, pool]
      columns: [batch_tokens]
    weight: iterations
  batch_tokens_by_time:
    <<: *batch_tokens
    weight: duration_ms
  decodes:                # rows with decode_pool prefill ran on a prompt server
    kind: summarize
    input: detail.requests
    by: [config, decode_pool]
    columns: [output_tokens]
    stats: [sum]
