package replay

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/mask"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Options are those of the replay kind, whose schema describes them.
type Options struct {
	URL        string                     `json:"url"`
	Model      string                     `json:"model"`
	API        API                        `json:"api"`
	Prompt     string                     `json:"prompt"`
	Calibrate  bool                       `json:"calibrate"`
	APIKeyEnv  string                     `json:"api_key_env"`
	HeadersEnv map[string]string          `json:"headers_env"`
	ExtraBody  map[string]json.RawMessage `json:"extra_body"`
	OmitFields []string                   `json:"omit_fields"`
	ResetCache string                     `json:"reset_cache"`
	Launch     *struct {
		Command  []table.Value `json:"command"`
		Files    []string      `json:"files"`
		ReadyURL string        `json:"ready_url"`
		TimeoutS float64       `json:"timeout_s"`
	} `json:"launch"`

	Concurrency int             `json:"concurrency"`
	MaxInFlight int             `json:"max_in_flight"`
	Turns       workload.Turns  `json:"turns"`
	ThinkTimeS  *workload.Pause `json:"think_time_s"`
	TimeoutS    float64         `json:"timeout_s"`
	MaxModelLen int64           `json:"max_model_len"`
	Overlong    Overlong        `json:"overlong"`

	SLO          metrics.SLO `json:"slo"`
	Search       string      `json:"search"`
	RateSearch   search.Rate `json:"rate_search"`
	Stop         string      `json:"stop"`
	MaxSendLagMs float64     `json:"max_send_lag_ms"`
	workload.ConvergenceRule

	KeepRequests bool  `json:"keep_requests"`
	Reuse        *bool `json:"reuse"`
	Overlap      bool  `json:"overlap"`

	// LaunchDir is where a launched command runs, and LaunchDirLabel is [Origin.Dir].
	LaunchDir, LaunchDirLabel string `json:"-"`
}

// Storage says where a stage's measurements are kept, and what the user asked of them.
type Storage struct {
	Dir, Study, Stage string
	Reuse, Force      bool
}

// StageDir returns the folder of the stage's measurements.
func (s Storage) StageDir() string {
	return filepath.Join(s.Dir, folderName(s.Study), folderName(s.Stage))
}

// Authorize gives the target the key and the headers that the options name.
func (o *Options) Authorize(target *Target) error {
	secret := func(variable string) string { return strings.TrimSpace(os.Getenv(variable)) }
	variables := slices.Sorted(maps.Values(o.HeadersEnv))
	if o.APIKeyEnv != "" {
		variables = append(variables, o.APIKeyEnv)
	}
	for _, variable := range variables {
		if secret(variable) == "" {
			return fmt.Errorf("the environment variable %s, which should hold a key for the server, is not set", variable)
		}
	}
	target.Key, target.Headers = secret(o.APIKeyEnv), map[string]string{}
	for header, variable := range o.HeadersEnv {
		target.Headers[header] = secret(variable)
	}
	return nil
}

// CommandSecrets returns the credentials that launch.command may hold: those that it gives under a telling
// name, and those of the environment, which a parameter can bring in under any.
func (o *Options) CommandSecrets() []string {
	var args []string
	for _, arg := range o.Launch.Command {
		args = append(args, arg.String())
	}
	secrets := append(mask.InCommand(args...), mask.InEnvironment(os.Environ())...)
	for _, variable := range append(slices.Collect(maps.Values(o.HeadersEnv)), o.APIKeyEnv) {
		if value := strings.TrimSpace(os.Getenv(variable)); len(value) >= mask.MinLength {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// Preflight asks before a stored measurement stands in for a server that may have changed.
func (o *Options) Preflight(m Storage) error {
	if o.Launch != nil {
		return nil
	}
	subject := o.subject()
	archive, err := OpenArchive(m.Dir, m.Study, m.Stage, subject, nil)
	if err != nil {
		return err
	}
	var stored *Recording
	if o.reuses(m) || !m.Force && o.Reuse == nil {
		stored, err = archive.Latest()
		if err != nil {
			return err
		}
	}
	switch {
	case stored == nil:
		return o.Authorize(&Target{})
	case o.reuses(m):
		return nil
	}
	return fmt.Errorf("%s was measured on %s, and may have changed since: pass --reuse to use or resume that measurement, "+
		"or --force to measure again (or set the stage's reuse)", subject.URL, stored.Date.Format(time.RFC3339))
}

// reuses reports whether stored measurements may stand. A launched server is the
// study's own, so its measurements do unless the user says otherwise.
func (o *Options) reuses(m Storage) bool {
	if o.Reuse != nil {
		return !m.Force && (m.Reuse || *o.Reuse)
	}
	return !m.Force && (m.Reuse || o.Launch != nil)
}

// thinksAlike reports whether every turn is to have the same pause.
func (o *Options) thinksAlike() bool {
	pause := o.ThinkTimeS
	return pause != nil && pause.Name == "constant" && pause.Min == nil && pause.Max == nil
}

func (o *Options) shape() Shape {
	shape := Shape{MaxModelLen: o.MaxModelLen, Overlong: o.Overlong}
	if !o.thinksAlike() {
		shape.Turns, shape.ThinkTime = o.Turns, o.ThinkTimeS
	}
	return shape
}

// subject describes a server as the options alone make it.
func (o *Options) subject() Subject {
	subject := Subject{
		URL: PublicURL(o.URL), Model: o.Model, API: o.API, Text: o.Prompt == "text" || o.API == Chat,
		Body: map[string]json.RawMessage{}, Present: Present{Origin: Origin{Query: QueryDigest(o.URL)}},
		Pacing: Pacing{
			Concurrency: o.Concurrency, MaxInFlight: o.MaxInFlight, Timeout: metrics.FromSeconds(o.TimeoutS),
			Chained: o.Turns == workload.ChainedTurns || o.ThinkTimeS != nil,
		},
	}
	if o.thinksAlike() {
		subject.Pacing.Think = metrics.FromSeconds(*o.ThinkTimeS.Mean)
	}
	maps.Copy(subject.Body, o.ExtraBody)
	for _, field := range o.OmitFields {
		subject.Body[field] = nil
	}
	return subject
}
