package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Experiment is what is done to one server: a single probe, or a search for its peak rate.
type Experiment struct {
	Trace *table.Table
	// Row is what each results row starts from: the config, and no figures.
	Row   results.Row
	Shape Shape
	Rules Rules
	// Converge, if set, lets a probe end at the prefix that this rule finds.
	Converge *workload.ConvergenceRule
	// Search is nil for a single probe of the whole trace.
	Search *search.Rate
	// Forecast, if set, steers the search.
	Forecast     Forecaster
	KeepRequests bool
}

// Run carries out the experiment. A launched server that cannot be measured is
// a finding, and any other is an error.
func (e *Experiment) Run(ctx context.Context, session *Session) (*Findings, error) {
	run := experimentRun{Experiment: e, session: session}
	var err error
	if e.Search == nil {
		err = run.single(ctx)
	} else {
		err = run.peak(ctx)
	}
	if down, ok := errors.AsType[*Unavailable](err); ok && session.Launch != nil {
		return e.unmeasured(down), nil
	} else if err != nil {
		return nil, err
	}
	if run.result.Measurement.Provisional.Value || run.result.PrefixFraction.Or(1) < 1 {
		run.Summary += " (provisional: judged on the start of the trace only)"
	}
	if reused := slices.DeleteFunc(slices.Clone(run.probes), func(a *Assessment) bool { return !a.Reused }); len(reused) > 0 {
		run.Notes = append(run.Notes, fmt.Sprintf("reused %d of %d probes, measured on %s; --force measures again",
			len(reused), len(run.probes), reused[0].Date.Format(time.RFC3339)))
	}
	run.Findings.Row = run.result.Record()
	for _, row := range run.rows {
		run.Probes = append(run.Probes, row.Record())
	}
	if a := run.decisive; e.Rules.SLO.Grouped() {
		run.Groups, err = e.Rules.Judge.Groups(e.Row.Config.Get(fleet.NameColumn).String(), a.Row, a.load.Trace, a.outcomes)
		if err != nil {
			return nil, err
		}
	}
	if e.KeepRequests {
		for i, a := range run.probes {
			requests, err := e.requests(a, run.Probes[i])
			if err != nil {
				return nil, err
			}
			run.Requests = append(run.Requests, requests)
		}
	}
	return &run.Findings, nil
}

type experimentRun struct {
	*Experiment
	Findings
	session *Session
	probes  []*Assessment
	// decisive is the probe behind the results row.
	decisive *Assessment
	// result is the results row, and rows has that of each probe.
	result results.Row
	rows   []results.Row
}

func (r *experimentRun) probe(ctx context.Context, trace *table.Table, confirm bool) (*Assessment, error) {
	load, err := NewLoad(trace, r.Shape)
	if err != nil {
		return nil, err
	}
	rules := r.Rules
	if r.Converge != nil && !confirm {
		cut, err := workload.Converge(ctx, load.Trace, *r.Converge)
		if err != nil {
			return nil, err
		}
		rules.Prefix = cut.Requests
	}
	a, err := r.session.Probe(ctx, r.Experiment.Row, load, rules)
	if err != nil {
		return nil, err
	}
	r.probes, a.Dropped = append(r.probes, a), trace.Len()-load.Len()
	a.Row.Measurement.Number = results.Count(len(r.probes))
	if load.Overlong > 0 {
		done := map[Overlong]string{Reject: "rejected", Drop: "dropped", Clip: "clipped"}[r.Shape.Overlong]
		a.Warnings = append(a.Warnings, fmt.Sprintf("%s %d requests longer than the context of %d tokens", done, load.Overlong, r.Shape.MaxModelLen))
	}
	return a, nil
}

func (r *experimentRun) single(ctx context.Context) error {
	a, err := r.probe(ctx, r.Trace, false)
	if err != nil {
		return err
	}
	r.result, r.rows, r.Warnings = a.Row, []results.Row{a.Row}, a.Warnings
	r.decisive = a
	switch {
	case a.tooShort:
		r.Summary = "has no verdict: " + a.Row.Reason
	case a.Verdict == results.Invalid:
		r.Summary = "has no verdict: its probe is invalid"
	case !r.Rules.SLO.Given():
		r.Summary = fmt.Sprintf("completed %d of %d requests", a.Row.Completed.Value, a.Row.Requests.Value)
	case a.Verdict == results.Pass:
		r.Summary = "meets the SLO"
	default:
		r.Summary = "misses the SLO: " + a.Row.Reason
	}
	return nil
}

func (r *experimentRun) peak(ctx context.Context) error {
	result, err := r.Search.Over(ctx, r.Trace, func(ctx context.Context, trial search.Trial, trace *table.Table) (results.Row, search.Observation, error) {
		a, err := r.probe(ctx, trace, trial.Confirm)
		if err != nil {
			return results.Row{}, search.Observation{}, err
		}
		if !a.Reused {
			r.session.Logf("load %g: %s", trial.Load, a.Verdict)
		}
		err = a.Steer(ctx, r.Forecast)
		return a.Row, a.Observation, err
	})
	if err != nil {
		return err
	}
	r.result, r.rows, r.Summary = result.Row, result.Rows, result.String()
	r.decisive = r.probes[result.Decisive()]
	seconds := 0.0
	for i, a := range r.probes {
		seconds += a.Row.Measurement.ServerTimeS.Value
		if i == result.Decisive() || a.Verdict == results.Invalid {
			for _, warning := range a.Warnings {
				r.Warnings = append(r.Warnings, fmt.Sprintf("at load %g, %s", result.Probes[i].Load, warning))
			}
		}
	}
	whole := *r.result.Measurement
	whole.ServerTimeS = results.Number(seconds)
	r.result.Measurement = &whole
	if result.Contradiction {
		r.Warnings = append(r.Warnings, "the probes contradict each other: one passed at or above a load that failed")
	}
	return nil
}

// requests returns a probe's outcomes, with the cells of its row that tell it from other probes.
func (e *Experiment) requests(a *Assessment, probe table.Record) (*table.Table, error) {
	t := a.Requests(e.Row.Config.Get(fleet.NameColumn).String())
	if e.Rules.SLO.Request != "" {
		met, err := e.Rules.Judge.Meets(a.load.Trace, a.outcomes)
		if err != nil {
			return nil, err
		}
		t = t.With(table.NewBools("met_slo", met))
	}
	for _, name := range []string{"probe", "load", "threshold", "speedup", "partial", "verdict"} {
		if v := probe.Get(name); v.Valid {
			t = t.With(table.Repeat(name, v, t.Len()))
		}
	}
	return t, nil
}

// unmeasured returns the findings for a server on which every request would have failed.
func (e *Experiment) unmeasured(down *Unavailable) *Findings {
	row := e.Row
	row.Figures = metrics.NewOutcomes(e.Trace.Len()).Figures()
	row.Verdict, row.Measurement = results.Fail, &results.Measurement{}
	if down.Mistaken {
		row.Verdict, row.Measurement.Suspect = results.Invalid, results.Flag(true)
		row.Doubt(results.Caveatf(results.InvalidProbe, "its probe is invalid"))
	}
	e.Rules.Judge.Reject(&row, down.Reason)
	if e.Search != nil {
		row.Peak = &results.Peak{}
		if down.Mistaken {
			row.Peak.Finding = results.Inconclusive
		}
	}
	summary, _, _ := strings.Cut(strings.TrimPrefix(down.Reason, "the server "), logIntroduction)
	return &Findings{Row: row.Record(), Summary: summary, Warnings: []string{down.Reason}}
}
