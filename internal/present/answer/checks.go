package answer

import (
	"fmt"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
)

// Contradiction states that a measurement went against its prediction.
func Contradiction(c selection.Check) string {
	if c.Searched {
		return "A measurement contradicts the prediction: " + c.Config + " failed below its predicted peak rate."
	}
	return "A measurement contradicts the prediction: " + c.Config + " was predicted to meet the SLO, and missed it."
}

// Contradictions has a sentence for each check that is one.
func Contradictions(checks []selection.Check) (sentences []string) {
	for _, c := range checks {
		if c.Contradicts {
			sentences = append(sentences, Contradiction(c))
		}
	}
	return sentences
}

// Check says what a replay found, how long it lasted and whether it stopped early.
func Check(c selection.Check) string {
	finding := map[results.Verdict]string{
		results.Pass: "met the SLO", results.Fail: "missed the SLO", results.Invalid: "gave no valid verdict", results.TooShort: "ran too briefly for a verdict",
	}[c.Verdict]
	switch {
	case c.Searched:
		return fmt.Sprintf("Measured: the search for the peak rate of %s loaded the server for %s.", c.Config, readable.Duration(c.Seconds))
	case c.Predicted == c.Verdict:
		finding += ", as predicted"
	case c.Predicted != "" && (c.Passed() || c.Missed()):
		finding += ", against the prediction"
	}
	text := fmt.Sprintf("Measured: %s %s. The replay lasted %s and ", c.Config, finding, readable.Duration(c.Seconds))
	if c.StoppedEarly {
		return text + fmt.Sprintf("stopped early, after %s of %s.", readable.Number(float64(c.Requests)), readable.Count(c.Planned, "request"))
	}
	text += "sent all " + readable.Count(c.Requests, "request")
	if c.Attainment.Known {
		text += ", of which " + readable.Percent(c.Attainment.Value) + " were within the limits"
	}
	return text + "."
}

// Standing says what measurements mean for a simulated winner, or returns "" if none bears on it.
func Standing(name string, standing selection.Standing) string {
	switch standing {
	case selection.Confirmed:
		return name + " also met the SLO when it was measured."
	case selection.Refuted:
		return "Do not deploy " + name + ": it missed the SLO when it was measured."
	case selection.Doubted:
		return name + " was predicted with timing that a measurement contradicts, so measure it before you rely on it."
	}
	return ""
}
