package sizing

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

var (
	firstSeed = flag.Int("first", 0, "the seed of the first study")
	studies   = flag.Int("studies", 30, "how many studies to compare with their exhaustive grids")
	wide      = flag.Bool("wide", false, "give them every auto setting, and longer traces")
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type study struct {
	about   string
	options predict.Options
	trace   *table.Table
	// grid lacks its sizes.
	grid  string
	split bool
}

// seededTrace has bursts, and with prefixes, conversations that share their beginnings.
func seededTrace(r *rand.Rand, n int, rate float64, prefixes bool) *table.Table {
	var rows table.Builder
	meanInput, meanOutput, now := 300+3000*r.Float64(), 30+250*r.Float64(), 0.0
	for i := range n {
		now += r.ExpFloat64() / rate * []float64{1.2, 0.6, 1.2}[i*9/n%3]
		input := 16 + int(min(meanInput*r.ExpFloat64(), 4*meanInput))
		row := table.Record{
			{Name: "arrival_s", Value: table.FloatValue(now)},
			{Name: "input_tokens", Value: table.IntValue(input)},
			{Name: "output_tokens", Value: table.IntValue(1 + int(min(meanOutput*r.ExpFloat64(), 4*meanOutput)))},
		}
		if prefixes {
			topic, blocks := r.Int64N(40), make([]int64, (input+255)/256)
			for k := range blocks {
				blocks[k] = topic*100 + int64(k)
				if k > len(blocks)*5/6 {
					blocks[k] = int64(10_000+i)*100 + int64(k)
				}
			}
			row = append(row, table.Cell{Name: "blocks", Value: table.ListValue(blocks)}, table.Cell{Name: "block_tokens", Value: table.IntValue(256)})
		}
		_ = rows.Add(row)
	}
	return rows.Table()
}

func seededStudy(seed int) study {
	r := rand.New(rand.NewPCG(uint64(seed), 16))
	model := []string{"qwen3-32b", "gpt-oss-120b", "qwen3-next-80b-a3b", "llama-3.1-8b", "qwen3-30b-a3b"}[seed%5]
	gpu := []string{"h100", "a100", "h200", "l40s"}[r.IntN(4)]
	tight, prefixes := seed%2 == 0, seed%3 == 0
	ttft, tpot := 3000+r.IntN(8000), 70+r.IntN(80)
	if tight {
		ttft, tpot = 600+r.IntN(900), 22+r.IntN(20)
	}
	s := study{
		options: predict.Options{Timing: predict.DatasheetTiming, MaxFailureRate: 0.01, SLO: metrics.SLO{
			Request: fmt.Sprintf("ttft_ms <= %d && tpot_ms <= %d", ttft, tpot), Attainment: []float64{0.9, 0.95, 0.99}[r.IntN(3)], Confidence: 0.9, Sustained: true,
		}},
		grid: fmt.Sprintf(`"model": %q, "gpu": %q, "tp": "auto", "router": "auto"`, model, gpu), split: seed%4 == 1,
	}
	if seed%7 == 3 {
		s.options.SLO.Request, s.options.SLO.Summary = "", fmt.Sprintf("ttft_ms_p95 <= %d && tpot_ms_mean <= %d", ttft, tpot)
	}
	requests, rate := 1300, 3+12*r.Float64()
	if !s.split || *wide {
		s.grid += `, "max_num_batched_tokens": "auto"`
	}
	if *wide {
		requests, rate, s.split = 4000, 3*rate, seed%8 < 3
		if !s.split {
			s.grid += `, "pp": "auto", "dp": "auto", "expert_parallel": "auto", "max_num_seqs": "auto"`
		}
	}
	if s.split {
		s.grid += `, "decode_tp": "auto"`
	}
	s.trace = seededTrace(r, requests, rate, prefixes)
	s.about = fmt.Sprint(seed, " ", model, " ", gpu, " ", s.options.SLO.Request, s.options.SLO.Summary)
	return s
}

const mostReplicas, mostDecodes = 12, 8

// configs gives the study any number of replicas, or a range.
func (s study) configs(t *testing.T, open bool) *table.Table {
	sizes := []string{fmt.Sprintf(`"replicas": {"from": 1, "to": %d}`, mostReplicas), fmt.Sprintf(`, "decode_replicas": {"from": 0, "to": %d}`, mostDecodes)}
	if open {
		sizes = []string{`"replicas": "auto"`, `, "decode_replicas": "auto"`}
	}
	if s.split {
		sizes[0] += sizes[1]
	}
	var grid fleet.Grid
	if err := json.Unmarshal([]byte("{"+s.grid+", "+sizes[0]+"}"), &grid); err != nil {
		t.Fatal(err)
	}
	return must(table.FromRecords(must(fleet.NewParser(catalog.GPUs()).ExpandOpen(t.Context(), grid, ""))...))
}

func searchFor(t *testing.T, o predict.Options, configs, trace *table.Table) results.Row {
	s := must(New(o, configs, trace))
	for round := range Rounds {
		for unit := range s.Units(round) {
			if err := s.Collect(round, unit, must(s.Run(t.Context(), round, unit))); err != nil {
				t.Fatal(err)
			}
		}
	}
	rows := must(s.Findings()).Rows
	for i := range rows.Len() {
		if row := results.FromRecord(rows.Record(i)); row.Meets() {
			return row
		}
	}
	return results.Row{}
}

func costOf(row results.Row) float64 {
	if !row.Meets() {
		return math.Inf(1)
	}
	return row.Config.Get(fleet.CostColumn).Number()
}

// exhaustive simulates a grid from its cheapest row up, with no bound and no short run, until one meets the SLO.
func exhaustive(t *testing.T, s study, grid *table.Table) results.Row {
	order := make([]int, grid.Len())
	for i := range order {
		order[i] = i
	}
	costs := grid.Column(fleet.CostColumn)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(costs.Number(a), costs.Number(b)) })
	s.options.Search = predict.Exhaustive
	sweep, parser := must(predict.NewSweep(s.options, grid.Head(1), s.trace)), fleet.NewParser(catalog.GPUs())
	e, buffers := sweep.Evaluator(), new(predict.Buffers)
	for _, i := range order {
		c := &predict.Case{Candidate: new(must(parser.Parse(grid.Record(i)))), Config: grid.Record(i), Trace: sweep.TraceOf(0), Buffers: buffers}
		if !must(e.Passes(t.Context(), c, e.Confidence())).Passes {
			continue
		}
		if row := must(e.Row(t.Context(), c)); row.Meets() && row.FailureRate.Value <= s.options.MaxFailureRate {
			return row
		}
	}
	return results.Row{}
}

func TestTheWinnerCostsWhatTheExhaustiveGridsDoes(t *testing.T) {
	won, equalUnverified := 0, 0
	for seed := *firstSeed; seed < *firstSeed+*studies; seed++ {
		s := seededStudy(seed)
		listed := s.configs(t, false)
		grid := must(fleet.Enumerate(listed, TrafficOf(s.trace)))
		want := exhaustive(t, s, grid)
		if want.Meets() {
			won++
		}
		got := searchFor(t, s.options, listed, s.trace)
		if costOf(got) != costOf(want) {
			t.Errorf("%s: the search finds %v, and the grid %v", s.about, got.Config.Get("config"), want.Config.Get("config"))
		}
		if open := searchFor(t, s.options, s.configs(t, true), s.trace); costOf(open) > costOf(want) {
			t.Errorf("%s: with any number of replicas the search finds %v, and the grid %v", s.about, open.Config.Get("config"), want.Config.Get("config"))
		}
		s.options.SearchBudget = new(int64)
		unverified := searchFor(t, s.options, listed, s.trace)
		if costOf(unverified) == costOf(want) {
			equalUnverified++
		}
		t.Logf("%s: %d candidates, %v at %v; with no budget %v at %v", s.about, grid.Len(), want.Config.Get("config"), costOf(want), unverified.Config.Get("config"), costOf(unverified))
	}
	t.Logf("%d of %d have a winner; the heuristics alone are right in %d", won, *studies, equalUnverified)
	if won < *studies*2/3 || equalUnverified < *studies*4/5 {
		t.Errorf("of %d studies, %d have a winner, and the heuristics alone are right in %d", *studies, won, equalUnverified)
	}
}

// The plain prediction is the easiest verdict to pass, and one pass of the trace is easier than traffic that goes on.
func TestNoBoundRulesOutACandidateThatPasses(t *testing.T) {
	var tooSlow, tooFew int
	for seed := range *studies {
		s := seededStudy(seed)
		s.options.SLO = metrics.SLO{Request: fmt.Sprintf("ttft_ms <= %d && tpot_ms <= %d", 150<<(seed%6), 8<<(seed/3%4)), Attainment: 0.9, Confidence: 0.5}
		s.trace = seededTrace(rand.New(rand.NewPCG(uint64(seed), 0)), 1500, float64(int(40)<<(seed%4)), seed%3 == 0)
		s.grid += []string{`, "dp": "auto", "expert_parallel": "auto"`, `, "pp": "auto"`, `, "engine": "sglang"`, `, "speculative_method": "eagle3"`}[seed/5%4]
		g := must(New(s.options, s.configs(t, true), s.trace)).groups[0]
		if err := g.prepare(); err != nil {
			t.Fatal(err)
		}
		judge := &trials{group: g, ctx: t.Context(), confidence: 0.5, verdicts: map[candidate]predict.Verdict{}}
		for _, shape := range g.shapes(0.5) {
			for pool := range shape.Pools() {
				c := shape.scaled(50)
				switch bound := shape.pools[pool]; {
				case bound.tooSlow:
					tooSlow++
				case bound.fewest > 1:
					tooFew++
					c.Replicas[pool] = bound.fewest - 1
				default:
					continue
				}
				for _, c.Tuning[fleet.TokensKnob] = range []int{shape.Values(fleet.TokensKnob) / 3, shape.Values(fleet.TokensKnob) - 1} {
					if judge.passes(c) {
						t.Errorf("%s: %v passes, against the bound %+v", s.options.SLO.Request, shape.Record(c.Point).Get("config"), shape.pools[pool])
					}
				}
			}
		}
	}
	if min(tooSlow, tooFew) < 5 {
		t.Errorf("only %d pools were too slow and %d too small", tooSlow, tooFew)
	}
}
