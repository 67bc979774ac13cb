// Package format loads the files that users have, and exports tables for other tools.
//
// [Load] recognises each file and hands it to the package for its family; [Export] does the reverse.
// Below those, tabular reads a file's syntax with csvscan and jsonscan, cell parses single values, and
// source turns bytes into text.
package format

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/format/benchmarks"
	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/chat"
	"github.com/studyrunner/studyrunner/internal/format/settings"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/internal/format/trace"
	"github.com/studyrunner/studyrunner/internal/traffic/tokenizer"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Plain is the format of a table that is taken as it is.
const Plain = "table"

// Options are those of the load kind, whose schema describes them. The zero value recognises the format.
type Options struct {
	Format      string            `json:"format"`
	Columns     map[string]string `json:"columns"`
	TimeUnit    string            `json:"time_unit"`
	BlockTokens int               `json:"block_tokens"`
	Prompts     string            `json:"prompts"`
	Decimal     string            `json:"decimal"`
	DateOrder   string            `json:"date_order"`
	DropBadRows bool              `json:"drop_bad_rows"`
	KeepFailed  bool              `json:"keep_failed"`
	Detail      bool              `json:"detail"`
	Part        string            `json:"part"`

	Tokenizer     string  `json:"tokenizer"` // a path that the process can open
	CharsPerToken float64 `json:"chars_per_token"`
	Turns         string  `json:"turns"`
	SpecialTokens bool    `json:"special_tokens"`
	TokenIDs      bool    `json:"token_ids"`
}

// Loaded is what Load understood.
type Loaded struct {
	Table    *table.Table
	Formats  []string // of the files, each once
	Files    int
	IsTrace  bool
	Sorted   bool // the requests were not in order of arrival
	Warnings []string
}

// LoadPath loads the file, or the files of the [Pattern], at path.
func LoadPath(ctx context.Context, path string, options Options) (*Loaded, error) {
	pattern, err := ParsePattern(filepath.ToSlash(path))
	if err != nil {
		return nil, err
	}
	files, err := pattern.Files("", options)
	if err != nil {
		return nil, err
	}
	return Load(ctx, files, options)
}

// loadedFile is one file's rows, not yet joined with the others'.
type loadedFile struct {
	trace.Part
	format  string
	isTrace bool
}

// Load reads files into one table, with their captures as columns. Traces are merged by arrival.
func Load(ctx context.Context, files []Match, options Options) (*Loaded, error) {
	chatOptions, err := options.chat()
	if err != nil {
		return nil, err
	}
	read := make([]loadedFile, len(files))
	// Thousands of one-row tables take far more memory apart than together.
	group := min(1+len(files)/256, 64)
	err = parallel.For((len(files)+group-1)/group, func(g int) (err error) {
		from, to := g*group, min((g+1)*group, len(files))
		for i := from; i < to; i++ {
			read[i], err = loadFile(ctx, files[i], options, chatOptions)
			if err != nil {
				return err
			}
			if err := cmp.Or(read[i].addCaptures(files[i]), ctx.Err()); err != nil {
				return err
			}
		}
		joinEarly(read[from:to])
		return nil
	})
	if err != nil {
		return nil, err
	}
	loaded := &Loaded{Files: len(files), IsTrace: read[0].isTrace, Warnings: mergeWarnings(files, read)}
	parts, tables := make([]trace.Part, len(files)), make([]*table.Table, len(files))
	for i, file := range read {
		if file.isTrace != loaded.IsTrace {
			return nil, fmt.Errorf("%s has the format %s, which does not go with the format %s of %s", files[i].Path, file.format, read[0].format, files[0].Path)
		}
		if !slices.Contains(loaded.Formats, file.format) {
			loaded.Formats = append(loaded.Formats, file.format)
		}
		parts[i], tables[i] = file.Part, file.Table
	}
	if loaded.IsTrace {
		var whole trace.Assembled
		whole, err = trace.Assemble(parts...)
		loaded.Table, loaded.Sorted, loaded.Warnings = whole.Table, whole.Sorted, append(loaded.Warnings, whole.Warnings...)
	} else {
		loaded.Table, err = table.Concat(tables...)
	}
	if err != nil && len(files) > 1 {
		return nil, fmt.Errorf("joining %s with the other files: %w", files[0].Path, err)
	} else if err != nil {
		return nil, &source.Error{Path: files[0].Path, Err: err}
	}
	if loaded.IsTrace {
		loaded.Warnings = append(loaded.Warnings, emptyReplies(loaded.Table)...)
	}
	return loaded, nil
}

// joinEarly moves the files' rows into the first one's table, unless they are traces or do not fit together.
func joinEarly(files []loadedFile) {
	var tables []*table.Table
	for _, file := range files {
		if file.isTrace {
			return
		}
		tables = append(tables, file.Table)
	}
	if joined, err := table.Concat(tables...); err == nil {
		for i := range files {
			files[i].Table = table.New()
		}
		files[0].Table = joined
	}
}

func loadFile(ctx context.Context, match Match, options Options, chatOptions chat.Options) (loadedFile, error) {
	if options.Format == settings.Format || settings.Detect(match.Path) {
		file := loadedFile{format: settings.Format}
		var err error
		file.Table, err = settings.Read(match.Path)
		if err == nil {
			err = file.rename(match.Path, options.Columns)
		}
		return file, err
	}
	f, err := tabular.Open(match.Path, options.tabular())
	if err != nil {
		return loadedFile{}, err
	}
	file := loadedFile{format: options.Format}
	isAuto := file.format == "" || slices.Contains(syntaxes(), file.format)
	if isAuto {
		file.format = detect(f, options)
	}
	if file.format == Plain || trace.HasRows(file.format) {
		_, hasTraceColumns := trace.Detect(f, options.Columns)
		f, options.Columns, err = unnest(ctx, f, options.Columns, options.Format != Plain && !hasTraceColumns)
		if err != nil {
			return loadedFile{}, err
		}
		if isAuto && f.IsUnnested() {
			file.format = detectRows(f, options)
		}
	}
	switch {
	case slices.Contains(trace.Formats(), file.format):
		file.isTrace = true
		file.Part, err = trace.Read(ctx, f, file.format, trace.Options{
			Columns: options.Columns, TimeUnit: options.timeUnit(), BlockTokens: options.BlockTokens,
			Prompts: trace.Prompts(options.Prompts), DropBadRows: options.DropBadRows, KeepFailed: options.KeepFailed,
		})
	case slices.Contains(benchmarks.Formats(), file.format):
		file.Table, file.Warnings, err = benchmarks.Read(ctx, f, file.format, benchmarks.Options{Detail: options.Detail, Name: match.Name, TimeUnit: options.timeUnit()})
		if err == nil {
			err = file.rename(f.Path, options.Columns)
		}
	case slices.Contains(chat.Formats(), file.format):
		file.isTrace = true
		file.Table, file.Warnings, err = chat.Read(ctx, f, file.format, chatOptions)
		if err == nil {
			err = file.rename(f.Path, options.Columns)
		}
	case file.format == Plain:
		file.Part, err = readPlain(ctx, f, options)
	default:
		err = fmt.Errorf("no format %q", file.format)
	}
	return file, err
}

// syntaxes are the formats that say nothing of the columns. A file's content shows its syntax anyway.
func syntaxes() []string { return []string{"auto", "csv", "tsv", "json", "jsonl", "parquet"} }

func detect(f *tabular.File, options Options) string {
	if format, ok := benchmarks.Detect(f, options.Detail); ok && options.Columns["input_tokens"] == "" {
		return format
	}
	format, isTrace := trace.Detect(f, options.Columns)
	// The outcomes of several configs are no single trace, and the lengths beside mean latencies are means too.
	isMeasured := f.Has("config", "status") || f.Has("ttft_ms_mean") || f.Has("tpot_ms_mean") || f.Has("e2e_ms_mean")
	if isTrace && (format != trace.Own || options.Columns != nil || !isMeasured) {
		return format
	}
	if format, ok := chat.Detect(f); ok {
		return format
	}
	return Plain
}

// detectRows recognises the items of a list, which are requests or a plain table.
func detectRows(f *tabular.File, options Options) string {
	if format, ok := trace.Detect(f, options.Columns); ok {
		return format
	}
	return Plain
}

func (o Options) tabular() tabular.Options {
	options := tabular.Options{DateOrder: cell.DateOrder(o.DateOrder), DropBadRows: o.DropBadRows}
	if o.Decimal != "" {
		options.Decimal = cell.Decimal(o.Decimal[0])
	}
	options.IsHeader = func(f *tabular.File) bool {
		_, isTrace := trace.Detect(f, nil)
		_, isResults := benchmarks.Detect(f, false)
		return isTrace || isResults || len(o.Columns) > 0 && f.Has(slices.Collect(maps.Values(o.Columns))...)
	}
	return options
}

func (o Options) chat() (chat.Options, error) {
	options := chat.Options{
		CharsPerToken: o.CharsPerToken, AllTurns: o.Turns == "all", SpecialTokens: o.SpecialTokens, TokenIDs: o.TokenIDs,
		TimeUnit: o.timeUnit(), DropBadRows: o.DropBadRows,
	}
	if o.Tokenizer == "" {
		return options, nil
	}
	text, err := source.ReadAll(o.Tokenizer)
	if err != nil {
		return options, err
	}
	options.Tokenizer, err = tokenizer.Parse(text)
	if err != nil {
		return options, &source.Error{Path: o.Tokenizer, Err: err}
	}
	return options, nil
}

func (o Options) timeUnit() time.Duration {
	return map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}[o.TimeUnit]
}

// rename applies the option columns to a table that a reader has already given its own names.
func (f *loadedFile) rename(path string, columns map[string]string) error {
	var renamed []*table.Column
	for _, ours := range slices.Sorted(maps.Keys(columns)) {
		c, err := f.Table.Need(columns[ours])
		if err != nil {
			return &source.Error{Path: path, Err: err}
		}
		renamed = append(renamed, c.Renamed(ours))
	}
	f.Table = f.Table.Without(slices.Collect(maps.Values(columns))...).With(renamed...)
	return nil
}

// addCaptures lets a capture replace a column of the same name, and says so if that changes a value.
func (f *loadedFile) addCaptures(match Match) error {
	isResults := slices.Contains(benchmarks.Formats(), f.format) // whose configs come from captures by design
	for _, capture := range match.Captures {
		if f.isTrace && slices.Contains([]string{"arrival_s", "input_tokens", "output_tokens"}, capture.Name) {
			return fmt.Errorf("the capture {%s} would replace the trace's own column; give it another name", capture.Name)
		}
		for c, row := f.Table.Column(capture.Name), 0; c != nil && !isResults && row < c.Len(); row++ {
			if text := c.Value(row).String(); text != "" && text != capture.Value.String() {
				f.Warnings = append(f.Warnings, fmt.Sprintf("the capture {%s} replaces the files' own column of that name", capture.Name))
				break
			}
		}
		f.Table = f.Table.With(table.Repeat(capture.Name, capture.Value, f.Table.Len()))
	}
	return nil
}
