package cli

import (
	"context"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/present/starter"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// questionFlags are those that size and init share, from which both make the same study.
type questionFlags struct {
	starter.Question
	trace    string
	load     *format.Options
	metrics  *metricsFlags
	settings map[string]*string
	prices   map[string]string
}

func addQuestionFlags(cmd *cobra.Command, formatFlag string) *questionFlags {
	q, flags := &questionFlags{Question: starter.DefaultQuestion(), settings: map[string]*string{}}, cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&q.Model, "model", q.Model, "a `model` that 'runner models' lists, a HuggingFace id, or a config.json")
	flags.StringSliceVar(&q.GPUs, "gpu", q.GPUs, "the `GPUs` to try, of those that 'runner gpus' lists")
	flags.StringVar(&q.trace, "trace", "", "a request trace, a fleet's saved metrics or a Prometheus URL, as a `file` or pattern")
	flags.Float64Var(&q.Rate, "rate", 0, "`requests` per second (default: the trace's own, or 20)")
	flags.IntVar(&q.InputTokens, "input-tokens", 0, "without a trace, the `tokens` of every prompt (default: varied, about 1200)")
	flags.IntVar(&q.OutputTokens, "output-tokens", 0, "without a trace, the `tokens` of every reply (default: varied, about 250)")
	flags.Float64Var(&q.TTFTMs, "ttft-ms", 0, "the limit on the time to the first token, in `ms` (default: 1000, and 1 more for every 4 input tokens)")
	flags.Float64Var(&q.TPOTMs, "tpot-ms", 0, "the limit on the time per output token, in `ms` (default 50)")
	flags.Float64Var(&q.Attainment, "attainment", q.Attainment, "the `share` of requests that must meet both limits")
	flags.Float64Var(&q.Confidence, "confidence", q.Confidence, "the least `likelihood` that the real fleet meets the SLO; 0.5 is the plain prediction")
	flags.StringToStringVar(&q.prices, "price", nil, "what a GPU costs you for an hour, as `gpu=price,...`")
	flags.StringVar(&q.PriceList, "prices", "", "a price list `file`: a table of gpu and price_per_hour, or SkyPilot's catalogue")
	usages := map[string]string{
		"engine": "the server (default vllm)", "quantization": "the weights' format (default: the checkpoint's own)", "kv_cache_dtype": "the KV cache's format",
	}
	for _, s := range fleet.Settings() {
		if usage, offered := usages[s.Column]; offered {
			q.settings[s.Column] = new(string)
			flags.Var(optionalChoice{q.settings[s.Column], s.Choices}, strings.ReplaceAll(s.Column, "_", "-"), usage)
		}
	}
	q.load, q.metrics = addLoadFlags(cmd, formatFlag), addMetricsFlags(cmd)
	return q
}

// check finds the mistakes that need no file to be read. The trace may also be the only argument.
func (q *questionFlags) check(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	if len(args) > 0 {
		if given("trace") {
			return usagef("give the trace once: as an argument, or with --trace")
		}
		q.trace = args[0]
	}
	if q.trace == "" && (len(args) > 0 || given("trace")) {
		return usagef("the trace's name is empty")
	}
	const most = 1e9
	for _, name := range []string{"rate", "input-tokens", "output-tokens", "ttft-ms", "tpot-ms"} {
		if v, _ := strconv.ParseFloat(cmd.Flag(name).Value.String(), 64); given(name) && !(v > 0 && v <= most) {
			return usagef("--%s must be above 0 and at most %.0f", name, most)
		}
	}
	switch {
	case !(q.Attainment > 0 && q.Attainment <= 1):
		return usagef("--attainment is a share above 0 and at most 1, such as 0.95")
	case !(q.Confidence >= 0.5 && q.Confidence < 1):
		return usagef("--confidence is a likelihood from 0.5 to below 1, such as 0.9")
	case q.trace != "" && (given("input-tokens") || given("output-tokens")):
		return usagef("a trace has its own lengths, so leave out --input-tokens and --output-tokens")
	case q.trace == "" && *q.metrics != metricsFlags{}:
		return usagef("the flags for metrics need --trace")
	case len(q.GPUs) == 0:
		return usagef("--gpu needs at least one GPU")
	}
	q.Settings = map[string]string{}
	for column, value := range q.settings {
		if *value != "" {
			q.Settings[column] = *value
		}
	}
	return q.checkGPUs()
}

func (q *questionFlags) checkGPUs() error {
	var names []string
	for _, name := range q.GPUs {
		gpu, err := catalog.FindGPU(catalog.GPUs(), strings.TrimSpace(name))
		if err != nil {
			return usagef("--gpu: %w", err)
		}
		if !slices.Contains(names, gpu.Name) {
			names = append(names, gpu.Name)
		}
	}
	q.GPUs, q.Prices = names, map[string]float64{}
	for _, name := range slices.Sorted(maps.Keys(q.prices)) {
		gpu, err := catalog.FindGPU(catalog.GPUs(), strings.TrimSpace(name))
		if err != nil {
			return usagef("--price: %w", err)
		}
		price, err := strconv.ParseFloat(strings.TrimSpace(q.prices[name]), 64)
		if err != nil || !(price > 0) || math.IsInf(price, 0) {
			return usagef("--price: that of %s must be a number above 0, not %q", gpu.Name, q.prices[name])
		}
		if !slices.Contains(names, gpu.Name) {
			return usagef("--price: %s is not among the GPUs to try; add it to --gpu", gpu.Name)
		}
		q.Prices[gpu.Name] = price
	}
	return nil
}

// target is where the study goes. It never replaces a file that the study reads.
func (q *questionFlags) target(path string, force bool) guard.Target {
	return guard.Target{Path: path, Role: guard.Spec, Force: force, Remedy: "pass --force", UsedAs: func(path string) string {
		for _, input := range q.inputs() {
			if sameFile(path, input.path) {
				return input.role
			}
		}
		return ""
	}}
}

type inputFile struct{ role, path string }

// inputs lists the files that the question reads. A flag that names none is reported when it is read.
func (q *questionFlags) inputs() []inputFile {
	files := []inputFile{{"the trace", q.trace}, {"the price list", q.PriceList}, {"the tokenizer", q.load.Tokenizer}}
	if source, err := catalog.Locate(q.Model, q.Model); err == nil && source.Config != "" {
		for _, path := range catalog.ConfigFiles(source.Config) {
			files = append(files, inputFile{"the model", path})
		}
	}
	if pattern, err := format.ParsePattern(filepath.ToSlash(q.trace)); err == nil {
		matches, _ := pattern.PlainFiles("")
		for _, match := range matches {
			files = append(files, inputFile{"the trace", match.Path})
		}
	}
	return files
}

// starterStudy reads the model and the trace, and returns the study for a file at path.
func (a *app) starterStudy(ctx context.Context, q *questionFlags, path string) (*starter.Study, error) {
	question := q.Question
	source, err := catalog.Locate(q.Model, q.Model)
	if err != nil {
		return nil, usagef("--model: %w", err)
	}
	model, err := source.Load()
	if err != nil {
		return nil, err
	}
	question.MaxTokens, question.PriceList = model.MaxTokens, seenFrom(path, q.PriceList)
	if _, err := os.Stat(q.Model); err == nil && source.Config != "" {
		question.Model = seenFrom(path, q.Model)
	}
	var trace *starter.Trace
	if q.trace != "" {
		trace, err = a.starterTrace(ctx, q.trace, q.load, q.metrics)
		if err != nil {
			return nil, err
		}
		trace.Options.Tokenizer = seenFrom(path, trace.Options.Tokenizer)
		if !isURL(trace.Path) {
			trace.Path = seenFrom(path, trace.Path)
		}
	}
	study, err := starter.Write(ctx, trace, question)
	if err == nil && study.Warning != "" {
		a.warnf("warning: %s", study.Warning)
	}
	return study, err
}

// seenFrom returns a path of the command line as a spec must give it, which is from its own folder.
func seenFrom(spec, path string) string {
	if path == "" || filepath.IsAbs(path) || filepath.Dir(spec) == "." {
		return filepath.ToSlash(path)
	}
	folder, _ := filepath.Abs(filepath.Dir(spec))
	absolute, _ := filepath.Abs(path)
	if relative, err := filepath.Rel(folder, absolute); err == nil {
		return filepath.ToSlash(relative)
	}
	return filepath.ToSlash(absolute)
}
