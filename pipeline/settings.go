package pipeline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/internal/study/store"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Settings is the part of a recipe that the spec alone decides.
type Settings struct {
	Kind     string                     `json:"kind"`
	Seed     int64                      `json:"seed"`
	SeedName string                     `json:"seed_name,omitempty"`
	Options  map[string]json.RawMessage `json:"options"`
	Params   map[string]json.RawMessage `json:"params,omitempty"` // those that expressions use
}

// Settings returns the instance's kind, seed and keyed options.
func (in *Instance) Settings() Settings {
	options := in.Options()
	for option := range in.unkeyed {
		replaceAt(options, spec.SplitPath(option), nil)
	}
	settings := Settings{
		Kind: in.Kind.Name, Seed: in.study.Seed,
		Options: encodeEach(options, withoutCredentials),
		Params:  encodeEach(in.bound, func(scalar any) any { return withItsType(withoutCredentials(scalar)) }),
	}
	if in.seeded {
		settings.SeedName = in.Name
	}
	return settings
}

// encodeEach encodes the values, with each scalar in them as record gives it.
func encodeEach(values map[string]any, record func(scalar any) any) map[string]json.RawMessage {
	encoded := make(map[string]json.RawMessage, len(values))
	for name, value := range values {
		encoded[name] = canonical(mapScalars(value, record))
	}
	return encoded
}

func mapScalars(tree any, change func(scalar any) any) any {
	switch tree := tree.(type) {
	case map[string]any:
		changed := make(map[string]any, len(tree))
		for key, value := range tree {
			changed[key] = mapScalars(value, change)
		}
		return changed
	case []any:
		changed := make([]any, len(tree))
		for i, value := range tree {
			changed[i] = mapScalars(value, change)
		}
		return changed
	default:
		return change(tree)
	}
}

// withoutCredentials keeps a URL's password and query out of manifests and locks, but in the key.
func withoutCredentials(scalar any) any {
	text, _ := scalar.(string)
	if public := escape.Credentials(text); public != text {
		return public + " " + Redacted(text)
	}
	return scalar
}

// Redacted returns a text that stands for a secret in a key, and does not reveal it.
func Redacted(secret string) string {
	return fmt.Sprintf("(redacted, %s)", store.Sum([]byte(secret)).Short())
}

// sameSecret reports whether an older record has in the clear what a newer one has redacted.
func sameSecret(was, now json.RawMessage) bool {
	var wasItems, nowItems []json.RawMessage
	if json.Unmarshal(was, &wasItems) == nil && json.Unmarshal(now, &nowItems) == nil {
		return slices.EqualFunc(wasItems, nowItems, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) || sameSecret(a, b) })
	}
	var secret, shown string
	return json.Unmarshal(was, &secret) == nil && json.Unmarshal(now, &shown) == nil && shown == Redacted(secret)
}

// withItsType tells 2.0 from 2, since they give columns of different types.
func withItsType(scalar any) any {
	if _, isFloat := scalar.(float64); isFloat {
		if text := string(canonical(scalar)); !strings.ContainsAny(text, ".e") {
			return json.Number(text + ".0")
		}
	}
	return scalar
}

// replaceAt sets the value at a path that exists. A nil value deletes a key, but keeps a list's length.
func replaceAt(tree any, steps []string, value any) {
	switch parent := tree.(type) {
	case map[string]any:
		switch {
		case len(steps) > 1:
			replaceAt(parent[steps[0]], steps[1:], value)
		case value == nil:
			delete(parent, steps[0])
		default:
			parent[steps[0]] = value
		}
	case []any:
		i, err := strconv.Atoi(steps[0])
		if err != nil || i >= len(parent) {
			return
		}
		if len(steps) > 1 {
			replaceAt(parent[i], steps[1:], value)
		} else {
			parent[i] = value
		}
	}
}

// Changes lists, for people, how other settings differ from these. An option that only one side has, as
// the kind gained it in between, counts on the other as its default in schemas.
func (s Settings) Changes(now Settings, schemas *spec.Schemas) []string {
	if s.Kind != now.Kind {
		return []string{fmt.Sprintf("kind changed: %s → %s", s.Kind, now.Kind)}
	}
	var changes []string
	if s.Seed != now.Seed {
		changes = append(changes, fmt.Sprintf("seed changed: %d → %d", s.Seed, now.Seed))
	}
	if !bytes.Equal(canonical(s.Options), canonical(now.Options)) {
		changes = append(changes, valueChanges("option ", s.withDefaults(schemas), now.withDefaults(schemas))...)
	}
	return append(changes, valueChanges("parameter ", s.Params, now.Params)...)
}

// withDefaults adds the defaults of unkeyed options too, so its result compares only with another such.
func (s Settings) withDefaults(schemas *spec.Schemas) map[string]json.RawMessage {
	return encodeEach(schemas.Defaults(s.Kind+".json", canonical(s.Options)), func(scalar any) any { return scalar })
}

// valueChanges goes into mappings, to name the innermost key that differs.
func valueChanges(prefix string, before, after map[string]json.RawMessage) []string {
	var changes []string
	for _, name := range keysOfBoth(before, after) {
		was, now := string(canonical(before[name])), string(canonical(after[name]))
		var wasFields, nowFields map[string]json.RawMessage
		switch {
		case was == now || sameSecret(before[name], after[name]):
		case json.Unmarshal(before[name], &wasFields) == nil && json.Unmarshal(after[name], &nowFields) == nil:
			changes = append(changes, valueChanges(prefix+name+".", wasFields, nowFields)...)
		default:
			changes = append(changes, fmt.Sprintf("%s%s changed: %s → %s", prefix, name, brief(was), brief(now)))
		}
	}
	return changes
}

func brief(encoded string) string {
	if encoded == "null" {
		return "unset"
	}
	return table.StringValue(encoded).Brief()
}

func keysOfBoth[V any](a, b map[string]V) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}
