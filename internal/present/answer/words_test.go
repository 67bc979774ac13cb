package answer_test

import (
	"testing"

	"github.com/studyrunner/studyrunner/internal/present/answer"
)

func TestConditionsReadAsWords(t *testing.T) {
	for condition, want := range map[string]string{
		"ttft_ms <= 500 + input_tokens / 8 && 30 > tpot_ms": "TTFT is at most 500 ms plus 1 ms for every 8 input tokens and TPOT is under 30 ms",
		"tp == 1 && (pp == 1 || dp == 1) && gpus < 9":       "tp is 1, (pp is 1 or dp is 1) and GPUs is under 9",
		"meets_slo && (meets_slo_measured ?? true)":         "it meets the SLO and (it met the SLO when measured, or that is not known)",
		"e2e_slowdown_p50 < 1.25":                           "median end-to-end latency slowdown is under 1.25×",
		`ttft_ms <= (tier == "paid" ? 300 : 2000)`:          `TTFT is at most (300 ms if tier is "paid", otherwise 2,000 ms)`,
		"meets_slo && (gpus <= 2 || tp == 1)":               "it meets the SLO and (GPUs is at most 2 or tp is 1)",
	} {
		if got := answer.Condition(condition); got != want {
			t.Errorf("%s reads %q, want %q", condition, got, want)
		}
	}
}

func TestReasonsReadAsWords(t *testing.T) {
	for reason, want := range map[string]string{
		"attainment 0.9499 is below 0.95: of 90 requests, 2 missed ttft_ms <= max(500, 2 * input_tokens), 3 missed tpot_ms <= 30.5, 1 timeout": "attainment is 94.99%, below 95%: " +
			"of 90 requests, 2 missed the TTFT limit of the max of 500 ms and 2 times input tokens, 3 missed the TPOT limit of 30.5 ms, 1 timeout",
		"7 missed tpot_ms <= 30 among the first 70 requests": "7 missed the TPOT limit of 30 ms among the first 70 requests",
		"under 70% likely to hold: attainment 0.95 is out of reach: 1164 missed tpot_ms <= 1000 among the first 2811 requests, and only 599 of all 11991 may miss (if decode is 3% and prefill 20% slower than predicted)": "under 70% likely to hold: " +
			"if decode is 3% and prefill 20% slower than predicted, 1,164 missed the TPOT limit of 1,000 ms within the first 2,811 requests, where only 599 of all 11,991 may miss",
		`3 missed tenant == "chat" ? ttft_ms <= 90 : e2e_ms <= 900`:              `3 missed the rule that TTFT is at most 90 ms if tenant is "chat", and otherwise end-to-end latency is at most 900 ms`,
		"qualifies, but gpus * ttft_ms_p99 is 9 against 6":                       "qualifies, but GPUs times p99 TTFT is 9 against 6",
		"needs gpus < params.most_gpus, but gpus is 9 and params.most_gpus is 6": "GPUs must be under the parameter most gpus, but it is 9 and the parameter most gpus is 6",
		"needs ttft_ms_p99 < 500, but ttft_ms_p99 is 612.5":                      "p99 TTFT must be under 500 ms, but it is 612.5 ms",
		"the model needs 140 GiB, but the GPU has 80":                            "the model needs 140 GiB, but the GPU has 80",
		"failure_rate 0.5 is above max_failure_rate 0.01; later":                 "50% of its requests failed, and the limit is 1%; later",
	} {
		if got := answer.Reason(reason); got != want {
			t.Errorf("%s reads %q, want %q", reason, got, want)
		}
		if again := answer.Reason(want); again != want { // The report words what a stage has already said.
			t.Errorf("%q changes to %q", want, again)
		}
	}
}
