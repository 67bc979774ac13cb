// Command bench times every kind, format and command through the real runner, on seeded inputs of its own,
// and prints a Markdown table. Each case also runs at a tenth of its size, which gives its growth.
//
//	go run ./cmd/bench
//	go run ./cmd/bench -run 'join|select' -scale 0.1
//
// The cases are in cases.go, and the files that they read in inputs.go.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"
)

// minSize keeps a scaled-down case large enough to be valid.
const minSize = 20

// options are the command's flags.
type options struct {
	pattern string
	scale   float64
	runs    int
	dir     string
}

func main() {
	var o options
	flag.StringVar(&o.pattern, "run", "", "time only the cases whose names match this `regexp`")
	flag.Float64Var(&o.scale, "scale", 1, "multiply every size by this `factor`")
	flag.IntVar(&o.runs, "runs", 3, "report the fastest of this many runs")
	flag.StringVar(&o.dir, "keep", "", "keep the runner, inputs and specs in this `folder`, for profiling or for timing a peer")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := benchmark(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func benchmark(ctx context.Context, o options, w io.Writer) error {
	chosen, err := regexp.Compile(o.pattern)
	if err != nil {
		return err
	}
	if o.dir == "" {
		o.dir, err = os.MkdirTemp("", "bench")
		if err != nil {
			return err
		}
		defer os.RemoveAll(o.dir)
	}
	b, err := newBench(ctx, o.dir, o.runs)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "%s/%s, %d cores, %s. Growth is from a tenth of the size.\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	fmt.Fprintln(w, "| Case | Size | Wall s | CPU s | Peak MB | Per CPU-second | Growth: wall | CPU | memory |\n|---|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, c := range cases() {
		if !chosen.MatchString(c.name) {
			continue
		}
		row, err := b.row(ctx, c, max(minSize, int(float64(c.size)*o.scale)))
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		fmt.Fprintln(w, row)
	}
	return nil
}

// newBench builds the runner in dir.
func newBench(ctx context.Context, dir string, runs int) (*bench, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	b := &bench{dir: dir, runner: filepath.Join(dir, program), runs: runs}
	build := exec.CommandContext(ctx, "go", "build", "-o", b.runner, "github.com/studyrunner/studyrunner/cmd/runner")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the runner: %w\n%s", err, output)
	}
	return b, nil
}

// row times a case at a size and at a tenth of it, and gives its line of the table.
func (b *bench) row(ctx context.Context, c scenario, size int) (string, error) {
	full, err := b.measure(ctx, c, size)
	if err != nil {
		return "", err
	}
	extent, rate, growth := "", "", " | | "
	if c.size > 0 {
		extent = humanize.Comma(int64(size)) + " " + c.unit
		if full.inputBytes >= 1e6 {
			extent += ", " + humanize.Bytes(uint64(full.inputBytes))
		}
		rate = humanize.Comma(int64(float64(size) / max(full.cpu, time.Millisecond).Seconds()))
	}
	if c.size > 0 && size >= 10*minSize {
		tenth, err := b.measure(ctx, c, size/10)
		if err != nil {
			return "", err
		}
		growth = ratio(full.wall, tenth.wall) + " | " + ratio(full.cpu, tenth.cpu) + " | " + ratio(full.peakBytes, tenth.peakBytes)
	}
	return fmt.Sprintf("| %s | %s | %.3f | %.3f | %s | %s | %s |",
		c.name, extent, full.wall.Seconds(), full.cpu.Seconds(), ratio(full.peakBytes, 1e6), rate, growth), nil
}

// ratio is empty where the system gives no figure.
func ratio[T ~int64](a, b T) string {
	if a == 0 || b == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f", float64(a)/float64(b))
}
