package benchmarks

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// SplitwiseSim writes each run to SEED/START_STATE/TRACE/X_Y/MODEL/SCHEDULER/.
// X counts A100 servers, or power-capped H100s, and Y counts H100 servers.
var splitwiseLayout = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|/)((?:(\d{1,9})/)?(baseline|splitwise(hhcap)?_(\d{1,9})_(\d{1,9}))/([^/]+)/(\d{1,9})_(\d{1,9})/([^/]+)/([^/]+))` +
		`(?:/summary\.csv|/request_nodes\.csv|/detailed/(\d+)\.csv|/instances/(\d+)/\d+\.csv)?$`)
})

// A splitwiseRun is what a path in the tree says of its run.
type splitwiseRun struct {
	config, system, trace, model, scheduler string
	seed                                    number
	a100, capped, h100                      int // servers of each type
	prompt, token                           int // servers in each pool; a baseline's are all in prompt
	tokenFirst                              bool
}

// parseSplitwisePath reads the path of a run's folder or of one of its files.
func parseSplitwisePath(file string) (r splitwiseRun, ok bool) {
	absolute, _ := filepath.Abs(file) // fails only without a working directory, and then nothing matches
	m := splitwiseLayout().FindStringSubmatch(filepath.ToSlash(absolute))
	if m == nil {
		return r, false
	}
	count := func(group int) int { n, _ := strconv.Atoi(m[group]); return n }
	r = splitwiseRun{config: m[1], trace: m[7], model: m[10], scheduler: m[11], a100: count(8), h100: count(9), prompt: count(5), token: count(6)}
	if m[2] != "" {
		r.seed = num(count(2))
	}
	if application := count(12) + count(13); application > 0 {
		r.config += "#" + strconv.Itoa(application)
	}
	switch {
	case m[3] == "baseline":
		r.system, r.prompt = "Baseline-mixed", r.a100+r.h100
		if r.h100 == 0 {
			r.system = "Baseline-A100"
		} else if r.a100 == 0 {
			r.system = "Baseline-H100"
		}
	case m[4] != "":
		r.system, r.capped, r.a100 = "Splitwise-HHcap", r.a100, 0
		r.prompt, r.token, r.tokenFirst = r.h100, r.capped, true
	case r.h100 == 0:
		r.system = "Splitwise-AA"
	case r.a100 == 0:
		r.system = "Splitwise-HH"
	default:
		r.system, r.prompt, r.token, r.tokenFirst = "Splitwise-HA", r.h100, r.a100, true
	}
	return r, true
}

// load cuts a trace's name, such as rr_conv_70, at its first number.
func (r splitwiseRun) load() (workload string, rate number) {
	parts := strings.Split(r.trace, "_")
	for i, part := range parts {
		if rate, ok := cell.Float([]byte(part)); ok {
			return strings.Join(parts[:i], "_"), num(rate)
		}
	}
	return r.trace, number{}
}

func (r splitwiseRun) settings() table.Record {
	workload, _ := r.load()
	return table.Record{
		{Name: "system", Value: table.StringValue(r.system)},
		{Name: "trace", Value: table.StringValue(r.trace)},
		{Name: "workload", Value: table.StringValue(workload)},
		{Name: "prompt_servers", Value: table.IntValue(r.prompt)},
		{Name: "token_servers", Value: table.IntValue(r.token)},
		{Name: "servers", Value: table.IntValue(r.a100 + r.capped + r.h100)},
		{Name: "a100_servers", Value: table.IntValue(r.a100)},
		{Name: "h100_servers", Value: table.IntValue(r.h100)},
		{Name: "capped_h100_servers", Value: table.IntValue(r.capped)},
		{Name: "scheduler", Value: table.StringValue(r.scheduler)},
		{Name: "seed", Value: r.seed.intCell()},
	}
}

// pool returns the pool that a server starts in.
func (r splitwiseRun) pool(server int) string {
	switch {
	case r.token == 0:
		return "mixed"
	case r.tokenFirst && server >= r.token, !r.tokenFirst && server < r.prompt:
		return "prefill"
	}
	return "decode"
}

// TreeLabel returns the part of a file's path that Read takes columns from, or "".
func TreeLabel(file string) string {
	if !strings.HasSuffix(file, ".csv") {
		return ""
	}
	r, _ := parseSplitwisePath(file)
	return r.config
}

// The parts of a SplitwiseSim results tree.
const (
	PartResults    = "results"
	PartJobs       = "jobs"
	PartIterations = "iterations"
)

// maxNamedMissing is how many missing files an error names.
const maxNamedMissing = 20

// TreeFiles lists the files that hold one part of the SplitwiseSim runs in or
// under a folder. If a run lacks one, the error names it.
func TreeFiles(dir, part string) ([]string, error) {
	var files, missing []string
	need := func(name string) (exists bool) {
		_, err := os.Stat(name)
		if err != nil {
			missing = append(missing, name)
		}
		return err == nil
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") && name != "." {
			return err
		}
		folder := filepath.Join(dir, name)
		r, ok := parseSplitwisePath(folder)
		if !ok {
			return nil
		}
		need(filepath.Join(folder, "summary.csv"))
		for _, name := range r.files(folder, part) {
			name = filepath.Join(folder, name)
			if need(name) {
				files = append(files, name)
			}
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil // a link, which the walk does not enter
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("listing %s: %w", dir, err)
	case len(missing) > 0:
		message := "the SplitwiseSim results are incomplete; missing:\n  " + strings.Join(missing[:min(len(missing), maxNamedMissing)], "\n  ")
		if len(missing) > maxNamedMissing {
			message += fmt.Sprintf("\n  and %d more", len(missing)-maxNamedMissing)
		}
		if part == PartIterations {
			message += "\nSplitwiseSim writes instances/ only with debug=True"
		}
		return nil, errors.New(message)
	case len(files) == 0:
		return nil, fmt.Errorf("%s is a folder, and holds no SplitwiseSim run (START_STATE/TRACE/X_Y/MODEL/SCHEDULER); to load its files, use a pattern such as %s",
			dir, filepath.Join(dir, "*.json"))
	}
	return files, nil
}

// maxTreeServers bounds the files that a folder's name can promise.
const maxTreeServers = 100_000

// files returns the names that a run should have for a part.
func (r splitwiseRun) files(folder, part string) (names []string) {
	switch part {
	case PartJobs:
		return []string{"request_nodes.csv"}
	case PartIterations:
		if _, err := os.Stat(filepath.Join(folder, "instances")); err != nil {
			return []string{"instances"}
		}
		for server := range min(r.a100+r.capped+r.h100, maxTreeServers) {
			names = append(names, path.Join("instances", "0", strconv.Itoa(server)+".csv"))
		}
		return names
	}
	// A file for each application, of which there is at least the first.
	names, _ = fs.Glob(os.DirFS(folder), "detailed/[0-9]*.csv")
	names = slices.DeleteFunc(names, func(name string) bool { // such as 0_alloc.csv, which holds utilisations
		return strings.TrimLeft(path.Base(name), "0123456789") != ".csv"
	})
	if !slices.Contains(names, "detailed/0.csv") {
		names = append(names, "detailed/0.csv")
	}
	return names
}
