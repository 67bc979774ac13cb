package predict

import (
	"context"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Interval simulates one config in the scenario of each likelihood, which its row has as its confidence. The real
// deployment is that likely to do at least as well. The result is nil if the error is not known.
func Interval(ctx context.Context, o Options, config, trace *table.Table) (*table.Table, error) {
	o.Search = Exhaustive
	s, err := NewSweep(o, config, trace)
	if err != nil || s.evaluator.Errors == nil {
		return nil, err
	}
	c, e := s.newCase(0, s.configs.familyOf[0].trace), s.evaluator
	exposure, err := e.exposure(ctx, c.Candidate, c.Trace)
	if err != nil {
		return nil, err
	}
	var rows []table.Record
	for _, likelihood := range []float64{0.05, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95} {
		e.scenario = exposure.at(likelihood)
		p, err := e.predict(ctx, c)
		if err != nil {
			return nil, err
		}
		p.row.Config = s.configs.table.Only(fleet.NameColumn).Record(0)
		record := p.row.Record()
		record.Set(results.ConfidenceColumn, table.FloatValue(likelihood))
		rows = append(rows, record)
	}
	return table.FromRecords(rows...)
}
