package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// A collection gathers a file's requests in order.
type collection struct {
	options   Options
	batches   [][]request
	rows      int
	promptIDs int
	remarks   remarks
	firstBad  error
}

// take empties a worker.
func (c *collection) take(w *worker) error {
	for kind, count := range w.remarks {
		c.remarks[kind] += count
	}
	c.firstBad = cmp.Or(c.firstBad, w.firstBad)
	c.add(w.requests)
	w.requests, w.remarks = nil, remarks{}
	if c.promptIDs > MaxPromptIDs {
		return errTooManyIDs
	}
	return nil
}

func (c *collection) add(requests []request) {
	c.batches, c.rows = append(c.batches, requests), c.rows+len(requests)
	for i := range requests {
		c.promptIDs += len(requests[i].promptIDs)
	}
}

// gather returns one field of every request.
func gather[T any](c *collection, field func(*request) T) []T {
	values := make([]T, 0, c.rows)
	for _, batch := range c.batches {
		for i := range batch {
			values = append(values, field(&batch[i]))
		}
	}
	return values
}

func (c *collection) result(path string) (*table.Table, []string, error) {
	warnings := c.remarks.warnings(path)
	if c.firstBad != nil {
		warnings = append(warnings, fmt.Sprintf("dropped bad records: %d; the first: %v", c.remarks[dropped], c.firstBad))
	}
	columns := []*table.Column{idColumn(gather(c, func(q *request) string { return q.id }))}
	if timed := gather(c, func(q *request) bool { return q.timed }); slices.Contains(timed, true) {
		if at := slices.Index(timed, false); at >= 0 {
			return nil, nil, source.Errorf(path, gather(c, func(q *request) int { return q.line })[at], "the record has no tstamp, though others have")
		}
		columns = append(columns, table.NewInts("arrival_s", gather(c, func(q *request) int64 { return q.arrival })))
	}
	outputs := table.NewInts("output_tokens", gather(c, func(q *request) int64 { return q.output }))
	columns = append(columns,
		table.NewInts("input_tokens", gather(c, func(q *request) int64 { return q.input })),
		outputs.WithNulls(gather(c, func(q *request) bool { return q.output == unknown })))

	addText := func(name string, field func(*request) string) (added bool) {
		none := gather(c, func(q *request) bool { return field(q) == "" })
		added = slices.Contains(none, false)
		if added {
			columns = append(columns, table.NewStrings(name, gather(c, field)).WithNulls(none))
		}
		return added
	}
	addText("model", func(q *request) string { return q.model })
	if addText("session", func(q *request) string { return q.session }) {
		columns = append(columns, table.NewInts("turn", gather(c, func(q *request) int64 { return q.turn })))
	}
	addText("language", func(q *request) string { return q.language })
	if c.options.TokenIDs {
		ids, offsets := make([]int64, 0, c.promptIDs), make([]int, 1, c.rows+1)
		for _, prompt := range gather(c, func(q *request) []int32 { return q.promptIDs }) {
			for _, id := range prompt {
				ids = append(ids, int64(id))
			}
			offsets = append(offsets, len(ids))
		}
		columns = append(columns, table.NewIntLists(promptIDsColumn, ids, offsets))
	}
	return table.New(columns...), warnings, nil
}

// idColumn holds integers if every id is spelled as one.
func idColumn(ids []string) *table.Column {
	numbers := make([]int64, len(ids))
	for i, id := range ids {
		numbers[i], _ = strconv.ParseInt(id, 10, 64)
		if strconv.FormatInt(numbers[i], 10) != id {
			return table.NewStrings("id", ids)
		}
	}
	return table.NewInts("id", numbers)
}
