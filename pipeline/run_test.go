package pipeline_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/studyrunner/studyrunner/internal/study/lock"
	"github.com/studyrunner/studyrunner/pipeline"
)

var plain pipeline.Options

const chain = `
	a: {kind: toy, values: [1, 5]}
	b: {kind: toy, input: a, cap: 3}
	c: {kind: toy, input: b}
`

func TestOnlyWhatChangedRuns(t *testing.T) {
	b := newBench(t, chain)
	b.expect(plain, "a:ran b:ran c:ran")
	b.expect(plain, "a:cached b:cached c:cached")
	if got := b.results["c"].Manifest.Warnings; len(got) != 1 {
		t.Errorf("a hit gave the warnings %q", got)
	}

	b.setStages("# a comment\n" + strings.Replace(chain, "kind: toy, input: b", "cap: 1000000, input: b, kind: toy", 1))
	b.expect(plain, "a:cached b:cached c:cached")

	b.setStages(strings.Replace(chain, "[1, 5]", "[1, 7]", 1))
	b.expect(plain, "a:ran b:ran c:cached") // b's output is the same

	b.setStages(strings.Replace(chain, "cap: 3", "cap: 4", 1))
	b.expect(plain, "a:cached b:ran c:ran")
	b.expectFile("out/s/c/main.csv", "n\n1\n4\n")

	b.setStages(chain)
	b.expect(plain, "a:cached b:cached c:cached")
	b.expectFile("out/s/c/main.csv", "n\n1\n3\n")
	b.expect(pipeline.Options{Targets: []string{"b"}, Force: true}, "a:cached b:ran")
}

func TestFilesCountByContent(t *testing.T) {
	b := newBench(t, "\ta: {kind: toy, file: one}")
	b.write("one", "abc")
	b.write("two", "abc")
	b.expect(plain, "a:ran")
	b.setStages("\ta: {kind: toy, file: two}")
	b.expect(plain, "a:cached")

	before, _ := os.Stat(b.path("two"))
	b.write("two", "abd")
	_ = os.Chtimes(b.path("two"), before.ModTime(), before.ModTime())
	b.expect(plain, "a:ran")
}

func TestFileThatChangesDuringTheRunIsNotRecorded(t *testing.T) {
	b := newBench(t, "\ta: {kind: toy, file: one, hook: edit}")
	b.write("one", "abc")
	b.hooks["edit"] = func(context.Context, int64) error { return os.WriteFile(b.path("one"), []byte("longer"), 0o666) }
	if _, err := b.run(t.Context(), plain); err == nil || !strings.Contains(err.Error(), "changed while") {
		t.Fatalf("got %v", err)
	}
}

func TestOnlyUsesStoredInputs(t *testing.T) {
	b := newBench(t, chain)
	only := pipeline.Options{Targets: []string{"c"}, Only: true}
	if _, err := b.run(t.Context(), only); err == nil || !strings.Contains(err.Error(), "stored result of stage b") {
		t.Fatalf("got %v", err)
	}
	b.expect(plain, "a:ran b:ran c:ran")
	b.setStages(strings.NewReplacer("[1, 5]", "[0]", "input: b", "input: b, cap: 2").Replace(chain))
	b.expect(only, "c:ran")
	b.expectFile("out/s/c/main.csv", "n\n1\n2\n")
}

func TestFailures(t *testing.T) {
	for fail, want := range map[string]string{
		"stage": "a:failed b:skipped other:ran",
		"panic": "a:failed b:skipped other:ran",
		"check": "a:ran b:skipped other:ran",
	} {
		b := newBench(t, "\ta: {kind: toy, fail: "+fail+"}\n\tb: {kind: toy, input: a}\n\tother: {kind: toy}")
		got, err := b.run(t.Context(), pipeline.Options{KeepGoing: true})
		_, isCheck := errors.AsType[*pipeline.CheckError](err)
		if got != want || err == nil || isCheck != (fail == "check") {
			t.Errorf("%s: got %q, %v", fail, got, err)
		}
		if _, err := b.run(t.Context(), plain); err == nil {
			t.Errorf("%s: the second run passed", fail)
		}
	}
}

func TestFailureCancelsTheRest(t *testing.T) {
	b := newBench(t, "\ta: {kind: toy, fail: stage}\n\tslow: {kind: toy, hook: wait}")
	b.hooks["wait"] = func(ctx context.Context, _ int64) error { <-ctx.Done(); return ctx.Err() }
	if got, _ := b.run(t.Context(), pipeline.Options{Jobs: 2}); got != "a:failed slow:cancelled" {
		t.Fatal(got)
	}
}

func TestStagesAndUnitsShareTheJobsLimit(t *testing.T) {
	const jobs = 3
	b := newBench(t, `
	a: {kind: toy, square: true, hook: count, values: [1, 2, 3, 4, 5, 6]}
	b: {kind: toy, square: true, hook: count, values: [7, 8, 9, 10], cap: 99}
	c: {kind: toy, hook: count}`)
	var running atomic.Int64
	full := make(chan struct{})
	open := sync.OnceFunc(func() { close(full) })
	b.hooks["count"] = func(context.Context, int64) error {
		defer running.Add(-1)
		switch now := running.Add(1); {
		case now > jobs:
			t.Errorf("%d run at once", now)
		case now == jobs:
			open()
		}
		<-full // hangs unless the limit is reached
		return nil
	}
	b.expect(pipeline.Options{Jobs: jobs}, "a:ran b:ran c:ran")
}

func TestSweepComputesOnlyNewUnits(t *testing.T) {
	b := newBench(t, "\ta: {kind: toy, square: true, hook: stop, values: [1, 2, 3, 4]}")
	ctx, cancel := context.WithCancel(t.Context())
	b.hooks["stop"] = func(ctx context.Context, value int64) error {
		if value == 3 {
			cancel()
		}
		return ctx.Err()
	}
	if got, err := b.run(ctx, pipeline.Options{Jobs: 1}); got != "a:cancelled" || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %q, %v", got, err)
	}
	b.setStages("\ta: {kind: toy, square: true, hook: stop, values: [5, 4, 3, 2, 1]}")
	b.expect(plain, "a:ran")
	b.expectFile("out/s/a/main.csv", "n\n25\n16\n9\n4\n1\n")
	if got := b.results["a"].Units; got != (pipeline.UnitCount{Total: 5, Computed: 3}) {
		t.Errorf("units: %+v", got)
	}
	b.expect(pipeline.Options{Force: true}, "a:ran")
	if got := b.results["a"].Units.Computed; got != 5 {
		t.Errorf("--force computed %d units", got)
	}
}

const matrix = `
	a: {kind: toy, matrix: {x: [1, 2]}, values: ["${x}"]}
	b: {kind: toy, input: a, matrix: {y: [10, 20]}, values: ["${y}"], cap: "${y}"}
	all: {kind: stack, inputs: [b]}
`

const matrixRows = "x,y,n\n1,10,10\n1,10,1\n1,20,20\n1,20,1\n2,10,10\n2,10,2\n2,20,20\n2,20,2\n"

func TestMatrixIsInheritedAndGathered(t *testing.T) {
	b := newBench(t, matrix)
	b.expect(plain, "a[x=1]:ran a[x=2]:ran b[x=1,y=10]:ran b[x=1,y=20]:ran b[x=2,y=10]:ran b[x=2,y=20]:ran all:ran")
	b.expectFile("out/s/all/main.csv", matrixRows)

	b.setStages(strings.Replace(matrix, "[1, 2]", "[2]", 1))
	b.expect(plain, "a[x=2]:cached b[x=2,y=10]:cached b[x=2,y=20]:cached all:ran")
	if left, _ := filepath.Glob(b.path("out/s/*/x=1*")); left != nil {
		t.Errorf("stale instances remain: %v", left)
	}

	b.setStages(strings.Replace(matrix, "[1, 2]", "[2.0]", 1)) // the column x changes its type
	b.expect(plain, "a[x=2]:cached b[x=2,y=10]:cached b[x=2,y=20]:cached all:ran")
}

func TestMatrixValuesStayInTheirFolder(t *testing.T) {
	b := newBench(t, `	a: {kind: toy, matrix: {x: ["../../../up", "/abs", "A", "a", "a\\..", "`+strings.Repeat("long", 100)+`"]}}`)
	if _, err := b.run(t.Context(), plain); err != nil {
		t.Fatal(err)
	}
	folders := map[string]bool{}
	for _, r := range b.results {
		folders[strings.ToLower(r.Dir)] = true
		if filepath.Dir(r.Dir) != b.path("out/s/a") {
			t.Errorf("%s is in %s", r.Name, r.Dir)
		}
	}
	if len(folders) != 6 {
		t.Errorf("instances share folders: %v", folders)
	}
}

func TestDamageIsRepaired(t *testing.T) {
	b := newBench(t, chain)
	b.expect(plain, "a:ran b:ran c:ran")
	b.write("out/s/c/main.csv", "edited")
	b.write("out/s/c/notes.txt", "mine")
	b.expect(plain, "a:cached b:cached c:cached")
	b.expectFile("out/s/c/main.csv", "n\n1\n3\n")
	b.expectFile("out/s/c/notes.txt", "mine")

	for _, folder := range []string{"objects", "entries"} {
		files, _ := filepath.Glob(b.path("out/.store/" + folder + "/*"))
		for _, path := range files {
			data, _ := os.ReadFile(path)
			data[len(data)/2] ^= 1
			_ = os.WriteFile(path, data, 0o666)
		}
		if got, err := b.run(t.Context(), plain); !strings.HasPrefix(got, "a:ran") || err != nil {
			t.Fatalf("after damage to %s: %q, %v", folder, got, err)
		}
		b.expect(plain, "a:cached b:cached c:cached")
		if rows, err := b.results["c"].Table(pipeline.Main); err != nil || rows.Column("n").Ints[1] != 3 {
			t.Fatalf("after damage to %s: %v", folder, err)
		}
	}
}

func TestDeliveries(t *testing.T) {
	b := newBench(t, "\ta: {kind: toy, file: in.csv}\n\tb: {kind: toy, input: a, copy_to: copy.csv}")
	b.write("in.csv", "data")
	b.expect(plain, "a:ran b:ran")
	b.write("copy.csv", "edited")
	if _, err := b.run(t.Context(), pipeline.Options{Force: true}); err == nil || !strings.Contains(err.Error(), "edited since") {
		t.Errorf("got %v", err)
	}
	b.expectFile("copy.csv", "edited")
	_ = os.Remove(b.path("copy.csv"))
	b.expect(plain, "a:cached b:cached")
	b.expectFile("copy.csv", "n\n4\n")

	for _, target := range []string{"in.csv", "s.yaml"} {
		b.setStages("\ta: {kind: toy, file: in.csv}\n\tb: {kind: toy, input: a, copy_to: " + target + "}")
		before := b.read(target)
		if _, err := b.run(t.Context(), plain); err == nil || !strings.Contains(err.Error(), "will not overwrite") {
			t.Errorf("%s: got %v", target, err)
		}
		b.expectFile(target, before)
	}
}

func TestRunsAndGCShareAStore(t *testing.T) {
	b := newBench(t, matrix)
	study := b.load()
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			for round := range 6 {
				if _, err := study.Run(t.Context(), pipeline.Options{Out: b.path("out"), Force: round%2 == 0}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		for range 10 {
			if _, _, err := pipeline.Collect(t.Context(), b.path("out"), time.Now(), false); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	b.expectFile("out/s/all/main.csv", matrixRows)
}

// inProcess is an executor that does each element itself.
type inProcess struct {
	bench    *bench
	mu       sync.Mutex
	elements int
}

func (e *inProcess) Elements(pieces int, _ bool) int { return min(pieces, 3) }

func (e *inProcess) Execute(ctx context.Context, batch pipeline.Batch) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for element := range batch.Elements {
		if err := pipeline.Work(ctx, e.bench.kinds(), batch.Dir, element); err != nil || !batch.Done(element) {
			return errors.Join(errors.New("no outcome"), err)
		}
		e.elements++
	}
	return nil
}

func TestExecutorGivesTheLocalResult(t *testing.T) {
	t.Setenv("STUDYRUNNER_OVERRIDES", "[]")
	b := newBench(t, matrix+"\tsquares: {kind: toy, input: all, square: true}")
	executor := &inProcess{bench: b}
	if _, err := b.run(t.Context(), pipeline.Options{Executor: executor}); err != nil {
		t.Fatal(err)
	}
	b.expectFile("out/s/all/main.csv", matrixRows)
	b.expectFile("out/s/squares/main.csv", "n\n100\n1\n400\n1\n100\n4\n400\n4\n")
	if executor.elements < 8 {
		t.Errorf("only %d elements went to the executor", executor.elements)
	}

	b.setStages("\ta: {kind: toy, matrix: {x: [1]}, fail: stage}")
	if _, err := b.run(t.Context(), pipeline.Options{Executor: executor}); err == nil || !strings.Contains(err.Error(), "broke") {
		t.Errorf("a worker's failure came back as %v", err)
	}
}

func TestLiveInstancesKeepTheirOwnResults(t *testing.T) {
	b := newBench(t, "\ta: {kind: live, matrix: {trial: [1, 2]}}\n\tb: {kind: live}")
	b.expect(plain, "a[trial=1]:ran a[trial=2]:ran b:ran")
	results, err := b.load().Survey(b.path("out"))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range results {
		if r.Manifest.Port(pipeline.Main) != b.results[r.Name].Manifest.Port(pipeline.Main) {
			t.Errorf("%s shows another's measurement", r.Name)
		}
	}
}

func TestStageThatReturnsTheCauseIsCancelled(t *testing.T) {
	b := newBench(t, "\ta: {kind: toy, fail: stage, hook: first}\n\tslow: {kind: toy, hook: wait}")
	waiting := make(chan struct{})
	b.hooks["first"] = func(ctx context.Context, _ int64) error { <-waiting; return ctx.Err() }
	b.hooks["wait"] = func(ctx context.Context, _ int64) error { close(waiting); <-ctx.Done(); return context.Cause(ctx) }
	if got, _ := b.run(t.Context(), pipeline.Options{Jobs: 2}); got != "a:failed slow:cancelled" {
		t.Fatal(got)
	}
}

func TestOnlyStopsAtAStoredFailedCheck(t *testing.T) {
	b := newBench(t, "\tgate: {kind: toy, fail: check}\n\tb: {kind: toy, after: gate}")
	only := pipeline.Options{Targets: []string{"b"}, Only: true}
	b.expect(only, "b:ran")
	_, _ = b.run(t.Context(), plain)
	if got, err := b.run(t.Context(), only); got != "b:failed" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestStaleInstancesStayUntilTheNewOnesAreThere(t *testing.T) {
	const stages = "\ta: {kind: toy, matrix: {x: VALUES}, file: '${x}'}"
	b := newBench(t, strings.Replace(stages, "VALUES", "[old]", 1))
	b.write("old", "1")
	b.write("new", "12")
	b.expect(plain, "a[x=old]:ran")
	if err := os.CopyFS(b.path("out/s/a/backup"), os.DirFS(b.path("out/s/a/x=old"))); err != nil {
		t.Fatal(err)
	}

	b.setStages(strings.Replace(stages, "VALUES", "[new, late]", 1))
	_, _ = b.run(t.Context(), pipeline.Options{KeepGoing: true})
	b.expectFile("out/s/a/x=old/main.csv", "n\n1\n")

	b.write("late", "123")
	b.expect(plain, "a[x=new]:cached a[x=late]:ran")
	b.expectFile("out/s/a/x=old/main.csv", "")
	b.expectFile("out/s/a/backup/main.csv", "n\n1\n")
}

func TestLockHoldsWhenOnlyMeasuredFiguresMove(t *testing.T) {
	b := newBench(t, `
	measured: {kind: live, copy_to: figures.csv}
	derived: {kind: toy, input: measured}
	reread: {kind: toy, file: figures.csv, after: measured}
	apart: {kind: toy, file: data}`)
	record := func(data string) *lock.Lock {
		b.write("data", data)
		study := b.load()
		results, err := study.Run(t.Context(), pipeline.Options{Out: b.path("out")})
		if err != nil {
			t.Fatal(err)
		}
		l, err := lock.New(study, results, lock.Measures{})
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	diff := lock.Compare(record("one"), record("other"), pipeline.Schemas(b.kinds()))
	if len(diff) != 1 || diff[0].Stage != "apart" {
		t.Errorf("got:\n%s", diff.Text())
	}
}
