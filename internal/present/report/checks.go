package report

import (
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/pipeline"
)

// likeRates is the ratio within which two traces count as the same load. A short window is seldom nearer.
const likeRates = 1.25

// replayed is a check, with the replay stage that made it.
type replayed struct {
	selection.Check
	stage *pipeline.Result
}

// measurement is a check as the first screen has it.
type measurement struct {
	Text string
	// Tone is good, bad or neither.
	Tone string
}

// replays lists the checks of every replay stage, whether or not a select stage read them.
func (s *stored) replays() (all []replayed) {
	for _, r := range s.instances("replay") {
		if t := s.read(r, pipeline.Main); t != nil {
			all = append(all, mapped(selection.Checks(t), func(c selection.Check) replayed { return replayed{c, r} })...)
		}
	}
	return all
}

// checksOf joins what a decision knew to the replays that it did not read.
func (s *stored) checksOf(d *decision) []replayed {
	all := s.replays()
	if d == nil {
		return all
	}
	for _, c := range d.contests {
		for _, known := range c.Checks {
			i := slices.IndexFunc(all, func(r replayed) bool { return r.ID == known.ID && r.Seconds == known.Seconds })
			if i < 0 {
				all = append(all, replayed{Check: known})
			} else {
				all[i].Check = known
			}
		}
	}
	return all
}

// standing weighs a choice's winner against every replay of the study. One at another load speaks only for the timing.
func (s *stored) standing(c *choice, checks []replayed) selection.Standing {
	if !c.won() || c.decided.Standing != "" || len(checks) == 0 {
		return c.decided.Standing
	}
	sized := s.trafficOf(c.origin).rate
	standing, _ := selection.StandingOf(c.best.table.Record(c.best.index), mapped(checks, func(r replayed) selection.Check {
		load := s.trafficOf(r.stage).rate / sized
		if r.Missed() && load > likeRates || r.Passed() && load < 1/likeRates {
			r.ID = ""
		}
		return r.Check
	}))
	return standing
}

// alarm is the start of the headline if a measurement contradicts a prediction, and otherwise "".
func alarm(checks []replayed) string {
	sentences := answer.Contradictions(mapped(checks, func(r replayed) selection.Check { return r.Check }))
	if len(sentences) > 1 {
		return inert(sentences[0] + " The same goes for " + readable.Count(len(sentences)-1, "other replay") + ".")
	}
	return inert(strings.Join(sentences, ""))
}

// measurements words the first few checks, with the bad news first.
func (s *stored) measurements(checks []replayed) []measurement {
	isBad := func(r replayed) bool { return r.Contradicts || r.Missed() }
	ordered := slices.Concat(filtered(checks, isBad), slices.DeleteFunc(slices.Clone(checks), isBad))
	return mapped(head(ordered, maxNamed), func(r replayed) measurement {
		m := measurement{Text: answer.Check(r.Check)}
		if rate := s.trafficOf(r.stage).rate; rate > 0 && !r.Searched {
			m.Text += " Its traffic was " + readable.Number(rate) + " requests/s."
		}
		if r.Verdict != results.Pass && r.Reason != "" && !r.Searched {
			m.Text += " Why: " + answer.Reason(r.Reason) + "."
		}
		if isBad(r) {
			m.Tone = "bad"
		} else if r.Passed() {
			m.Tone = "good"
		}
		m.Text = clipped(inert(m.Text))
		return m
	})
}

// basisOf says whether the figures of a stage are measured or simulated, or returns "" if they are neither.
func (s *stored) basisOf(r *pipeline.Result) string {
	if basis, known := s.bases[r]; known || r == nil || r.Manifest == nil {
		return basis
	}
	s.bases[r] = s.findBasis(r)
	return s.bases[r]
}

func (s *stored) findBasis(r *pipeline.Result) string {
	switch r.Kind.Name {
	case "simulate":
		return string(results.Simulated)
	case "observe":
		return string(results.Measured)
	case "fit":
		return "simulated against measured"
	case "configs", "generate":
		return ""
	}
	if slices.Contains(s.columnsOf(r), results.SourceColumn) || r.Kind.Name == "replay" {
		if basis := basisOfRows(s.read(r, pipeline.Main)); basis != "" {
			return basis
		}
	}
	basis := ""
	for _, from := range r.Upstream() {
		switch upstream := s.basisOf(s.of[from]); {
		case basis == "":
			basis = upstream
		case upstream != "" && upstream != basis:
			return "from measured and simulated figures"
		}
	}
	return basis
}
