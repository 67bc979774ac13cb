package format

import (
	"context"
	"strings"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/internal/format/trace"
)

// unnest gives a file a row for each item of a list: the list that a mapped column reaches into or, if
// findTrace is set, the first whose items are requests. It returns the mapping in terms of those rows.
// Without such a list, file and mapping come back as they are.
func unnest(ctx context.Context, f *tabular.File, mapped map[string]string, findTrace bool) (*tabular.File, map[string]string, error) {
	reachesIn := false
	for _, theirs := range mapped {
		reachesIn = reachesIn || strings.Contains(theirs, ".")
	}
	if !reachesIn && (!findTrace || f.Syntax != tabular.JSON && !f.Has("requests")) { // Parquet would be read twice
		return f, mapped, nil
	}
	for _, list := range f.Lists(ctx) {
		inItems, isMapped := mappedInItems(mapped, list.Keys)
		if isMapped || findTrace && holdsRequests(list) {
			rows, err := f.Unnest(ctx, list.Keys)
			return rows, inItems, err
		}
	}
	return f, mapped, nil
}

func mappedInItems(mapped map[string]string, keys []string) (inItems map[string]string, reachesIn bool) {
	if len(mapped) == 0 {
		return nil, false
	}
	inItems = map[string]string{}
	for ours, theirs := range mapped {
		name, inside := strings.CutPrefix(theirs, strings.Join(keys, ".")+".")
		if !inside {
			name = tabular.Outer + name
		}
		inItems[ours], reachesIn = name, reachesIn || inside
	}
	return inItems, reachesIn
}

func holdsRequests(list jsonscan.List) bool {
	// A layout may need the id of the record around the list.
	columns := append(jsonscan.Record{Raw: list.FirstItem}.Keys(), tabular.Outer+"id")
	_, ok := trace.Detect(&tabular.File{Syntax: tabular.JSON, Columns: columns}, nil)
	return ok
}
