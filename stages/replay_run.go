package stages

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// measurement is one candidate, ready to run.
type measurement struct {
	candidate  replay.Candidate
	subject    replay.Subject
	experiment *replay.Experiment
	session    *replay.Session
}

func (s *replayStage) Run(ctx context.Context, env *pipeline.Env) error {
	candidates, err := s.candidates(env)
	if err != nil {
		return err
	}
	// Every mistake that the data can reveal comes out before any server time is spent.
	if _, err := replay.NewLoad(env.Input("input"), replay.Shape{}); err != nil {
		return err
	}
	all := make([]measurement, len(candidates))
	subjects := map[string]int{}
	for i, candidate := range candidates {
		all[i], err = s.prepare(env, candidate)
		if err != nil {
			return err
		}
		subjects[all[i].subject.Digest()]++
	}
	for _, m := range all {
		if subjects[m.subject.Digest()] > 1 {
			m.subject.Config["config"] = m.candidate.Name()
		}
	}

	findings := make([]*replay.Findings, len(all))
	if s.Launch == nil {
		findings[0], err = s.measure(ctx, env, all[0])
	} else {
		err = s.sweep(ctx, env, all, findings)
	}
	if err != nil {
		return err
	}
	return s.publish(env, all, findings)
}

func (s *replayStage) candidates(env *pipeline.Env) ([]replay.Candidate, error) {
	configs := env.Input("configs")
	switch {
	case configs == nil:
		return []replay.Candidate{{
			{Name: "config", Value: table.StringValue(cmp.Or(s.Model, "server"))}, {Name: "model", Value: table.StringOrNull(s.Model)},
		}}, nil
	case configs.Len() == 0:
		return nil, env.Errorf("configs", "there is no config to measure")
	case configs.Len() > 1 && s.Launch == nil:
		return nil, env.Errorf("configs", "%d configs cannot all be the one server at url: give launch, or a single config", configs.Len())
	}
	candidates := make([]replay.Candidate, configs.Len())
	for i := range candidates {
		candidates[i] = replay.Candidate(configs.Record(i))
	}
	return candidates, nil
}

func (s *replayStage) prepare(env *pipeline.Env, candidate replay.Candidate) (m measurement, err error) {
	m.candidate, m.subject = candidate, s.subject()
	if env.Input("configs") != nil || s.Launch != nil {
		m.subject.Config = candidate.Identity()
	}
	m.experiment, err = s.experiment(env, candidate)
	if err != nil {
		return m, err
	}
	m.session = &replay.Session{
		Target: replay.Target{URL: s.URL, Model: s.Model, API: s.API, Text: m.subject.Text, Body: m.subject.Body},
		Pacing: m.subject.Pacing, Calibrate: s.Calibrate, ResetPath: s.ResetCache, Overlap: s.Overlap, Authorize: s.authorize,
		Logf: func(format string, args ...any) { env.Logf("%s: %s", candidate.Name(), fmt.Sprintf(format, args...)) },
	}
	if s.Launch != nil {
		err = s.prepareLaunch(env, &m)
	}
	return m, err
}

// prepareLaunch fills the candidate's cells into the texts that start and address its server.
func (s *replayStage) prepareLaunch(env *pipeline.Env, m *measurement) (err error) {
	candidate, target := m.candidate, &m.session.Target
	fill := func(option, text string) string {
		filled, failure := candidate.Fill(text)
		if failure != nil && err == nil {
			err = env.Errorf(option, "%s: %v", candidate.Name(), failure)
		}
		return filled
	}
	launch := &replay.Launch{Dir: s.launchDir, Patience: metrics.FromSeconds(s.Launch.TimeoutS)}
	for _, arg := range s.Launch.Command {
		launch.Command = append(launch.Command, fill("launch/command", arg.String()))
	}
	launch.ReadyURL, target.URL, target.Model = fill("launch/ready_url", s.Launch.ReadyURL), fill("url", s.URL), fill("model", s.Model)
	m.session.Launch = launch
	m.subject.Command, m.subject.URL, m.subject.Model = launch.Command, replay.PublicURL(target.URL), target.Model

	replicas := table.Record(candidate).Get("replicas").Number()
	if replicas > 1 && !slices.ContainsFunc(s.Launch.Command, func(arg table.Value) bool {
		return strings.Contains(arg.Str, "{replicas}") || strings.Contains(arg.Str, "{gpus}") || strings.Contains(arg.Str, "{config}")
	}) {
		env.Warnf("%s has %g replicas, but launch.command does not use {replicas}: its row may price another fleet than was measured", candidate.Name(), replicas)
	}
	return err
}

func (s *replayStage) experiment(env *pipeline.Env, candidate replay.Candidate) (*replay.Experiment, error) {
	e := &replay.Experiment{
		Trace: env.Input("input"), Row: candidate.Config(), KeepRequests: s.KeepRequests,
		Shape: replay.Shape{MaxModelLen: s.MaxModelLen, Overlong: s.Overlong},
		Rules: replay.Rules{SLO: s.SLO, Certain: s.Stop != "never", MaxLag: metrics.FromSeconds(s.MaxSendLagMs / 1000)},
	}
	if limit := e.Row.Get("max_model_len").Number(); s.MaxModelLen == 0 && limit > 1 {
		e.Shape.MaxModelLen = int64(limit)
	}
	e.Row.Set("source", table.StringValue(metrics.Measured))
	if c := e.Trace.Column(workload.PrefixFraction); c != nil {
		e.Row.Set(c.Name, c.Value(0))
	}
	if s.Stop == "converged" {
		e.Converge = &s.ConvergenceRule
	}
	if s.Search != "" {
		s.guideSearch(env, e, candidate)
	}
	var err error
	e.Rules.Judge, err = newJudge(env, s.SLO, metrics.Scope{Trace: e.Trace, Row: e.Row})
	return e, err
}

// guideSearch starts the search at the predicted peak, with the predicted config as the server's twin.
func (s *replayStage) guideSearch(env *pipeline.Env, e *replay.Experiment, candidate replay.Candidate) {
	rate, predicted := s.RateSearch, s.prediction(env, candidate)
	rate.Noisy, rate.Predicted = true, predicted.PredictedLoad()
	e.Search = &rate
	if rate.Predicted == 0 && env.Input("prediction") != nil {
		env.Warnf("prediction has no peak for %s, so its search starts blind; simulate it with `search: rate`", candidate.Name())
	}
	if rate.Predicted == 0 || len(rate.Loads) > 0 {
		return
	}
	// A prediction need not be of a config that this simulator knows; the search then does without a twin.
	twin, err := predict.NewTwin(predict.Options{
		Clients: predict.Clients{TimeoutS: s.TimeoutS, Turns: s.Turns, ThinkTimeS: s.ThinkTimeS},
		SLO:     s.SLO, Params: env.Params(), Search: predict.ByRate,
		RateSearch: search.Rate{Vary: rate.Vary, Max: rate.Max, Steps: rate.Steps, Predicted: rate.Predicted},
	}, predicted.Config(), e.Trace)
	if err == nil {
		e.Forecast = twin.Forecast
	}
}

// prediction returns the simulated row for a candidate, which may be the candidate's own.
func (s *replayStage) prediction(env *pipeline.Env, candidate replay.Candidate) replay.Candidate {
	rows := env.Input("prediction")
	if rows == nil {
		return candidate
	}
	for i := range rows.Len() {
		if rows.Column("config").Value(i).String() == candidate.Name() || rows.Len() == 1 && env.Input("configs") == nil {
			return replay.Candidate(rows.Record(i))
		}
	}
	return nil
}

func (s *replayStage) measure(ctx context.Context, env *pipeline.Env, m measurement) (*replay.Findings, error) {
	kept := env.Measurements()
	var err error
	m.session.Archive, err = replay.OpenArchive(kept.Dir, kept.Study, kept.Stage, m.subject)
	if err != nil {
		return nil, err
	}
	if !s.reuses(kept) {
		m.session.Archive.StartOver()
	}
	defer m.session.Close()
	return m.experiment.Run(ctx, m.session)
}

// sweep measures launched candidates as units, which an executor may put on nodes of their own.
func (s *replayStage) sweep(ctx context.Context, env *pipeline.Env, all []measurement, findings []*replay.Findings) error {
	sweep, err := env.Sweep()
	if err != nil {
		return err
	}
	return sweep.Run(ctx, len(all), func(i int) pipeline.Unit {
		return pipeline.Unit{Key: fmt.Sprint(i), Run: func(ctx context.Context) ([]byte, error) {
			found, err := s.measure(ctx, env, all[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", all[i].candidate.Name(), err)
			}
			return found.Encode()
		}}
	}, func(i int, result []byte) (err error) {
		findings[i], err = replay.DecodeFindings(result)
		return err
	})
}

func (s *replayStage) publish(env *pipeline.Env, all []measurement, findings []*replay.Findings) error {
	var rows, probes []table.Record
	var requests []*table.Table
	var sentences []string
	for i, found := range findings {
		name := all[i].candidate.Name()
		rows = append(rows, slices.Concat(found.Row, s.prediction(env, all[i].candidate).Predictions(s.Search != "")))
		probes, requests = append(probes, found.Probes...), append(requests, found.Requests...)
		sentences = append(sentences, fmt.Sprintf("Measured: %s %s.", name, found.Summary))
		for _, note := range found.Notes {
			env.Notef("%s: %s", name, note)
		}
		for _, warning := range found.Warnings {
			env.Warnf("%s: %s", name, warning)
		}
	}
	results, err := table.FromRecords(rows...)
	if err != nil {
		return err
	}
	env.SetTable(pipeline.Main, results)
	env.Answer(strings.Join(sentences, "\n"), results.Only(
		"config", "predicted_peak_requests_per_s", "peak_requests_per_s", "requests", "attainment",
		"predicted_ttft_ms_p50", "ttft_ms_p50", "predicted_e2e_ms_p50", "e2e_ms_p50", "verdict"))

	// With no server measured, the side ports still have their columns.
	probed := results.Head(0)
	if len(probes) > 0 {
		probed, err = table.FromRecords(probes...)
		if err != nil {
			return err
		}
	}
	env.SetTable("probes", probed)
	if !s.KeepRequests {
		return nil
	}
	if len(requests) == 0 {
		requests = append(requests, metrics.NewOutcomes(0).Table(env.Input("input").Head(0), ""))
	}
	outcomes, err := table.Concat(requests...)
	env.SetTable("requests", outcomes)
	return err
}
