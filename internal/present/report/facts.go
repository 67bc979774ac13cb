package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/pipeline"
)

const (
	perMillionColumn = "cost_per_million_output_tokens"
	notKnown         = "not known"
	marginLabel      = "SLO margin"
	headroomLabel    = "Load headroom"
	likelihoodLabel  = "Likelihood"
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
		facts = append(facts, fact{inert(answer.Condition(c.contest.objective())), c.contest.format(c.value()), "the objective"})
	}
	if !winner.get("requests_per_s").Valid && !winner.get(costColumn).Valid {
		return facts
	}
	hourly := fact{"Cost per hour", notKnown, "the results have no cost_per_hour"}
	if cost := winner.number(costColumn); !math.IsNaN(cost) {
		const hoursPerMonth = 730
		hourly.Value, hourly.Note = c.money(cost), c.money(math.Round(cost*hoursPerMonth))+" a month"
		hourly.Note = strings.Replace(hourly.Note, ".00", "", 1)
		if gpus := winner.get("gpus"); gpus.Number() > 0 {
			hourly.Note += ", for "
			if autoscales(winner) {
				hourly.Note += "up to "
			}
			hourly.Note += readable.Count(int(gpus.Number()), "GPU")
		}
	}
	unit := fact{"Cost per million tokens", notKnown, "it takes a cost and a throughput"}
	if cost := costPerMillion(winner); !math.IsNaN(cost) {
		unit.Value, unit.Note = c.money(cost), "output tokens, at "+readable.Number(winner.number("output_tokens_per_s"))+" a second"
	}
	headroom := c.peak.fact()
	if c.decided.Likelihood != nil && headroom.Known() {
		headroom.Note += ", allowing for the prediction's error"
	}
	return slices.Concat(facts, []fact{hourly, unit, c.margin(), headroom}, c.likelihood())
}

// likelihood is the fact of a simulated winner whose error is known.
func (c *choice) likelihood() []fact {
	l := c.decided.Likelihood
	switch {
	case l == nil:
		return nil
	case c.Doubtful():
		return []fact{{likelihoodLabel, notKnown, "a measurement went against the prediction"}}
	}
	return []fact{{likelihoodLabel, "≥ " + readable.Percent(l.Confidence), "to meet the SLO on real hardware" + answer.ErrorBasis(*l)}}
}

// sloOf returns the SLO of a stage, with the values of its parameters.
func sloOf(r *pipeline.Result) metrics.SLO { return option[metrics.SLO](r, "slo").Bound(params(r)) }

// margin says how near the winner came to missing: in attainment if the SLO has a request
// condition, and on the tightest limit of its other conditions.
func (c *choice) margin() fact {
	f := fact{marginLabel, notKnown, "no condition sets a limit on a figure"}
	var notes []string
	if l := c.decided.Tightest; l != nil {
		f.Value = signed(readable.Round(l.Slack(), 2), readable.Percent)
		_, unit := answer.Figure(l.Figure)
		notes = append(notes, fmt.Sprintf("%s is %s against a limit of %s", inert(answer.Condition(l.Figure)), readable.Number(l.Value)+unit, readable.Number(l.Bound)+unit))
	}
	if attainment, slo := c.best.number(results.AttainmentColumn), c.decided.SLO; slo.Request != "" && !math.IsNaN(attainment) {
		f.Value = signed(readable.Round(100*(attainment-slo.Attainment), 2), readable.Number) + " points"
		notes = slices.Insert(notes, 0, fmt.Sprintf("attainment is %s; it must be %s", readable.Percent(attainment), readable.Percent(slo.Attainment)))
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
