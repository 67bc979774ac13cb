package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxEpochSpan is the longest that a trace lasts if its times' size is to tell their unit. Microseconds
// from a trace's 17th minute to its 68th have the size of epoch seconds, and would span decades.
const maxEpochSpan = 2 * 365 * 24 * time.Hour

// Options override what a format says.
type Options struct {
	Columns     map[string]string // the table's name: the file's
	TimeUnit    time.Duration
	BlockTokens int
}

// Part is the requests of one file, in the file's order.
type Part struct {
	// Table has the trace's columns, but may lack id, and its arrival_s holds integer nanoseconds from
	// any origin.
	Table    *table.Table
	Warnings []string
	kept     []int32 // as in tabular.Result
	// sessions is the column that was worked out from the requests' parents, if one was.
	sessions *table.Column
}

// Read reads a file in one of the Formats.
func Read(ctx context.Context, f *tabular.File, format string, options Options) (Part, error) {
	if format == otel {
		if len(options.Columns) > 0 {
			return Part{}, source.Errorf(f.Path, 0, "holds OpenTelemetry spans, which have no columns to map; remove the option columns")
		}
		return readSpans(ctx, f)
	}
	all := layouts()
	l := all[slices.IndexFunc(all, func(l layout) bool { return l.name == format })]
	columns := l.columns(f, options)
	for _, ours := range slices.Sorted(maps.Keys(options.Columns)) {
		if err := f.Need(options.Columns[ours]); err != nil {
			return Part{}, err
		}
	}
	result, err := f.Read(ctx, columns...)
	if err != nil {
		return Part{}, err
	}
	part := Part{Table: result.Table, Warnings: result.Warnings, kept: result.Kept}
	if err := part.interpret(f, l, options, result.Times); err != nil {
		return Part{}, &source.Error{Path: f.Path, Err: err}
	}
	return part, nil
}

// columns says what to read: the format's columns, the user's, and any that have the trace's own names.
func (l layout) columns(f *tabular.File, options Options) []tabular.Column {
	var columns []tabular.Column
	own := []tabular.Column{
		{As: colID, Type: l.idType}, {As: colArrival, Type: tabular.Time}, {As: colInput, Type: tabular.Count}, {As: colOutput, Type: tabular.Count},
		{As: colModel, Type: tabular.Text}, {As: colSession}, {As: colBlocks, Type: tabular.IDs}, {As: colBlockTokens, Type: tabular.Count},
	}
	for _, c := range own {
		c.Name = cmp.Or(options.Columns[c.As], l.theirs[c.As], c.As)
		switch c.As {
		case colID:
			c.Required = f.Has(c.Name)
		case colInput, colOutput:
			c.Required = true
		case colArrival:
			c.Required, c.Unit = !l.timeIsExtra || f.Has(c.Name), options.TimeUnit
			if c.Unit == 0 && c.Name == l.theirs[colArrival] {
				c.Unit = l.unit
			}
		}
		columns = append(columns, c)
	}
	for _, c := range l.extras {
		if c.Type == tabular.Time {
			c.Unit = options.TimeUnit
		}
		if options.Columns[cmp.Or(c.As, c.Name)] == "" {
			columns = append(columns, c)
		}
	}
	for _, ours := range slices.Sorted(maps.Keys(options.Columns)) {
		if !slices.ContainsFunc(own, func(c tabular.Column) bool { return c.As == ours }) {
			columns = append(columns, tabular.Column{Name: options.Columns[ours], As: ours})
		}
	}
	return columns
}

func (p *Part) warnf(path, format string, args ...any) {
	p.Warnings = append(p.Warnings, path+": "+fmt.Sprintf(format, args...))
}

func (p *Part) interpret(f *tabular.File, l layout, options Options, times cell.Spellings) (err error) {
	if p.Table.Len() == 0 {
		return nil
	}
	if endsInTotals(p.Table) {
		return errors.New("the last row holds totals, not a request; delete it")
	}
	var known []string // in the format's order, whatever the file's
	for _, c := range l.extras {
		known = append(known, cmp.Or(c.As, c.Name))
	}
	p.Table = p.Table.Only(known...).With(p.Table.Columns()...)
	if arrivals := p.Table.Column(colArrival); arrivals != nil {
		if err := checkSpellings(arrivals.Ints, times); err != nil {
			return err
		}
		if l.unit == time.Millisecond && options.TimeUnit == 0 && times == cell.AsNumber && couldBeEpochSeconds(arrivals.Ints) {
			return fmt.Errorf("the %s format counts milliseconds, but these times look like epoch seconds; set time_unit to ms or s", l.name)
		}
	} else if i := slices.IndexFunc(f.Columns, soundsLikeTime); i >= 0 {
		p.warnf(f.Path, "the trace has no arrival times; if column %q holds them, set columns: {%s: %[1]s}", f.Columns[i], colArrival)
	}
	for _, name := range []string{colID, colSession} {
		if c := p.Table.Column(name); c != nil {
			p.Table = p.Table.With(wholeIfPossible(c))
		}
	}
	if l.adjust != nil {
		hadSessions := p.Table.Column(colSession) != nil
		p.Table, err = l.adjust(p.Table)
		if err != nil {
			return err
		}
		if !hadSessions {
			p.sessions = p.Table.Column(colSession)
		}
	}
	for _, name := range []string{colModel, colSession, colBlocks, colBlockTokens} {
		if c := p.Table.Column(name); c != nil && c.AllNull() {
			p.Table = p.Table.Without(name)
		}
	}
	return p.sizeBlocks(f.Path, options.BlockTokens, l.blockTokens)
}

// endsInTotals finds the row that a spreadsheet puts under a table: labelled so, with the others' sum.
func endsInTotals(t *table.Table) bool {
	last := t.Len() - 1
	labelled := slices.ContainsFunc(t.Record(last), func(c table.Cell) bool {
		label := strings.ToLower(c.Value.Str)
		return strings.Contains(label, "total") || strings.HasPrefix(label, "sum")
	})
	if !labelled || last < 2 {
		return false
	}
	inputs, sum := t.Column(colInput).Ints, int64(0)
	for _, tokens := range inputs[:last] {
		sum += tokens
	}
	return sum == inputs[last]
}

func soundsLikeTime(name string) bool {
	name = strings.ToLower(name)
	return name == "time" || name == "ts" || strings.Contains(name, "timestamp") || strings.Contains(name, "arriv") || strings.HasPrefix(name, "created")
}

func checkSpellings(arrivals []int64, times cell.Spellings) error {
	switch {
	case times&cell.AsDate != 0 && times&cell.AsNumber != 0:
		return errors.New("the times mix dates with numbers")
	case times&cell.AsEpoch != 0 && slices.Max(arrivals)-slices.Min(arrivals) > int64(maxEpochSpan):
		return errors.New("as epoch times, the arrivals would span years; set time_unit to s, ms, us or ns")
	}
	return nil
}

// couldBeEpochSeconds reports whether times that were read as milliseconds would, as seconds, all lie
// between the years 2020 and 2040.
func couldBeEpochSeconds(arrivals []int64) bool {
	return slices.Min(arrivals) > 1.577e9*1e6 && slices.Max(arrivals) < 2.209e9*1e6
}

// wholeIfPossible undoes what a spreadsheet does to ids: 512.0 names the same request as 512.
func wholeIfPossible(c *table.Column) *table.Column {
	if c.Type != table.Float || c.AllNull() {
		return c
	}
	ints := make([]int64, c.Len())
	for i, v := range c.Floats {
		if v < -1<<53 || v > 1<<53 || v != float64(int64(v)) {
			return c
		}
		ints[i] = int64(v)
	}
	return table.NewInts(c.Name, ints).WithNulls(c.Null)
}
