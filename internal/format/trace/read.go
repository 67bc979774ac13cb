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

// Options override what a format says.
type Options struct {
	Columns     map[string]string // the table's name: the file's
	TimeUnit    time.Duration
	BlockTokens int
	Prompts     Prompts
	DropBadRows bool
	KeepFailed  bool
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
	spans    []spanNode // of a file of spans, those without a row too
	// separateClocks counts the conversations whose times run from their own start.
	separateClocks int
	// keyedByID says that the format gives each request an id of its own.
	keyedByID bool
}

// Read reads a file in one of the Formats.
func Read(ctx context.Context, f *tabular.File, format string, options Options) (Part, error) {
	if format == otel {
		if len(options.Columns) > 0 {
			return Part{}, source.Errorf(f.Path, 0, "holds OpenTelemetry spans, which have no columns to map; remove the option columns")
		}
		return readSpans(ctx, f, options.TimeUnit)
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
		{As: colThinkTime, Type: tabular.Number}, {As: colPriority},
	}
	for _, c := range own {
		c.Name = cmp.Or(options.Columns[c.As], l.theirs[c.As], c.As)
		switch c.As {
		case colID:
			c.Required = f.Has(c.Name)
		case colModel, colSession:
			if !f.Has(c.Name) && f.IsUnnested() {
				c.Name = tabular.Outer + c.Name
			}
		case colInput, colOutput:
			c.Required = true
		case colArrival:
			c.Required = !l.timeIsExtra || f.Has(c.Name) && !l.allowsUntimedTurns(f, options)
			c.Unit = options.TimeUnit
			if c.Unit == 0 && c.Name == l.theirs[colArrival] {
				c.Unit = l.unit
			}
		}
		columns = append(columns, c)
	}
	for _, c := range l.extras {
		if c.Type == tabular.Time {
			c.Unit = cmp.Or(options.TimeUnit, c.Unit)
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

// allowsUntimedTurns is false where the user wants rows without a time dropped, unless delays stand for times.
func (l layout) allowsUntimedTurns(f *tabular.File, options Options) bool {
	name := cmp.Or(options.Columns[colSession], l.theirs[colSession])
	hasSessions := f.Has(name) || f.Has(tabular.Outer+name)
	return l.sendsHistory && hasSessions && (!options.DropBadRows || f.Has("delay") || f.Has("delay_ms"))
}

func (p *Part) warnf(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *Part) interpret(f *tabular.File, l layout, options Options, times cell.Spellings) error {
	if p.Table.Len() == 0 {
		return nil
	}
	if endsInTotals(p.Table) {
		return errors.New("the last row holds totals, not a request; delete it")
	}
	if f.HasGroups && l.name != weka {
		return errors.New("some items of the list hold lists of their own, whose times may count from their item's or from the start; make it one list")
	}
	var known []string // in the format's order, whatever the file's
	for _, c := range l.extras {
		known = append(known, cmp.Or(c.As, c.Name))
	}
	p.Table = p.Table.Only(known...).With(p.Table.Columns()...)
	if arrivals := p.Table.Column(colArrival); arrivals != nil {
		if err := l.checkTimes(arrivals, times, options.TimeUnit == 0); err != nil {
			return err
		}
	} else if i := slices.IndexFunc(f.Columns, soundsLikeTime); i >= 0 {
		p.warnf("the trace has no arrival times; if column %q holds them, set columns: {%s: %[1]s}", f.Columns[i], colArrival)
	}
	for _, c := range p.Table.Only(colID, colModel, colSession, colPriority).Columns() {
		p.Table = p.Table.With(trimmed(wholeIfPossible(c)))
	}
	if l.adjust != nil {
		if err := l.adjust(p, options); err != nil {
			return err
		}
	}
	if l.logsFailures && !options.KeepFailed {
		p.dropFailures()
	}
	for _, c := range p.Table.Only(colArrival, colModel, colSession, colBlocks, colBlockTokens, colThinkTime).Columns() {
		if c.Len() > 0 && c.AllNull() {
			p.Table = p.Table.Without(c.Name)
		}
	}
	if err := p.sizeBlocks(options.BlockTokens, l.blockTokens); err != nil {
		return err
	}
	return p.readTurns(l, options)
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

// trimmed takes the spaces off the ends of names, as CSV's cells have them off. An empty name is none.
func trimmed(c *table.Column) *table.Column {
	if c.Type != table.String {
		return c
	}
	c = c.MapTexts(strings.TrimSpace)
	null := make([]bool, c.Len())
	for row := range null {
		null[row] = c.IsNull(row) || c.Str(row) == ""
	}
	if !slices.Contains(null, true) {
		return c
	}
	return c.WithNulls(null)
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
