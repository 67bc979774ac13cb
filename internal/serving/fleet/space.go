package fleet

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Knob is a setting that changes how a fleet performs and not what it costs.
type Knob int

// The knobs that can be auto.
const (
	TokensKnob Knob = iota
	SequencesKnob
	RouterKnob
	Knobs
)

func (k Knob) column() string { return [...]string{tokensColumn, sequencesColumn, routerColumn}[k] }

// Tuning has the position of each knob among its values.
type Tuning [Knobs]int

// The pools, as indices.
const (
	MainPool = iota
	DecodePool
)

// Point is one candidate of a Space. With one pool, the decode pool's layout and size are zero.
type Point struct {
	Layouts  [2]Layout
	Replicas [2]int
	Tuning   Tuning
}

// Sizes are the sizes that a pool may have, in ascending order. Nil stands for any number.
type Sizes []int

// Len counts them.
func (s Sizes) Len() int {
	if s == nil {
		return sim.MaxReplicas
	}
	return len(s)
}

// At returns one of them.
func (s Sizes) At(i int) int {
	if s == nil {
		return i + 1
	}
	return s[i]
}

// Position is that of the smallest size of at least n, or else of the largest.
func (s Sizes) Position(n int) int {
	if s == nil {
		return min(max(n, 1), sim.MaxReplicas) - 1
	}
	i, _ := slices.BinarySearch(s, n)
	return min(i, len(s)-1)
}

// Space is the candidates of those rows of a configs table that differ only in the sizes of their pools, and that
// all have one pool or all have two. It makes a candidate only when asked. It is not safe for concurrent use.
type Space struct {
	// Layouts lists those of its pools that go together.
	Layouts [][2]Layout
	Sizes   [2]Sizes
	// Labels are the cells that are not the configs table's own.
	Labels table.Record

	configs *table.Table
	// rows finds the row with some sizes. A size that is auto counts as 0.
	rows map[[2]int]int
	// base is any one of its candidates.
	base Candidate

	// The rest is zero unless its rows are open.
	parser *Parser
	auto   []string
	given  table.Record
	knobs  [Knobs][]table.Value
	// onSizes has the clauses of auto_where that read a size, and onSettings the others.
	onSizes, onSettings []*expr.Program
	// nulls has a cell of the right type for each column that they read.
	nulls    table.Record
	families map[Point]family
}

type family struct {
	Candidate
	allowed bool
}

func (s *Space) isAuto(column string) bool { return slices.Contains(s.auto, column) }

// Pools is 2 if prefill and decode are split, and otherwise 1.
func (s *Space) Pools() int { return len(s.base.Pools()) }

// Model is that of all its candidates.
func (s *Space) Model() *Model { return s.base.Model }

// GPUs are the types of the two pools, which are the same if there is only one.
func (s *Space) GPUs() [2]*GPU {
	pools := s.base.Pools()
	return [2]*GPU{pools[0].GPU, pools[len(pools)-1].GPU}
}

// Values counts those of a knob.
func (s *Space) Values(k Knob) int { return max(len(s.knobs[k]), 1) }

// Leanest is the tuning that leaves the most memory for the cache.
func (s *Space) Leanest() Tuning { return Tuning{SequencesKnob: min(1, s.Values(SequencesKnob)-1)} }

// Likeliest is the tuning that most often does best: a middling token budget, and the router that knows the most.
func (s *Space) Likeliest() Tuning {
	return Tuning{TokensKnob: s.Values(TokensKnob) / 2, RouterKnob: s.Values(RouterKnob) - 1}
}

// Tunings lists them all.
func (s *Space) Tunings() (all []Tuning) {
	for tokens := range s.Values(TokensKnob) {
		for sequences := range s.Values(SequencesKnob) {
			for router := range s.Values(RouterKnob) {
				all = append(all, Tuning{tokens, sequences, router})
			}
		}
	}
	return all
}

// Canonical returns the first of the points that must perform alike: a router has no choice among single replicas.
func (p Point) Canonical() Point {
	if max(p.Replicas[MainPool], p.Replicas[DecodePool]) == 1 {
		p.Tuning[RouterKnob] = 0
	}
	return p
}

// CountedReplicas is how many sizes of a pool that may have any are counted as candidates.
const CountedReplicas = 64

// Count is the number of its candidates.
func (s *Space) Count() int64 {
	count := int64(len(s.rows) * len(s.Layouts) * len(s.Tunings()))
	for _, sizes := range s.Sizes {
		if sizes == nil {
			count *= CountedReplicas
		}
	}
	return count
}

// Bounded reports whether every pool has a largest size.
func (s *Space) Bounded() bool { return s.Sizes[MainPool] != nil && s.Sizes[DecodePool] != nil }

func (s *Space) rowOf(p Point) (row int, found bool) {
	for pool, sizes := range s.Sizes {
		if sizes == nil {
			p.Replicas[pool] = 0
		}
	}
	row, found = s.rows[p.Replicas]
	return row, found
}

// tuned returns the given cells with those of the knobs.
func (s *Space) tuned(t Tuning) table.Record {
	row := slices.Clone(s.given)
	for k, values := range s.knobs {
		if values != nil {
			row.Set(Knob(k).column(), values[t[k]])
		}
	}
	return row
}

func (s *Space) family(p Point) family {
	if s.parser == nil {
		return family{s.base, true}
	}
	p.Replicas = [2]int{}
	if known, ok := s.families[p]; ok {
		return known
	}
	row := s.tuned(p.Tuning)
	p.Layouts[MainPool].set(&row, "")
	if s.base.Split() {
		p.Layouts[DecodePool].set(&row, decodePrefix)
	}
	c, _ := s.parser.Parse(row) // The base was parsed from the same cells, but for values that are all in range.
	s.families[p] = family{c, s.meets(&c, s.onSettings)}
	return s.families[p]
}

// Candidate returns a point's, without its name. allowed is false if the configs' where rules out its settings at every size.
func (s *Space) Candidate(p Point) (c *Candidate, allowed bool) {
	f := s.family(p)
	f.Main.Replicas, f.Decode.Replicas = p.Replicas[MainPool], p.Replicas[DecodePool]
	return &f.Candidate, f.allowed
}

// HasSizes reports whether the configs allow a point's sizes.
func (s *Space) HasSizes(p Point) bool {
	if _, found := s.rowOf(p); !found || s.onSizes == nil {
		return found
	}
	c, _ := s.Candidate(p)
	return s.meets(c, s.onSizes)
}

func (s *Space) meets(c *Candidate, clauses []*expr.Program) bool {
	if clauses == nil {
		return true
	}
	row := slices.Concat(c.record(Columns(Hardware, Serving, Reserve)), s.Labels)
	var columns []*table.Column
	for _, null := range s.nulls {
		if v := row.Get(null.Name); v.Valid {
			null.Value = v
		}
		columns = append(columns, table.Repeat(null.Name, null.Value, 1))
	}
	one := table.New(columns...)
	return !slices.ContainsFunc(clauses, func(clause *expr.Program) bool {
		met, err := clause.Test(one)
		return err != nil || !met[0]
	})
}

// Priced reports whether Cost is in money.
func (s *Space) Priced() bool { return s.base.Cost() > 0 && !math.IsInf(s.base.Cost(), 1) }

// Cost is a point's for an hour. Where its GPUs have no price, it is their number.
func (s *Space) Cost(p Point) float64 {
	c := s.base
	c.Main.setLayout(p.Layouts[MainPool])
	c.Decode.setLayout(p.Layouts[DecodePool])
	c.Main.Replicas, c.Decode.Replicas = p.Replicas[MainPool], p.Replicas[DecodePool]
	if row, found := s.rowOf(p); found && s.parser == nil && s.configs.Column(CostColumn) != nil {
		if own := s.configs.Column(CostColumn).Number(row); own > 0 {
			return own
		}
	}
	if !s.Priced() {
		return c.total(func(Pool) float64 { return 1 })
	}
	return c.Cost()
}

// Example is one of its points.
func (s *Space) Example() Point {
	p := Point{Layouts: s.Layouts[0]}
	first := s.configs.Len()
	for replicas, row := range s.rows {
		if row < first {
			first, p.Replicas = row, replicas
		}
	}
	for pool, sizes := range s.Sizes {
		if sizes == nil {
			p.Replicas[pool] = 1
		}
	}
	return p
}

// Identity is the same for two spaces only if they have the same candidates at the same costs.
func (s *Space) Identity() string {
	var sizes []string
	for replicas := range s.rows {
		sizes = append(sizes, fmt.Sprint(replicas, s.Cost(Point{Layouts: s.Layouts[0], Replicas: replicas})))
	}
	slices.Sort(sizes)
	return fmt.Sprint(s.base.ID(), s.base.Cost(), jsonText(s.given), s.auto, s.onSizes, s.onSettings, sizes)
}

// Given has the cells that the configs table gives all its points.
func (s *Space) Given() table.Record { return s.given }

// Record is a point's row in a configs table. It must have its sizes.
func (s *Space) Record(p Point) table.Record {
	if s.parser == nil {
		row, _ := s.rowOf(p)
		return slices.DeleteFunc(s.configs.Record(row), func(c table.Cell) bool { return c.Name == AutoColumn || c.Name == AutoWhereColumn })
	}
	c, _ := s.Candidate(p)
	var chosen []string
	for _, cell := range s.tuned(p.Tuning) {
		if cell.Value.Valid && (cell.Name != routerColumn || !s.isAuto(routerColumn) || max(c.Main.Replicas, c.Decode.Replicas) > 1) {
			chosen = append(chosen, cell.Name)
		}
	}
	var words []string
	for _, label := range s.Labels {
		words = append(words, label.Value.String())
	}
	if own := s.given.Get(NameColumn).Str; !strings.HasSuffix(own, " "+Auto) && own != "" {
		words = []string{own}
	}
	c.Name = strings.Join(append(words, c.describe(chosen)), " ")
	return slices.Insert(c.record(chosen), 1, s.Labels...)
}
