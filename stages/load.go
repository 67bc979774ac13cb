package stages

import (
	"context"
	"errors"
	"slices"

	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/pipeline"
)

type loadStage struct {
	format.Options

	dir     string
	pattern *format.Pattern
}

func (l *loadStage) Plan(p *pipeline.Planner) {
	p.Output(pipeline.Main, pipeline.Layout{})
	l.Tokenizer = p.File("tokenizer")
	if p.Has("chars_per_token") && (p.Has("tokenizer") || l.TokenIDs || l.SpecialTokens) {
		p.Errorf("chars_per_token", "this estimates lengths without a tokenizer, so it goes with none of tokenizer, token_ids and special_tokens")
	}
	dir, pattern, valid := planPattern(p)
	if !valid {
		return
	}
	l.dir, l.pattern = dir, pattern
	p.Files("path", func() ([]pipeline.Source, error) {
		_, sources, err := l.list()
		return sources, err
	})
}

// planPattern reads the option path as a pattern under dir, which skips the study's own output.
func planPattern(p *pipeline.Planner) (dir string, pattern *format.Pattern, valid bool) {
	dir, text := p.PathParts("path")
	pattern, err := format.ParsePattern(text)
	if err != nil {
		p.Errorf("path", "%v", err)
		return dir, pattern, false
	}
	pattern.Skip = p.IsOwnOutput
	return dir, pattern, true
}

func (l *loadStage) list() (files []format.Match, sources []pipeline.Source, err error) {
	files, err = l.pattern.Files(l.dir, l.Options)
	if err != nil {
		return nil, nil, err
	}
	for i, label := range format.Labels(files, l.Options) {
		sources = append(sources, pipeline.Source{Path: files[i].Path, Label: label})
	}
	return files, sources, nil
}

func (l *loadStage) Run(ctx context.Context, env *pipeline.Env) error {
	files, sources, err := l.list()
	if err != nil {
		return err
	}
	if !slices.Equal(sources, env.Sources("path")) {
		return errors.New("files that match the path came or went during the run; run again")
	}
	loaded, err := format.Load(ctx, files, l.Options)
	if err != nil {
		return err
	}
	env.Notef("%s", loaded.Summary())
	for _, warning := range loaded.Warnings {
		env.Warnf("%s", warning)
	}
	env.SetTable(pipeline.Main, loaded.Table)
	previewIfResults(env, loaded.Table)
	return nil
}
