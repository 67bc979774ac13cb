package answer

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/expr-lang/expr/parser"

	"github.com/studyrunner/studyrunner/internal/base/readable"
)

// missedClause matches a limit that requests missed, and what ends it. That may be the start of the next one.
var missedClause = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\d) missed (.+?)(, [\d,]+ (?:missed|[a-z]+(?:[,;.]|$| among| within| \())| (?:among|within) the first| \(if decode|, with the trace|;|\.?(?m:$))`)
})

// rewording puts in words a clause that metrics, selection or expr writes in a reason.
type rewording struct {
	pattern *regexp.Regexp
	words   func(groups []string) string
}

// rewordings apply in order. None changes what they have already written.
var rewordings = sync.OnceValue(func() []rewording {
	return []rewording{
		{
			regexp.MustCompile(`attainment [\d.]+ is out of reach: (.+?) among the first (\d+) requests, and only (\d+ of all \d+ may miss)`),
			func(m []string) string { return m[1] + " within the first " + m[2] + " requests, where only " + m[3] },
		}, {
			regexp.MustCompile(`likely to hold: (.+?) \((if decode is \d+% and prefill \d+% slower than predicted[^()]*)\)`),
			func(m []string) string { return "likely to hold: " + m[2] + ", " + m[1] },
		}, {
			regexp.MustCompile(`( |^)(\d{4,})( requests| missed| may| of all)`),
			func(m []string) string { return m[1] + readable.Number(number(m[2])) + m[3] },
		}, {
			regexp.MustCompile(`needs ([^,;]+), but (\w+) is (-?[\d.]+\b)`),
			func(m []string) string {
				name, unit := Figure(m[2])
				if strings.HasPrefix(requirement(m[1]), name+" must be ") {
					return "needs " + m[1] + ", but it is " + m[3] + unit
				}
				return m[0]
			},
		}, {
			regexp.MustCompile(`(^|[;:] )needs (.+?)(, but |;|\.?(?m:$))`),
			func(m []string) string { return m[1] + requirement(m[2]) + m[3] },
		}, {
			regexp.MustCompile(`^(qualifies, but )(.+ .+)( is \S+ against \S+)$`),
			func(m []string) string { return m[1] + Condition(m[2]) + m[3] },
		}, {
			regexp.MustCompile(`failure_rate ([\d.e-]+) is above max_failure_rate ([\d.e-]+\b)`),
			func(m []string) string {
				return percentWords(m[1]) + " of its requests failed, and the limit is " + percentWords(m[2])
			},
		}, {
			regexp.MustCompile(`\bparams\.(\w+) is `),
			func(m []string) string { return Condition("params."+m[1]) + " is " },
		}, {
			regexp.MustCompile(`\b([a-z][\w.]*_\w+) is (-?[\d.]+\b)?`),
			func(m []string) string {
				name, unit := Figure(m[1])
				if m[2] == "" {
					return name + " is "
				}
				return name + " is " + m[2] + unit
			},
		}, {
			regexp.MustCompile(`attainment ([\d.]+) is below ([\d.]+\b)`),
			func(m []string) string {
				return "attainment is " + percentWords(m[1]) + ", below " + percentWords(m[2])
			},
		}, {
			regexp.MustCompile(`attainment ([\d.]+) is out of reach`),
			func(m []string) string { return "an attainment of " + percentWords(m[1]) + " is out of reach" },
		},
	}
})

// Reason puts the expressions of a row's reason in words.
func Reason(reason string) string {
	for rest := reason; ; {
		at := missedClause().FindStringSubmatchIndex(rest)
		if at == nil {
			break
		}
		reason = reason[:len(reason)-len(rest)+at[4]] + limitWords(rest[at[4]:at[5]]) + rest[at[5]:]
		rest = rest[at[5]:]
	}
	for _, r := range rewordings() {
		reason = r.pattern.ReplaceAllStringFunc(reason, func(match string) string { return r.words(r.pattern.FindStringSubmatch(match)) })
	}
	return reason
}

// number reads what a pattern has taken for one.
func number(text string) float64 {
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

// percentWords keeps the digits that tell a near miss from its target.
func percentWords(share string) string {
	return strconv.FormatFloat(100*number(share), 'g', 6, 64) + "%"
}

// requirement words a clause as a demand, as in "p99 TTFT must be under 500 ms".
func requirement(clause string) string {
	tree, err := parser.Parse(clause)
	if err != nil {
		return "needs " + clause
	}
	if figure, relation, bound, ok := comparison(tree.Node); ok {
		return figure + " must be " + relation + bound
	}
	return "the rule is that " + clauseWords(tree.Node)
}

// limitWords words a clause as a thing to miss, as in "the TTFT limit of 500 ms".
func limitWords(clause string) string {
	tree, err := parser.Parse(clause)
	if err != nil {
		return clause
	}
	if figure, relation, bound, ok := comparison(tree.Node); ok && (relation == "under " || relation == "at most ") {
		return "the " + figure + " limit of " + bound
	}
	return "the rule that " + clauseWords(tree.Node)
}
