package report

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// maxSimulated bounds the requests in the traces that one report searches, each about twenty times.
	maxSimulated = 500_000
	// searchSteps finds the peak to within 1%.
	searchSteps = 8
)

// peak is what a rate search found for a winner.
type peak struct {
	// unknown says why there is no search. The other fields are then unset.
	unknown string
	row     row
	// curve has results at several loads, if the report ran the search itself.
	curve *table.Table
}

func (p *peak) fact() fact {
	f := fact{headroomLabel, notKnown, p.unknown}
	if p.unknown != "" {
		return f
	}
	passing, failing := readable.Number(p.row.number("peak_requests_per_s")), readable.Number(p.row.number("failing_requests_per_s"))
	load := p.row.number("peak_load")
	room := signed(readable.Round(load-1, 2), readable.Percent)
	if load >= 3 {
		room = readable.Number(load) + "×"
	}
	switch search.Finding(p.row.get("peak").Str) {
	case search.Bracket:
		if load == 1 {
			step := p.row.number("failing_requests_per_s")/p.row.number("peak_requests_per_s") - 1
			room = "under " + readable.Percent(readable.Round(step, 2))
		}
		f.Value, f.Note = room, fmt.Sprintf("passes at %s requests/s, fails at %s", passing, failing)
	case search.AtLeast:
		f.Value, f.Note = "≥ "+room, fmt.Sprintf("passes at %s requests/s, the highest rate with a verdict", passing)
	case search.NoneFeasible:
		f.Value, f.Note = "none", fmt.Sprintf("fails at the lowest rate tried, %s requests/s", failing)
	default:
		f.Note = "the probes of its rate search were invalid"
	}
	if p.row.get("contradiction").Bool {
		f.Note += "; its probes contradict each other"
	}
	return f
}

// headroom finds how much more load a winner takes: from a rate search of the study's if one asked
// the same question, and otherwise by simulating.
func (s *results) headroom(ctx context.Context, c *choice) *peak {
	if winner := c.rows[0]; winner.get("peak").Valid && winner.table.Column("peak_load") != nil {
		return &peak{row: winner}
	}
	if c.origin == nil {
		return &peak{unknown: "these results come from no rate search"}
	}
	if figure := c.contest.loadFigure(); figure != "" {
		return &peak{unknown: "a rate search would ignore the condition on " + inert(figure) + "; put it in the slo of stage " + c.origin.StageName}
	}
	for _, r := range s.stored(c.origin.Kind.Name) {
		if option[predict.Search](r, "search") != predict.ByRate || !sameExperiment(r, c.origin) {
			continue
		}
		for _, searched := range rowsOf(s.read(r, pipeline.Main)) {
			if searched.sameConfig(c.judged) && searched.get("peak").Valid {
				return &peak{row: searched}
			}
		}
	}
	trace := s.input(c.origin, "input")
	switch {
	case option[int](c.origin, "concurrency") > 0:
		return &peak{unknown: "a closed loop has no rate to raise"}
	case !c.slo().Given():
		return &peak{unknown: "stage " + c.origin.StageName + " has no slo to search against"}
	case c.origin.Kind.Name != "simulate":
		return &peak{unknown: "to measure it, give stage " + c.origin.StageName + " “search: rate”"}
	case !c.origin.Current:
		return &peak{unknown: "stage " + c.origin.StageName + " is out of date"}
	case s.simulated+trace.info().Rows > maxSimulated:
		return &peak{unknown: fmt.Sprintf("the report simulates at most %s; add a simulate stage with “configs: %s” and “search: rate”",
			readable.Count(maxSimulated, "request"), c.contest.StageName)}
	}
	s.simulated += trace.info().Rows
	found, err := s.searchRate(ctx, c, trace)
	if err != nil {
		return &peak{unknown: inert(err.Error())}
	}
	return found
}

// loadFigure names a figure in the stage's `where` that worsens with load, or returns "".
func (c *contest) loadFigure() string {
	uses, _ := expr.Parse(option[string](c.Result, "where")) // without a condition it uses nothing
	for _, name := range uses.Columns {
		if strings.Contains(name, "_ms_") || name == "attainment" || name == "failure_rate" {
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

// searchRate repeats the winner's simulation as a rate search.
func (s *results) searchRate(ctx context.Context, c *choice, input port) (*peak, error) {
	var options predict.Options
	encoded, err := json.Marshal(c.origin.Options())
	if err == nil {
		err = json.Unmarshal(encoded, &options)
	}
	if err != nil {
		return nil, err
	}
	options.Search, options.Params = predict.ByRate, params(c.origin)
	options.RateSearch = search.Rate{Vary: options.RateSearch.Vary, Max: options.RateSearch.Max, Steps: searchSteps}
	options.Profile, err = s.timingProfile(c.origin)
	if err != nil {
		return nil, err
	}
	trace, err := input.Table(input.name)
	if err != nil {
		return nil, err
	}
	config := take([]row{c.judged})
	found, err := predict.Simulate(ctx, options, config, trace)
	if err != nil {
		return nil, err
	}
	p := &peak{row: row{found, 0}}
	p.curve, err = loadCurve(ctx, options, config, trace, p.row.number("peak_load"))
	return p, err
}

// loadCurve simulates loads on both sides of the peak in full, which a search does not do for those that fail.
func loadCurve(ctx context.Context, options predict.Options, config, trace *table.Table, peakLoad float64) (*table.Table, error) {
	if !(peakLoad >= 1) {
		return nil, nil
	}
	options.Search = predict.Exhaustive
	var runs []*table.Table
	for _, share := range []float64{0.25, 0.5, 0.75, 0.9, 1, 1.05, 1.12, 1.25} {
		load := share * peakLoad
		offered, err := workload.Speedup(trace, load)
		if err != nil {
			return nil, err
		}
		run, err := predict.Simulate(ctx, options, config, offered)
		if err != nil {
			return nil, err
		}
		runs = append(runs, run.With(table.NewFloatsOrNull("speedup", []float64{load}), table.NewFloatsOrNull(loadColumn, []float64{workload.Rate(offered)})))
	}
	return table.Concat(runs...)
}

// timingProfile reads the profile that a simulate stage used, or returns nil if it used none.
func (s *results) timingProfile(r *pipeline.Result) (*timing.Profile, error) {
	if fitted := s.input(r, "timing"); fitted.Result != nil {
		g, err := fitted.Gather(fitted.name)
		if err != nil {
			return nil, err
		}
		return timing.ReadProfile(g.Files[0].Path) // the stage ran, so there is exactly one
	}
	for _, source := range r.Sources("timing") {
		return timing.ReadProfile(source.Path)
	}
	return nil, nil
}
