package metrics

import (
	"strconv"
	"testing"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// A large file gives a column whose dictionary has each text many times.
func TestValuesAreCountedHoweverTheyAreStored(t *testing.T) {
	for distinct, want := range map[int]bool{2: true, MaxGroups: true, MaxGroups + 1: false} {
		tenants := make([]string, 2*MaxGroups)
		for i := range tenants {
			tenants[i] = strconv.Itoa(i % distinct)
		}
		if got := hasFewValues(table.NewStrings("tenant", tenants)); got != want {
			t.Errorf("%d values count as few: %t", distinct, got)
		}
	}
}
