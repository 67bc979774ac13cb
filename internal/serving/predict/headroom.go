package predict

import (
	"context"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// headroomSteps finds a peak to within 1%.
const headroomSteps = 8

// Headroom finds how much more load one config takes. The first row is that of a rate search. If the config
// takes the trace's own rate, the others are whole runs on both sides of its peak, which a search would abandon.
func Headroom(ctx context.Context, o Options, config, trace *table.Table) (*table.Table, error) {
	o.Search, o.RateSearch = ByRate, search.Rate{Vary: o.RateSearch.Vary, Max: o.RateSearch.Max, Steps: headroomSteps}
	found, err := Simulate(ctx, o, config, trace)
	if err != nil {
		return nil, err
	}
	peak := results.FromRecord(found.Record(0)).Peak.Load.Value
	if peak < 1 {
		return found, nil
	}
	o.Search = Exhaustive
	rows := []table.Record{found.Record(0)}
	for _, share := range []float64{0.25, 0.5, 0.75, 0.9, 1, 1.1, 1.3, 1.6} {
		offered, err := workload.Speedup(trace, share*peak)
		if err != nil {
			return nil, err
		}
		run, err := Simulate(ctx, o, config, offered)
		if err != nil {
			return nil, err
		}
		row := results.FromRecord(run.Record(0))
		row.Probe = &results.Probe{Speedup: results.Number(share * peak), OfferedPerS: results.Number(workload.Rate(offered))}
		rows = append(rows, row.Record())
	}
	return table.FromRecords(rows...)
}
