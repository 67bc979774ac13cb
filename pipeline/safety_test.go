package pipeline_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/study/lock"
	"github.com/studyrunner/studyrunner/internal/study/store"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func TestMeasuredFiguresHoldToATolerance(t *testing.T) {
	measures := lock.Measures{
		Figures: map[string]lock.Figure{"n": {Better: lock.Higher}},
		Steady:  func(table.Record) []string { return []string{"n"} },
	}
	for _, c := range []struct {
		policy   string
		measured int64
		holds    bool
	}{
		{"{}", 86, true}, {"{}", 84, false}, {"{}", 114, true}, {"{}", 116, false},
		{"{regressions_only: true}", 500, true}, {"{regressions_only: true}", 84, false},
		{"{tolerance: 0.5}", 51, true}, {"{tolerance: 0.5, figures: {n: 0.01}}", 98, false},
	} {
		b := newBench(t, "\ta: {kind: live}\nlock: "+c.policy)
		record := func(measured int64, measures lock.Measures) *lock.Lock {
			b.measured = measured - 1
			b.expect(plain, "a:ran")
			l, err := lock.New(b.load(), []*pipeline.Result{b.results["a"]}, measures)
			if err != nil {
				t.Fatal(err)
			}
			text, _ := l.Encode()
			b.write("lock", string(text))
			l, err = lock.Read(b.path("lock"))
			if err != nil {
				t.Fatal(err)
			}
			return l
		}
		now, schemas := record(c.measured, measures), pipeline.Schemas(b.kinds())
		if diff := lock.Compare(record(100, measures), now, schemas); (len(diff) == 0) != c.holds {
			t.Errorf("%s, 100 → %d: %s", c.policy, c.measured, diff.Text())
		}
		older := record(100, lock.Measures{})
		older.Stages["a"].Figures = nil
		if len(lock.Compare(older, now, schemas)) > 0 || len(older.Unchecked(now)) != 1 {
			t.Errorf("%s: a lock without figures must hold, and leave them unchecked", c.policy)
		}
	}
}

func TestDeliveryFromBeforeReceiptsIsReplaced(t *testing.T) {
	b := newBench(t, "\ta: {kind: toy, values: [1], copy_to: copy.csv}")
	b.expect(plain, "a:ran")
	_ = os.RemoveAll(b.path("out/.store/receipts"))
	b.setStages("\ta: {kind: toy, values: [2], copy_to: copy.csv}")
	if _, err := b.run(t.Context(), plain); err == nil {
		t.Fatal("a file without a receipt was replaced")
	}
	entries, _ := filepath.Glob(b.path("out/.store/entries/*"))
	for _, path := range entries {
		text, _ := os.ReadFile(path)
		_, data, _ := bytes.Cut(text, []byte("\n"))
		data = bytes.Replace(data, []byte(`,"receipts":true`), nil, 1)
		_ = os.WriteFile(path, append([]byte(store.Sum(data)+"\n"), data...), 0o666)
	}
	b.expect(plain, "a:cached")
	b.expectFile("copy.csv", "n\n2\n")
}

// large gives a table of 32 MB, or checks the heap while it reads one.
type large struct{ peak *uint64 }

func (large) Plan(p *pipeline.Planner) {
	p.Input("input")
	p.Distinct()
	p.Output(pipeline.Main, pipeline.Layout{})
}

func (s large) Run(_ context.Context, env *pipeline.Env) error {
	rows := 4_000_000
	if input := env.Input("input"); input != nil {
		rows = input.Len() - rows
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	*s.peak = max(*s.peak, stats.HeapAlloc)
	env.SetTable(pipeline.Main, table.New(table.NewInts("n", make([]int64, rows))))
	return nil
}

func TestWaitingTablesDoNotFillMemory(t *testing.T) {
	var values []string
	for i := range 20 {
		values = append(values, strconv.Itoa(i))
	}
	b := newBench(t, "\ta: {kind: large, matrix: {k: ["+strings.Join(values, ", ")+"]}}\n\tb: {kind: large, input: a, after: a}")
	var peak uint64
	study, err := pipeline.Load(b.path("s.yaml"), []pipeline.Kind{
		{Name: "large", Schema: []byte(toySchema), Inputs: []string{"input"}, New: func() pipeline.Stage { return &large{&peak} }},
	})
	if err == nil {
		_, err = study.Run(t.Context(), pipeline.Options{Out: b.path("out"), Jobs: 1})
	}
	if err != nil || peak > 400<<20 {
		t.Errorf("the heap reached %d MiB, of 610 in all tables; %v", peak>>20, err)
	}
}
