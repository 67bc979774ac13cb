package report

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/expr"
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
	winner := c.rows[0]
	var facts []fact
	if c.contest.objective != costColumn {
		facts = append(facts, fact{inert(c.contest.objective), readable.Number(c.contest.value(winner)), "the objective"})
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
func (s *results) measurements(winner row) (found []string) {
	for _, r := range s.stored("replay") {
		for _, measured := range filtered(rowsOf(s.read(r, pipeline.Main)), winner.sameConfig) {
			verdict := map[string]string{"pass": "met its SLO", "fail": "missed its SLO", "invalid": "gave no valid verdict"}[measured.get("verdict").Str]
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

func (c *choice) slo() metrics.SLO { return sloOf(c.origin) }

// sloOf returns the SLO of a stage, which may be nil, with the values of its parameters.
func sloOf(r *pipeline.Result) metrics.SLO {
	if r == nil {
		return metrics.SLO{}
	}
	slo := option[metrics.SLO](r, "slo")
	slo.Request, slo.Summary = withParams(r, slo.Request), withParams(r, slo.Summary)
	return slo
}

// describeSLO spells out the conditions that a candidate had to meet.
func (c *choice) describeSLO() string {
	var parts []string
	if slo := c.slo(); slo.Request != "" {
		parts = append(parts, slo.Request+" for "+readable.Percent(slo.Attainment)+" of requests")
	}
	if summary := c.slo().Summary; summary != "" {
		parts = append(parts, summary)
	}
	if where := option[string](c.contest.Result, "where"); where != "" && parts == nil {
		parts = append(parts, withParams(c.contest.Result, where))
	} else if where != "" {
		parts = append(parts, "chosen where "+withParams(c.contest.Result, where))
	}
	return strings.Join(parts, "; ")
}

var paramPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bparams\.\w+`) })

// withParams shows a condition on one line, with the values of its parameters.
func withParams(r *pipeline.Result, condition string) string {
	condition = paramPattern().ReplaceAllStringFunc(condition, func(use string) string {
		if value := string(r.Manifest.Params[strings.TrimPrefix(use, "params.")]); value != "" && value[0] != '{' {
			return value
		}
		return use
	})
	return inert(strings.Join(strings.Fields(condition), " "))
}

// margin says how near the winner came to missing: in attainment if the SLO has a request
// condition, and on the tightest limit of its other conditions.
func (c *choice) margin() fact {
	winner, slo := c.rows[0], c.slo()
	f := fact{marginLabel, notKnown, "no condition sets a limit on a figure"}
	limits := limitsOf(c.contest.Result, option[string](c.contest.Result, "where"), winner)
	if c.origin != nil {
		limits = append(limits, limitsOf(c.origin, option[metrics.SLO](c.origin, "slo").Summary, winner)...)
	}
	var notes []string
	if len(limits) > 0 {
		tightest := slices.MinFunc(limits, func(a, b limit) int { return cmp.Compare(a.slack(), b.slack()) })
		f.Value = signed(readable.Round(tightest.slack(), 2), readable.Percent)
		notes = append(notes, fmt.Sprintf("%s is %s against a limit of %s", inert(tightest.figure), readable.Number(tightest.value), readable.Number(tightest.bound)))
	}
	if attainment := winner.number("attainment"); slo.Request != "" && !math.IsNaN(attainment) {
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

// limit is a clause that compares a figure with a constant, and the two on one row.
type limit struct {
	figure       string
	value, bound float64
	upper        bool
}

// slack is the share of the bound by which the figure clears it.
func (l limit) slack() float64 {
	if l.upper {
		return (l.bound - l.value) / math.Abs(l.bound)
	}
	return (l.value - l.bound) / math.Abs(l.bound)
}

// limitsOf finds the limits among the clauses of a condition of r.
func limitsOf(r *pipeline.Result, condition string, on row) []limit {
	one := take([]row{on})
	program, err := expr.Compile(condition, one, params(r))
	if err != nil {
		return nil
	}
	var limits []limit
	for _, clause := range program.Clauses() {
		text := clause.String()
		at := strings.IndexAny(text, "<>")
		if at < 0 {
			continue
		}
		figure, bound, upper := strings.TrimSpace(text[:at]), strings.TrimPrefix(text[at+1:], "="), text[at] == '<'
		if uses, _ := expr.Parse(figure); len(uses.Columns) == 0 {
			figure, bound, upper = strings.TrimSpace(bound), figure, !upper
		}
		// Both sides are numbers only if the clause is that one comparison.
		values, bounds := evaluate(r, figure, one), evaluate(r, bound, one)
		if values == nil || bounds == nil {
			continue
		}
		if l := (limit{figure, values.Number(0), bounds.Number(0), upper}); !math.IsNaN(l.slack()) && !math.IsInf(l.slack(), 0) {
			limits = append(limits, l)
		}
	}
	return limits
}
