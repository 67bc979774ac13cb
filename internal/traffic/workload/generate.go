package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Limits on a generated trace, besides MaxRequests.
const (
	MaxTokens = 1_000_000_000 // in one prompt or reply
	MaxValues = 125_000_000   // cells and block ids in all
)

// traceColumns counts those that every generated trace has.
const traceColumns = 4

// Recipe describes a synthetic trace. The schema of the generate kind documents its fields.
type Recipe struct {
	Arrivals
	InputTokens  *Distribution `json:"input_tokens"`  // nil takes the source's
	OutputTokens *Distribution `json:"output_tokens"` // nil takes the source's
	Draw         string        `json:"draw"`
	Model        string        `json:"model"`
	Sharing
}

// Generate makes a trace. Rows are drawn from source, with all their columns, unless it is nil.
func Generate(ctx context.Context, recipe Recipe, source *table.Table, seed uint64) (*table.Table, error) {
	if source != nil && source.Len() == 0 {
		return nil, errors.New("the input has no rows to draw from")
	}
	eachRowOnce := !recipe.Bounded()
	if eachRowOnce {
		recipe.Requests = source.Len()
	}
	if err := recipe.checkSize(); err != nil {
		return nil, err
	}
	arrivals, phaseEnds, err := recipe.times(ctx, newRandom(seed, Arrival))
	if err != nil {
		return nil, err
	}
	t := table.New(table.NewInts(ID, relational.CountUp(len(arrivals))), table.NewFloats(Arrival, arrivals))
	if _, err := Numbers(t, Arrival); err != nil {
		return nil, fmt.Errorf("the rate is too low: %w", err)
	}
	if source != nil {
		drawn, err := drawRows(source.Without(Arrival), t.Len(), recipe.Draw, eachRowOnce, newRandom(seed, "draw"))
		if err != nil {
			return nil, err
		}
		t = t.With(drawn.Columns()...)
	}
	for i, d := range []*Distribution{recipe.InputTokens, recipe.OutputTokens} {
		if name := [...]string{InputTokens, OutputTokens}[i]; d != nil {
			lengths, err := drawLengths(ctx, name, t.Len(), d.sampler(newRandom(seed, name), true))
			if err != nil {
				return nil, err
			}
			t = t.With(lengths)
		}
	}
	if recipe.InputTokens != nil {
		t = t.Without(Blocks, BlockTokens, CachedTokens) // they described other prompts
	}
	if recipe.Model != "" {
		t = t.With(table.Repeat(Model, table.StringValue(recipe.Model), t.Len()))
	}
	if recipe.Phases != nil {
		t = t.With(table.NewInts("phase", numberRuns(phaseEnds)))
	}
	return recipe.apply(ctx, t, seed)
}

// checkSize refuses a trace that is sure to be too large, before any of it is made.
func (r Recipe) checkSize() error {
	requests, err := r.Expected()
	if err == nil && r.Shared() {
		err = checkValues(float64(requests * (traceColumns + sharingValues)))
	}
	return cmp.Or(err, CheckMemory("generating", requests, 8*traceColumns))
}

// Columns returns a table without rows that has the columns which Generate gives when there is no source.
func (r Recipe) Columns() *table.Table {
	t := table.New(table.NewInts(ID, nil), table.NewFloats(Arrival, nil), table.NewInts(InputTokens, nil), table.NewInts(OutputTokens, nil))
	if r.Model != "" {
		t = t.With(table.NewStrings(Model, nil))
	}
	if r.Phases != nil {
		t = t.With(table.NewInts("phase", nil))
	}
	if r.Sessions != nil {
		t = t.With(table.NewInts(Session, nil), table.NewInts("turn", nil), table.NewFloats(ThinkTime, nil))
	}
	if r.Shared() {
		t = t.With(r.columns(nil)...)
	}
	return t
}

// numberRuns returns, for each row, the index of the run that holds it, given the row at which each run ends.
func numberRuns(ends []int) []int64 {
	numbers := make([]int64, 0, ends[len(ends)-1])
	for run, end := range ends {
		for len(numbers) < end {
			numbers = append(numbers, int64(run))
		}
	}
	return numbers
}

func drawLengths(ctx context.Context, name string, n int, draw func() float64) (*table.Column, error) {
	lengths := table.Slots[int64](n)
	for i := range lengths {
		if i%cancelEvery == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		length := draw()
		if !(length <= MaxTokens) {
			return nil, fmt.Errorf("%s drew %g, over the limit of %d tokens; give it a max", name, length, MaxTokens)
		}
		lengths[i] = int64(length)
	}
	return table.NewInts(name, lengths), nil
}

// drawRows takes n rows from source, in as many passes as that needs.
func drawRows(source *table.Table, n int, draw string, eachRowOnce bool, r random) (*table.Table, error) {
	orderMatters := source.Column(Session) != nil || source.Column(Blocks) != nil
	inOrder := draw == "in_order" || draw == "auto" && (eachRowOnce || orderMatters)
	if inOrder && n <= source.Len() {
		return source.Head(n), nil
	}
	if err := checkValues(float64(relational.CountValues(source)) * float64(n) / float64(source.Len())); err != nil {
		return nil, err
	}
	rows, passEnds := make([]int32, 0, n), []int{0}
	for len(rows) < n {
		count := min(source.Len(), n-len(rows))
		if inOrder {
			for row := range count {
				rows = append(rows, int32(row))
			}
		} else {
			rows = append(rows, r.shuffled(source.Len(), count)...)
		}
		passEnds = append(passEnds, len(rows))
	}
	drawn := source.Take(rows)
	if n <= source.Len() {
		return drawn, nil
	}
	if id := drawn.Column(ID); id != nil {
		drawn = drawn.Without(ID).With(id.Renamed("source_id"))
	}
	if !orderMatters {
		return drawn, nil
	}
	// A second pass stands for more users like these. Sharing the first one's blocks would make every prompt a hit.
	return separate(drawn, numberRuns(slices.Delete(passEnds, 0, 1))), nil
}

func checkValues(count float64) error {
	if count > MaxValues {
		return fmt.Errorf("the trace would hold %.0f cells and block ids, over the limit of %d; make fewer requests or larger blocks", count, MaxValues)
	}
	return nil
}
