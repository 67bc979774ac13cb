package starter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// Question is what a study asks of its traffic. A zero figure is left to the trace, or to a placeholder.
type Question struct {
	// Model is as a spec gives it, and MaxTokens its context length.
	Model     string
	MaxTokens int
	GPUs      []string
	// Settings are further settings of every config, and Prices the hourly prices of GPUs. PriceList is a path.
	Settings  map[string]string
	Prices    map[string]float64
	PriceList string

	Rate                      float64
	InputTokens, OutputTokens int

	TTFTMs, TPOTMs, Attainment, Confidence float64
}

// DefaultQuestion has what is asked where a user says nothing.
func DefaultQuestion() Question {
	return Question{Model: "gpt-oss-120b", MaxTokens: 131072, GPUs: fleet.CommonGPUs(), Attainment: 0.95, Confidence: 0.9}
}

// asked is a Question as the template needs it, in YAML.
type asked struct {
	Model, GPUs, PriceList            string
	MaxTokens                         int
	Settings, Prices                  []string
	InputTokens, OutputTokens         string
	Condition, Attainment, Confidence string
	// Placeholders names what the user has not given, and OwnRate says that the rate is the user's.
	Placeholders string
	OwnRate      bool
}

// scalar leaves a plain name without quotes.
func scalar(text string) string {
	plain := strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-._") == "" && strings.ContainsAny(text, "0123456789") && text[0] >= 'a'
	if plain {
		return text
	}
	return quote(text)
}

func (s *study) ask(q Question) error {
	if q.InputTokens+q.OutputTokens > q.MaxTokens {
		return fmt.Errorf("a request of %d tokens does not fit the context of %s, which is %d", q.InputTokens+q.OutputTokens, q.Model, q.MaxTokens)
	}
	s.asked = asked{
		Model: scalar(q.Model), MaxTokens: q.MaxTokens, Attainment: decimal(q.Attainment), Confidence: decimal(q.Confidence),
		InputTokens: "{mean: 1200, std: 900, max: " + fmt.Sprint(max(1, min(12000, q.MaxTokens*3/4, q.MaxTokens-q.OutputTokens))) + "}",
	}
	s.OutputTokens = "{mean: 250, std: 180, max: " + fmt.Sprint(max(1, min(2000, q.MaxTokens/4, q.MaxTokens-q.InputTokens))) + "}"
	if q.InputTokens > 0 {
		s.InputTokens = fmt.Sprint(q.InputTokens)
	}
	if q.OutputTokens > 0 {
		s.OutputTokens = fmt.Sprint(q.OutputTokens)
	}
	ttft, tpot := "1000 + input_tokens / 4", "50"
	if q.TTFTMs > 0 {
		ttft = decimal(q.TTFTMs)
	}
	if q.TPOTMs > 0 {
		tpot = decimal(q.TPOTMs)
	}
	s.Condition = "ttft_ms <= " + ttft + " && tpot_ms <= " + tpot
	var gpus, placeholders []string
	for _, gpu := range q.GPUs {
		gpus = append(gpus, scalar(gpu))
	}
	s.GPUs = strings.Join(gpus, ", ")
	for _, column := range slices.Sorted(maps.Keys(q.Settings)) {
		s.Settings = append(s.Settings, column+": "+scalar(q.Settings[column]))
	}
	for _, gpu := range slices.Sorted(maps.Keys(q.Prices)) {
		s.Prices = append(s.Prices, scalar(gpu)+": {price_per_hour: "+decimal(q.Prices[gpu])+"}")
	}
	if q.PriceList != "" {
		s.PriceList = quote(q.PriceList)
	}
	if q.Model == DefaultQuestion().Model {
		placeholders = append(placeholders, "model")
	}
	if q.TTFTMs == 0 || q.TPOTMs == 0 {
		placeholders = append(placeholders, "SLO")
	}
	if len(q.Prices) == 0 && q.PriceList == "" {
		placeholders = append(placeholders, "prices")
	}
	s.Placeholders = english.WordSeries(placeholders, "and")
	return nil
}

// setRate replaces the trace's own, unless it is 0. Generated traffic is made long enough to settle at that rate.
func (s *study) setRate(rate float64) {
	const settlingS, mostDrawn = 120, 50_000
	if rate > 0 {
		s.Rate, s.OwnRate, s.Requests = decimal(rate), true, int(min(max(drawnRequests, rate*settlingS), mostDrawn))
	}
}

func (s *study) inWords(q Question, trace *Trace) string {
	length := func(tokens int, usual string) string {
		if tokens > 0 {
			return fmt.Sprint(tokens)
		}
		return "about " + usual
	}
	traffic := fmt.Sprintf("requests of %s input and %s output tokens", length(q.InputTokens, "1200"), length(q.OutputTokens, "250"))
	switch {
	case trace == nil:
	case s.Drawn != "":
		traffic = "the lengths of " + trace.Path + " (" + s.Drawn + ")"
	case s.Window != nil || s.Observed != nil:
		traffic = "the busiest stretch of " + trace.Path
	default:
		traffic = trace.Path
	}
	return fmt.Sprintf("%s on %s, at %s requests/s.\nSLO: %s for %s of requests.", q.Model, traffic, s.Rate, s.Condition, readable.Percent(q.Attainment))
}

func (s *study) warning(q Question) string {
	if s.Dropped == "" {
		return ""
	}
	return fmt.Sprintf("the study leaves out %s that are empty or do not fit the context of %s, which is %d tokens", s.Dropped, q.Model, q.MaxTokens)
}
