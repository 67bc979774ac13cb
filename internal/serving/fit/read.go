package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Limits on the measurements of one fit.
const (
	// MaxRows bounds the measured requests and steps, and the requests simulated for results rows, together.
	MaxRows = 8_000_000
	MaxRuns = 10_000
)

// weightColumn says how much a run counts, against 1. One of weight 0 is predicted, and moves nothing.
const (
	weightColumn = "fit_weight"
	maxWeight    = 1000
)

// Reader turns tables of measurements into runs.
type Reader struct {
	// Configs, if set, describes the servers. Otherwise each row describes its own.
	Configs *table.Table
	// Trace, if set, is the workload behind results rows.
	Trace *table.Table
	// Models holds those that the rows name and the catalogue lacks, until they are read.
	Models map[string]catalog.Source
	// By names more columns that tell runs apart.
	By             []string
	MaxFailureRate float64

	// Runs holds those of all the tables read so far.
	Runs []*Run
	// Notes say what was assumed.
	Notes []string

	parser *fleet.Parser
	rows   int
}

// form is one of the three sorts of measurement.
type form struct {
	// read fills in a run from its rows of the input, or says why it is left out.
	read func(ctx context.Context, r *Run, rows part) error
	// perRow is set if each row is a run.
	perRow bool
}

// part is the rows of one run.
type part struct {
	*table.Table
	// numbers holds each row's place in the input, from 0; splits is indexed by those.
	numbers []int32
	splits  []Split
}

func (p part) observation(i int, m measure, millis float64) observation {
	return observation{p.numbers[i], m, p.splits[p.numbers[i]], millis}
}

func hasAny(t *table.Table, names ...string) bool { return len(t.Only(names...).Columns()) > 0 }

func (rd *Reader) recognise(t *table.Table) (form, error) {
	switch {
	case hasAny(t, stepColumn(stepPrefillTokens)...):
		return form{read: rd.readSteps}, nil
	case hasAny(t, ttft.String(), e2e.String()):
		return form{read: rd.readOutcomes}, nil
	case hasAny(t, measureNames()[ttftMean:]...):
		return form{read: rd.readResults, perRow: true}, nil
	}
	return form{}, errors.New("these are not measurements: outcomes have ttft_ms or e2e_ms, results rows have ttft_ms_mean, tpot_ms_mean or e2e_ms_mean, " +
		"and steps have " + strings.Join(stepColumnNames(), ", "))
}

// CheckColumns reports a table whose columns are those of no sort of measurement.
func CheckColumns(t *table.Table) error {
	_, err := new(Reader).recognise(t)
	return err
}

// Read adds the runs of a table, which input names.
func (rd *Reader) Read(ctx context.Context, input string, t *table.Table) error {
	if workload.HasIntervals(t) {
		return rd.readObserved(ctx, input, t)
	}
	f, err := rd.recognise(t)
	if err != nil {
		return err
	}
	if err := cmp.Or(rd.count(t.Len()), checkNumbers(t, f.perRow)); err != nil {
		return err
	}
	rowSplits, err := rd.splitRows(ctx, t, f.perRow)
	if err != nil {
		return err
	}
	keys := rd.keys(t)
	groups := relational.GroupBy(table.New(append(keys, table.NewBools("", make([]bool, t.Len())))...))
	if f.perRow {
		groups = relational.GroupBy(table.New(table.NewInts("row", relational.CountUp(t.Len()))))
	}
	if len(rd.Runs)+len(groups.First) > MaxRuns {
		return fmt.Errorf("there are %d runs, and the limit is %d", len(rd.Runs)+len(groups.First), MaxRuns)
	}
	configOf := rd.matcher(t)
	members, starts := groups.Members()
	for g, first := range groups.First {
		numbers, row := members[starts[g]:starts[g+1]], t.Record(int(first))
		r := &Run{Input: input, Name: runName(keys, int(first), f.perRow), rows: len(numbers), failureRate: math.NaN()}
		r.server = relational.DescribeRow(t.Only(rd.By...), int(first))
		config, err := configOf(row)
		if err == nil {
			err = rd.configure(r, config, row)
		}
		if err == nil && r.LeftOut == "" {
			err = f.read(ctx, r, part{t.Take(numbers), numbers, rowSplits})
		}
		err = errors.Join(err, ctx.Err())
		if err != nil {
			return fmt.Errorf("%s: %w", r.Name, err)
		}
		if r.LeftOut == "" && len(r.observations) == 0 {
			r.LeftOut = "it has no latency above 0"
		}
		if r.LeftOut != "" {
			r.observations = nil
		}
		rd.Runs = append(rd.Runs, r)
	}
	return nil
}

// checkNumbers names the cell that has made text of a column of numbers, whose other cells would then count as missing.
func checkNumbers(t *table.Table, describesWorkloads bool) error {
	names := append(measureNames(), weightColumn)
	if describesWorkloads {
		names = append(names, "rate", "speedup", "threshold", "concurrency", "requests", "duration_s", "failed", "completed", "failure_rate",
			"input_tokens", "output_tokens", "input_tokens_mean", "output_tokens_mean", "prompts", "system_prompts", "system_prompt_tokens")
	}
	for _, c := range t.Only(names...).Columns() {
		for row := 0; c.Type == table.String && row < c.Len(); row++ {
			if _, err := strconv.ParseFloat(c.Str(row), 64); err != nil && !c.IsNull(row) {
				return fmt.Errorf("%s must be a number, but row %d has %s", c.Name, row+1, c.Value(row).Brief())
			}
		}
	}
	return nil
}

func (rd *Reader) count(rows int) error {
	rd.rows += rows
	if rd.rows > MaxRows {
		return fmt.Errorf("there are over %d requests and steps to fit, which is the limit; take a window of each run", MaxRows)
	}
	return nil
}

// keys returns the columns that tell runs apart.
func (rd *Reader) keys(t *table.Table) (keys []*table.Column) {
	named := rd.Configs != nil || t.Column("config") != nil
	for _, c := range t.Columns() {
		// A trace's model is what each request asked for, and says nothing of a server that has a name.
		setting := fleet.IsColumn(c.Name) && (c.Name != "model" || !named)
		if setting || slices.Contains([]string{"run", "file", "record", "probe"}, c.Name) || slices.Contains(rd.By, c.Name) {
			keys = append(keys, c)
		}
	}
	return keys
}

// runName is the config's name, if there is one, or else the main settings; and then the other keys.
func runName(keys []*table.Column, row int, numbered bool) string {
	var words []string
	named := slices.ContainsFunc(keys, func(c *table.Column) bool { return c.Name == "config" })
	for _, c := range keys {
		switch v := c.Value(row); {
		case !v.Valid || slices.Contains(words, v.String()):
		case c.Name == "config":
			words = append(words, v.String())
		case fleet.IsColumn(c.Name) && (named || !slices.Contains([]string{"model", "gpu", "tp"}, c.Name)):
		case v.Type == table.String:
			words = append(words, v.Str)
		default:
			words = append(words, c.Name+"="+v.String())
		}
	}
	if numbered {
		words = append(words, fmt.Sprintf("(row %d)", row+1))
	}
	return cmp.Or(strings.Join(words, " "), "the run")
}

// matcher returns a function that finds the config of a run, given one of its rows.
func (rd *Reader) matcher(t *table.Table) func(row table.Record) (table.Record, error) {
	if rd.Configs == nil {
		return func(row table.Record) (table.Record, error) {
			if !row.Get("model").Valid || !row.Get("gpu").Valid {
				return nil, errors.New("its server is unknown: give configs, or the columns model and gpu")
			}
			return row, nil
		}
	}
	byName, names := map[string]int{}, rd.Configs.Column("config")
	for i := rd.Configs.Len() - 1; i >= 0 && names != nil; i-- {
		byName[names.Value(i).String()] = i
	}
	// A lone config describes runs that go by other names, unless one has its name and so the rest are other servers.
	lone := rd.Configs.Len() == 1
	for i, theirs := 0, t.Column("config"); lone && theirs != nil && i < t.Len(); i++ {
		_, found := byName[theirs.Value(i).String()]
		lone = !found
	}
	return func(row table.Record) (table.Record, error) {
		i, found := byName[row.Get("config").String()]
		if !found && !lone {
			return nil, errors.New("no row of configs has its name in the column config; join the two tables and leave out configs, or filter the run out")
		}
		config := rd.Configs.Record(i)
		for _, name := range []string{"gpu", "tp", "replicas", fleet.IDColumn} {
			if ours, theirs := row.Get(name), config.Get(name); ours.Valid && theirs.Valid && !strings.EqualFold(ours.String(), theirs.String()) {
				return nil, fmt.Errorf("its %s is %s, but its config's is %s", name, ours.Brief(), theirs.Brief())
			}
		}
		return config, nil
	}
}

func (rd *Reader) configure(r *Run, config, row table.Record) (err error) {
	if rd.parser == nil {
		rd.parser = fleet.NewParser(catalog.GPUs())
	}
	if name := config.Get("model").Str; rd.Models[name] != (catalog.Source{}) {
		if err := rd.parser.AddModel(name, rd.Models[name]); err != nil {
			return err
		}
		delete(rd.Models, name)
	}
	config, err = withLayout(config)
	if err != nil {
		return err
	}
	r.candidate, err = rd.parser.Parse(config)
	if err != nil {
		return err
	}
	for _, pool := range r.candidate.Pools() {
		d := r.candidate.Deployment(pool)
		r.deployments = append(r.deployments, d)
		r.scopes = append(r.scopes, timing.ScopeOf(d))
		r.traits = append(r.traits, timing.Traits(d)...)
	}
	r.weight = firstNumber(row.Get(weightColumn).Number(), 1)
	if !(r.weight >= 0 && r.weight <= maxWeight) {
		return fmt.Errorf("%s must be a number from 0 to %d, not %g", weightColumn, maxWeight, r.weight)
	}
	switch {
	case slices.ContainsFunc(r.candidate.Pools(), func(p fleet.Pool) bool { return p.PowerCap < 1 }):
		r.LeftOut = "a server under a power cap cannot be fitted"
	case row.Get("verdict").Str == "invalid":
		r.LeftOut = "its verdict is invalid"
	case row.Get("suspect").Bool && row.Get("suspect").Valid:
		r.LeftOut = "it is marked as suspect"
	}
	return nil
}

// failed records a run's share of failures, and leaves it out if that is too high.
func (rd *Reader) failed(r *Run, rate float64) bool {
	r.failureRate = rate
	if rate > rd.MaxFailureRate {
		r.LeftOut = fmt.Sprintf("%.3g%% of its requests failed", 100*rate)
	}
	return r.LeftOut != ""
}

// fewestRowsToSplit is the size below which a hash might leave nothing to train on.
const fewestRowsToSplit = 10

// splitRows reads the column split, or else splits as the split kind does by default.
func (rd *Reader) splitRows(ctx context.Context, t *table.Table, perRow bool) ([]Split, error) {
	rowSplits := make([]Split, t.Len())
	if given := t.Column("split"); given != nil {
		names := relational.SplitNames()
		for i := range rowSplits {
			s := slices.Index(names, given.Value(i).String())
			if s < 0 {
				return nil, fmt.Errorf("split must be train, validate or test, but row %d has %s", i+1, relational.DescribeRow(table.New(given), i))
			}
			rowSplits[i] = Split(s)
		}
		return rowSplits, nil
	}
	if t.Len() < fewestRowsToSplit {
		rd.Notes = append(rd.Notes, fmt.Sprintf("under %d rows are too few to split, so all of them train", fewestRowsToSplit))
		return rowSplits, nil
	}
	key := t.Column(workload.ID)
	if key == nil || perRow {
		key = table.NewInts("row", relational.CountUp(t.Len()))
	}
	parts, err := relational.Split(ctx, key, []int{70, 15, 15})
	for i, p := range parts {
		rowSplits[i] = Split(p)
	}
	return rowSplits, err
}

// figures returns a numeric column's values, with NaN for a null and for a column that is absent.
func figures(t *table.Table, name string) ([]float64, error) {
	values := slices.Repeat([]float64{math.NaN()}, t.Len())
	if c := t.Column(name); c == nil || c.AllNull() {
		return values, nil
	}
	c, err := t.Need(name, table.Int, table.Float)
	if err != nil {
		return nil, err
	}
	for i := range values {
		values[i] = c.Number(i)
	}
	return values, nil
}
