package pipeline

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/studyrunner/studyrunner/internal/study/store"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxWrittenSubsetRows is the size past which a subset is stored as a bit for each row of its whole.
// Locks record such a subset's digest, so changing this changes them.
const maxWrittenSubsetRows = 100_000

// storedSubset says how to rebuild a port from the store when someone asks for it.
type storedSubset struct {
	Whole store.Digest `json:"whole"` // a Parquet object
	Mask  store.Digest `json:"mask"`  // an object with a bit for each of its rows
}

type pendingSubset struct {
	of    string
	whole *table.Table
	mask  []byte
	rows  int
}

// SetSubset gives a side port the rows of another table for which keep equals want. That table is the
// stage's own main table, already set, if of is [Main], and otherwise the input that the option names.
// A large subset is not written out, but rebuilt when it is read.
func (e *Env) SetSubset(port, of string, keep []bool, want bool) {
	subset := pendingSubset{of, e.Input(of), table.AppendBits(nil, keep, want), table.Count(keep, want)}
	e.mu.Lock()
	defer e.mu.Unlock()
	if of == Main {
		subset.whole = e.tables[Main]
	}
	if subset.rows <= maxWrittenSubsetRows {
		e.tables[port] = subset.whole.Filter(keep, want)
		return
	}
	e.subsets[port] = subset
}

func (s pendingSubset) describe(name string) Port {
	digest := store.Sum(fmt.Appendf(nil, "rows %s of %s", store.Content(s.mask), s.whole.Digest()))
	return Port{Name: name, Digest: digest, IsTable: true, Rows: s.rows}
}

func applyMask(whole *table.Table, mask []byte) *table.Table {
	keep := make([]bool, whole.Len())
	for i := range keep {
		keep[i] = mask[i/8]>>(i%8)&1 == 1
	}
	return whole.Filter(keep, true)
}

// isRead reports whether any stage of the study refers to the task's port.
func (t *task) isRead(port string) bool {
	return slices.ContainsFunc(t.study.Instances, func(in *Instance) bool {
		return slices.ContainsFunc(in.Edges, func(e Edge) bool { return e.Port == port && slices.Contains(e.From, t.Instance) })
	})
}

// saveSubset is called after the stage's own tables are in e.
func (t *task) saveSubset(ctx context.Context, e *entry, s pendingSubset) (*storedSubset, error) {
	whole := e.tableObject(Main)
	if s.of != Main {
		whole = t.inputObject(s.of)
	}
	var err error
	if whole == "" { // the input is itself a subset
		whole, err = t.put(ctx, s.whole.WriteParquet)
		if err != nil {
			return nil, err
		}
	}
	mask, err := t.put(ctx, func(w io.Writer) error { _, err := w.Write(s.mask); return err })
	return &storedSubset{whole, mask}, err
}

// inputObject returns the Parquet object of an input, once its stage has written it, or "".
func (t *task) inputObject(option string) store.Digest {
	edge := t.Edges[slices.IndexFunc(t.Edges, func(e Edge) bool { return e.Option == option })]
	producer := t.run.tasks[edge.From[0]]
	stored := producer.provided
	if t.assigned == nil {
		<-producer.finished
		stored = producer.result.Manifest
	}
	if stored == nil {
		return ""
	}
	return stored.tableObject(edge.Port)
}

func (s *storedSubset) read(from *store.Store) (*table.Table, error) {
	whole, err := readTable(from, s.Whole)
	if err != nil {
		return nil, err
	}
	mask, err := os.ReadFile(from.Path(s.Mask))
	if err != nil || store.Content(mask) != s.Mask || len(mask) != (whole.Len()+7)/8 {
		return nil, fmt.Errorf("%s is missing or has changed", from.Path(s.Mask))
	}
	return applyMask(whole, mask), nil
}
