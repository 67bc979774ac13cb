package fit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// tally sums the errors of some observations.
type tally struct{ count, relative, absolute, squared, relativeBefore float64 }

func (t *tally) add(measured, before, after float64) {
	t.count++
	t.relative += math.Abs(after-measured) / measured
	t.absolute += math.Abs(after - measured)
	t.squared += float64((after - measured) * (after - measured))
	t.relativeBefore += math.Abs(before-measured) / measured
}

// tallies has a row for each measure, and a last one for steps of both sorts.
type tallies [measures + 1][splits]tally

func (r *Result) tally(into *tallies, run int) {
	for k, o := range r.runs[run].observations {
		into[o.measure][o.split].add(o.millis, r.before[run][k], r.after[run][k])
		if o.measure == decodeStep || o.measure == prefillStep {
			into[measures][o.split].add(o.millis, r.before[run][k], r.after[run][k])
		}
	}
}

// records returns three for each measure that was observed. The figures of an empty split are null.
func (t *tallies) records(lead ...table.Cell) (rows []table.Record) {
	for m, name := range append(measureNames(), "step_ms") {
		if t[m] == [splits]tally{} {
			continue
		}
		for s, sums := range t[m] {
			rows = append(rows, slices.Concat(lead, table.Record{
				{Name: "measure", Value: table.StringValue(name)},
				{Name: "split", Value: table.StringValue(relational.SplitNames()[s])},
				{Name: "count", Value: table.IntValue(int(sums.count))},
				{Name: "mape_percent", Value: table.FloatValue(100 * sums.relative / sums.count)},
				{Name: "mae_ms", Value: table.FloatValue(sums.absolute / sums.count)},
				{Name: "rmse_ms", Value: table.FloatValue(math.Sqrt(sums.squared / sums.count))},
				{Name: "prior_mape_percent", Value: table.FloatValue(100 * sums.relativeBefore / sums.count)},
			}))
		}
	}
	return rows
}

// Tables describe a fit. The schema of the fit kind documents their columns.
type Tables struct{ Errors, RunErrors, Runs, Predictions, Coefficients *table.Table }

// Tables reports on the fit.
func (r *Result) Tables() (t Tables, err error) {
	var all tallies
	var byRun []table.Record
	for i, run := range r.runs {
		var own tallies
		r.tally(&all, i)
		r.tally(&own, i)
		byRun = append(byRun, own.records(table.Cell{Name: "run", Value: table.StringValue(run.Name)})...)
	}
	build := func(rows []table.Record) *table.Table {
		built, failure := table.FromRecords(rows...)
		err = cmp.Or(err, failure)
		return built
	}
	t = Tables{Errors: build(all.records()), RunErrors: build(byRun), Runs: build(r.runRecords()), Coefficients: build(r.coefficientRecords())}
	if err == nil {
		t.Predictions = r.predictions(t.Runs)
	}
	return t, err
}

// Headline returns the errors of the last split that has any, and its name.
func (t Tables) Headline() (errors *table.Table, split string) {
	for _, split = range slices.Backward(relational.SplitNames()) {
		keep := make([]bool, t.Errors.Len())
		for i := range keep {
			keep[i] = t.Errors.Column("split").Str(i) == split && t.Errors.Column("count").Ints[i] > 0
		}
		errors = t.Errors.Filter(keep, true).Without("split")
		if errors.Len() > 0 {
			break
		}
	}
	return errors, split
}

func (r *Result) runRecords() []table.Record {
	rows := make([]table.Record, len(r.runs))
	for i, run := range r.runs {
		rows[i] = table.Record{
			{Name: "run", Value: table.StringValue(run.Name)},
			{Name: "input", Value: table.StringValue(run.Input)},
			{Name: "model", Value: table.StringValue(run.deployments[0].Model.Name)},
			{Name: "gpu", Value: table.StringValue(run.deployments[0].GPU.Name)},
			{Name: "tp", Value: table.IntValue(run.deployments[0].TP)},
			{Name: "engine", Value: table.StringValue(string(run.deployments[0].Engine))},
			{Name: "class", Value: table.StringValue(string(timing.ClassOf(run.deployments[0])))},
			{Name: "cache_limited", Value: table.BoolValue(run.isCacheLimited())},
			{Name: "rows", Value: table.IntValue(run.rows)},
			{Name: "failure_rate", Value: table.FloatValue(run.failureRate)},
			{Name: "used", Value: table.BoolValue(run.LeftOut == "")},
			{Name: "reason", Value: table.StringOrNull(run.LeftOut)},
		}
	}
	return rows
}

func (r *Result) predictions(runs *table.Table) *table.Table {
	var runOf, measureOf, splitOf []int32
	var rows []int64
	var measured, relative []float64
	for i, run := range r.runs {
		for k, o := range run.observations {
			runOf, measureOf, splitOf = append(runOf, int32(i)), append(measureOf, int32(o.measure)), append(splitOf, int32(o.split))
			rows, measured = append(rows, int64(o.row)+1), append(measured, o.millis)
			relative = append(relative, 100*(r.after[i][k]-o.millis)/o.millis)
		}
	}
	t := runs.Only("run", "input", "model", "gpu", "tp", "engine", "class", "cache_limited").Take(runOf).With(
		table.NewInts("row", rows), table.NewCoded("split", splitOf, relational.SplitNames()), table.NewCoded("measure", measureOf, measureNames()),
		table.NewFloats("measured_ms", measured), table.NewFloats("prior_ms", slices.Concat(r.before...)),
		table.NewFloats("predicted_ms", slices.Concat(r.after...)), table.NewFloats("error_percent", relative))
	for _, sort := range timing.Sorts() {
		if r.heldOut != nil {
			t = t.With(r.heldOutErrors(sort))
		}
	}
	return t
}

// heldOutErrors is a column of the predictions.
func (r *Result) heldOutErrors(sort timing.Sort) *table.Column {
	var percents []float64
	for _, run := range r.runs {
		millis := r.heldOut[sort][run]
		for k, o := range run.observations {
			percent := math.NaN()
			if millis != nil {
				percent = 100 * (millis[k] - o.millis) / o.millis
			}
			percents = append(percents, percent)
		}
	}
	return table.NewFloatsOrNull(string(sort)+"_error_percent", percents)
}

func (r *Result) coefficientRecords() []table.Record {
	var rows []table.Record
	for _, e := range r.Fitted {
		for term := range timing.Terms {
			if !e.Free[term] {
				continue
			}
			rows = append(rows, table.Record{
				{Name: "entry", Value: table.StringValue(e.String())},
				{Name: "coefficient", Value: table.StringValue(term.String())},
				{Name: "prior", Value: table.FloatValue(e.Before[term])},
				{Name: "value", Value: table.FloatValue(rounded(e.After[term]))},
				{Name: "fitted", Value: table.BoolValue(e.Pinned[term])},
			})
		}
	}
	return rows
}

const (
	// beyondDatasheet allows for boosted clocks and on-chip caches.
	beyondDatasheet = 0.7
	// poorFit is the mean relative error in training above which a run is not explained.
	poorFit = 0.15
)

// Doubts lists the signs that a config does not describe the server that was measured.
func (r *Result) Doubts() (doubts []string) {
	for _, e := range r.Fitted {
		pace := min(e.After[timing.WeightRead], e.After[timing.MatMul]*e.After[timing.PrefillScale]) * e.After[timing.StepScale]
		if e.Model != "" && pace < beyondDatasheet {
			doubts = append(doubts, fmt.Sprintf("%s is faster than its datasheet allows, taking %.2g of that time; check the config's model, gpu and quantization", e.Scope, pace))
		}
	}
	var poor []string
	for i, run := range r.runs {
		var own tallies
		r.tally(&own, i)
		if slices.ContainsFunc([]measure{e2e, tpotMean, e2eMean, tpotMedian, e2eMedian, measures}, func(m measure) bool {
			return own[m][Train].relative > poorFit*own[m][Train].count
		}) {
			poor = append(poor, run.Name)
		}
	}
	if len(poor) > 0 {
		doubts = append(doubts, fmt.Sprintf("the profile is still over %.0f%% off on %d of the runs that it was fitted to, such as %s; see the port run_errors",
			100*poorFit, len(poor), poor[0]))
	}
	return doubts
}
