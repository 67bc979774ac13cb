# The prices and SLO of the Splitwise paper (Patel et al., ISCA 2024).
params:
  # An eighth of the paper's unitless figures for a server: cost 2.21 and 4.76, power 24.8 and 44.
  gpus:
    a100: {price_per_hour: 0.27625, power_w: 3.1}
    h100: {price_per_hour: 0.595, power_w: 5.5}
  # Slowdowns against one request alone on an A100 server.
  slo:
    sustained: false  # the paper judges one pass of each trace
    summary: >-
      ttft_slowdown_p50 < 2 && ttft_slowdown_p90 < 3 && ttft_slowdown_p99 < 6 &&
      tpot_slowdown_p50 < 1.25 && tpot_slowdown_p90 < 1.5 && tpot_slowdown_p99 < 5 &&
      e2e_slowdown_p50 < 1.25 && e2e_slowdown_p90 < 1.5 && e2e_slowdown_p99 < 5
