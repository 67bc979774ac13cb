package workload

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// PrefixHits returns the prompt tokens of each request that an unlimited cache would already hold: its leading
// blocks that an earlier request had, capped at its length. For a request without blocks it takes the log's
// cached tokens. It returns nil for a trace with neither.
func PrefixHits(t *table.Table) ([]float64, error) {
	hits, err := blockHits(t)
	if err != nil {
		return nil, err
	}
	logged, err := LoggedHits(t)
	if hits == nil && logged != nil {
		hits = make([]float64, t.Len())
	}
	for row, tokens := range logged {
		hits[row] += float64(tokens)
	}
	return hits, err
}

func blockHits(t *table.Table) ([]float64, error) {
	if !Has(t, Blocks) {
		return nil, nil
	}
	blocks, err := t.Need(Blocks, table.IntList)
	if err != nil {
		return nil, err
	}
	size, err := t.Need(BlockTokens, table.Int)
	if err != nil {
		return nil, err
	}
	lengths, err := Numbers(t, InputTokens)
	if err != nil {
		return nil, err
	}
	blocks = blocks.Expanded()
	// Groups are numbered in order of appearance, so a block was seen before if its number is below the count so far.
	numbers, seen := relational.GroupBy(elements(blocks)).Of, int32(0)
	hits := make([]float64, t.Len())
	for row := range hits {
		own := numbers[blocks.Offsets[row]-blocks.Offsets[0] : blocks.Offsets[row+1]-blocks.Offsets[0]]
		leading := 0
		for leading < len(own) && own[leading] < seen {
			leading++
		}
		for _, number := range own[leading:] {
			seen = max(seen, number+1)
		}
		if blocks.IsNull(row) || len(own) == 0 {
			continue
		}
		if size.IsNull(row) || size.Ints[row] < 1 {
			return nil, fmt.Errorf("row %d has blocks, but no positive %s", row+1, BlockTokens)
		}
		hits[row] = min(float64(leading)*float64(size.Ints[row]), lengths[row])
	}
	return hits, nil
}

// elements returns a table with a row for each element of a column of lists.
func elements(lists *table.Column) *table.Table {
	return table.New(table.NewInts(lists.Name, lists.Ints[lists.Offsets[0]:lists.Offsets[lists.Len()]]))
}

// separate renumbers sessions and blocks so that rows from different sources never share one. Row i is from
// source[i], and a source's rows are together. Blocks can be most of the memory, so t's own are overwritten.
func separate(t *table.Table, source []int64) *table.Table {
	if c := t.Column(Session); c != nil && c.Type == table.String {
		groups := relational.GroupBy(table.New(c, table.NewInts("", source)))
		names := make([]string, len(groups.First))
		for group, row := range groups.First {
			if name := c.Str(int(row)); name != "" {
				names[group] = strconv.FormatInt(source[row], 10) + "/" + name
			}
		}
		t = t.With(table.NewCoded(Session, groups.Of, names).WithNulls(c.Null))
	} else if c != nil {
		t = t.With(table.NewInts(Session, relational.Number(table.New(c, table.NewInts("", source)))).WithNulls(c.Null))
	}
	if c := t.Column(Blocks); c != nil && c.Type == table.IntList && c.Len() > 0 {
		t = t.With(renumbered(c, source))
	}
	return t
}

// renumbered numbers the elements of lists in order of appearance, taking those of different sources to differ.
func renumbered(lists *table.Column, source []int64) *table.Column {
	var inRuns table.RunLists
	keptAsRuns, next := lists.Elements().Runs != nil, int64(0)
	for from, to := 0, 0; from < lists.Len(); from = to {
		for to < lists.Len() && source[to] == source[from] {
			to++
		}
		if keptAsRuns {
			next = renumberRuns(lists.Slice(from, to), next, &inRuns)
		} else {
			next = renumberInPlace(elements(lists.Slice(from, to)), next)
		}
	}
	if keptAsRuns {
		return inRuns.Column(lists.Name).WithNulls(lists.Null)
	}
	return lists
}

// renumberInPlace and renumberRuns give out numbers from next, and return the first that is left.
func renumberInPlace(ids *table.Table, next int64) int64 {
	groups, slots := relational.GroupBy(ids), ids.Columns()[0].Ints
	for i, group := range groups.Of {
		slots[i] = next + int64(group)
	}
	return next + int64(len(groups.First))
}

func renumberRuns(lists *table.Column, next int64, into *table.RunLists) int64 {
	// The ids between two cuts always appear together, so they stay a run.
	ids, cuts := lists.Elements(), []int64{}
	for row := range lists.Len() {
		for first, count := range ids.List(lists.Offsets[row], lists.Offsets[row+1]).Runs {
			cuts = append(cuts, first, first+int64(count))
		}
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	numbers := slices.Repeat([]int64{-1}, len(cuts))
	for row := range lists.Len() {
		for first, count := range ids.List(lists.Offsets[row], lists.Offsets[row+1]).Runs {
			for i, _ := slices.BinarySearch(cuts, first); cuts[i] < first+int64(count); i++ {
				size := cuts[i+1] - cuts[i]
				if numbers[i] < 0 {
					numbers[i], next = next, next+size
				}
				into.AppendRun(numbers[i], int(size))
			}
		}
		into.EndRow()
	}
	return next
}

// Merge interleaves stacked traces by arrival; trace i ends at row ends[i]. Traces with ids in common cannot be
// parts of one trace, so their sessions and blocks are then kept apart, and separated is true.
// It uses up stacked.
func Merge(stacked *table.Table, ends []int) (merged *table.Table, separated bool, err error) {
	if stacked.Column(Session) != nil || stacked.Column(Blocks) != nil {
		source, ids := numberRuns(ends), relational.GroupBy(stacked.Only(ID))
		separated = stacked.Column(ID) == nil
		for row, id := range ids.Of {
			separated = separated || source[ids.First[id]] != source[row]
		}
		if separated {
			stacked = separate(stacked, source)
		}
	}
	merged, err = InArrivalOrder(stacked)
	return merged, separated, err
}
