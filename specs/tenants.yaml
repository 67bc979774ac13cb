# yaml-language-server: $schema=../schemas/study.json
# Is one shared fleet cheaper than a fleet for each tenant, if each keeps its own SLO with a replica down?
#   runner run specs/tenants.yaml --set batch_rate=40
version: 1
name: tenants
seed: 1
params:
  chat_rate: 8
  batch_rate: 12

stages:
  chat:
    kind: generate
    rate: ${chat_rate}
    duration_s: 900
  batch: # jobs of 200 documents at a time
    kind: generate
    rate: ${batch_rate}
    burst: 200
    duration_s: 900
    input_tokens: {mean: 3000, std: 1500, max: 12000}
    output_tokens: {mean: 100, std: 50, max: 500}
  both: {kind: concat, inputs: [chat, batch], label: tenant}
  traffic:
    kind: derive
    input: both
    columns: {priority: 'tenant == "chat" ? 0 : 1'} # the lowest goes first

  fleets:
    kind: configs
    grid: &fleet
      model: llama-3.1-8b
      gpu: h100
      replicas: {from: 1, to: 64}
      spare_replicas: 1
      max_num_batched_tokens: 2048
      router: least_loaded
  orders:
    kind: configs
    grid: {<<: *fleet, scheduling_policy: [fcfs, priority]}

  shared_runs:
    kind: simulate
    input: traffic
    configs: orders
    search: replicas
    slo: &slo
      request: 'tenant == "chat" ? ttft_ms <= 1000 && tpot_ms <= 100 : e2e_ms <= 120000'
      per: tenant
  shared: {kind: select, input: shared_runs, minimize: cost_per_hour, per: scheduling_policy}

  own_traffic:
    kind: filter
    matrix: {owner: [chat, batch]}
    input: traffic
    where: tenant == params.owner
  own_runs: {kind: simulate, input: own_traffic, configs: fleets, search: replicas, slo: *slo}
  all_own_runs: {kind: concat, inputs: [own_runs]}
  separate: {kind: select, input: all_own_runs, minimize: cost_per_hour, per: owner}

  options: {kind: concat, inputs: [shared, separate], label: layout}
  plans:
    kind: derive
    input: options
    columns: {plan: 'layout == "shared" ? "one fleet " + (scheduling_policy == "fcfs" ? "without" : "with") + " priorities" : "a fleet for each tenant"'}
  totals: {kind: summarize, input: plans, by: plan, columns: [cost_per_hour, gpus], stats: [sum]}
  costs: {kind: derive, input: totals, columns: {cost_per_hour: cost_per_hour_sum, gpus: gpus_sum}, drop: [cost_per_hour_sum, gpus_sum]}
  best: {kind: select, input: costs, minimize: cost_per_hour, top: 3}
