package balance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

func quadratic(n int64) float64 { return float64(n) + float64(n*n)/24576 }

func jobOf(o Options, lengths []int64, cost func(int64) float64) Job {
	job := Job{Options: o, Lengths: lengths}
	for _, n := range lengths {
		job.Costs = append(job.Costs, cost(n))
	}
	return job
}

// score is the reference: the objective of rows [from, from+len(bins)) in a window's bins, and whether that is allowed.
func score(p *Plan, d Decision, from int, bins []int32) (value float64, valid bool) {
	size, first := p.binsPerStep(), d.Step*p.binsPerStep()
	tokens, rows, loads := make([]int64, d.Steps*size), make([]int, d.Steps*size), make([]float64, d.Steps*p.Ranks)
	for i, bin := range bins {
		tokens[int(bin)-first] += p.Lengths[from+i]
		rows[int(bin)-first]++
		loads[(int(bin)-first)/p.MicroBatches] += p.Costs[from+i]
	}
	fullBins := (int(p.Before[from+len(bins)-1]) + 1 - first) / size * size
	for bin, used := range tokens {
		if used > p.Capacity || rows[bin] == 0 && bin < fullBins {
			return 0, false
		}
		if p.PaddingCosts != nil {
			loads[bin/p.MicroBatches] += p.PaddingCosts[p.Capacity-used]
		}
	}
	for step := range slices.Chunk(loads, p.Ranks) {
		if p.Objective == Makespan {
			value += slices.Max(step)
			continue
		}
		for _, a := range step {
			for _, b := range step {
				value += (a - b) * (a - b) / float64(2*p.Ranks*p.Ranks)
			}
		}
	}
	return value, true
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*(1+math.Abs(b)) }

// balanced runs a job, checks what must hold of any plan, and calls more for each decision.
func balanced(t *testing.T, job Job, more func(p *Plan, d Decision, from int)) {
	t.Helper()
	p, err := Balance(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	from := 0
	for _, d := range p.Decisions {
		original, _ := score(p, d, from, p.Before[from:from+d.Rows])
		kept, valid := score(p, d, from, p.After[from:from+d.Rows])
		if !valid || !near(original, d.Original) || !near(kept, d.Objective()) || d.Candidate > d.Original || d.Accepted != (d.Gain > job.MinGain) {
			t.Fatalf("%+v: %+v, but the layouts score %v and %v (valid: %v)", job.Options, d, original, kept, valid)
		}
		more(p, d, from)
		from += d.Rows
	}
	if from != len(job.Lengths) {
		t.Fatalf("the decisions cover %d of %d rows", from, len(job.Lengths))
	}
}

func randomJob(r *rand.Rand, o Options, rows int) Job {
	o.Objective = []string{Makespan, Variance}[r.IntN(2)]
	lengths, longest := make([]int64, rows), o.Capacity>>r.IntN(3)
	for i := range lengths {
		lengths[i] = r.Int64N(longest + 1)
	}
	cost := []func(int64) float64{quadratic, func(n int64) float64 { return float64(n * n) }, func(int64) float64 { return 0.1 }}[r.IntN(3)]
	job := jobOf(o, lengths, cost)
	if r.IntN(3) == 0 {
		job.PaddingCosts = []float64{0}
		for n := range o.Capacity {
			job.PaddingCosts = append(job.PaddingCosts, cost(n+1))
		}
	}
	return job
}

func TestSmallCasesMatchBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 150 {
		shape := [][3]int{{2, 1, 1}, {3, 1, 1}, {4, 1, 1}, {2, 2, 1}, {2, 1, 2}, {1, 3, 1}}[r.IntN(6)]
		job := randomJob(r, Options{Ranks: shape[0], MicroBatches: shape[1], Window: shape[2], Capacity: 12}, 1+r.IntN(7))
		balanced(t, job, func(p *Plan, d Decision, from int) {
			best, fewest, bins, count := math.Inf(1), 0, make([]int32, d.Rows), d.Steps*p.binsPerStep()
			for layout := range int(math.Pow(float64(count), float64(d.Rows))) {
				moved := 0
				for i := range bins {
					bins[i], layout = int32(d.Step*p.binsPerStep()+layout%count), layout/count
					if int(bins[i])/p.MicroBatches != int(p.Before[from+i])/p.MicroBatches {
						moved++
					}
				}
				if value, valid := score(p, d, from, bins); valid && near(best, value) {
					fewest = min(fewest, moved)
				} else if valid && value < best {
					best, fewest = value, moved
				}
			}
			if !near(d.Objective(), best) || d.Moved != fewest || d.LowerBound > best+1e-9 {
				t.Fatalf("%+v: %+v, but %v is possible with %d moves", job, d, best, fewest)
			}
		})
	}
}

// lpt is the reference greedy for one step. It returns +Inf if the rows do not fit.
func lpt(p *Plan, from, to int) float64 {
	rows := make([]int, 0, to-from)
	for row := from; row < to; row++ {
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b int) int { return int(p.Lengths[b] - p.Lengths[a]) })
	loads, tokens := make([]float64, p.Ranks), make([]int64, p.binsPerStep())
	for _, row := range rows {
		best := -1
		for bin, used := range tokens {
			if used+p.Lengths[row] <= p.Capacity && (best < 0 || loads[bin/p.MicroBatches] < loads[best/p.MicroBatches] ||
				bin/p.MicroBatches == best/p.MicroBatches && used < tokens[best]) {
				best = bin
			}
		}
		if best < 0 {
			return math.Inf(1)
		}
		tokens[best] += p.Lengths[row]
		loads[best/p.MicroBatches] += p.Costs[row]
	}
	return slices.Max(loads)
}

func TestLargerCasesAreValid(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 25 {
		job := randomJob(r, Options{Ranks: 1 + r.IntN(9), MicroBatches: 1 + r.IntN(5), Window: 1 + r.IntN(3), Capacity: 200, MinGain: 0.05 * float64(r.IntN(2))}, r.IntN(150))
		balanced(t, job, func(p *Plan, d Decision, from int) {
			if !d.Accepted && !slices.Equal(p.Before[from:from+d.Rows], p.After[from:from+d.Rows]) {
				t.Fatalf("%+v: a refused proposal moved rows", job.Options)
			}
		})
	}
}

func TestALongRowDisturbsFewOthers(t *testing.T) {
	lengths := slices.Concat([]int64{900}, slices.Repeat([]int64{50}, 2+7*19-3))
	job := jobOf(Options{Ranks: 8, MicroBatches: 1, Window: 1, Capacity: 1000, Objective: Makespan}, lengths, func(n int64) float64 { return float64(n * n) })
	balanced(t, job, func(_ *Plan, d Decision, _ int) {
		if d.Candidate != 900*900 || d.Moved != 2 {
			t.Errorf("%+v, want the two rows beside the long one moved", d)
		}
	})
}

func TestAzurePromptsBeatGreedyThreefold(t *testing.T) {
	for _, name := range []string{"conv", "code"} {
		loaded, err := format.LoadPath(t.Context(), sharedtest.Path(t, "traces/azure_2023_"+name+".csv"), format.Options{})
		if err != nil {
			t.Fatal(err)
		}
		lengths := slices.Clone(loaded.Table.Column("input_tokens").Ints)
		for i := range lengths {
			lengths[i] = min(lengths[i], 8192)
		}
		for _, shape := range [][3]int{{8, 1, 8192}, {8, 2, 16384}, {32, 1, 8192}} {
			t.Run(fmt.Sprint(name, shape), func(t *testing.T) {
				var ours, greedy float64
				job := jobOf(Options{Ranks: shape[0], MicroBatches: shape[1], Capacity: int64(shape[2]), Window: 1, Objective: Makespan}, lengths, quadratic)
				balanced(t, job, func(p *Plan, d Decision, from int) {
					reference := min(lpt(p, from, from+d.Rows), d.Original)
					ours, greedy = ours+d.Candidate-d.LowerBound, greedy+reference-d.LowerBound
					if d.Candidate > reference+1e-6 {
						t.Errorf("step %d: %v is worse than the greedy %v", d.Step, d.Candidate, reference)
					}
				})
				t.Logf("excess over the bound: %.6g, against the greedy's %.6g", ours, greedy)
				if ours > greedy/3 {
					t.Fail()
				}
			})
		}
	}
}

func TestFLOPs(t *testing.T) {
	model, _ := catalog.FindModel("llama-2-7b")
	// Its 6,738,415,616 parameters, less the input embedding and the norms; and 6 pairs among 3 tokens.
	const weights = 6_738_415_616 - 32000*4096 - 65*4096
	if got, want := FLOPs(model, []int64{3})[0], 2.0*weights*3+4*32*4096*6; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
