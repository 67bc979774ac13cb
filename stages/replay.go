package stages

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// replayStage holds the options of replay. It runs in replay_run.go.
type replayStage struct {
	URL        string                     `json:"url"`
	Model      string                     `json:"model"`
	API        replay.API                 `json:"api"`
	Prompt     string                     `json:"prompt"`
	Calibrate  bool                       `json:"calibrate"`
	APIKeyEnv  string                     `json:"api_key_env"`
	HeadersEnv map[string]string          `json:"headers_env"`
	ExtraBody  map[string]json.RawMessage `json:"extra_body"`
	OmitFields []string                   `json:"omit_fields"`
	ResetCache string                     `json:"reset_cache"`
	Launch     *struct {
		Command  []table.Value `json:"command"`
		ReadyURL string        `json:"ready_url"`
		TimeoutS float64       `json:"timeout_s"`
	} `json:"launch"`

	Concurrency int             `json:"concurrency"`
	MaxInFlight int             `json:"max_in_flight"`
	Turns       string          `json:"turns"`
	ThinkTimeS  float64         `json:"think_time_s"`
	TimeoutS    float64         `json:"timeout_s"`
	MaxModelLen int64           `json:"max_model_len"`
	Overlong    replay.Overlong `json:"overlong"`

	SLO          metrics.SLO `json:"slo"`
	Search       string      `json:"search"`
	RateSearch   search.Rate `json:"rate_search"`
	Stop         string      `json:"stop"`
	MaxSendLagMs float64     `json:"max_send_lag_ms"`
	workload.ConvergenceRule

	KeepRequests bool  `json:"keep_requests"`
	Reuse        *bool `json:"reuse"`
	Overlap      bool  `json:"overlap"`

	launchDir string
}

func (s *replayStage) Plan(p *pipeline.Planner) {
	planSLO(p, s.SLO, p.Input("input", offeredShape(s.Concurrency)), false)
	p.Input("configs", ConfigsShape)
	p.Input("prediction", ResultsShape)
	planRateSearch(p, s.Search != "", s.RateSearch, s.SLO)
	s.planServer(p)
	for _, misuse := range []struct {
		option string
		is     bool
		why    string
	}{
		{"prediction", s.Search == "", "this has no effect without `search: rate`"},
		{"search", s.Concurrency > 0, "a closed loop has no rate to vary: drop concurrency, or give it a matrix"},
		{"max_in_flight", s.Concurrency > 0, "concurrency already limits the requests in flight"},
		{"think_time_s", s.Turns != "chained", "this has no effect without `turns: chained`"},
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
	if s.KeepRequests {
		p.Output("requests", pipeline.Layout{Shape: OutcomesShape})
	}
}

func (s *replayStage) planServer(p *pipeline.Planner) {
	p.Redact("url", replay.PublicURL(s.URL))
	if s.Launch != nil {
		p.Redact("launch/ready_url", replay.PublicURL(s.Launch.ReadyURL))
		s.launchDir = p.Path("launch/dir")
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
	for option, variable := range s.variables() {
		if strings.ContainsFunc(variable, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			p.Errorf(option, "give the name of an environment variable, not the secret itself")
		}
	}
}

// variables returns the environment variables that hold secrets, by the option that names them.
func (s *replayStage) variables() map[string]string {
	names := map[string]string{}
	if s.APIKeyEnv != "" {
		names["api_key_env"] = s.APIKeyEnv
	}
	for header, variable := range s.HeadersEnv {
		names[pipeline.Option("headers_env", header)] = variable
	}
	return names
}

func (s *replayStage) authorize(target *replay.Target) error {
	secret := func(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }
	for _, variable := range slices.Sorted(maps.Values(s.variables())) {
		if secret(variable) == "" {
			return fmt.Errorf("the environment variable %s, which should hold a key for the server, is not set", variable)
		}
	}
	target.Key, target.Headers = secret(s.APIKeyEnv), map[string]string{}
	for header, variable := range s.HeadersEnv {
		target.Headers[header] = secret(variable)
	}
	return nil
}

// Preflight asks before a stored measurement stands in for a server that may have changed.
func (s *replayStage) Preflight(m pipeline.Measurements) error {
	if s.Launch != nil {
		return nil
	}
	subject := s.subject()
	archive, err := replay.OpenArchive(m.Dir, m.Study, m.Stage, subject)
	if err != nil {
		return err
	}
	var stored *replay.Recording
	if s.reuses(m) || !m.Force && s.Reuse == nil {
		stored, err = archive.Latest()
		if err != nil {
			return err
		}
	}
	switch {
	case stored == nil:
		return s.authorize(&replay.Target{})
	case s.reuses(m):
		return nil
	}
	return fmt.Errorf("%s was measured on %s, and may have changed since: pass --reuse to use or resume that measurement, "+
		"or --force to measure again (or set the stage's reuse)", subject.URL, stored.Date.Format(time.RFC3339))
}

// reuses reports whether stored measurements may stand. A launched server is the
// study's own, so its measurements do unless the user says otherwise.
func (s *replayStage) reuses(m pipeline.Measurements) bool {
	if s.Reuse != nil {
		return !m.Force && (m.Reuse || *s.Reuse)
	}
	return !m.Force && (m.Reuse || s.Launch != nil)
}

// subject describes a server as the options alone make it.
func (s *replayStage) subject() replay.Subject {
	subject := replay.Subject{
		URL: replay.PublicURL(s.URL), Model: s.Model, API: s.API, Text: s.Prompt == "text" || s.API == replay.Chat,
		Body: map[string]json.RawMessage{},
		Pacing: replay.Pacing{
			Concurrency: s.Concurrency, MaxInFlight: s.MaxInFlight, Timeout: metrics.FromSeconds(s.TimeoutS),
			Chained: s.Turns == "chained", Think: metrics.FromSeconds(s.ThinkTimeS),
		},
	}
	maps.Copy(subject.Body, s.ExtraBody)
	for _, field := range s.OmitFields {
		subject.Body[field] = nil
	}
	return subject
}
