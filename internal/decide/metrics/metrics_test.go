package metrics_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const ms = time.Millisecond

// traceOf returns a trace of n requests with 80 tokens in and 11 out.
func traceOf(n int) *table.Table {
	return table.New(table.Repeat("input_tokens", table.IntValue(80), n), table.Repeat("output_tokens", table.IntValue(11), n))
}

func judgeOf(t rapid.TB, slo metrics.SLO, o *metrics.Outcomes) *metrics.Judge {
	t.Helper()
	j, err := metrics.NewJudge(slo, metrics.Scope{Trace: traceOf(0), Row: results.Row{Figures: o.Figures()}})
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func judged(t rapid.TB, slo metrics.SLO, o *metrics.Outcomes) table.Record {
	t.Helper()
	row := results.Row{Figures: o.Figures()}
	if _, err := judgeOf(t, slo, o).Apply(&row, traceOf(o.Len()), o); err != nil {
		t.Fatal(err)
	}
	return row.Record()
}

func expect(t *testing.T, row table.Record, want map[string]string) {
	t.Helper()
	for name, text := range want {
		if got := row.Get(name).String(); got != text {
			t.Errorf("%s is %q, want %q", name, got, text)
		}
	}
}

// fast returns n offered requests, of which the first done got 11 tokens from 100 to 300 ms.
func fast(n, done int) *metrics.Outcomes {
	o := metrics.NewOutcomes(n)
	for i := range done {
		o.Complete(i, 0, 100*ms, 300*ms, 11)
	}
	return o
}

func TestFiguresFollowTheDefinitions(t *testing.T) {
	o := metrics.NewOutcomes(3)
	o.Complete(0, 1000*ms, 1100*ms, 1180*ms, 5)
	o.Complete(1, 2000*ms, 2200*ms, 2200*ms, 1)
	o.Complete(2, 2000*ms, 2600*ms, 3000*ms, 11)
	expect(t, judged(t, metrics.SLO{}, o), map[string]string{
		"requests": "3", "completed": "3", "failed": "0", "failure_rate": "0",
		"requests_per_s": "1.5", "output_tokens_per_s": "8.5",
		"ttft_ms_mean": "300", "ttft_ms_p50": "200", "ttft_ms_p90": "520",
		"tpot_ms_mean": "30", "tpot_ms_p50": "30", "e2e_ms_p50": "200", "meets_slo": "",
	})
	expect(t, o.Table(traceOf(3), "a").Record(1), map[string]string{"config": "a", "status": "ok", "ttft_ms": "200", "tpot_ms": ""})
}

func TestErrorsCountAsInfinitelySlow(t *testing.T) {
	o := fast(100, 90)
	for i := 90; i < 100; i++ {
		o.Miss(i, 0, metrics.Failed)
	}
	expect(t, judged(t, metrics.SLO{Request: "ttft_ms <= 500", Attainment: 0.95}, o), map[string]string{
		"attainment": "0.9", "ttft_ms_p50": "100", "ttft_ms_p95": "inf", "tpot_ms_p95": "inf", "ttft_ms_mean": "100",
		"meets_slo": "false", "reason": "attainment 0.9 is below 0.95: of 100 requests, 10 failed",
	})
}

func TestUnfinishedRequestsMiss(t *testing.T) {
	slo := metrics.SLO{Request: "ttft_ms <= 500", Attainment: 0.95}
	expect(t, judged(t, slo, fast(200, 29)), map[string]string{"failed": "171", "attainment": "0.145"})
	expect(t, judged(t, slo, fast(5, 0)), map[string]string{"ttft_ms_p50": "inf", "ttft_ms_mean": "", "requests_per_s": "0"})

	none := metrics.NewOutcomes(0)
	if _, err := judgeOf(t, slo, none).Apply(new(results.Row), traceOf(0), none); !errors.Is(err, metrics.ErrNothingOffered) {
		t.Errorf("judging no requests gave %v", err)
	}
}

func TestOneTokenRepliesCannotMissTPOTButUnknownFiguresDo(t *testing.T) {
	o := metrics.NewOutcomes(2)
	o.Complete(0, 0, 100*ms, 100*ms, 1)
	o.CompleteMs(1, 0, math.NaN(), 300, 11)
	expect(t, judged(t, metrics.SLO{Request: "tpot_ms <= 1", Attainment: 0.5}, o),
		map[string]string{"attainment": "0.5", "meets_slo": "true", "reason": "", "tpot_ms_p99": ""})
}

func TestReasonsNameTheClausesMissed(t *testing.T) {
	o := fast(4, 4)
	o.Baseline = &metrics.Latencies{TTFT: []float64{50, 50, 50, 50}, TPOT: []float64{20, 20, 20, 20}, E2E: []float64{90, 90, 90, 90}}
	slo := metrics.SLO{
		Request: "ttft_ms <= 20 + input_tokens && tpot_ms <= 10", Attainment: 1,
		Summary: "ttft_slowdown_p50 <= 2 and e2e_slowdown_p99 < 3 and failure_rate <= 0.05",
	}
	expect(t, judged(t, slo, o), map[string]string{
		"reason": "attainment 0 is below 1: of 4 requests, 4 missed tpot_ms <= 10; needs e2e_slowdown_p99 < 3, but e2e_slowdown_p99 is 3.33333",
	})
}

func TestUnknownMetricsAreRefused(t *testing.T) {
	for _, slo := range []metrics.SLO{{Request: "ttft < 1"}, {Request: "ttft_slowdown < 1"}, {Summary: "ttft_ms_p98 < 1"}, {Summary: "ttft_ms_p99"}} {
		if _, err := metrics.NewJudge(slo, metrics.Scope{Trace: traceOf(0)}); err == nil || !strings.HasPrefix(err.Error(), "slo.") {
			t.Errorf("%+v gave %v", slo, err)
		}
	}
}

func TestFiftyNinePassesEstablishNinetyFivePercent(t *testing.T) {
	for n, want := range map[int]bool{20: false, 58: false, 59: true} {
		if low, high := metrics.Interval(n, n); (low >= 0.95) != want || high != 1 {
			t.Errorf("%d of %d gives [%v, %v]", n, n, low, high)
		}
	}
	// scipy.stats.binomtest(90, 100).proportion_ci(0.9)
	if low, high := metrics.Interval(90, 100); math.Abs(low-0.836282) > 2e-6 || math.Abs(high-0.944737) > 2e-6 {
		t.Errorf("90 of 100 gives [%v, %v]", low, high)
	}
}

func TestAllowanceIsTheLastCountThatAttains(t *testing.T) {
	for _, target := range []float64{0.07, 0.5, 0.9, 0.95, 0.99, 0.999, 1} {
		for n := 1; n <= 2000; n++ {
			k := metrics.Allowance(n, target)
			if !metrics.Attains(n-k, n, target) || metrics.Attains(n-k-1, n, target) {
				t.Fatalf("%d requests at %v allow %d", n, target, k)
			}
		}
	}
}

func TestOverdueRequestsDoomARun(t *testing.T) {
	for _, c := range []struct {
		slo  metrics.SLO
		want bool
	}{
		{metrics.SLO{Request: "ttft_ms <= 500 + input_tokens / 8", Attainment: 0.95}, true},
		{metrics.SLO{Request: "ttft_ms <= 500", Attainment: 0.94}, false},
		{metrics.SLO{Request: "ttft_ms <= 700", Attainment: 0.95}, false},
		{metrics.SLO{Request: "e2e_ms / output_tokens < 50", Attainment: 0.95}, true},
		{metrics.SLO{Request: "e2e_ms - ttft_ms > 50", Attainment: 0.95}, false},
		{metrics.SLO{Summary: "requests_per_s > 1 && ttft_ms_p95 < 500"}, true},
		{metrics.SLO{Summary: "ttft_ms_p90 < 500"}, false},
		{metrics.SLO{Summary: "ttft_ms_mean < 5"}, false},
	} {
		o := metrics.NewOutcomes(100)
		for i := range 6 {
			o.InFlight(i, 0, 600*ms, 600*ms, 11)
		}
		if reason, err := judgeOf(t, c.slo, o).Doomed(traceOf(100), o, 6); err != nil || (reason != "") != c.want {
			t.Errorf("%+v: %q, %v", c.slo, reason, err)
		}
	}
}

func TestADoomedRunNeverPasses(t *testing.T) {
	slos := []metrics.SLO{
		{Request: "ttft_ms <= 80 && tpot_ms <= 9", Attainment: 0.7},
		{Request: "ttft_ms <= 50 || e2e_ms < 100", Attainment: 0.7},
		{Request: "e2e_ms - ttft_ms < 60 && !(ttft_ms < 3)", Attainment: 0.6},
		{Summary: "ttft_ms_p50 < 60 && tpot_ms_p90 <= 9"},
		{Summary: "e2e_ms_p99 < 190 && failure_rate < 0.1"},
	}
	doomed := 0
	sharedtest.Check(t, func(t *rapid.T) {
		slo := rapid.SampledFrom(slos).Draw(t, "slo")
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		n := 1 + random.IntN(40)
		final, sofar := metrics.NewOutcomes(n), metrics.NewOutcomes(n)
		now, started := time.Duration(random.IntN(10*n+200))*ms, 0
		for i := range n {
			due := time.Duration(10*i) * ms
			first := due + time.Duration(random.IntN(100))*ms
			last, tokens := first+time.Duration(random.IntN(100))*ms, int64(1+10*min(1, random.IntN(8)))
			failed := random.IntN(30) == 0
			for _, o := range []*metrics.Outcomes{final, sofar} {
				switch {
				case o == sofar && now < due:
				case o == sofar && now < last:
					o.InFlight(i, due, min(first, now), now, tokens)
				case failed:
					o.Miss(i, 0, metrics.Failed)
				default:
					o.Complete(i, due, first, last, tokens)
				}
			}
			if due <= now {
				started++
			}
		}
		reason, err := judgeOf(t, slo, sofar).Doomed(traceOf(n), sofar, started)
		if err != nil {
			t.Fatal(err)
		}
		if reason != "" {
			doomed++
			if judged(t, slo, final).Get("meets_slo").Bool {
				t.Fatalf("passed after: %s", reason)
			}
		}
	})
	if doomed == 0 {
		t.Error("no run was doomed, so nothing was checked")
	}
}

func BenchmarkJudgeARun(b *testing.B) {
	const n = 20_000
	trace, o := traceOf(n), metrics.NewOutcomes(n)
	judge := judgeOf(b, metrics.SLO{Request: "ttft_ms <= 500 + input_tokens / 8 && tpot_ms <= 50", Attainment: 0.95}, o)
	random := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		o.Reset(n)
		for i := range n {
			first := time.Duration(random.Int64N(int64(600 * ms)))
			o.Complete(i, 0, first, first+time.Duration(random.Int64N(int64(520*ms))), 11)
		}
		row := results.Row{Figures: o.Figures()}
		if _, err := judge.Apply(&row, trace, o); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/request")
}

// A long run is judged a part at a time.
func TestRequestsKeepTheirRowsInALongRun(t *testing.T) {
	const n = 1<<20 + 3
	o, limits := metrics.NewOutcomes(n), make([]float64, n)
	for i := range n {
		o.CompleteMs(i, 0, float64(i), float64(i), 1)
		limits[i] = float64(i)
	}
	limits[n-2] = 0
	trace := table.New(table.NewFloats("limit", limits))
	judge, err := metrics.NewJudge(metrics.SLO{Request: "ttft_ms == limit && tpot_ms < 1"}, metrics.Scope{Trace: trace})
	if err != nil {
		t.Fatal(err)
	}
	if met, err := judge.Meets(trace, o); err != nil || table.Count(met, false) != 1 || met[n-2] {
		t.Errorf("only the last request but one should miss (error %v)", err)
	}
}
