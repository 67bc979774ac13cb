package stages

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fit"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline"
)

type fitStage struct {
	Input          textList      `json:"input"`
	By             textList      `json:"by"`
	MaxFailureRate float64       `json:"max_failure_rate"`
	Entries        []fit.Level   `json:"entries"`
	Regularization []float64     `json:"regularization"`
	Hold           []timing.Term `json:"hold"`
	CrossValidate  bool          `json:"cross_validate"`

	inputs    []string // their options
	priorPath string
	modelsDir string
}

const (
	profileName = "timing.yaml"
	// maxRunsNamed is how many runs that were left out get a warning each.
	maxRunsNamed = 10
)

func (s *fitStage) Plan(p *pipeline.Planner) {
	s.inputs = itemOptions(p, "input", s.Input)
	for _, option := range s.inputs {
		if columns := p.Input(option).Columns; columns != nil {
			if err := fit.CheckColumns(columns); err != nil {
				p.Errorf(option, "%v", err)
			}
		}
	}
	p.Input("configs", pipeline.Shape{Name: ConfigsShape.Name, Columns: []string{"model", "gpu"}}, ConfigsShape)
	p.Input("trace", LengthsShape)
	if !p.IsStage("prior") {
		s.priorPath = p.File("prior")
	} else if !p.Reference("prior").Files {
		p.Errorf("prior", "this must be a fit stage or the path of a profile")
	}
	s.modelsDir = p.Path("models")
	if s.modelsDir != "" {
		p.Files("models", s.modelFiles)
	}
	p.Output(pipeline.Main, pipeline.Layout{Files: true})
	for _, port := range []string{"errors", "run_errors", "runs", "predictions", "coefficients"} {
		p.Output(port, pipeline.Layout{})
	}
	if path := p.Path("path"); path != "" {
		p.Deliver("path", profileName, path)
	}
}

func (s *fitStage) Run(ctx context.Context, env *pipeline.Env) error {
	options := fit.Options{Prior: timing.BuiltIn(), Levels: s.Entries, Strengths: s.Regularization, Hold: s.Hold, CrossValidate: s.CrossValidate}
	path := s.priorPath
	if given := env.Gathered("prior"); len(given) > 0 && len(given[0].Files) > 0 {
		path = given[0].Files[0].Path
	}
	if path != "" {
		var err error
		options.Prior, err = timing.ReadProfile(path)
		if err != nil {
			return env.Errorf("prior", "%v", err)
		}
	}
	runs, err := s.read(ctx, env)
	if err != nil {
		return err
	}
	result, err := fit.Fit(ctx, runs, options)
	if err != nil {
		return err
	}
	env.SetFile(pipeline.Main, profileName, result.Profile.Write)
	tables, err := result.Tables()
	if err != nil {
		return err
	}
	env.SetTable("errors", tables.Errors)
	env.SetTable("run_errors", tables.RunErrors)
	env.SetTable("runs", tables.Runs)
	env.SetTable("predictions", tables.Predictions)
	env.SetTable("coefficients", tables.Coefficients)
	s.explain(env, runs, result, tables)
	return nil
}

// modelFiles lists the configs in the folders of the option models.
func (s *fitStage) modelFiles() (sources []pipeline.Source, err error) {
	names, err := fs.Glob(os.DirFS(s.modelsDir), "*/*config.json")
	for _, name := range names {
		sources = append(sources, pipeline.Source{Path: filepath.Join(s.modelsDir, name), Label: name})
	}
	if len(sources) == 0 && err == nil {
		err = fmt.Errorf("no folder in %s has a config.json", s.modelsDir)
	}
	return sources, err
}

func (s *fitStage) read(ctx context.Context, env *pipeline.Env) ([]*fit.Run, error) {
	for _, name := range s.By {
		if !slices.ContainsFunc(s.inputs, func(option string) bool { return env.Input(option).Column(name) != nil }) {
			return nil, needColumns(env, "by", env.Input(s.inputs[0]), name)
		}
	}
	reader := fit.Reader{Configs: env.Input("configs"), Trace: env.Input("trace"), By: s.By, MaxFailureRate: s.MaxFailureRate}
	reader.Models = map[string]catalog.Source{}
	for _, source := range env.Sources("models") {
		if folder, file := path.Split(source.Label); file == "config.json" {
			name := path.Clean(folder)
			reader.Models[name] = catalog.Source{Config: source.Path, Name: name, Repository: name}
		}
	}
	for i, option := range s.inputs {
		if err := reader.Read(ctx, s.Input[i], env.Input(option)); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Input[i], err)
		}
	}
	for _, note := range reader.Notes {
		env.Notef("%s", note)
	}
	return reader.Runs, nil
}

func (s *fitStage) explain(env *pipeline.Env, runs []*fit.Run, result *fit.Result, tables fit.Tables) {
	leftOut := slices.DeleteFunc(slices.Clone(runs), func(r *fit.Run) bool { return r.LeftOut == "" })
	for _, r := range leftOut[:min(len(leftOut), maxRunsNamed)] {
		env.Warnf("left out %s: %s", r.Name, r.LeftOut)
	}
	if more := len(leftOut) - maxRunsNamed; more > 0 {
		env.Warnf("left out %d more; the port runs lists them", more)
	}
	for _, doubt := range result.Doubts() {
		env.Warnf("%s", doubt)
	}
	for _, e := range result.Fitted {
		if assumed := result.Profile.Entry(e.Scope).Assumed; len(assumed) > 0 {
			env.Notef("%s: the data cannot tell %s apart, so these stay near the prior", e.Scope, strings.Join(assumed, ", "))
		}
	}
	how := ""
	if result.Validated {
		how = ", chosen on the validate split"
	}
	shown, split := tables.Headline()
	env.Answer(fmt.Sprintf("Fitted a timing profile to %s, with regularization %g%s. Its errors on the %s split:",
		readable.Count(len(runs)-len(leftOut), "run"), result.Strength, how, split), shown)
}
