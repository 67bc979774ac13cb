package selection

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// farRatio is how many times slower than predicted a server must be for the miss to lie outside any error that we expect.
const farRatio = 1.5

// Check is a replay of one config, set against what the simulator said of it.
type Check struct {
	Config string `json:"config"`
	ID     string `json:"config_id"`
	Timing Timing `json:"timing"`

	Verdict      results.Verdict        `json:"verdict"`
	Reason       string                 `json:"reason,omitempty"`
	Attainment   results.Maybe[float64] `json:"attainment"`
	Requests     int                    `json:"requests"`
	Planned      int                    `json:"planned_requests"`
	Seconds      float64                `json:"seconds"`
	StoppedEarly bool                   `json:"stopped_early,omitempty"`
	// Searched says that it was a search for the peak rate, so that its verdict is not about the trace's own.
	Searched bool `json:"searched,omitempty"`

	// Predicted is the plain prediction's verdict, or empty if there was none.
	Predicted results.Verdict `json:"predicted,omitempty"`
	// Contradicts says that the server did worse than the prediction allowed, and Far that it did so by a wide margin.
	Contradicts bool `json:"contradicts,omitempty"`
	Far         bool `json:"far,omitempty"`
	// Confidence is the likelihood that the prediction had been given.
	Confidence float64 `json:"confidence"`
	// Unexplained says that a prediction which was fitted to measurements still lets this config pass.
	Unexplained bool `json:"unexplained,omitempty"`
}

// Timing is what selects a prediction's coefficients. Predictions that have it in common are wrong together.
type Timing struct {
	Model  string   `json:"model"`
	Engine string   `json:"engine"`
	GPUs   []string `json:"gpus"`
}

// cells looks up a row's values by column.
type cells func(column string) table.Value

func cellsAt(t *table.Table, row int, suffix string) cells {
	return func(column string) table.Value {
		return cell(cmp.Or(t.Column(column+suffix), t.Column(column)), int32(row))
	}
}

func timingOf(get cells) Timing {
	gpus := []string{get("gpu").Str}
	if decode := get("decode_gpu").Str; decode != "" && decode != gpus[0] {
		gpus = append(gpus, decode)
	}
	return Timing{get("model").Str, get("engine").Str, gpus}
}

func (t Timing) overlaps(other Timing) bool {
	return t.Model == other.Model && t.Engine == other.Engine && slices.ContainsFunc(t.GPUs, func(gpu string) bool { return slices.Contains(other.GPUs, gpu) })
}

// Missed reports whether the config missed its SLO at the trace's own rate.
func (c Check) Missed() bool { return c.Verdict == results.Fail && !c.Searched }

// Passed reports whether it met the SLO at that rate.
func (c Check) Passed() bool { return c.Verdict == results.Pass && !c.Searched }

// undermines reports whether the check casts doubt on a simulated row. A fit has already taken it into account.
func (c Check) undermines(get cells) bool {
	refitted := get(results.ErrorBasisColumn).Str == string(timing.Calibrated) && !c.Unexplained
	return c.Contradicts && !refitted && c.Timing.overlaps(timingOf(get))
}

// lower gives the confidence that is left of a related prediction's. They share one error, which is now known to lie
// beyond the quantile that the check's own confidence stood for. After a miss by far, nothing supports the prediction.
func (c Check) lower(confidence float64) float64 {
	if c.Far || confidence <= c.Confidence {
		return 0
	}
	const rounding = 1e-6
	return math.Floor(float64(100*(confidence-c.Confidence)/(1-c.Confidence))+rounding) / 100
}

// rowCheck is a check, and the row that holds it.
type rowCheck struct {
	Check
	row int
}

// MeasuredSuffixes lists what a join put after the names of measured columns. It has "" if some rows are themselves measured.
func MeasuredSuffixes(t *table.Table) (suffixes []string) {
	for _, c := range t.Columns() {
		suffix, found := strings.CutPrefix(c.Name, results.SourceColumn)
		if !found || c.Type != table.String {
			continue
		}
		for row := range c.Len() {
			if c.Value(row).Str == string(results.Measured) {
				suffixes = append(suffixes, suffix)
				break
			}
		}
	}
	return suffixes
}

// Checks finds the replays in a table: rows of their own, or columns that a join put beside simulated ones.
func Checks(t *table.Table) (checks []Check) {
	for _, found := range findChecks(t) {
		checks = append(checks, found.Check)
	}
	return checks
}

func findChecks(t *table.Table) (checks []rowCheck) {
	ids := t.Column(fleet.IDColumn)
	if ids == nil || t.Column("verdict") == nil {
		return nil
	}
	simulated := map[string]int{}
	for row := range t.Len() {
		if isSimulated(cellsAt(t, row, "")) {
			simulated[ids.Value(row).Str] = row
		}
	}
	for _, suffix := range MeasuredSuffixes(t) {
		for row := range t.Len() {
			get := cellsAt(t, row, suffix)
			if get(results.SourceColumn).Str != string(results.Measured) || !get("verdict").Valid {
				continue
			}
			var twin cells
			if at, found := simulated[get(fleet.IDColumn).Str]; found {
				twin = cellsAt(t, at, "")
			}
			checks = append(checks, rowCheck{newCheck(get, twin), row})
		}
	}
	return checks
}

func isSimulated(get cells) bool { return get(results.SourceColumn).Str == string(results.Simulated) }

// newCheck reads a measured row. twin is a simulated row of the same config, or nil.
func newCheck(get, twin cells) Check {
	c := Check{
		Config: get(fleet.NameColumn).String(), ID: get(fleet.IDColumn).Str, Timing: timingOf(get),
		Verdict: results.Verdict(get("verdict").Str), Reason: get(results.ReasonColumn).Str,
		Attainment: results.Number(get(results.AttainmentColumn).Number()),
		Requests:   int(get(results.RequestsColumn).Int), Planned: int(get("planned_requests").Int),
		Seconds: results.Number(get("server_time_s").Number()).Value, StoppedEarly: get("partial").Bool,
		Searched: get("peak").Valid, Confidence: results.PlainConfidence,
	}
	slo := metrics.RecordedSLO(get(results.SLOColumn))
	predicted := cells(func(column string) table.Value { return get(results.PredictedPrefix + column) })
	if c.Searched {
		promised, failing := predicted("peak_requests_per_s").Number(), get("failing_requests_per_s").Number()
		c.Contradicts, c.Far = failing <= promised, farRatio*failing <= promised
		c.Confidence = max(c.Confidence, slo.Confidence)
		return c
	}
	if twin != nil && !sameLimits(slo, metrics.RecordedSLO(twin(results.SLOColumn))) {
		twin = nil
	}
	refitted := twin != nil && twin(results.ErrorBasisColumn).Str == string(timing.Calibrated)
	if twin != nil && !predicted(results.MeetsColumn).Valid {
		predicted = twin
	}
	if !predicted(results.MeetsColumn).Valid {
		return c
	}
	c.Predicted = results.VerdictOf(passesPlainly(predicted, slo))
	if predicted(results.MeetsColumn).Bool {
		c.Confidence = max(c.Confidence, slo.Confidence)
	}
	if twin != nil && !refitted && twin(results.ConfidenceColumn).Number() > c.Confidence {
		c.Confidence = twin(results.ConfidenceColumn).Number()
	}
	c.Unexplained = c.Missed() && refitted && passesPlainly(twin, slo)
	c.Contradicts = c.Missed() && (c.Predicted == results.Pass || c.Unexplained)
	c.Far = c.Contradicts && get("e2e_ms_p50").Number() > farRatio*predicted("e2e_ms_p50").Number()
	return c
}

func sameLimits(a, b metrics.SLO) bool {
	return a.Request == b.Request && a.Attainment == b.Attainment && a.Summary == b.Summary
}

// passesPlainly judges a prediction by its figures, since its verdict also asks for confidence.
func passesPlainly(get cells, slo metrics.SLO) bool {
	if get(results.MeetsColumn).Bool || get(results.ConfidenceColumn).Valid {
		return get(results.MeetsColumn).Bool || get(results.ConfidenceColumn).Number() >= results.PlainConfidence
	}
	if slo.Request != "" && !(get(results.AttainmentColumn).Number() >= slo.Attainment) {
		return false
	}
	figures := results.Figures{}.Record()
	for i := range figures {
		figures[i].Value = get(figures[i].Name)
	}
	limits := metrics.Limits(slo.Summary, figures)
	if limits == nil {
		return slo.Summary == ""
	}
	return metrics.Tightest(limits).Slack() >= 0
}

// Standing is what measurements say of a candidate.
type Standing string

// The standings. A candidate that no measurement bears on has none.
const (
	// Confirmed and Refuted candidates were themselves measured.
	Confirmed Standing = "confirmed"
	Refuted   Standing = "refuted"
	// Doubted ones were predicted with timing that a measurement of another config contradicts.
	Doubted Standing = "doubted"
)

// StandingOf weighs a results row against some checks, and returns the one that decides.
func StandingOf(row table.Record, checks []Check) (Standing, *Check) {
	return standingOf(row.Get, checks)
}

func standingOf(get cells, checks []Check) (Standing, *Check) {
	id := get(fleet.IDColumn).Str
	if !isSimulated(get) {
		return "", nil
	}
	for _, rule := range []struct {
		standing Standing
		applies  func(Check) bool
	}{
		{Refuted, func(c Check) bool { return c.ID == id && c.Missed() }},
		{Confirmed, func(c Check) bool { return c.ID == id && c.Passed() }},
		{Doubted, func(c Check) bool { return c.Far && c.undermines(get) }},
		{Doubted, func(c Check) bool { return c.undermines(get) }},
	} {
		if i := slices.IndexFunc(checks, rule.applies); i >= 0 {
			return rule.standing, &checks[i]
		}
	}
	return "", nil
}
