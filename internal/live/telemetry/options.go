package telemetry

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Options are those of the observe kind, whose schema describes them.
type Options struct {
	URL        string            `json:"url"`
	APIKeyEnv  string            `json:"api_key_env"`
	HeadersEnv map[string]string `json:"headers_env"`
	Selector   json.RawMessage   `json:"selector"`
	From       table.Value       `json:"from"`
	To         table.Value       `json:"to"`
	StepS      float64           `json:"step_s"`
	Reuse      *bool             `json:"reuse"`
}

// What is read from a server unless the options say otherwise.
const (
	defaultRange = 24 * time.Hour
	defaultStep  = time.Minute
)

// millis is a time since 1970, or a duration, in Prometheus's own unit.
type millis int64

const (
	earliest millis = math.MinInt64 / 4
	latest   millis = math.MaxInt64 / 4
)

func (m millis) seconds() float64 { return float64(m) / 1000 }
func (m millis) String() string   { return time.UnixMilli(int64(m)).UTC().Format(time.RFC3339Nano) }

// scope is what to read. For files, the range may be unbounded and the step 0, which takes the samples' own.
type scope struct {
	selector selector
	span
	step millis
}

// Check reports a mistake in the options.
func (o *Options) Check() error {
	_, err := o.scope(time.Now())
	return err
}

// Fix makes dates of the ends of a server's range, so that the options name the same one later.
func (o *Options) Fix(now time.Time) error {
	s, err := o.scope(now)
	if err == nil {
		o.From, o.To = table.StringValue(s.from.String()), table.StringValue(s.to.String())
	}
	return err
}

func (o *Options) scope(now time.Time) (s scope, err error) {
	s.selector, err = parseSelector(o.Selector)
	if err != nil {
		return s, option.Errorf("selector", "%w", err)
	}
	now = now.Truncate(time.Second)
	s.step = millis(math.Round(o.StepS * 1000))
	if o.StepS != 0 && s.step <= 0 {
		return s, option.Errorf("step_s", "must be at least 0.001")
	}
	s.to, err = o.parseTime(o.To, now, latest)
	if err != nil {
		return s, option.Errorf("to", "%w", err)
	}
	start := earliest
	if o.URL != "" {
		s.to = min(s.to, millis(now.UnixMilli()))
		start = s.to - millis(defaultRange.Milliseconds())
		if s.step == 0 {
			s.step = millis(defaultStep.Milliseconds())
		}
	}
	s.from, err = o.parseTime(o.From, now, start)
	switch {
	case err != nil:
		return s, option.Errorf("from", "%w", err)
	case s.from >= s.to:
		return s, option.Errorf("from", "%s is not before the end of the range, %s", s.from, s.to)
	case o.URL == "":
		return s, nil
	}
	if err := checkIntervals(s.span, s.step); err != nil {
		return s, option.Errorf("from", "%w", err)
	}
	if _, err := queryEndpoint(o.URL); err != nil {
		return s, option.Errorf("url", "%w", err)
	}
	return s, nil
}

// parseTime reads a date, an epoch time, now, or a time before now such as now-7d, -7d or 7d.
func (o *Options) parseTime(v table.Value, now time.Time, absent millis) (millis, error) {
	text := strings.TrimSpace(v.String())
	if text == "" {
		return absent, nil
	}
	at, err := new(cell.Clock).Parse([]byte(text))
	if err == nil {
		return millis(at / 1e6), nil
	}
	var ago model.Duration
	if text != "now" {
		ago, err = model.ParseDuration(strings.TrimLeft(strings.TrimPrefix(text, "now"), " -"))
		if err != nil {
			return 0, errors.New("give a date such as 2026-03-01T09:00:00Z, seconds since 1970, now, or a time before it such as now-7d")
		}
	}
	if o.URL == "" {
		return 0, errors.New("saved metrics need a date, since a time before now would give another result each day")
	}
	return millis(now.Add(-time.Duration(ago)).UnixMilli()), nil
}
