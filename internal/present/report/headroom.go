package report

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// maxSimulated bounds the requests in the traces that one report searches, each about twenty times.
	maxSimulated = 500_000
	// fineStep is the widest gap between passing and failing rates that the report does not try to narrow.
	fineStep = 0.02
)

// peak is what a rate search found for a winner.
type peak struct {
	// unknown says why there is no search. The other fields are then unset.
	unknown string
	found   *results.Peak
	// caveats are those of the search's row that the winner's own lacks.
	caveats []results.Caveat
	// curve has results at several loads, if the report ran the search itself.
	curve *table.Table
}

func (p *peak) fact() fact {
	f := fact{headroomLabel, notKnown, p.unknown}
	if p.unknown != "" {
		return f
	}
	passing, failing := readable.Number(p.found.RequestsPerS.Value), readable.Number(p.found.FailingRequestsPerS.Value)
	load := p.found.Load.Value
	room := signed(readable.Round(load-1, 2), readable.Percent)
	if load >= 3 {
		room = readable.Number(load) + "×"
	}
	switch p.found.Finding {
	case results.Bracket:
		if load == 1 {
			room = "under " + readable.Percent(readable.Round(p.step(), 2))
		}
		f.Value, f.Note = room, fmt.Sprintf("passes at %s requests/s, fails at %s", passing, failing)
	case results.AtLeast:
		f.Value, f.Note = "≥ "+room, fmt.Sprintf("passes at %s requests/s, the highest rate with a verdict", passing)
	case results.NoneFeasible:
		f.Value, f.Note = "none", fmt.Sprintf("fails at the lowest rate tried, %s requests/s", failing)
	default:
		f.Note = "the probes of its rate search were invalid"
	}
	if p.found.Contradiction.Value {
		f.Note += "; its probes contradict each other"
	}
	for _, caveat := range p.caveats {
		f.Note += "; " + inert(caveat.Text)
	}
	return f
}

// peakOf reads the results row of a rate search of the winner.
func (c *choice) peakOf(searched results.Row) *peak {
	return &peak{found: searched.Peak, caveats: slices.DeleteFunc(searched.Caveats, func(caveat results.Caveat) bool {
		return caveat.Code == results.Contradiction || slices.Contains(c.decided.Caveats, caveat)
	})}
}

// headroom finds how much more load a winner takes: from a fine rate search of the study's if one asked
// the same question, and otherwise by simulating.
func (s *stored) headroom(ctx context.Context, c *choice) *peak {
	if c.Doubtful() {
		return &peak{unknown: "a measurement went against the prediction"}
	}
	if found := c.best.typed().Peak; found != nil && found.Finding != "" {
		return &peak{found: found}
	}
	if c.origin == nil {
		return &peak{unknown: "these results come from no rate search"}
	}
	if figure := c.contest.loadFigure(); figure != "" {
		return &peak{unknown: "a rate search would ignore the condition on " + inert(answer.Condition(figure)) + "; put it in the slo of stage " + c.origin.StageName}
	}
	finest := s.finestSearch(c)
	obstacle := s.whyNotSimulate(c)
	if option[int](c.origin, "concurrency") > 0 {
		obstacle = "a closed loop has no rate to raise"
	}
	switch {
	case finest != nil && obstacle != "":
		return finest
	case obstacle != "":
		return &peak{unknown: obstacle}
	}
	c.simulates = true
	s.simulated += s.input(c.origin, "input").info().Rows
	own := s.searchRate(ctx, c, take([]row{c.judged}))
	if finest != nil && finest.step() <= fineStep {
		finest.curve = own.curve // A search abandons the probes that fail, and so leaves no figures to draw.
		return finest
	}
	return own
}

// step is how far apart the search's passing and failing rates are, as a share. It is infinite if it has only one of them.
func (p *peak) step() float64 {
	if p.found.Finding != results.Bracket {
		return math.Inf(1)
	}
	return p.found.FailingRequestsPerS.Value/p.found.RequestsPerS.Value - 1
}

// finestSearch returns the narrowest of the study's own rate searches of the winner, or nil.
func (s *stored) finestSearch(c *choice) (finest *peak) {
	for _, r := range s.instances(c.origin.Kind.Name) {
		if option[predict.Search](r, "search") != predict.ByRate || !sameExperiment(r, c.origin) {
			continue
		}
		for _, searched := range rowsOf(s.read(r, pipeline.Main)) {
			if !searched.sameConfig(c.judged) || !searched.get("peak").Valid {
				continue
			}
			if p := c.peakOf(searched.typed()); finest == nil || p.step() < finest.step() {
				finest = p
			}
		}
	}
	return finest
}

// whyNotSimulate says why the report does not run a winner's simulation again, or returns "".
func (s *stored) whyNotSimulate(c *choice) string {
	switch {
	case c.origin == nil:
		return "these results come from no simulation"
	case c.Doubtful():
		return "a measurement went against the prediction"
	case !c.decided.SLO.Given():
		return "stage " + c.origin.StageName + " has no slo to search against"
	case c.origin.Kind.Name != "simulate":
		return "to measure it, give stage " + c.origin.StageName + " “search: rate”"
	case !c.origin.Current:
		return "stage " + c.origin.StageName + " is out of date"
	case !c.simulates && s.simulated+s.input(c.origin, "input").info().Rows > maxSimulated:
		return fmt.Sprintf("the report simulates at most %s; add a simulate stage with “configs: %s” and “search: rate”",
			readable.Count(maxSimulated, "request"), c.contest.StageName)
	}
	return ""
}

// loadFigure names a figure in the stage's `where` that worsens with load, or returns "".
func (c *contest) loadFigure() string {
	for _, name := range c.WhereColumns {
		if role := results.RoleOf(name); role == results.Latency || role == results.Quality {
			return name
		}
	}
	return ""
}

// sameExperiment reports whether two stages of one kind differ only in their configs, their search and what they keep.
func sameExperiment(a, b *pipeline.Result) bool {
	encode := func(r *pipeline.Result) []byte {
		recipe := r.Manifest.Recipe
		recipe.SeedName, recipe.Options, recipe.Inputs = "", maps.Clone(recipe.Options), maps.Clone(recipe.Inputs)
		for _, name := range []string{"input", "configs", "search", "search_margin", "rate_search", "stop", "keep_requests", "keep_iterations"} {
			delete(recipe.Options, name)
		}
		delete(recipe.Inputs, "configs")
		encoded, _ := json.Marshal(recipe) // it was read from JSON
		return encoded
	}
	return bytes.Equal(encode(a), encode(b))
}

// searchRate repeats the winner's simulation, with a config of one row, at other loads.
func (s *stored) searchRate(ctx context.Context, c *choice, config *table.Table) *peak {
	rows, err := s.simulateOnce(c.origin, "headroom "+config.Digest(), func(x experiment) (*table.Table, error) {
		return predict.Headroom(ctx, x.options, config, x.trace)
	})
	if err != nil {
		return &peak{unknown: inert(err.Error())}
	}
	p := c.peakOf(row{rows, 0}.typed())
	if rows.Len() > 1 {
		p.curve = rows.Slice(1, rows.Len())
	}
	return p
}

// nextSize gives the cost and headroom of the winner with one more replica, in the pool where that adds the most.
func (s *stored) nextSize(ctx context.Context, c *choice) []fact {
	if c.peak.unknown != "" || s.whyNotSimulate(c) != "" || c.judged.get(fleet.AutoscaleColumn).Valid {
		return nil
	}
	var best *peak
	var next row
	for _, prefix := range poolPrefixes(c.judged) {
		config, size := results.Configs(take([]row{c.judged})), prefix+"replicas"
		config = fleet.Refresh(config.With(table.NewInts(size, []int64{c.judged.get(size).Int + 1})))
		if p := s.searchRate(ctx, c, config); p.unknown == "" && (best == nil || p.found.Load.Value > best.found.Load.Value) {
			best, next = p, row{config, 0}
		}
	}
	if best == nil {
		return nil
	}
	note := "headroom with " + strings.Join(mapped(poolPrefixes(next), func(prefix string) string { return describePool(next, prefix) }), " and ")
	if cost := next.get(costColumn); cost.Valid && c.judged.agrees(c.best, costColumn) {
		note += ", for " + c.money(cost.Number()) + " an hour"
	}
	return []fact{{"Next size up", best.fact().Value, note}}
}
