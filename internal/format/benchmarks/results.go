// Package benchmarks reads the reports of benchmark tools and simulators into the
// results and outcomes shapes.
//
// Each tool has a file that turns its report into runs. A run keeps the tool's
// own figures, which become the reported_* columns, apart from its requests;
// row.go then derives our figures in one way for every tool. A figure that
// cannot be had under our definitions is null. Start here, then read run.go.
package benchmarks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// MaxRuns bounds the runs in one file, each of which takes a few kilobytes.
const MaxRuns = 100_000

var errTooManyRuns = fmt.Errorf("the file has more runs than the limit of %d", MaxRuns)

// Options say what to make of a file.
type Options struct {
	// Detail asks for a row per request rather than per run.
	Detail bool
	// Name tells the file from others that are loaded with it, and names its configs.
	Name string
	// TimeUnit, if set, is that of the latencies in a format that only implies one.
	TimeUnit time.Duration
}

// A format has either runs or, if it is a log of something else, rows.
type format struct {
	name   string
	detect func(*tabular.File) bool
	runs   func(context.Context, *tabular.File) ([]*run, error)
	rows   func(context.Context, *tabular.File, Options) (*table.Table, []string, error)
}

func has(columns ...string) func(*tabular.File) bool {
	return func(f *tabular.File) bool { return f.Has(columns...) }
}

func hasKeys(keys ...string) func(*tabular.File) bool {
	return func(f *tabular.File) bool { return f.Syntax == tabular.JSON && f.Has(keys...) }
}

// blisTrace is a workload too, and so is read here only when asked.
const blisTrace = "blis-requests"

var formats = sync.OnceValue(func() []format {
	return []format{
		{name: "sglang", detect: hasKeys("total_output_tokens_retokenized", "completed"), runs: eachRecord(readSGLang)},
		{name: "vllm", detect: hasKeys("model_id", "num_prompts", "completed"), runs: eachRecord(readVLLM)},
		{name: "guidellm", detect: hasKeys("benchmarks"), runs: readGuideLLM},
		{name: "inference-perf", detect: hasKeys("load_summary", "successes", "failures"), runs: eachRecord(readInferencePerf)},
		{name: "inference-perf-requests", detect: hasKeys("start_time", "end_time", "info", "error"), runs: readInferencePerfRequests},
		{name: "aiperf", detect: isAIPerf, runs: eachRecord(readAIPerf)},
		{name: "aiperf-csv", detect: isAIPerfCSV, runs: readAIPerfCSV},
		{name: "aiperf-requests", detect: isAIPerfRequests, runs: readAIPerfRequests},
		{name: "llmperf", detect: hasKeys("results_num_requests_started"), runs: eachRecord(readLLMPerf)},
		{name: "llmperf-requests", detect: has("error_code", "ttft_s", "end_to_end_latency_s", "number_output_tokens"), runs: readLLMPerfRequests},
		{name: "genai-bench", detect: hasKeys("aggregated_metrics", "individual_request_metrics"), runs: eachRecord(readGenAIBench)},
		{name: "vidur-requests", detect: has("Request Id", "request_e2e_time", "prefill_e2e_time"), runs: readVidur},
		{name: "blis-results", detect: isBLIS, runs: readBLIS},
		{name: "blis-replay", detect: hasKeys("ttft_us", "e2e_us"), runs: readBLISReplay},
		{name: blisTrace, detect: has("client_id", "arrival_time_us", "first_chunk_time_us", "last_chunk_time_us"), runs: readBLISTrace},
		{name: "splitwise-summary", detect: has("response_times_mean", "ttft_times_mean"), runs: readSplitwiseSummary},
		{name: "splitwise-requests", detect: has("request_ids", "response_times", "ttft_times"), runs: readSplitwiseRequests},
		{name: "splitwise-jobs", detect: has("node_type", "runner", "completion_timestamp"), rows: readSplitwiseJobs},
		{name: "splitwise-iterations", detect: has("iteration_start", "num_contiguous_iterations"), rows: readSplitwiseIterations},
		{name: console, detect: isConsole, runs: readConsole},
	}
})

// Formats returns the names that Read takes.
func Formats() (names []string) {
	for _, f := range formats() {
		names = append(names, f.name)
	}
	return names
}

// Detect recognises a tool's report. detail is that of the Options.
func Detect(f *tabular.File, detail bool) (name string, ok bool) {
	for _, candidate := range formats() {
		if (detail || candidate.name != blisTrace) && candidate.detect(f) {
			return candidate.name, true
		}
	}
	return "", false
}

// Read returns a row for each run in a file, or for each request. Its warnings
// do not name the file, so that those of many files can be merged.
func Read(ctx context.Context, f *tabular.File, name string, options Options) (*table.Table, []string, error) {
	all := formats()
	at := slices.IndexFunc(all, func(f format) bool { return f.name == name })
	if at < 0 || name != console && !all[at].detect(f) {
		return nil, nil, source.Errorf(f.Path, 0, "is not in the format %s", name)
	}
	if all[at].rows != nil {
		return all[at].rows(ctx, f, options)
	}
	runs, err := all[at].runs(ctx, f)
	if err != nil {
		return nil, nil, err
	}
	if len(runs) == 0 {
		return nil, nil, source.Errorf(f.Path, 0, "holds no runs")
	}

	var rows table.Builder
	var details []*table.Table
	var warnings []string
	for i, r := range runs {
		if r.config == "" {
			r.config = options.Name
		}
		if len(runs) > 1 {
			r.config += "#" + strconv.Itoa(i)
		}
		if err := cmp.Or(r.settleUnit(options.TimeUnit), r.check()); err != nil {
			return nil, nil, source.Errorf(f.Path, r.line, "%w", err)
		}
		switch {
		case !options.Detail:
			err = r.checkHasLatency()
			if err == nil {
				err = rows.Add(r.row(name, options.Name, i))
			}
		case len(r.requests) == 0:
			return nil, nil, source.Errorf(f.Path, r.line, "has no per-request figures for `detail: true`%s", r.detailHint)
		default:
			err = r.checkHasLatency()
			details = append(details, r.outcomesTable())
		}
		if err != nil {
			return nil, nil, source.Errorf(f.Path, r.line, "%w", err)
		}
		for _, warning := range r.warnings {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	if !options.Detail {
		return rows.Table(), warnings, nil
	}
	t, err := table.Concat(details...)
	return t, warnings, err
}

// eachRecord reads a file that has a run in each JSON record.
func eachRecord(read func(jsonscan.Record) (*run, error)) func(context.Context, *tabular.File) ([]*run, error) {
	return func(ctx context.Context, f *tabular.File) (runs []*run, err error) {
		for record, err := range f.Records(ctx) {
			if err != nil {
				return nil, err
			}
			if len(runs) == MaxRuns {
				return nil, record.Errorf("%w", errTooManyRuns)
			}
			r, err := read(record)
			if err != nil {
				return nil, err
			}
			r.line = record.Line
			runs = append(runs, r)
		}
		return runs, nil
	}
}

// decodeEach decodes each JSON record of a file as a T. An error from use gets the record's place.
func decodeEach[T any](ctx context.Context, f *tabular.File, use func(*T) error) error {
	for record, err := range f.Records(ctx) {
		if err != nil {
			return err
		}
		var value T
		if err := record.DecodeBounded(&value); err != nil {
			return err
		}
		if err := use(&value); err != nil {
			return record.Errorf("%w", err)
		}
	}
	return nil
}
