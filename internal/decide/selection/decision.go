package selection

import (
	"encoding/json"
	"math"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// DecisionFile is the name under which a select stage stores its [Decision], beside its ports.
const DecisionFile = "decision.json"

// Bounds on a decision. The ports have every row.
const (
	// MaxChoices is how many groups it has, and MaxExplained how many of those have runners-up and losers.
	MaxChoices   = 10_000
	MaxExplained = 12
	// maxListed is the length of a list that is meant to be read at a glance.
	maxListed    = 12
	maxMisses    = 8
	maxRunnersUp = 4
	maxLosers    = 1000
)

// Decision is what a selection concluded. The terminal, Markdown and HTML only put it in words.
type Decision struct {
	Goals  []Goal   `json:"goals"`
	Pareto bool     `json:"pareto,omitempty"`
	Per    []string `json:"per,omitempty"`
	// Where is the condition to qualify, with the values of its parameters, and WhereColumns what it reads.
	Where        string   `json:"where,omitempty"`
	WhereColumns []string `json:"where_columns,omitempty"`
	// BySLO says that a candidate qualified by meeting its SLO.
	BySLO bool `json:"by_slo,omitempty"`
	// NameColumn is the column that names the candidates, if any does.
	NameColumn string `json:"name_column,omitempty"`

	Tally
	// Sources says where the winners' figures come from.
	Sources []results.Source `json:"sources,omitempty"`
	Prices  []PriceUse       `json:"prices,omitempty"`
	// Currency is the stage's option of that name.
	Currency string `json:"currency,omitempty"`
	// Checks are the first of the replays among the candidates, with the bad news first.
	Checks []Check `json:"checks,omitempty"`
	// PrefixFraction is the least share of the trace that any candidate was judged on.
	PrefixFraction float64 `json:"prefix_fraction"`
	// Leaders are the first winners, and those that lead a group before the others if there are many.
	Leaders []Entry `json:"leaders,omitempty"`
	Doubts  []Doubt `json:"doubts,omitempty"`
	// MoreDoubts says that the winners have caveats beyond those.
	MoreDoubts bool      `json:"more_doubts,omitempty"`
	Misses     Misses    `json:"misses"`
	Together   *Together `json:"together,omitempty"`
	// Empty names the groups that have no winner.
	Empty   Names    `json:"empty"`
	Choices []Choice `json:"choices"`
}

// Goal is an objective as the spec wrote it.
type Goal struct {
	Name     string `json:"name"`
	Maximize bool   `json:"maximize,omitempty"`
}

// IsCost reports whether the goal is to spend the least.
func (g Goal) IsCost() bool { return !g.Maximize && strings.HasPrefix(g.Name, "cost") }

// Tally counts candidates.
type Tally struct {
	Candidates int `json:"candidates"`
	Qualified  int `json:"qualified"`
	Winners    int `json:"winners"`
}

// Entry is a candidate.
type Entry struct {
	// Row is its place among the winners and then the rejected, as the two ports have them.
	Row    int      `json:"row"`
	Name   string   `json:"name"`
	Values []Figure `json:"values"` // of the goals
}

// Names is the first few of a number of names.
type Names struct {
	First []string `json:"first,omitempty"`
	Total int      `json:"total"`
}

func (n *Names) add(name func() string) {
	const maxNamed = 3
	n.Total++
	if n.Total <= maxNamed {
		n.First = append(n.First, name())
	}
}

// Doubt is a caveat, and the winners that it is about.
type Doubt struct {
	results.Caveat
	Holders Names `json:"holders"`
}

// Misses are the candidates that would have won if they had qualified.
type Misses struct {
	Total int `json:"total"`
	// Nearest came closest to qualifying. With OneOfEach, it has each kind of hardware once.
	Nearest   []Entry `json:"nearest,omitempty"`
	OneOfEach bool    `json:"one_of_each,omitempty"`
}

// Choice is the outcome within one group.
type Choice struct {
	Tally
	// Best is the winner or, if there is none, the candidate with the best objective.
	Best Entry `json:"best"`
	// Tied names the winner and those as good.
	Tied    Names            `json:"tied"`
	Source  results.Source   `json:"source,omitempty"`
	Caveats []results.Caveat `json:"caveats,omitempty"`
	SLO     metrics.SLO      `json:"slo"`
	// Standing is what the replays among the candidates say of a simulated winner.
	Standing Standing `json:"standing,omitempty"`
	// Likelihood is the winner's, if it is simulated with a known error.
	Likelihood *Likelihood  `json:"likelihood,omitempty"`
	Plain      *PlainChoice `json:"plain,omitempty"`
	// Fixed is the best fleet of fixed size, if the winner autoscales.
	Fixed *Entry `json:"fixed,omitempty"`
	// Tightest is the limit on the winner's figures that it came nearest to, in the SLO's summary or in where.
	Tightest *metrics.Limit `json:"tightest,omitempty"`
	// RunnersUp are the rest of a Pareto front, or else the next best on other hardware.
	RunnersUp []Entry `json:"runners_up,omitempty"`
	// Losers would have won if they had qualified, and the nearest come first.
	Losers []Entry `json:"losers,omitempty"`
}

// Won reports whether the group has a winner.
func (c *Choice) Won() bool { return c.Winners > 0 }

// Figure is an objective's value, which keeps its type and may be infinite or null.
type Figure struct{ table.Value }

// UnmarshalJSON reads what a Value writes.
func (f *Figure) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, &f.Value)
	if sign, infinite := map[string]int{"inf": 1, "-inf": -1}[f.Str]; infinite {
		f.Value = table.FloatValue(math.Inf(sign))
	}
	return err
}
