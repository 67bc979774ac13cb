package benchmarks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
)

// aiperfHeader finds the first table's header, and captures its separator.
var aiperfHeader = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|[\r\n])[" ]*metric[" ]*([,;\t])[" ]*avg\b`)
})

func isAIPerfCSV(f *tabular.File) bool {
	return f.Syntax == tabular.CSV && bytes.Contains(bytes.ToLower(f.Head), []byte("request latency (")) && aiperfHeader().Match(f.Head)
}

// readAIPerfCSV reads two tables, of distributions and of totals, each under a
// header that starts with Metric. No reader of single tables can.
func readAIPerfCSV(_ context.Context, f *tabular.File) ([]*run, error) {
	text, err := source.ReadAll(f.Path)
	if err != nil {
		return nil, err
	}
	if !bytes.ContainsRune(text, '\n') {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	var s aiperfSummary
	byTitle := map[string]*aiperfMetric{
		"time to first token": &s.TTFT, "inter token latency": &s.ITL, "inter chunk latency": &s.Gaps, "request latency": &s.Latency,
		"request count": &s.Completed, "error request count": &s.Failed, "benchmark duration": &s.Duration,
		"total input sequence length": &s.InputSum, "total output sequence length": &s.OutputSum,
		"request throughput": &s.RequestsPerS, "output token throughput": &s.TokensPerS, "goodput": &s.Goodput,
	}
	rows := csv.NewReader(bytes.NewReader(text))
	rows.Comma, rows.FieldsPerRecord, rows.LazyQuotes = rune(aiperfHeader().FindSubmatch(f.Head)[1][0]), -1, true
	decimal := cell.EitherMark
	if rows.Comma == ',' {
		decimal = cell.Point
	}
	var header []string
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, source.Errorf(f.Path, 0, "%w", err)
		}
		for i := range row {
			row[i] = strings.ToLower(strings.TrimSpace(row[i]))
		}
		title, unit, _ := strings.Cut(strings.TrimSuffix(row[0], ")"), " (")
		if title == "metric" {
			header = withoutEmptyEnd(row)
		}
		m := byTitle[title]
		if m == nil {
			continue
		}
		if len(row) < len(header) || header != nil && len(withoutEmptyEnd(row)) > len(header) {
			line, _ := rows.FieldPos(0)
			return nil, source.Errorf(f.Path, line, "the row has %s, but the header has %d", readable.Count(len(row), "cell"), len(header))
		}
		m.Unit = unit
		for i, name := range header {
			figure := map[string]*number{"avg": &m.Avg, "value": &m.Avg, "p50": &m.P50, "p90": &m.P90, "p95": &m.P95, "p99": &m.P99}[name]
			if figure == nil || row[i] == "" || row[i] == "n/a" {
				continue
			}
			value, err := cmp.Or(cell.MarkOf([]byte(row[i])), decimal).Number([]byte(row[i]))
			if err != nil {
				line, _ := rows.FieldPos(i)
				return nil, source.Errorf(f.Path, line, "column %s: %q %w", name, row[i], err)
			}
			*figure = num(value)
		}
	}
	r, err := s.run()
	if err != nil {
		return nil, source.Errorf(f.Path, 0, "%w", err)
	}
	return []*run{r}, nil
}

// withoutEmptyEnd drops the cells with which a spreadsheet pads a row.
func withoutEmptyEnd(row []string) []string {
	for len(row) > 0 && row[len(row)-1] == "" {
		row = row[:len(row)-1]
	}
	return row
}
