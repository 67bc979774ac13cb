package report

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// maxSimulated bounds the requests in the traces that one report searches, each about twenty times.
	maxSimulated = 500_000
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
			step := p.found.FailingRequestsPerS.Value/p.found.RequestsPerS.Value - 1
			room = "under " + readable.Percent(readable.Round(step, 2))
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

// headroom finds how much more load a winner takes: from a rate search of the study's if one asked
// the same question, and otherwise by simulating.
func (s *stored) headroom(ctx context.Context, c *choice) *peak {
	if found := c.best.typed().Peak; found != nil && found.Finding != "" {
		return &peak{found: found}
	}
	if c.origin == nil {
		return &peak{unknown: "these results come from no rate search"}
	}
	if figure := c.contest.loadFigure(); figure != "" {
		return &peak{unknown: "a rate search would ignore the condition on " + inert(figure) + "; put it in the slo of stage " + c.origin.StageName}
	}
	for _, r := range s.instances(c.origin.Kind.Name) {
		if option[predict.Search](r, "search") != predict.ByRate || !sameExperiment(r, c.origin) {
			continue
		}
		for _, searched := range rowsOf(s.read(r, pipeline.Main)) {
			if searched.sameConfig(c.judged) && searched.get("peak").Valid {
				return c.peakOf(searched.typed())
			}
		}
	}
	trace := s.input(c.origin, "input")
	switch {
	case option[int](c.origin, "concurrency") > 0:
		return &peak{unknown: "a closed loop has no rate to raise"}
	case !c.decided.SLO.Given():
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

// searchRate repeats the winner's simulation at other loads, unless an earlier report has.
func (s *stored) searchRate(ctx context.Context, c *choice, input port) (*peak, error) {
	config := take([]row{c.judged})
	file, err := c.origin.Memo("headroom "+config.Digest(), func() ([]byte, error) {
		rows, err := s.simulateLoads(ctx, c, config, input)
		if err != nil {
			return nil, err
		}
		var file bytes.Buffer
		err = rows.WriteParquet(&file)
		return file.Bytes(), err
	})
	if err != nil {
		return nil, err
	}
	rows, err := table.ReadParquet(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	p := c.peakOf(row{rows, 0}.typed())
	if rows.Len() > 1 {
		p.curve = rows.Slice(1, rows.Len())
	}
	return p, nil
}

func (s *stored) simulateLoads(ctx context.Context, c *choice, config *table.Table, input port) (*table.Table, error) {
	var options predict.Options
	encoded, err := json.Marshal(c.origin.Options())
	if err == nil {
		err = json.Unmarshal(encoded, &options)
	}
	if err != nil {
		return nil, err
	}
	options.Params = params(c.origin)
	options.Profile, err = s.timingProfile(c.origin)
	if err != nil {
		return nil, err
	}
	trace, err := input.Table(input.name)
	if err != nil {
		return nil, err
	}
	return predict.Headroom(ctx, options, config, trace)
}

// timingProfile reads the profile that a simulate stage used, or returns nil if it used none.
func (s *stored) timingProfile(r *pipeline.Result) (*timing.Profile, error) {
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
