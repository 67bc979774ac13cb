package sizing

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
)

// trials simulates a group's candidates at one confidence, each at most once. After an error it runs nothing, and all of them miss.
type trials struct {
	*group
	ctx        context.Context //nolint:containedctx // it lasts for one call of a search, as the error does
	err        error
	confidence float64
	all        []*shape
	buffers    predict.Buffers

	scores   map[candidate]predict.Score
	verdicts map[candidate]predict.Verdict
	rows     map[candidate]results.Row
	// judged has the candidates that were simulated on the whole trace, in order, and nearest is the one that scored best.
	judged  []candidate
	nearest *candidate
	// lowestPassed is the lowest margin in a short run, if below 0, of a candidate that passed on the whole trace.
	lowestPassed float64
	// strict has every pass confirmed by its whole row.
	strict bool
}

func (t *trials) cost(c candidate) float64 { return t.spaces[c.Space].Cost(c.Point) }

func canonical(c candidate) candidate {
	c.Point = c.Canonical()
	return c
}

// newCase also reports whether the configs allow the candidate's settings, and it takes enough of the requests.
func (t *trials) newCase(c candidate, trace *predict.Trace) (one *predict.Case, eligible bool) {
	space := t.spaces[c.Space]
	config, allowed := space.Candidate(c.Point)
	trace.Adapt(config, space.Given())
	one = &predict.Case{Candidate: config, Trace: trace, Buffers: &t.buffers}
	if len(t.options.Judged()) > 0 {
		one.Config = space.Record(c.Point)
	}
	return one, allowed && t.demand.rejected(config.MaxModelLen) <= t.options.MaxFailureRate
}

// score is that of a short run.
func (t *trials) score(c candidate) predict.Score {
	c = canonical(c)
	score, known := t.scores[c]
	if known {
		return score
	}
	score.Margin = math.Inf(-1)
	if one, eligible := t.newCase(c, t.excerpt); eligible && t.err == nil {
		score, t.err = t.evaluator.Screen(t.ctx, one, t.confidence, t.credit(t.shapeOf(c)))
	}
	t.scores[c] = score
	if !math.IsInf(score.Margin, -1) && t.spaces[c.Space].HasSizes(c.Point) && (t.nearest == nil || byScore(score, t.scores[*t.nearest]) < 0) {
		t.nearest = &c
	}
	return score
}

func (t *trials) shapeOf(c candidate) *shape {
	return t.all[slices.IndexFunc(t.all, func(shape *shape) bool { return shape.first.Space == c.Space && shape.first.Layouts == c.Layouts })]
}

// credit is the margin that a shape loses on the excerpt, beyond the whole trace, to requests that are late whatever the load.
func (t *trials) credit(s *shape) float64 {
	if t.options.SLO.Summary != "" {
		return 0
	}
	harder := max(s.pools[0].lateInExcerpt, s.pools[1].lateInExcerpt) - max(s.pools[0].lateAlone, s.pools[1].lateAlone)
	return harder / t.allowance()
}

// allowance is the share of the excerpt's requests that a margin of 1 stands for.
func (t *trials) allowance() float64 {
	return max(1-t.options.SLO.Attainment, 1/float64(t.excerpt.Len()))
}

// underWay is the mean number of requests in a candidate during its short run, by Little's law.
func (t *trials) underWay(c candidate) float64 {
	requests := float64(t.excerpt.Len())
	if t.excerptDemand.spanS == 0 || t.excerpt.Concurrency > 0 {
		return requests
	}
	return requests * min(1, t.score(c).MeanLatencyS/t.excerptDemand.spanS)
}

// byScore puts the better first.
func byScore(a, b predict.Score) int {
	return cmp.Or(cmp.Compare(b.Margin, a.Margin), cmp.Compare(a.MeanLatencyS, b.MeanLatencyS))
}

// hopeless reports whether a short run missed by so much that the whole trace is not worth running: with half
// the attainment that is asked for, or with a figure at twice its limit, and far below all that have passed.
func (t *trials) hopeless(c candidate) bool {
	floor := -1.0
	if slo := t.options.SLO; slo.Request != "" {
		floor = -slo.Attainment / 2 / t.allowance()
	}
	return t.score(c).Margin < floor && !t.nearRival(c)
}

// nearRival reports whether a short run was nearly as good as that of a candidate that passed on the whole trace.
// The excerpt of a bursty trace is far harder than the whole, so that can be well below 0.
func (t *trials) nearRival(c candidate) bool {
	const share, slack = 1.1, 0.5
	return t.score(c).Margin >= float64(share*t.lowestPassed)-slack
}

// promising reports whether a candidate passed its short run, and has not failed since.
func (t *trials) promising(c candidate) bool {
	verdict, judged := t.verdicts[canonical(c)]
	return t.score(c).Margin >= 0 && (!judged || verdict.Passes)
}

// passes gives the verdict of the whole trace.
func (t *trials) passes(c candidate) bool {
	c = canonical(c)
	verdict, known := t.verdicts[c]
	if !known {
		one, eligible := t.newCase(c, t.trace)
		if !eligible || t.err != nil || !t.spaces[c.Space].HasSizes(c.Point) {
			return false
		}
		verdict, t.err = t.evaluator.Passes(t.ctx, one, t.confidence)
		t.verdicts[c], t.judged = verdict, append(t.judged, c)
		if score, screened := t.scores[c]; screened && verdict.Passes {
			t.lowestPassed = min(t.lowestPassed, score.Margin)
		}
	}
	return verdict.Passes && (!t.strict || t.confirmed(c))
}

// confirmed reports whether select would accept the row of a candidate that passes. It may not, if requests time out.
func (t *trials) confirmed(c candidate) bool {
	row := t.row(c)
	return (row.Meets() || t.confidence < t.evaluator.Confidence()) && row.FailureRate.Value <= t.options.MaxFailureRate
}

func (t *trials) row(c candidate) results.Row {
	c = canonical(c)
	row, known := t.rows[c]
	if known || t.err != nil {
		return row
	}
	var verdicts []predict.Verdict
	if verdict, judged := t.verdicts[c]; judged {
		verdicts = append(verdicts, verdict)
	}
	one, _ := t.newCase(c, t.trace)
	row, t.err = t.evaluator.Row(t.ctx, one, verdicts...)
	t.rows[c] = row
	return row
}
