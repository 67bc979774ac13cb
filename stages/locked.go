package stages

import (
	"github.com/studyrunner/studyrunner/internal/study/lock"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// LockedMeasures says what a lock holds of results that come from a live server.
func LockedMeasures() lock.Measures {
	figures := map[string]lock.Figure{
		"peak_requests_per_s": {Better: lock.Higher},
		"requests_per_s":      {Better: lock.Higher},
		"output_tokens_per_s": {Better: lock.Higher},
		"attainment":          {Better: lock.Higher},
		"failure_rate":        {Better: lock.Lower},
	}
	for latency, noiseMs := range map[string]float64{"ttft_ms": 50, "tpot_ms": 5, "e2e_ms": 100} {
		for _, statistic := range []string{"mean", "p50", "p90", "p95", "p99"} {
			figures[latency+"_"+statistic] = lock.Figure{Better: lock.Lower, Noise: noiseMs}
		}
	}
	return lock.Measures{Verdicts: VerdictColumns(), Figures: figures, Steady: steadyFigures}
}

func steadyFigures(row table.Record) []string {
	switch {
	case row.Get("peak").Valid: // the other figures are of a probe at the edge of saturation
		return []string{"peak_requests_per_s"}
	case row.Get("partial").String() == "true": // they depend on when the probe was stopped
		return nil
	default:
		return []string{"requests_per_s", "output_tokens_per_s", "attainment", "ttft_ms_p50", "tpot_ms_p50", "e2e_ms_p50"}
	}
}
