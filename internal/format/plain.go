package format

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/internal/format/trace"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const asItIs = "to take it as it is, set format: table"

// readPlain reads a file of no known format. Unless the user asked for a table, it must look like one.
func readPlain(ctx context.Context, f *tabular.File, options Options) (trace.Part, error) {
	if options.Format != Plain {
		if err := refuseText(f, options.Format); err != nil {
			return trace.Part{}, err
		}
	}
	var renamed []tabular.Column
	for _, ours := range slices.Sorted(maps.Keys(options.Columns)) {
		if err := f.Need(options.Columns[ours]); err != nil {
			return trace.Part{}, err
		}
		renamed = append(renamed, tabular.Column{Name: options.Columns[ours], As: ours})
	}
	result, err := f.Read(ctx, renamed...)
	if err != nil {
		return trace.Part{}, err
	}
	if options.Format != Plain && len(renamed) == 0 && f.Syntax == tabular.JSON {
		if err := refuseDocument(f.Path, result.Table); err != nil {
			return trace.Part{}, err
		}
	}
	if format, lacks, ok := trace.Resembles(f); ok && options.Format != Plain {
		result.Warnings = append(result.Warnings, fmt.Sprintf("%s: read as a plain table: it lacks the column %q of the %s format", f.Path, lacks, format))
	} else if options.TimeUnit != "" || options.Columns["arrival_s"] != "" {
		result.Warnings = append(result.Warnings, f.Path+": read as a plain table, with times as written: a trace needs input_tokens and output_tokens")
	}
	return trace.Part{Table: result.Table, Warnings: result.Warnings}, nil
}

// prometheusLine matches a line of the text exposition format: a metric's type, or a sample with labels or
// with an engine's prefix.
var prometheusLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(# TYPE [\w:]+ (counter|gauge|histogram|summary|untyped)|([\w:]+\{\w+=".*\}|(vllm|sglang):\w+) [-+\dN])`)
})

// ErrMetrics is the end of the error for a file of Prometheus's metrics.
var ErrMetrics = errors.New("holds no requests; the kind observe reads it")

// refuseText turns away metrics and free text, which would pass for CSV.
func refuseText(f *tabular.File, stated string) error {
	const looked = 4 << 10
	start := f.Head[:min(len(f.Head), looked)]
	switch {
	case f.Syntax == tabular.CSV && prometheusLine().Match(start):
		return source.Errorf(f.Path, 0, "is a Prometheus scrape, which %w", ErrMetrics)
	case f.Syntax == tabular.JSON && f.Has("status", "data") && bytes.Contains(start, []byte(`"resultType"`)):
		return source.Errorf(f.Path, 0, "is the reply to a Prometheus query, which %w", ErrMetrics)
	case stated != "csv" && stated != "tsv" && f.IsFreeText():
		return source.Errorf(f.Path, 0, "looks like a log or console output, and has no report in a known format; %s", asItIs)
	}
	return nil
}

// refuseDocument turns away JSON whose content is all inside its cells: a lone record around a list of
// objects, or records of nothing but nested values.
func refuseDocument(path string, t *table.Table) error {
	if t.Len() == 0 {
		return nil
	}
	nested := 0
	for _, cell := range t.Record(0) {
		value := []byte(cell.Value.Str)
		isObject, isList := bytes.HasPrefix(value, []byte{'{'}), jsonscan.IsListOfObjects(value)
		if !isObject && !isList && !bytes.HasPrefix(value, []byte{'['}) {
			continue
		}
		nested++
		name := cell.Name
		if isObject {
			if lists := jsonscan.Lists(value); lists != nil {
				name, isList = name+"."+strings.Join(lists[0].Keys, "."), true
			}
		}
		if isList && (t.Len() == 1 || len(t.Columns()) == 1) {
			return source.Errorf(path, 0, "is nested JSON in no known format; for a row from each item of its list, map their keys, as in columns: {input_tokens: %s.KEY}; %s", name, asItIs)
		}
	}
	if nested == len(t.Columns()) {
		return source.Errorf(path, 0, "is nested JSON in no known format; pick its values, as in columns: {input_tokens: %s.KEY}; %s", t.Names()[0], asItIs)
	}
	return nil
}
