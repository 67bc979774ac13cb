// Package suggest finds the valid name that a user most likely meant.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxListed     = 12  // a longer list of names hides the message
	maxNameLength = 200 // edit distance is quadratic
)

// Nearest returns the valid name closest to name, or "" if none is close.
func Nearest(name string, valid []string) string {
	if len(name) > maxNameLength {
		return ""
	}
	name = strings.ToLower(name)
	best, bestDistance := "", max(2, len(name)/3)+1
	for _, candidate := range valid {
		distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		if distance < bestDistance || distance == bestDistance && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// Hint ends an error about an unknown name: `; did you mean "x"?`, or else the valid names.
func Hint(name string, valid []string) string {
	if nearest := Nearest(name, valid); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	if len(valid) == 0 {
		return ""
	}
	sorted := slices.Sorted(slices.Values(valid))
	if len(sorted) > maxListed {
		sorted = append(sorted[:maxListed], fmt.Sprintf("and %d more", len(valid)-maxListed))
	}
	return "; expected one of " + strings.Join(sorted, ", ")
}
