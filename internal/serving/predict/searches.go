package predict

import (
	"context"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func (s *Sweep) search(ctx context.Context, unit int) (found, probes []finding, err error) {
	if s.options.Search == ByRate {
		return s.searchRate(ctx, unit)
	}
	return s.searchReplicas(ctx, s.configs.families[unit])
}

func (s *Sweep) probe(key string, evaluate func() ([]byte, error)) (results.Row, error) {
	row := s.evaluator.blank()
	stored, err := s.Memo("probe "+key, evaluate)
	if err == nil {
		err = row.Decode(stored)
	}
	return row, err
}

func (s *Sweep) sizes(f *family) []search.Size {
	sizes := make([]search.Size, len(f.rows))
	for i, row := range f.rows {
		sizes[i] = s.configs.sizes[row]
	}
	return sizes
}

// searchReplicas reports a family's frontier, and beside each of its sizes the next smaller one that
// was tried, whose reason says why it is the smallest. If no size passes, it reports the largest.
func (s *Sweep) searchReplicas(ctx context.Context, f *family) (found, probes []finding, err error) {
	sizes, tried := s.sizes(f), map[search.Size]*results.Row{}
	reliable := func(i int) bool { return tried[sizes[i]].FailureRate.Value <= s.options.MaxFailureRate }
	passes := func(i int) (bool, error) {
		if tried[sizes[i]] == nil {
			row, err := s.probe(s.key(f.rows[i]), func() ([]byte, error) { return s.evaluate(ctx, f.rows[i], s.trace) })
			if err != nil {
				return false, err
			}
			tried[sizes[i]] = &row
			probes = append(probes, finding{reported{config: f.rows[i]}, row})
		}
		return tried[sizes[i]].Meets(), nil
	}
	frontier, err := search.Frontier(sizes, s.options.SearchMargin, passes)
	// An SLO can allow more time-outs than select does, and then the winner is among the larger clusters.
	if err == nil && slices.ContainsFunc(frontier, func(i int) bool { return !reliable(i) }) {
		var larger []int
		larger, err = search.Frontier(sizes, s.options.SearchMargin, func(i int) (bool, error) {
			passed, err := passes(i)
			return passed && reliable(i), err
		})
		frontier = append(frontier, larger...)
	}
	if err != nil {
		return nil, nil, err
	}
	shown := map[search.Size]bool{}
	showLargest := func(among func(search.Size) bool) {
		var largest search.Size
		for _, size := range sizes {
			if tried[size] != nil && among(size) && (size.Decode > largest.Decode || size.Decode == largest.Decode && size.Main > largest.Main) {
				largest = size
			}
		}
		shown[largest] = true
	}
	for _, i := range frontier {
		shown[sizes[i]] = true
		showLargest(func(size search.Size) bool { return size.Decode == sizes[i].Decode && size.Main < sizes[i].Main })
	}
	if len(frontier) == 0 {
		showLargest(func(search.Size) bool { return true })
	}
	for i, size := range sizes {
		if shown[size] {
			found = append(found, finding{reported{config: f.rows[i]}, *tried[size]})
		}
	}
	return found, probes, nil
}

func (s *Sweep) searchRate(ctx context.Context, config int) (found, probes []finding, err error) {
	peak, err := s.overRates(ctx, config, func(float64, *table.Table) {})
	if err != nil {
		return nil, nil, err
	}
	for _, row := range peak.Rows {
		probes = append(probes, finding{reported{config: config}, row})
	}
	return []finding{{reported{config, peak.Probes[peak.Decisive()].Load, peak.String()}, peak.Row}}, probes, nil
}

// overRates searches a config's rate, and shows visit the trace at each load that it tries.
func (s *Sweep) overRates(ctx context.Context, config int, visit func(load float64, offered *table.Table)) (search.Result, error) {
	return s.options.RateSearch.Over(ctx, s.trace.Table, func(ctx context.Context, trial search.Trial, offered *table.Table) (results.Row, search.Observation, error) {
		visit(trial.Load, offered)
		threshold, speedup := s.options.RateSearch.Vary.Split(trial.Load)
		row, err := s.probe(searchKey([]float64{threshold, speedup})+s.key(config), func() ([]byte, error) {
			trace, err := NewTrace(offered, s.options.Clients)
			if err != nil {
				return nil, err
			}
			return s.evaluate(ctx, config, trace)
		})
		return row, search.Observation{Verdict: results.VerdictOf(row.Meets())}, err
	})
}
