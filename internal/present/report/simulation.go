package report

import (
	"bytes"
	"encoding/json"

	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// experiment is what a simulate stage ran, ready to be run with other configs.
type experiment struct {
	options predict.Options
	trace   *table.Table
}

func (s *stored) experimentOf(r *pipeline.Result) (x experiment, err error) {
	encoded, err := json.Marshal(r.Options())
	if err == nil {
		err = json.Unmarshal(encoded, &x.options)
	}
	if err != nil {
		return x, err
	}
	x.options.Params = params(r)
	x.options.Profile, err = s.timingProfile(r)
	if err != nil {
		return x, err
	}
	input := s.input(r, "input")
	x.trace, err = input.Table(input.name)
	return x, err
}

// simulateOnce returns the table that run makes of a simulate stage's experiment, unless an earlier report stored it under key.
func (s *stored) simulateOnce(r *pipeline.Result, key string, run func(experiment) (*table.Table, error)) (*table.Table, error) {
	file, err := r.Memo(key, func() ([]byte, error) {
		x, err := s.experimentOf(r)
		if err != nil {
			return nil, err
		}
		rows, err := run(x)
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
	return table.ReadParquet(bytes.NewReader(file), int64(len(file)))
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
