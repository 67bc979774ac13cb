package stages

import (
	"context"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/sizing"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxPeaksInWords is how many rate searches are worth a sentence each.
const maxPeaksInWords = 4

type simulateStage struct {
	predict.Options
	predict.Kept

	profilePath string
}

func (s *simulateStage) Plan(p *pipeline.Planner) {
	trace := p.Input("input", offeredShape(s.Concurrency))
	p.Input("configs", pipeline.Shape{Name: ConfigsShape.Name, Columns: []string{"model", "gpu"}}, ConfigsShape)
	planSLO(p, s.SLO, trace, s.Baseline != nil)
	if s.SLO.WindowS > 0 && s.Concurrency > 0 {
		p.Errorf("slo/window_s", "a closed loop has no arrival times to divide into windows")
	}
	s.planTiming(p)
	s.planSearch(p)
	planTurns(p, s.Turns, s.ThinkTimeS)

	p.Output(pipeline.Main, pipeline.Layout{Shape: ResultsShape})
	if s.Search != predict.Exhaustive {
		p.Output("probes", pipeline.Layout{Shape: ResultsShape})
	}
	p.Output("scaling", pipeline.Layout{})
	if s.SLO.Grouped() {
		p.Output("groups", pipeline.Layout{})
	}
	if s.Requests {
		p.Output("requests", pipeline.Layout{})
	}
	if s.Iterations {
		p.Output("iterations", pipeline.Layout{})
	}
}

func planTurns(p *pipeline.Planner, turns workload.Turns, thinkTime *workload.Pause) {
	if thinkTime == nil {
		return
	}
	if turns == workload.FixedTurns {
		p.Errorf("think_time_s", "this has no effect with `turns: fixed`")
	} else if err := thinkTime.Check(); err != nil {
		p.Errorf("think_time_s", "%v", err)
	}
}

func (s *simulateStage) planTiming(p *pipeline.Planner) {
	if s.Reference && s.Timing != predict.TableTiming {
		p.Errorf("reference", "this needs `timing: table`")
	}
	keywords := []string{predict.DatasheetTiming, predict.TableTiming}
	switch {
	case slices.Contains(keywords, s.Timing):
	case p.IsStage("timing"):
		if layout := p.Reference("timing"); !layout.Files && (layout.Columns != nil || layout.Shape.Name != "") {
			p.Errorf("timing", "%q gives a table, not a profile", s.Timing)
		}
	case !strings.ContainsAny(s.Timing, `./\`):
		p.Errorf("timing", "%q is not datasheet, table, a fit stage or the path of a profile", s.Timing)
	default:
		s.profilePath = p.File("timing")
	}
}

func (s *simulateStage) planSearch(p *pipeline.Planner) {
	planRateSearch(p, s.Search == predict.ByRate, s.RateSearch, s.SLO)
	sizes := s.Search == predict.ByReplicas || s.Search == predict.Cheapest
	if s.Search != predict.ByReplicas && p.Written("search_margin") {
		p.Errorf("search_margin", "this has no effect without `search: replicas`")
	}
	if !sizes && p.Written("max_failure_rate") {
		p.Errorf("max_failure_rate", "this has no effect without `search: replicas` or `search: cheapest`")
	}
	if s.Search != predict.Cheapest && p.Written("search_budget") {
		p.Errorf("search_budget", "this has no effect without `search: cheapest`")
	}
	judged := s.Judged()
	sized := slices.IndexFunc(judged, func(name string) bool { return slices.Contains(fleet.SizeColumns(), name) })
	switch {
	case s.Search == predict.ByRate && s.Concurrency > 0:
		p.Errorf("search", "a closed loop has no rate to search; leave out concurrency")
	case sizes && !s.SLO.Given():
		p.Errorf("search", "a search needs an slo to pass or fail")
	case sizes && sized >= 0:
		p.Errorf("slo/summary", "the search takes it that more replicas help, so put the limit on %s in the configs' where", judged[sized])
	}
}

// resolve adds the parameters and the timing profile to the options.
func (s *simulateStage) resolve(env *pipeline.Env) (options predict.Options, err error) {
	options, path := s.Options, s.profilePath
	options.Params = env.Params()
	if fitted := env.Gathered("timing"); len(fitted) > 0 {
		if len(fitted[0].Files) != 1 {
			return options, env.Errorf("timing", "%q gives %s, not one profile", s.Timing, readable.Count(len(fitted[0].Files), "file"))
		}
		path = fitted[0].Files[0].Path
	}
	if path != "" {
		options.Profile, err = timing.ReadProfile(path)
	}
	return options, err
}

// prepare lists the candidates of any auto settings.
func (s *simulateStage) prepare(env *pipeline.Env) (sweep *predict.Sweep, configs *table.Table, err error) {
	options, err := s.resolve(env)
	if err != nil {
		return nil, nil, err
	}
	configs = env.Input("configs")
	if fleet.HasAuto(configs) {
		configs, err = fleet.Enumerate(configs, sizing.TrafficOf(env.Input("input")))
		if err != nil {
			return nil, nil, env.Errorf("configs", "%v", err)
		}
	}
	sweep, err = predict.NewSweep(options, configs, env.Input("input"))
	return sweep, configs, blameOption(env, err)
}

// units opens the cache that the stage's searches share.
func (s *simulateStage) units(env *pipeline.Env) (*pipeline.Sweep, error) {
	return env.Sweep("configs", "search", "search_margin", "search_budget", "max_failure_rate", "rate_search", "keep_requests", "keep_iterations")
}

// previewResults picks the columns of a results table that the end of a run shows.
func previewResults(env *pipeline.Env) {
	env.Preview("config", "meets_slo", "confidence", "peak_requests_per_s", "cost_per_hour", "attainment", "failure_rate", "requests_per_s", "ttft_ms_p99", "tpot_ms_p99", "e2e_ms_p99", "caveat")
}

func previewIfResults(env *pipeline.Env, t *table.Table) {
	if len(t.Only(ResultsShape.Columns...).Columns()) == len(ResultsShape.Columns) {
		previewResults(env)
	}
}

func (s *simulateStage) Run(ctx context.Context, env *pipeline.Env) error {
	if s.Search == predict.Cheapest {
		return s.findCheapest(ctx, env)
	}
	sweep, configs, err := s.prepare(env)
	if err != nil {
		return err
	}
	if s.Search != predict.ByReplicas {
		if _, err := sweep.CheckDetailsFit(s.Kept, configs.Len()); err != nil {
			return err
		}
	}
	units, err := s.units(env)
	if err != nil {
		return err
	}
	sweep.Memo = units.Memo
	err = units.Run(ctx, sweep.Units(), func(i int) pipeline.Unit {
		return pipeline.Unit{Key: sweep.Key(i), Run: func(ctx context.Context) ([]byte, error) { return sweep.Run(ctx, i) }}
	}, func(i int, result []byte) error { return sweep.Collect(ctx, i, result) })
	if err != nil {
		return err
	}

	rows := sweep.Results()
	env.SetTable(pipeline.Main, rows)
	previewResults(env)
	offered := readable.Count(configs.Len(), "config") + " on " + readable.Count(env.Input("input").Len(), "request")
	if s.Search == predict.Exhaustive {
		env.Notef("simulated %s", offered)
	} else {
		probes := sweep.Probes()
		env.SetTable("probes", probes)
		env.Notef("searched %s with %s", offered, readable.Count(probes.Len(), "probe"))
	}
	if rows.Len() == 1 && s.SLO.Given() && s.Search != predict.ByRate {
		env.Answer(answer.Verdict(results.FromRecord(rows.Record(0))), nil)
	}
	if peaks := sweep.Peaks(); len(peaks) > 0 && len(peaks) <= maxPeaksInWords {
		env.Answer(answer.Peaks(rows, peaks, sweep.Confidence()), nil)
	}
	return s.deliverDetails(ctx, env, sweep)
}

func (s *simulateStage) deliverDetails(ctx context.Context, env *pipeline.Env, sweep *predict.Sweep) error {
	for _, warning := range sweep.Warnings() {
		env.Warnf("%s", warning)
	}
	details, err := sweep.Details(ctx, s.Kept)
	for port, t := range map[string]*table.Table{"requests": details.Requests, "iterations": details.Iterations, "groups": details.Groups, "scaling": details.Scaling} {
		if t != nil {
			env.SetTable(port, t)
		}
	}
	return err
}
