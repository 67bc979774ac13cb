package predict

import (
	"errors"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// configs is a configs table, parsed.
type configs struct {
	// table has every column of a config. If the rows were an earlier stage's results, their figures are gone.
	table    *table.Table
	families []*family
	// familyOf and sizes say all that a simulation needs of each row, in a twentieth of a Candidate's memory.
	familyOf []*family
	sizes    []search.Size
}

// family is the rows that differ only in the sizes of their pools.
type family struct {
	shared fleet.Candidate
	*share
	rows              []int
	smallest, largest search.Size
}

// readConfigs parses a configs table, or any table whose rows name a model and a GPU, for a trace.
func readConfigs(t *table.Table, trace *Trace) (*configs, error) {
	if t.Len() == 0 {
		return nil, errors.New("there are no configs to simulate")
	} else if t.Len() > fleet.MaxCandidates {
		return nil, fmt.Errorf("there are %d configs, and the limit is %d", t.Len(), fleet.MaxCandidates)
	}
	means := t.Only(results.MeanReplicasColumn)
	t = results.Configs(t)
	c, parser := &configs{}, fleet.NewParser(catalog.GPUs())
	families := map[fleet.Candidate]*family{}
	var rows table.Builder
	for i := range t.Len() {
		row := t.Record(i)
		for _, mean := range means.Columns() {
			row = fleet.AtFullSize(row, mean.Value(i))
		}
		candidate, row, err := parser.Complete(row)
		if err == nil && trace.Priorities != nil {
			prioritize(&candidate, &row)
		}
		if err == nil {
			err = rows.Add(row)
		}
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
		size, shared := search.Size{Main: candidate.Main.Replicas, Decode: candidate.Decode.Replicas}, candidate.Family()
		f := families[shared]
		if f == nil {
			f = &family{shared: shared, smallest: size}
			families[shared], c.families = f, append(c.families, f)
		}
		f.rows = append(f.rows, i)
		f.smallest = search.Size{Main: min(f.smallest.Main, size.Main), Decode: min(f.smallest.Decode, size.Decode)}
		f.largest = search.Size{Main: max(f.largest.Main, size.Main), Decode: max(f.largest.Decode, size.Decode)}
		c.sizes, c.familyOf = append(c.sizes, size), append(c.familyOf, f)
	}
	c.table = rows.Table()
	return c, nil
}

func (c *configs) name(row int) string { return c.table.Column(fleet.NameColumn).Value(row).String() }

func (c *configs) id(row int) string { return c.table.Column(fleet.IDColumn).Str(row) }

// candidate is a row's, without its name.
func (c *configs) candidate(row int) *fleet.Candidate {
	candidate := c.familyOf[row].shared
	candidate.Main.Replicas, candidate.Decode.Replicas = c.sizes[row].Main, c.sizes[row].Decode
	return &candidate
}

// lists reports whether one of the rows is this candidate.
func (c *configs) lists(candidate *fleet.Candidate) bool {
	shared, size := candidate.Family(), search.Size{Main: candidate.Main.Replicas, Decode: candidate.Decode.Replicas}
	return slices.ContainsFunc(c.families, func(f *family) bool {
		return f.shared == shared && slices.ContainsFunc(f.rows, func(row int) bool { return c.sizes[row] == size })
	})
}

// findGPU looks among the configs' own GPUs, and then in the catalogue.
func (c *configs) findGPU(name string) (*fleet.GPU, error) {
	var own []catalog.GPU
	for _, f := range c.families {
		for _, pool := range f.shared.Pools() {
			if !slices.Contains(own, pool.GPU.GPU) {
				own = append(own, pool.GPU.GPU)
			}
		}
	}
	return fleet.NewParser(append(own, catalog.GPUs()...)).GPU(name)
}

// atTop reports whether a row has the largest pool of a family that offers a choice of that pool.
func (c *configs) atTop(row int) bool {
	f, size := c.familyOf[row], c.sizes[row]
	return size.Main == f.largest.Main && size.Main > f.smallest.Main || size.Decode == f.largest.Decode && size.Decode > f.smallest.Decode
}
