package predict

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func (s *Sweep) search(ctx context.Context, unit int) (found, probes []finding, err error) {
	switch config := s.firstConfig(unit); {
	case s.options.Search == ByRate:
		return s.searchRate(ctx, config)
	case s.searchesPolicy(config):
		return s.searchPolicy(ctx, config)
	}
	return s.searchReplicas(ctx, s.configs.families[unit])
}

// storedRow returns the row under a key, which evaluate computes if the memo lacks it.
func (s *Sweep) storedRow(key string, evaluate func() (results.Row, error)) (results.Row, error) {
	row := s.evaluator.blank()
	stored, err := s.Memo("probe "+key, func() ([]byte, error) {
		computed, err := evaluate()
		return computed.Encode(), err
	})
	if err == nil {
		err = row.Decode(stored)
	}
	return row, err
}

// storedVerdict is storedRow for a verdict at some confidence.
func (s *Sweep) storedVerdict(confidence float64, key string, judge func() (Verdict, error)) (verdict Verdict, err error) {
	stored, err := s.Memo(fmt.Sprint("verdict ", confidence, " ", key), func() ([]byte, error) {
		computed, err := judge()
		if err != nil {
			return nil, err
		}
		return json.Marshal(computed)
	})
	if err == nil {
		err = json.Unmarshal(stored, &verdict)
	}
	return verdict, err
}

func (s *Sweep) sizes(f *family) []search.Size {
	sizes := make([]search.Size, len(f.rows))
	for i, row := range f.rows {
		sizes[i] = s.configs.sizes[row]
	}
	return sizes
}

func (s *Sweep) searchRate(ctx context.Context, config int) (found, probes []finding, err error) {
	peak, err := s.overRates(ctx, config, func(float64, *table.Table) {})
	if err != nil {
		return nil, nil, err
	}
	for _, row := range peak.Rows {
		probes = append(probes, finding{reported{config: config}, row})
	}
	return []finding{{reported{config: config, load: peak.Probes[peak.Decisive()].Load, peak: peak.String()}, peak.Row}}, probes, nil
}

// overRates searches a config's rate, and shows visit the trace at each load that it tries.
func (s *Sweep) overRates(ctx context.Context, config int, visit func(load float64, offered *table.Table)) (search.Result, error) {
	return s.options.RateSearch.Over(ctx, s.configs.familyOf[config].trace.Table, func(ctx context.Context, trial search.Trial, offered *table.Table) (results.Row, search.Observation, error) {
		visit(trial.Load, offered)
		threshold, speedup := s.options.RateSearch.Vary.Split(trial.Load)
		row, err := s.storedRow(searchKey([]float64{threshold, speedup})+s.key(config), func() (results.Row, error) {
			trace, err := NewTrace(offered, s.options.Clients)
			if err != nil {
				return results.Row{}, err
			}
			c := s.newCase(config, trace)
			defer s.release(c)
			return s.evaluator.probe(ctx, c)
		})
		return row, search.Observation{Verdict: results.VerdictOf(row.Meets())}, err
	})
}
