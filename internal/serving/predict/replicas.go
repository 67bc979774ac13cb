package predict

import (
	"context"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
)

// replicaSearch is the search of one family. Its indices are those of the family's rows.
type replicaSearch struct {
	*Sweep
	family *family
	sizes  []search.Size
	// tried has the sizes that were judged at the SLO's confidence, in that order.
	tried    []int
	verdicts map[search.Size][]Verdict
	// rows has the sizes that were predicted in full.
	rows map[search.Size]results.Row
}

// searchReplicas reports a family's frontier, and beside each of its sizes the next smaller one that was tried, whose
// reason says why it is the smallest; and the frontier of the plain prediction. If no size passes, it reports the largest.
func (s *Sweep) searchReplicas(ctx context.Context, f *family) (found, probes []finding, err error) {
	r := &replicaSearch{Sweep: s, family: f, sizes: s.sizes(f), verdicts: map[search.Size][]Verdict{}, rows: map[search.Size]results.Row{}}
	frontier, final, err := r.frontier(ctx)
	if err != nil {
		return nil, nil, err
	}
	shown := map[search.Size]bool{}
	for _, i := range frontier {
		at := r.sizes[i]
		shown[at] = true
		if below, ok := r.largestTried(func(size search.Size) bool { return size.Decode == at.Decode && size.Main < at.Main }); ok {
			shown[r.sizes[below]] = true
		}
	}
	inFull, err := r.plainFrontier(ctx, frontier)
	if err != nil {
		return nil, nil, err
	}
	if len(frontier) == 0 {
		largest, _ := r.largestTried(func(search.Size) bool { return true })
		inFull = append(inFull, largest)
	}
	for _, i := range inFull {
		shown[r.sizes[i]] = true
		if _, err := r.row(ctx, i); err != nil {
			return nil, nil, err
		}
	}
	for _, i := range r.tried {
		probes = append(probes, r.finding(i))
	}
	for i, size := range r.sizes {
		if !shown[size] {
			continue
		}
		one := r.finding(i)
		simulation := *one.row.Simulation
		isFinal := slices.ContainsFunc(final, func(k int) bool { return r.sizes[k] == size })
		simulation.Pruned = results.Flag(isFinal && size != f.largest)
		one.row.Simulation = &simulation
		found = append(found, one)
	}
	return found, probes, nil
}

// frontier returns the smallest sizes that pass. An SLO can allow more time-outs than select does, and then
// it also has the smallest that select accepts. Those are final.
func (r *replicaSearch) frontier(ctx context.Context) (all, final []int, err error) {
	acceptable := func(i int) (bool, error) {
		row, err := r.row(ctx, i)
		return row.Meets() && row.FailureRate.Value <= r.options.MaxFailureRate, err
	}
	all, err = search.Frontier(r.sizes, r.options.SearchMargin, func(i int) (bool, error) { return r.passes(ctx, i) })
	if err != nil {
		return nil, nil, err
	}
	allAcceptable := true
	for _, i := range all {
		ok, err := acceptable(i)
		if err != nil {
			return nil, nil, err
		}
		allAcceptable = allAcceptable && ok
	}
	if allAcceptable {
		return all, all, nil
	}
	final, err = search.Frontier(r.sizes, r.options.SearchMargin, func(i int) (bool, error) {
		if passed, err := r.passes(ctx, i); !passed {
			return false, err
		}
		return acceptable(i)
	})
	return append(all, final...), final, err
}

// plainFrontier returns the smallest sizes that the plain prediction allows, given those that pass with confidence.
// They are shown only for comparison, so the search takes no margin.
func (r *replicaSearch) plainFrontier(ctx context.Context, confident []int) ([]int, error) {
	if !r.evaluator.cautious() {
		return nil, nil
	}
	return search.Frontier(r.sizes, 1, func(i int) (bool, error) {
		size := r.sizes[i]
		if slices.ContainsFunc(confident, func(k int) bool { return r.sizes[k].Main <= size.Main && r.sizes[k].Decode <= size.Decode }) {
			return true, nil
		}
		verdict, err := r.verdict(ctx, i, results.PlainConfidence)
		return verdict.Passes, err
	})
}

func (r *replicaSearch) passes(ctx context.Context, i int) (bool, error) {
	if !slices.Contains(r.tried, i) {
		r.tried = append(r.tried, i)
	}
	if !r.evaluator.cautious() {
		row, err := r.row(ctx, i)
		return row.Meets(), err
	}
	verdict, err := r.verdict(ctx, i, r.Confidence())
	return verdict.Passes, err
}

func (r *replicaSearch) knownVerdict(i int, confidence float64) (Verdict, bool) {
	for _, verdict := range r.verdicts[r.sizes[i]] {
		if verdict.Confidence == confidence {
			return verdict, true
		}
	}
	return Verdict{}, false
}

func (r *replicaSearch) verdict(ctx context.Context, i int, confidence float64) (Verdict, error) {
	verdict, known := r.knownVerdict(i, confidence)
	if known {
		return verdict, nil
	}
	config := r.family.rows[i]
	verdict, err := r.storedVerdict(confidence, r.key(config), func() (Verdict, error) {
		c := r.newCase(config, r.family.trace)
		defer r.release(c)
		return r.evaluator.Passes(ctx, c, confidence)
	})
	r.verdicts[r.sizes[i]] = append(r.verdicts[r.sizes[i]], verdict)
	return verdict, err
}

func (r *replicaSearch) row(ctx context.Context, i int) (results.Row, error) {
	size, config := r.sizes[i], r.family.rows[i]
	if row, known := r.rows[size]; known {
		return row, nil
	}
	row, err := r.storedRow(r.key(config), func() (results.Row, error) {
		c := r.newCase(config, r.family.trace)
		defer r.release(c)
		return r.evaluator.Row(ctx, c, r.verdicts[size]...)
	})
	r.rows[size] = row
	return row, err
}

// finding is all that is known of a size that was tried or predicted.
func (r *replicaSearch) finding(i int) finding {
	row, known := r.rows[r.sizes[i]]
	if !known {
		verdict, _ := r.knownVerdict(i, r.Confidence())
		row = r.evaluator.VerdictRow(verdict, r.family.trace.Len())
	}
	return finding{reported{config: r.family.rows[i]}, row}
}

func (r *replicaSearch) largestTried(among func(search.Size) bool) (largest int, found bool) {
	for _, i := range r.tried {
		size, best := r.sizes[i], r.sizes[largest]
		if among(size) && (!found || size.Decode > best.Decode || size.Decode == best.Decode && size.Main > best.Main) {
			largest, found = i, true
		}
	}
	return largest, found
}
