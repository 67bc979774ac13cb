// Package audit asks of probes that ran in full whether stopping them at the
// convergence prefix would have changed their verdicts. It needs no server.
package audit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Outcome is whether the request that arrived at some time met the SLO.
type Outcome struct {
	ArrivalS float64
	Met      bool
}

// Probe is one full replay of a sample of the trace.
type Probe struct {
	// Label holds the cells that name the probe, besides its threshold.
	Label     table.Record
	Threshold float64
	Outcomes  []Outcome
	// Skipped counts the outcomes that were left out for lack of an arrival.
	Skipped int
}

// Report has a row for each probe, and their totals. A probe without outcomes is in no total but Skipped.
type Report struct {
	Rows                     []table.Record
	Probes, Matches, Skipped int
	// MeanSaved is the mean share of a replay that the convergence prefix leaves
	// out, and MeanCertainSaved the share after the verdict became certain.
	MeanSaved, MeanCertainSaved float64
}

// Audit judges each probe in full and on its prefix. It sorts the probes' outcomes.
func Audit(ctx context.Context, probes []Probe, trace *table.Table, rule workload.ConvergenceRule, attainment float64) (*Report, error) {
	sampler := workload.NewSampler(trace, 0)
	fractions := map[float64]float64{}
	report := &Report{}
	for _, probe := range probes {
		fraction, known := fractions[probe.Threshold]
		if !known {
			fraction = 1
			if sample := sampler.At(probe.Threshold); sample.Len() > 0 {
				cut, err := workload.Converge(ctx, sample, rule)
				if err != nil {
					return nil, err
				}
				fraction = cut.Fraction
			}
			fractions[probe.Threshold] = fraction
		}
		report.add(probe, fraction, attainment)
	}
	report.MeanSaved /= float64(report.Probes)
	report.MeanCertainSaved /= float64(report.Probes)
	return report, nil
}

func (r *Report) add(probe Probe, fraction, attainment float64) {
	n := len(probe.Outcomes)
	row := slices.Clone(probe.Label)
	row.Set("threshold", table.FloatValue(probe.Threshold))
	row.Set("requests", table.IntValue(n))
	row.Set("skipped", table.IntValue(probe.Skipped))
	r.Skipped += probe.Skipped
	if n == 0 {
		r.Rows = append(r.Rows, row)
		return
	}
	slices.SortStableFunc(probe.Outcomes, func(a, b Outcome) int { return cmp.Compare(a.ArrivalS, b.ArrivalS) })
	stop := max(1, int(math.RoundToEven(fraction*float64(n)))) // as Python and numpy round
	allowance := metrics.Allowance(n, attainment)
	met, metInPrefix, certain := 0, 0, n
	for i, outcome := range probe.Outcomes {
		if outcome.Met {
			met++
		} else if i-met == allowance {
			certain = i + 1
		}
		if i < stop {
			metInPrefix = met
		}
	}
	full, prefix := metrics.Attains(met, n, attainment), metrics.Attains(metInPrefix, stop, attainment)
	certainSaved := float64(n-certain) / float64(n)
	row.Set("stop_index", table.IntValue(stop))
	row.Set("stop_fraction", table.FloatValue(fraction))
	row.Set("full_pass_rate", table.FloatValue(float64(met)/float64(n)))
	row.Set("full_feasible", table.BoolValue(full))
	row.Set("prefix_pass_rate", table.FloatValue(float64(metInPrefix)/float64(stop)))
	row.Set("prefix_feasible", table.BoolValue(prefix))
	row.Set("match", table.BoolValue(full == prefix))
	row.Set("saved", table.FloatValue(1-fraction))
	row.Set("certain_saved", table.FloatValue(certainSaved))
	r.Rows = append(r.Rows, row)
	r.Probes++
	if full == prefix {
		r.Matches++
	}
	r.MeanSaved += 1 - fraction
	r.MeanCertainSaved += certainSaved
}

// Totals returns the report's totals as a row.
func (r *Report) Totals() table.Record {
	return table.Record{
		{Name: "probes", Value: table.IntValue(r.Probes)},
		{Name: "matches", Value: table.IntValue(r.Matches)},
		{Name: "mean_saved", Value: table.FloatValue(r.MeanSaved)},
		{Name: "mean_certain_saved", Value: table.FloatValue(r.MeanCertainSaved)},
		{Name: "skipped", Value: table.IntValue(r.Skipped)},
	}
}
