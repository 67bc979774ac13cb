package predict

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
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
	shared            fleet.Candidate
	rows              []int
	smallest, largest search.Size
}

// readConfigs parses a configs table, or any table whose rows name a model and a GPU.
func readConfigs(t *table.Table) (*configs, error) {
	if t.Len() == 0 {
		return nil, errors.New("there are no configs to simulate")
	} else if t.Len() > fleet.MaxCandidates {
		return nil, fmt.Errorf("there are %d configs, and the limit is %d", t.Len(), fleet.MaxCandidates)
	}
	t = t.Without(slices.DeleteFunc(t.Names(), func(name string) bool { return !isFigure(name) })...)
	c, parser := &configs{}, fleet.NewParser(catalog.GPUs())
	families := map[fleet.Candidate]*family{}
	var rows table.Builder
	for i := range t.Len() {
		row := t.Record(i)
		candidate, err := parser.Parse(row)
		if err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
		if err := rows.Add(candidate.Complete(row)); err != nil {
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

func (c *configs) name(row int) string { return c.table.Column("config").Value(row).String() }

// behaviour is a row's candidate without its name and prices.
func (c *configs) behaviour(row int) fleet.Candidate {
	candidate := c.familyOf[row].shared
	candidate.Main.Replicas, candidate.Decode.Replicas = c.sizes[row].Main, c.sizes[row].Decode
	return candidate
}

// isFigure recognises the columns that a simulation, a measurement, a search or a selection adds.
func isFigure(name string) bool {
	measure, _, _ := strings.Cut(name, "_")
	return slices.Contains([]string{"ttft", "tpot", "e2e", "itl", "tbt"}, measure) ||
		slices.ContainsFunc(append(blankFigures(false, true), search.PeakCells()...), func(c table.Cell) bool { return c.Name == name }) ||
		slices.Contains([]string{"suspect", "verdict", "rank", "qualified", "load", "threshold", "speedup", "offered_per_s", workload.PrefixFraction}, name)
}

// findGPU looks among the configs' own GPUs, and then in the catalogue.
func (c *configs) findGPU(name string) (catalog.GPU, error) {
	var gpus []catalog.GPU
	for _, f := range c.families {
		for _, pool := range []fleet.Pool{f.shared.Main, f.shared.Decode} {
			if pool.Replicas > 0 && !slices.Contains(gpus, pool.GPU) {
				gpus = append(gpus, pool.GPU)
			}
		}
	}
	return catalog.FindGPU(append(gpus, catalog.GPUs()...), name)
}

// atTop reports whether a row has the largest pool of a family that offers a choice of that pool.
func (c *configs) atTop(row int) bool {
	f, size := c.familyOf[row], c.sizes[row]
	return size.Main == f.largest.Main && size.Main > f.smallest.Main || size.Decode == f.largest.Decode && size.Decode > f.smallest.Decode
}
