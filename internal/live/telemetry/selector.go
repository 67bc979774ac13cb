package telemetry

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// matcher is a condition on a label, as in PromQL.
type matcher struct {
	name, operator, value string
	pattern               *regexp.Regexp // for =~ and !~
}

func (m matcher) String() string { return m.name + m.operator + strconv.Quote(m.value) }

// selector chooses series. A query gets it written afresh, so nothing in it can be more than a label's value.
type selector []matcher

// parseSelector reads PromQL's label matchers, with or without braces, or a mapping from labels to values.
func parseSelector(option json.RawMessage) (selector, error) {
	var text string
	if len(option) == 0 || json.Unmarshal(option, &text) == nil {
		return parseMatchers(text)
	}
	var values map[string]table.Value
	if err := json.Unmarshal(option, &values); err != nil {
		return nil, err
	}
	var s selector
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) || name == nameLabel {
			return nil, fmt.Errorf("%q cannot be the name of a label here", name)
		}
		s = append(s, matcher{name: name, operator: "=", value: values[name].String()})
	}
	return s, nil
}

func parseMatchers(text string) (selector, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	next := regexp.MustCompile(`^([A-Za-z_]\w*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'[^'\\]*'|` + "`[^`]*`" + `)\s*(?:,\s*|$)`)
	var s selector
	for text != "" {
		parts := next.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf(`cannot read %q: write label matchers, such as job="vllm", namespace=~"prod-.*"`, text)
		}
		m, err := newMatcher(parts[1], parts[2], parts[3])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", parts[1], err)
		}
		s, text = append(s, m), text[len(parts[0]):]
	}
	return s, nil
}

func newMatcher(name, operator, quoted string) (m matcher, err error) {
	m = matcher{name: name, operator: operator, value: quoted[1 : len(quoted)-1]}
	if name == nameLabel {
		return m, errors.New("the runner chooses the metrics itself")
	}
	if quoted[0] == '"' {
		m.value, err = strconv.Unquote(quoted)
		if err != nil {
			return m, errors.New("its value has an unknown escape; write a backslash twice")
		}
	}
	if strings.HasSuffix(operator, "~") {
		m.pattern, err = regexp.Compile("^(?s:" + m.value + ")$")
	}
	return m, err
}

func (s selector) matches(l labels) bool {
	for _, m := range s {
		same := l[m.name] == m.value
		if m.pattern != nil {
			same = m.pattern.MatchString(l[m.name])
		}
		if same == (m.operator[0] == '!') {
			return false
		}
	}
	return true
}

// String returns the selector as it follows a metric's name.
func (s selector) String() string {
	if len(s) == 0 {
		return ""
	}
	parts := make([]string, len(s))
	for i, m := range s {
		parts[i] = m.String()
	}
	return "{" + strings.Join(parts, ",") + "}"
}
