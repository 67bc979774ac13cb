package cli

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/live/telemetry"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// metricsFlags are the options of the observe kind, for commands that take metrics in place of a trace.
type metricsFlags struct {
	selector, from, to, keyVariable string
	stepS                           float64
}

func addMetricsFlags(cmd *cobra.Command) *metricsFlags {
	m, flags := &metricsFlags{}, cmd.Flags()
	flags.StringVar(&m.selector, "selector", "", "for metrics, the label `matchers` of the series to read")
	flags.StringVar(&m.from, "from", "", "for metrics, the start: a `time` such as 2026-03-01 or now-7d")
	flags.StringVar(&m.to, "to", "", "for metrics, the end `time`")
	flags.Float64Var(&m.stepS, "step-s", 0, "for metrics, the `seconds` in an interval")
	flags.StringVar(&m.keyVariable, "api-key-env", "", "the environment `variable` that holds Prometheus's bearer token")
	return m
}

func isURL(source string) bool {
	return strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://")
}

// loadOrObserve reads a file, a pattern or a Prometheus server. If it holds metrics, the table has their
// intervals, and the options are those that read the same again.
func (a *app) loadOrObserve(ctx context.Context, source string, load *format.Options, m *metricsFlags) (*format.Loaded, *telemetry.Options, error) {
	if !isURL(source) && *m == (metricsFlags{}) {
		loaded, err := a.loadFile(ctx, source, load)
		if !errors.Is(err, format.ErrMetrics) {
			return loaded, nil, err
		}
	}
	o := &telemetry.Options{APIKeyEnv: m.keyVariable, From: table.StringOrNull(m.from), To: table.StringOrNull(m.to), StepS: m.stepS}
	o.Selector, _ = json.Marshal(m.selector) // a string always encodes
	observation, err := observe(ctx, source, o)
	if mistake, ok := errors.AsType[*option.Error](err); ok {
		return nil, nil, usagef("%s: %v", mistake.Path, mistake.Err)
	} else if err != nil {
		return nil, nil, err
	}
	a.warnf("%s", escape.Line(observation.Summary))
	for _, warning := range observation.Warnings {
		a.warnf("warning: %s", warning)
	}
	return &format.Loaded{Table: observation.Table}, o, nil
}

func observe(ctx context.Context, source string, o *telemetry.Options) (*telemetry.Observation, error) {
	if isURL(source) {
		o.URL = source
		if err := o.Fix(time.Now()); err != nil {
			return nil, err
		}
		return telemetry.Fetch(ctx, o, time.Now())
	}
	pattern, err := format.ParsePattern(filepath.ToSlash(source))
	if err != nil {
		return nil, err
	}
	files, err := telemetry.Find(pattern, "")
	if err != nil {
		return nil, err
	}
	return telemetry.ReadFiles(ctx, files, o)
}
