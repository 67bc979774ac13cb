package benchmarks

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxSettings bounds the keys of a report that become columns of their own.
const maxSettings = 1000

// flatReport is an object that spells each figure's name in a key of its own.
// Reading a key removes it, and those left are settings.
type flatReport struct {
	keys map[string]json.RawMessage
	err  error // the first bad value
}

func take[T any](s *flatReport, key string) (value T) {
	if raw, ok := s.keys[key]; ok {
		delete(s.keys, key)
		if err := json.Unmarshal(raw, &value); err != nil && s.err == nil {
			s.err = fmt.Errorf("%s: %w", key, err)
		}
	}
	return value
}

func (s *flatReport) number(key string) number { return take[number](s, key) }

// checkLeftOut refuses a report that has a measure only under keys that we do not know, such as in seconds.
func (s *flatReport) checkLeftOut(measure string, found spread) {
	if found != (spread{}) || s.err != nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		isStatistic := strings.Contains(key, "mean") || strings.Contains(key, "avg") || strings.Contains(key, "median") || strings.Contains(key, "p99")
		if isStatistic && strings.Contains(key, measure) && lookup[float64](s.keys[key]) > 0 {
			s.err = fmt.Errorf("the report has %q but no mean_%s_ms or the like, so its layout is not one that is known", key, measure)
			return
		}
	}
}

// lookup returns a setting under the keys, or the zero value. Settings change type from release to release.
func lookup[T any](object []byte, keys ...string) T {
	var value, zero T
	if raw := jsonscan.Lookup(object, keys...); len(raw) == 0 || json.Unmarshal(raw, &value) != nil {
		return zero
	}
	return value
}

// settings returns the single values that were not read, such as those of --metadata.
// The tool's other latencies and throughputs are marked as reported.
func (s *flatReport) settings() (settings table.Record) {
	if len(s.keys) > maxSettings {
		s.err = fmt.Errorf("the report has %d keys of its own, past the limit of %d", len(s.keys), maxSettings)
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		if raw := s.keys[key]; key == "" || len(raw) == 0 || strings.ContainsRune("[{n", rune(raw[0])) {
			continue
		}
		value := take[table.Value](s, key)
		if strings.HasSuffix(key, "_ms") || strings.HasSuffix(key, "_throughput") || strings.HasSuffix(key, "_per_s") {
			key = "reported_" + key
		}
		settings.Set(key, value)
	}
	return settings
}
