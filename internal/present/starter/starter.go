// Package starter writes a first study for a trace: short, commented, and able to run as it is.
package starter

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/live/telemetry"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// A trace with fewer requests than this cannot size a fleet, so it only lends its lengths.
	fewestRequests = 100
	// Of a trace with more requests than this, the study takes the busiest stretch.
	mostRequests = 100_000
	// Where arrivals are generated, there are this many, at this rate per second.
	drawnRequests, drawnRate = 5000, 20
)

//go:embed study.yaml.tmpl
var layout string

// Trace is a loaded trace, with how it was loaded.
type Trace struct {
	Path    string
	Options format.Options
	Table   *table.Table
	// Metrics, if set, says how Table was observed: it then has intervals, and not requests.
	Metrics *telemetry.Options
}

// study holds what the template needs. Path and LoadOptions are YAML already.
type study struct {
	asked
	Name, Path  string
	LoadOptions []string
	// Dropped counts the requests that the model cannot serve, as in "3 requests", or is empty.
	Dropped string
	// Drawn says why arrivals are generated, or is empty if they are the trace's.
	Drawn     string
	Requests  int
	Window    *window
	Rate      string
	Estimated bool
	// CycleS is the stretch on which it tries an autoscaler: a day or a week, or 0 if the trace is too short to have a daily shape.
	CycleS int
	// Observed is nil unless the trace is made from metrics, and Guessed says that those have no rate.
	Observed *observed
	Guessed  bool
}

type window struct{ From, To string }

// Study is the text of a spec, and what it asks in words.
type Study struct {
	Text     []byte
	Question string
	// Warning says which requests it leaves out, or is empty.
	Warning string
}

// Write returns a study of the trace or, if that is nil, of generated traffic.
func Write(ctx context.Context, trace *Trace, q Question) (*Study, error) {
	s := study{Name: "first-study", Requests: drawnRequests, Rate: decimal(drawnRate)}
	err := s.ask(q)
	if err != nil {
		return nil, err
	}
	if trace != nil && trace.Metrics != nil {
		err = s.describeMetrics(ctx, trace)
	} else if trace != nil {
		err = s.describe(trace)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", trace.Path, err)
	}
	s.setRate(q.Rate)
	var text strings.Builder
	err = template.Must(template.New("study").Parse(layout)).Execute(&text, s)
	return &Study{[]byte(text.String()), s.inWords(q, trace), s.warning(q)}, err
}

func (s *study) describe(trace *Trace) error {
	stem, _, _ := strings.Cut(filepath.Base(trace.Path), ".")
	if name := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(stem), "-"), "-"); name != "" {
		s.Name = name[:min(len(name), 40)]
	}
	s.Path, s.LoadOptions, s.Estimated = quote(filepath.ToSlash(trace.Path)), loadOptions(trace.Options), trace.Options.CharsPerToken > 0

	inputs, outputs := trace.Table.Column(workload.InputTokens), trace.Table.Column(workload.OutputTokens)
	keep := make([]bool, trace.Table.Len())
	for row := range keep {
		in, out := inputs.Number(row), outputs.Number(row)
		keep[row] = in > 0 && out > 0 && in+out <= float64(s.MaxTokens)
	}
	usable := table.Count(keep, true)
	if usable == 0 {
		return errors.New("no request has a prompt and a reply that together fit " + readable.Count(s.MaxTokens, "token") + ", so there is nothing to serve")
	}
	if usable < len(keep) {
		s.Dropped = readable.Count(len(keep)-usable, "request")
	}

	timed, rate := trace.Table.Only(workload.Arrival).Filter(keep, true), float64(drawnRate)
	switch {
	case workload.Duration(timed) == 0:
		s.Drawn = "the trace has no rate of its own"
	case usable < fewestRequests:
		s.Drawn = "the trace is too short to size a fleet"
	default:
		rate = readable.Round(s.narrow(timed), 5)
		s.CycleS = cycle(timed)
	}
	s.Rate = decimal(rate)
	return nil
}

func cycle(timed *table.Table) (seconds int) {
	const weekS, nearly, mostInWeek = 7 * workload.DayS, 0.95, 2_000_000
	switch duration := workload.Duration(timed); {
	case duration < nearly*workload.DayS:
		return 0
	case workload.Rate(timed)*min(duration, weekS) > mostInWeek:
		return workload.DayS
	}
	return weekS
}

// narrow cuts a long trace to its busiest stretch, and returns the rate of what is left.
func (s *study) narrow(timed *table.Table) float64 {
	times := timed.Column(workload.Arrival).AsFloats()
	if len(times) <= mostRequests {
		return workload.Rate(timed)
	}
	span := func(first int) float64 { return times[first+mostRequests] - times[first] }
	busiest := 0
	for first := range len(times) - mostRequests {
		if span(first) < span(busiest) {
			busiest = first
		}
	}
	from, to := math.Floor(times[busiest]), math.Floor(times[busiest+mostRequests])+1
	stretch, _ := workload.Window(timed, from, to) // load has checked the times
	if workload.Duration(stretch) == 0 {
		return workload.Rate(timed)
	}
	s.Window = &window{decimal(from), decimal(to)}
	return workload.Rate(stretch)
}

func decimal(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// quote writes text as a YAML string in which a spec finds no parameter.
func quote(text string) string { return strconv.Quote(strings.ReplaceAll(text, "${", "$${")) }

// loadOptions returns a line of YAML for each option that is set.
func loadOptions(options format.Options) []string {
	encoded, _ := json.Marshal(options) // plain fields always encode
	var fields map[string]any
	_ = json.Unmarshal(encoded, &fields)
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[name].(type) {
		case string:
			if value != "" {
				lines = append(lines, name+": "+quote(value))
			}
		case map[string]any:
			var pairs []string
			for _, ours := range slices.Sorted(maps.Keys(value)) {
				pairs = append(pairs, quote(ours)+": "+quote(fmt.Sprint(value[ours])))
			}
			lines = append(lines, name+": {"+strings.Join(pairs, ", ")+"}")
		default:
			if value != nil && value != false && value != 0.0 {
				lines = append(lines, fmt.Sprint(name, ": ", value))
			}
		}
	}
	return lines
}
