package stages

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/base/mask"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type replayStage struct{ replay.Options }

func (s *replayStage) Plan(p *pipeline.Planner) {
	planSLO(p, s.SLO, p.Input("input", offeredShape(s.Concurrency)), false)
	p.Input("configs", ConfigsShape)
	p.Input("prediction", ResultsShape)
	planRateSearch(p, s.Search != "", s.RateSearch, s.SLO)
	s.planServer(p)
	planTurns(p, s.Turns, s.ThinkTimeS)
	for _, misuse := range []struct {
		option string
		is     bool
		why    string
	}{
		{"prediction", s.Search == "", "this has no effect without `search: rate`"},
		{"search", s.Concurrency > 0, "a closed loop has no rate to vary: drop concurrency, or give it a matrix"},
		{"slo/window_s", s.Concurrency > 0, "a closed loop has no arrival times to divide into windows"},
		{"max_in_flight", s.Concurrency > 0, "concurrency already limits the requests in flight"},
		{"stop", s.Stop == "converged" && !s.SLO.Given(), "stopping early needs an slo"},
		{"stop", s.Stop == "converged" && s.Concurrency > 0, "a closed loop has no arrivals to converge"},
	} {
		if misuse.is && p.Written(misuse.option) {
			p.Errorf(misuse.option, "%s", misuse.why)
		}
	}
	p.Unkeyed("reuse")
	p.Unkeyed("overlap")
	p.Output(pipeline.Main, pipeline.Layout{Shape: ResultsShape})
	p.Output("probes", pipeline.Layout{Shape: ResultsShape})
	if s.SLO.Grouped() {
		p.Output("groups", pipeline.Layout{})
	}
	if s.KeepRequests {
		p.Output("requests", pipeline.Layout{Shape: OutcomesShape})
	}
}

func (s *replayStage) planServer(p *pipeline.Planner) {
	p.Redact("url", replay.PublicURL(s.URL))
	if _, query, _ := strings.Cut(s.ResetCache, "?"); len(mask.InEnvironment(strings.Split(query, "&"))) > 0 {
		p.Redact("reset_cache", pipeline.Redacted(s.ResetCache))
	}
	for name, value := range replay.BodySecrets(s.ExtraBody) {
		p.Redact(pipeline.Option("extra_body", name), pipeline.Redacted(value))
	}
	if s.Launch != nil {
		p.Redact("launch/ready_url", replay.PublicURL(s.Launch.ReadyURL))
		s.planLaunch(p)
		ready, err := replay.ServerOf(s.Launch.ReadyURL)
		if err != nil {
			p.Errorf("launch/ready_url", "%v", err)
			return
		}
		s.URL = cmp.Or(s.URL, ready)
	}
	switch {
	case s.URL == "":
		p.Errorf("", "give url, or launch: there is no default address")
	case s.Launch != nil:
		if _, err := replay.ServerOf(s.URL); err != nil {
			p.Errorf("url", "%v", err)
		}
	default:
		if _, err := replay.Endpoint(s.URL, s.API); err != nil {
			p.Errorf("url", "%v", err)
		}
	}
	planSecretVariables(p, s.APIKeyEnv, s.HeadersEnv)
}

func (s *replayStage) planLaunch(p *pipeline.Planner) {
	s.LaunchDir = p.Path("launch/dir")
	s.LaunchDirLabel = labelFromSpec(p, "launch/dir")
	if s.LaunchDirLabel == "." {
		s.LaunchDirLabel = ""
	}
	for i := range s.Launch.Files {
		option := launchFileOption(i)
		dir, written := p.PathParts(option)
		label := labelFromSpec(p, option)
		p.Files(option, func() ([]pipeline.Source, error) {
			outputs := guard.NewOutputFilter(written)
			return filesUnder(filepath.Join(dir, written), label, func(file string) bool {
				name := filepath.Base(file)
				return name == ".git" || name == "__pycache__" || outputs.Hides(file) || p.IsOwnOutput(file) || replay.IsMeasurement(file)
			})
		})
	}
	p.Watch(s.LaunchPaths()...) // so that a command which does not run the stage knows when it is out of date
	redactArguments(p, "launch/command", s.Launch.Command, s.CommandSecrets())
}

// redactArguments keeps the arguments that hold a secret out of manifests, locks and reports.
func redactArguments(p *pipeline.Planner, option string, command []table.Value, secrets []string) {
	for i, arg := range command {
		public := escape.Credentials(arg.String()) // the pipeline sees to URLs
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(public, secret) }) {
			p.Redact(option+"/"+strconv.Itoa(i), pipeline.Redacted(arg.String()))
		}
	}
}

func launchFileOption(i int) string { return pipeline.Option("launch", "files", strconv.Itoa(i)) }

// labelFromSpec returns a relative path in an option as seen from the spec, wherever the runner was started.
func labelFromSpec(p *pipeline.Planner, option string) string {
	dir, written := p.PathParts(option)
	spec, _ := filepath.Abs(p.Folder("launch"))
	path, _ := filepath.Abs(filepath.Join(dir, written))
	label, err := filepath.Rel(spec, path)
	if err != nil || filepath.IsAbs(written) {
		return written
	}
	return filepath.ToSlash(label)
}

// launchFiles returns the files of launch.files.
func (s *replayStage) launchFiles(env *pipeline.Env) (files []replay.File) {
	if s.Launch == nil {
		return nil
	}
	for i := range s.Launch.Files {
		for _, source := range env.Sources(launchFileOption(i)) {
			files = append(files, replay.File(source))
		}
	}
	return files
}

// planSecretVariables checks the options api_key_env and headers_env.
func planSecretVariables(p *pipeline.Planner, key string, headers map[string]string) {
	variables := map[string]string{"api_key_env": key}
	for header, variable := range headers {
		variables[pipeline.Option("headers_env", header)] = variable
	}
	for option, variable := range variables {
		if strings.ContainsFunc(variable, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			p.Errorf(option, "give the name of an environment variable, not the secret itself")
		}
	}
}

func (s *replayStage) Preflight(m pipeline.Measurements) error {
	return s.Options.Preflight(replay.Storage(m))
}

func (s *replayStage) Run(ctx context.Context, env *pipeline.Env) error {
	campaign, err := replay.NewCampaign(&s.Options, replay.Inputs{
		Trace: env.Input("input"), Configs: env.Input("configs"), Prediction: env.Input("prediction"),
		Params: env.Params(), Storage: replay.Storage(env.Measurements()), Logf: env.Logf,
		Files: s.launchFiles(env), Digest: env.DigestFile,
	})
	if err != nil {
		return blameOption(env, err)
	}
	for _, warning := range campaign.Warnings {
		env.Warnf("%s", warning)
	}
	findings, err := s.measure(ctx, env, campaign)
	if err != nil {
		return err
	}
	outcome, err := campaign.Outcome(findings)
	if err != nil {
		return err
	}
	for _, note := range outcome.Notes {
		env.Notef("%s", note)
	}
	for _, warning := range outcome.Warnings {
		env.Warnf("%s", warning)
	}
	env.SetTable(pipeline.Main, outcome.Results)
	env.SetTable("probes", outcome.Probes)
	if s.SLO.Grouped() {
		env.SetTable("groups", outcome.Groups)
	}
	if s.KeepRequests {
		env.SetTable("requests", outcome.Requests)
	}
	sentences := append(answer.Contradictions(selection.Checks(outcome.Results)), answer.Reason(outcome.Summary))
	env.Answer(strings.Join(sentences, "\n"), outcome.Results.Only(
		"config", "predicted_peak_requests_per_s", "peak_requests_per_s", "requests", "attainment",
		"predicted_ttft_ms_p50", "ttft_ms_p50", "predicted_e2e_ms_p50", "e2e_ms_p50", "verdict"))
	return nil
}

// measure takes launched candidates as units, which an executor may put on nodes of their own.
func (s *replayStage) measure(ctx context.Context, env *pipeline.Env, campaign *replay.Campaign) ([]*replay.Findings, error) {
	if s.Launch == nil {
		found, err := campaign.Measure(ctx, 0)
		return []*replay.Findings{found}, err
	}
	sweep, err := env.Sweep()
	if err != nil {
		return nil, err
	}
	findings := make([]*replay.Findings, campaign.Len())
	err = sweep.Run(ctx, len(findings), func(i int) pipeline.Unit {
		return pipeline.Unit{Key: strconv.Itoa(i), Run: func(ctx context.Context) ([]byte, error) {
			found, err := campaign.Measure(ctx, i)
			if err != nil {
				return nil, err
			}
			return found.Encode()
		}}
	}, func(i int, result []byte) (err error) {
		findings[i], err = replay.DecodeFindings(result)
		return err
	})
	return findings, err
}
