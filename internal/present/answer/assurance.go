package answer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Assurance says how sure a choice is: of its winner, of the better one that the plain prediction
// allows, and what a measurement could do about the gap. Each sentence stands alone.
func Assurance(goal selection.Goal, c selection.Choice, hourly Hourly) (sentences []string) {
	sentences = besideFixed(goal, c, hourly)
	if l := c.Likelihood; l != nil {
		sentences = append(sentences, fmt.Sprintf("%s is %s.", c.Best.Name, likelihood(*l)))
	}
	plain := c.Plain
	if plain == nil {
		return sentences
	}
	value, byCost := plain.Values[0], goal == selection.Goal{Name: fleet.CostColumn}
	sentences = append(sentences, fmt.Sprintf("The plain prediction allows %s, %s, but that is only about %s likely to hold.", plain.Name, having(goal, value.Value, hourly), readable.Percent(plain.Confidence)))
	for _, caveat := range plain.Caveats {
		if !slices.Contains(c.Caveats, caveat) {
			sentences = append(sentences, fmt.Sprintf("Caveat for %s: %s.", plain.Name, caveat.Text))
		}
	}
	if timing.Sort(plain.ErrorBasis) == timing.Calibrated {
		return append(sentences, "Its prediction is already fitted to your measurements, so the rest of the gap is for the error that a fit leaves; only a replay of the whole fleet can close it.")
	}
	gain := "could show that it holds"
	switch {
	case c.Won() && byCost:
		gain = "could save up to " + hourly(table.FloatValue(c.Best.Values[0].Number()-value.Number()))
	case c.Won():
		gain = "could close that gap"
	}
	return append(sentences, fmt.Sprintf("Measuring one replica of %s, and giving `fit` the result, would narrow the error and %s.", plain.Name, gain))
}

func likelihood(l selection.Likelihood) string {
	return "at least " + readable.Percent(l.Confidence) + " likely to meet the SLO on real hardware" + ErrorBasis(l)
}

// ErrorBasis ends a sentence about a likelihood with the error that it assumes.
func ErrorBasis(l selection.Likelihood) string {
	basis := map[timing.Sort]string{
		timing.Calibrated:     "the error left after fitting your measurements of it",
		timing.Measured:       "our error on models that were measured on this GPU and engine",
		timing.NewCombination: "our error on new combinations of model, GPU and engine",
		timing.NewModel:       "our error on models that were never measured",
	}[timing.Sort(l.ErrorBasis)]
	if basis == "" {
		return ""
	}
	return ", given " + basis
}

// Prices says whose prices a decision used, or returns "" if its candidates do not say.
func Prices(d *selection.Decision) string {
	if len(d.Prices) == 0 {
		return ""
	}
	if len(d.Prices) == 1 {
		return "Prices: " + priceSource(d.Prices[0].Source) + "."
	}
	uses := make([]string, len(d.Prices))
	for i, use := range d.Prices {
		uses[i] = priceSource(use.Source) + " for " + use.GPUs.String()
	}
	text := "Prices: " + strings.Join(uses, "; ") + "."
	if first := d.Prices[0]; d.ByPrice() && first.Won && !d.Prices[1].Won {
		text += fmt.Sprintf(" The first of these decided the winner against the rest, so check that they compare, or price %s in the same way.", first.GPUs)
	}
	return text
}

func priceSource(source string) string {
	switch source {
	case fleet.OwnPrice:
		return "your own"
	case catalog.PublicPrice:
		return "the built-in " + source + " from " + catalog.PriceCredit
	}
	return source
}
