package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline"
)

const (
	perMillionColumn = "cost_per_million_output_tokens"
	notKnown         = "not known"
	marginLabel      = "SLO margin"
	headroomLabel    = "Load headroom"
)

// fact is a figure of the first screen.
type fact struct{ Label, Value, Note string }

// Known reports whether the fact has a figure.
func (f fact) Known() bool { return f.Value != notKnown }

// costPerMillion is what a million output tokens cost at the row's throughput, or NaN.
func costPerMillion(r row) float64 {
	if perHour := r.number("output_tokens_per_s") * 3600; perHour > 0 {
		return r.number(costColumn) / perHour * 1e6
	}
	return math.NaN()
}

// facts gives a winner's figures. A table that is not about serving has only its objective.
func (c *choice) facts() []fact {
	winner := c.best
	var facts []fact
	if c.contest.objective() != costColumn {
		facts = append(facts, fact{inert(c.contest.objective()), readable.Number(c.value()), "the objective"})
	}
	if !winner.get("requests_per_s").Valid && !winner.get(costColumn).Valid {
		return facts
	}
	hourly := fact{"Cost per hour", notKnown, "the results have no cost_per_hour"}
	if cost := winner.number(costColumn); !math.IsNaN(cost) {
		const hoursPerMonth = 730
		hourly.Value, hourly.Note = readable.Money(cost), readable.Money(math.Round(cost*hoursPerMonth))+" a month"
		hourly.Note = strings.Replace(hourly.Note, ".00", "", 1)
		if gpus := winner.get("gpus"); gpus.Number() > 0 {
			hourly.Note += ", for " + readable.Count(int(gpus.Number()), "GPU")
		}
	}
	unit := fact{"Cost per million tokens", notKnown, "it takes a cost and a throughput"}
	if cost := costPerMillion(winner); !math.IsNaN(cost) {
		unit.Value, unit.Note = readable.Money(cost), "output tokens, at "+readable.Number(winner.number("output_tokens_per_s"))+" a second"
	}
	return append(facts, hourly, unit, c.margin(), c.peak.fact())
}

// measurements words what live stages found of a simulated winner's config.
func (s *stored) measurements(winner row) (found []string) {
	for _, r := range s.instances("replay") {
		for _, measured := range filtered(rowsOf(s.read(r, pipeline.Main)), winner.sameConfig) {
			verdict := map[string]string{"pass": "met its SLO", "fail": "missed its SLO", "invalid": "gave no valid verdict", "inconclusive": "ran too briefly for a verdict"}[measured.get("verdict").Str]
			text := fmt.Sprintf("In the replay “%s”, this config %s on %s requests", inert(r.Name), cmp.Or(verdict, "ran"), readable.Number(measured.number("requests")))
			if rate := measured.number(loadColumn); !math.IsNaN(rate) {
				text += " at " + readable.Number(rate) + " requests/s"
			}
			if attainment := measured.number("attainment"); !math.IsNaN(attainment) {
				text += ", with an attainment of " + readable.Percent(attainment)
			}
			if caveat := measured.text("caveat"); caveat != "" {
				text += "; " + caveat
			}
			found = append(found, text+".")
		}
	}
	return head(found, maxNamed)
}

// sloOf returns the SLO of a stage, with the values of its parameters.
func sloOf(r *pipeline.Result) metrics.SLO { return option[metrics.SLO](r, "slo").Bound(params(r)) }

// describeSLO spells out the conditions that a candidate had to meet.
func (c *choice) describeSLO() string {
	var parts []string
	slo, where := c.decided.SLO, c.contest.Where
	if slo.Request != "" {
		parts = append(parts, slo.Request+" for "+readable.Percent(slo.Attainment)+" of requests")
	}
	if slo.Summary != "" {
		parts = append(parts, slo.Summary)
	}
	if len(slo.Per) > 0 {
		parts = append(parts, "for each "+strings.Join(slo.Per, " and "))
	}
	if slo.WindowS > 0 {
		parts = append(parts, "in every "+readable.Duration(slo.WindowS))
	}
	if where != "" && parts == nil {
		parts = append(parts, where)
	} else if where != "" {
		parts = append(parts, "chosen where "+where)
	}
	return inert(strings.Join(parts, "; "))
}

// margin says how near the winner came to missing: in attainment if the SLO has a request
// condition, and on the tightest limit of its other conditions.
func (c *choice) margin() fact {
	f := fact{marginLabel, notKnown, "no condition sets a limit on a figure"}
	var notes []string
	if l := c.decided.Tightest; l != nil {
		f.Value = signed(readable.Round(l.Slack(), 2), readable.Percent)
		notes = append(notes, fmt.Sprintf("%s is %s against a limit of %s", inert(l.Figure), readable.Number(l.Value), readable.Number(l.Bound)))
	}
	if attainment, slo := c.best.number(results.AttainmentColumn), c.decided.SLO; slo.Request != "" && !math.IsNaN(attainment) {
		f.Value = signed(readable.Round(100*(attainment-slo.Attainment), 2), readable.Number) + " points"
		notes = slices.Insert(notes, 0, fmt.Sprintf("%s of requests meet it; %s must", readable.Percent(attainment), readable.Percent(slo.Attainment)))
	}
	if notes != nil {
		f.Note = strings.Join(notes, "; ")
	}
	return f
}

func signed(v float64, format func(float64) string) string {
	if v < 0 {
		return "−" + format(-v)
	}
	return "+" + format(v)
}
