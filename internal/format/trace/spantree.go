package trace

import (
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// spanNode is a span's place in its trace. Ids are hashes of the trace's id and the span's; 0 is none.
type spanNode struct {
	id, parent uint64
	// call is the same for spans of one trace that name the same request or reply, and is 0 if they name none.
	call   uint64
	endNs  int64
	row    int32 // in the table; -1 for a span that is no model call with token counts
	isTool bool
}

// countCallsOnce leaves out the rows that report another's call again: a span that was exported twice,
// another span of the same request, and a span around further calls. The innermost is the nearest to the
// server. It takes the model and the session from the spans around it, where it lacks them.
func countCallsOnce(t *table.Table, nodes []spanNode) (_ *table.Table, repeats int) {
	starts, inputs, outputs := t.Column(colArrival).Ints, t.Column(colInput).Ints, t.Column(colOutput).Ints
	repeated, byID := make([]bool, t.Len()), make(map[uint64]int32, len(nodes))
	for i, n := range nodes {
		earlier, seen := byID[n.id]
		switch {
		case n.id == 0:
		case !seen:
			byID[n.id] = int32(i)
		case n.row >= 0 && nodes[earlier].row >= 0 && starts[n.row] == starts[nodes[earlier].row]:
			repeated[n.row] = true
		}
	}
	wrappers := make([]int32, t.Len()) // the row of the span around each row's, plus one
	for i, n := range nodes {
		if n.row < 0 {
			continue
		}
		// A call that starts after the other has ended, with another prompt, merely follows it.
		if outer := enclosingCall(nodes, byID, i); outer != nil && (outer.endNs == 0 || starts[n.row] < outer.endNs || inputs[n.row] == inputs[outer.row]) {
			repeated[outer.row], wrappers[n.row] = true, outer.row+1
		}
	}
	byCall := map[uint64]int32{}
	for _, n := range nodes {
		if n.call == 0 || n.row < 0 || repeated[n.row] {
			continue
		}
		// A prefill server reports the request too, with one output token.
		switch other, seen := byCall[n.call]; {
		case !seen:
			byCall[n.call] = n.row
		case outputs[n.row] > outputs[other]:
			repeated[other], byCall[n.call] = true, n.row
		default:
			repeated[n.row] = true
		}
	}
	repeats = table.Count(repeated, true)
	if repeats == 0 {
		return t, 0
	}
	for _, c := range t.Only(colModel, colSession).Columns() {
		t = t.With(inherit(c, wrappers))
	}
	return t.Filter(repeated, false), repeats
}

// maxSpanDepth bounds each walk towards the root, and so ends one in a loop of parents.
const maxSpanDepth = 256

// enclosingCall returns the nearest model call above a span. A call that a tool makes is its own.
func enclosingCall(nodes []spanNode, byID map[uint64]int32, i int) *spanNode {
	n := &nodes[i]
	for range maxSpanDepth {
		parent, ok := byID[n.parent]
		if !ok || int(parent) == i || nodes[parent].isTool {
			return nil
		}
		n = &nodes[parent]
		if n.row >= 0 {
			return n
		}
	}
	return nil
}

// inherit fills a column's nulls from the nearest wrapper that has a value.
func inherit(c *table.Column, wrappers []int32) *table.Column {
	sources := make([]int32, c.Len())
	for row := range sources {
		from := int32(row)
		for depth := 0; c.IsNull(int(from)) && wrappers[from] > 0 && depth < maxSpanDepth; depth++ {
			from = wrappers[from] - 1
		}
		sources[row] = from
	}
	return c.Take(sources)
}
