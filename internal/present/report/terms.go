package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sizing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
)

// glossary explains the terms that every page about serving uses.
const glossary = "TTFT is the time to a reply's first token, and TPOT the time for each token after it. " +
	"The SLO is the promise about them, and attainment is the share of requests that keep it."

const configLabel = "Config"

// term is one of the premises of an answer.
type term struct{ Label, Text string }

// IsName reports whether Text must keep its case.
func (t term) IsName() bool { return t.Label == configLabel }

// traffic sums up the trace that a stage served.
type traffic struct {
	// rate is NaN if it is not known.
	rate float64
	text string
	// routable is what it has for a router to go by.
	routable fleet.Traffic
}

// trafficOf takes a simulate or replay stage, or nil.
func (s *stored) trafficOf(r *pipeline.Result) traffic {
	if r == nil {
		return traffic{rate: math.NaN()}
	}
	if _, known := s.traffics[r]; !known {
		s.traffics[r] = s.readTraffic(r)
	}
	return s.traffics[r]
}

func (s *stored) readTraffic(r *pipeline.Result) traffic {
	t, source := traffic{rate: math.NaN()}, s.input(r, "input")
	if inputs := r.Manifest.Inputs["input"]; len(inputs) != 1 || inputs[0].Digest != source.info().Digest {
		return t // the trace has been made again since
	}
	trace := s.readAnySize(source)
	if trace == nil || trace.Len() == 0 {
		return t
	}
	t.text, t.routable = readable.Count(trace.Len(), "request"), sizing.TrafficOf(trace)
	if clients := option[int](r, "concurrency"); clients > 0 {
		t.text += " from " + readable.Count(clients, "client") + " that each wait for a reply"
	} else if rate := workload.Rate(trace); rate > 0 {
		t.rate = rate
		t.text = fmt.Sprintf("%s requests/s (%s over %s)", readable.Number(t.rate), t.text, readable.Duration(float64(trace.Len()-1)/t.rate))
	}
	input, output := trace.Column(workload.InputTokens), trace.Column(workload.OutputTokens)
	if input != nil && output != nil {
		t.text += fmt.Sprintf(", with on average %s tokens in and %s out", readable.Number(stats.Mean(input.AsFloats())), readable.Number(stats.Mean(output.AsFloats())))
	}
	return t
}

// terms lists what the choice was made for: the traffic, the SLO and the prices.
func (s *stored) terms(c *choice) []term {
	prices := strings.TrimSuffix(strings.TrimPrefix(answer.Prices(c.contest.Decision), "Prices: "), ".")
	if prices != "" && c.contest.Currency == noCurrency {
		prices += ", which are relative and have no unit"
	}
	terms := []term{{"Traffic", s.trafficOf(c.origin).text}, {"SLO", answer.SLO(c.decided.SLO)}}
	if c.won() && !c.Doubtful() && len(c.key) == 0 && describeFleet(c.best) != "" { // The headline leaves out its settings.
		terms = slices.Insert(terms, 0, term{configLabel, c.best.name()})
	}
	if c.contest.Where != "" {
		terms = append(terms, term{"Condition", answer.Condition(c.contest.Where)})
	}
	terms = slices.DeleteFunc(append(terms, term{"Prices", prices}), func(t term) bool { return t.Text == "" })
	return mapped(terms, func(t term) term { return term{t.Label, clipped(inert(t.Text))} })
}
