package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Traffic says what a trace has for a router to go by.
type Traffic struct{ Sessions, Prefixes bool }

// spaceKey is what the rows of one Space have in common. The cells are all of an open row's, or else the labels.
type spaceKey struct {
	family Candidate
	cells  string
	split  bool
}

type spaceReader struct {
	configs *table.Table
	traffic Traffic
	parser  *Parser
	byKey   map[spaceKey]*Space
	spaces  []*Space
}

// Spaces divides a configs table, whose rows may be open.
func Spaces(configs *table.Table, traffic Traffic) ([]*Space, error) {
	r := spaceReader{configs: configs, traffic: traffic, parser: NewParser(catalog.GPUs()), byKey: map[spaceKey]*Space{}}
	for i := range configs.Len() {
		if err := r.read(i); err != nil {
			return nil, fmt.Errorf("row %d: %w", i+1, err)
		}
	}
	for _, s := range r.spaces {
		for pool := range s.Sizes {
			slices.Sort(s.Sizes[pool])
			s.Sizes[pool] = slices.Compact(s.Sizes[pool])
		}
	}
	return r.spaces, nil
}

func (r *spaceReader) read(i int) error {
	row := slices.DeleteFunc(r.configs.Record(i), func(c table.Cell) bool { return !c.Value.Valid })
	labels := slices.DeleteFunc(slices.Clone(row), func(c table.Cell) bool { return IsColumn(c.Name) })
	auto := strings.Fields(row.Get(AutoColumn).Str)
	if len(auto) == 0 {
		c, err := r.parser.Parse(row)
		if err != nil {
			return err
		}
		key := spaceKey{family: c.Family(), cells: jsonText(labels)}
		if r.byKey[key] == nil {
			r.add(key, &Space{base: c, Labels: labels, given: row, Layouts: [][2]Layout{{c.Main.layout(), c.Decode.layout()}}})
		}
		r.byKey[key].addRow(i, [2]int{c.Main.Replicas, c.Decode.Replicas})
		return nil
	}

	where := row.Get(AutoWhereColumn).Str
	row = slices.DeleteFunc(row, func(c table.Cell) bool { return c.Name == AutoColumn || c.Name == AutoWhereColumn })
	if splitsByAuto(row, auto) {
		row.Set(decodeReplicasColumn, table.IntValue(1))
	}
	variants := []table.Record{row}
	if slices.Contains(auto, decodeReplicasColumn) {
		whole := slices.Clone(row)
		whole.Set(decodeReplicasColumn, table.IntValue(0))
		variants = []table.Record{whole, row}
	}
	for _, given := range variants {
		c, err := r.parser.Parse(given)
		if err != nil {
			return err
		}
		shared := slices.DeleteFunc(slices.Clone(given), func(c table.Cell) bool {
			return c.Name == replicasColumn || c.Name == decodeReplicasColumn || c.Name == NameColumn && strings.HasSuffix(c.Value.Str, " "+Auto)
		})
		key := spaceKey{cells: fmt.Sprint(auto, where, jsonText(shared)), split: c.Split()}
		if r.byKey[key] == nil {
			s := &Space{Labels: labels, auto: auto, given: given, parser: NewParser(catalog.GPUs()), families: map[Point]family{}}
			if err := s.open(r.traffic, where); err != nil {
				return err
			}
			r.add(key, s)
		}
		r.byKey[key].addRow(i, [2]int{c.Main.Replicas, c.Decode.Replicas})
	}
	return nil
}

func (r *spaceReader) add(key spaceKey, s *Space) {
	s.configs, s.rows = r.configs, map[[2]int]int{}
	r.byKey[key], r.spaces = s, append(r.spaces, s)
}

func (s *Space) addRow(row int, replicas [2]int) {
	for pool, column := range []string{replicasColumn, decodeReplicasColumn} {
		if s.isAuto(column) && replicas[pool] > 0 {
			replicas[pool] = 0
		} else {
			s.Sizes[pool] = append(s.Sizes[pool], replicas[pool])
		}
	}
	if _, taken := s.rows[replicas]; !taken {
		s.rows[replicas] = row
	}
}

// open finds the values of the settings that are auto.
func (s *Space) open(traffic Traffic, where string) (err error) {
	s.base, err = s.parser.Parse(s.given)
	if err != nil {
		return err
	}
	s.openKnobs(traffic)
	decodes := map[Pool][]Layout{}
	for _, main := range s.autoLayouts("", s.base.Main) {
		if !s.base.Split() {
			s.Layouts = append(s.Layouts, [2]Layout{main})
			continue
		}
		pool := s.decodePoolBeside(main)
		if decodes[pool] == nil {
			decodes[pool] = s.autoLayouts(decodePrefix, pool)
		}
		for _, decode := range decodes[pool] {
			s.Layouts = append(s.Layouts, [2]Layout{main, decode})
		}
	}
	return s.openWhere(where)
}

// decodePoolBeside gives the decode pool what it takes from a main layout: the settings that are neither given nor auto.
func (s *Space) decodePoolBeside(main Layout) Pool {
	follows := func(column string) bool {
		return !s.given.Get(decodePrefix+column).Valid && !s.isAuto(decodePrefix+column)
	}
	pool := s.base.Decode
	if follows("tp") {
		pool.TP = main.TP
	}
	if follows("pp") {
		pool.PP = main.PP
	}
	if follows("dp") {
		pool.DP = main.DP
	}
	if follows("expert_parallel") {
		pool.ExpertParallel = main.ExpertParallel
	}
	return pool
}

func (s *Space) openKnobs(traffic Traffic) {
	// No engine takes a budget below its limit on sequences.
	leastTokens, mostSequences := s.given.Get(sequencesColumn).Number(), s.given.Get(tokensColumn).Number()
	for tokens := 512; s.isAuto(tokensColumn) && (tokens <= 32768 || s.knobs[TokensKnob] == nil); tokens *= 2 {
		if !(float64(tokens) < leastTokens) {
			s.knobs[TokensKnob] = append(s.knobs[TokensKnob], table.IntValue(tokens))
		}
	}
	if s.isAuto(sequencesColumn) {
		s.knobs[SequencesKnob] = []table.Value{{}} // the engine's default
		for _, sequences := range []int{32, 128, 512} {
			if !(float64(sequences) > mostSequences) {
				s.knobs[SequencesKnob] = append(s.knobs[SequencesKnob], table.IntValue(sequences))
			}
		}
	}
	if !s.isAuto(routerColumn) {
		return
	}
	routers := []sim.Router{sim.RoundRobin, sim.LeastLoaded}
	if traffic.Sessions && s.base.PrefixCache {
		routers = append(routers, sim.SessionAffine)
	}
	if traffic.Prefixes && s.base.PrefixCache {
		routers = append(routers, sim.PrefixAware)
	}
	for _, router := range routers {
		s.knobs[RouterKnob] = append(s.knobs[RouterKnob], table.StringValue(string(router)))
	}
}

func (s *Space) openWhere(where string) error {
	if where == "" {
		return nil
	}
	sample, err := table.FromRecords(s.base.fullRecord(s.Labels))
	if err != nil {
		return err
	}
	program, err := expr.CompileCondition(where, sample, nil)
	if err != nil {
		return fmt.Errorf("where: %w", err)
	}
	s.nulls = table.Record{{Name: NameColumn, Value: table.NullOf(table.String)}} // gives a condition without names its row
	for _, column := range program.Columns() {
		s.nulls.Set(column, table.NullOf(sample.Column(column).Type))
	}
	for _, clause := range program.Clauses() {
		if slices.ContainsFunc(clause.Columns(), func(column string) bool { return slices.Contains(SizeColumns(), column) }) {
			s.onSizes = append(s.onSizes, clause)
		} else {
			s.onSettings = append(s.onSettings, clause)
		}
	}
	return nil
}

// fullRecord has a cell, if only a null, for every setting.
func (c *Candidate) fullRecord(labels table.Record) table.Record {
	row := slices.Concat(c.Record(), labels)
	for _, s := range settings() {
		if !row.Get(s.Column).Valid {
			row.Set(s.Column, table.NullOf(s.Type))
		}
	}
	return row
}

// Enumerate returns a configs table with a row for each candidate of its open rows.
func Enumerate(configs *table.Table, traffic Traffic) (*table.Table, error) {
	spaces, err := Spaces(configs, traffic)
	if err != nil {
		return nil, err
	}
	var count int64
	for _, s := range spaces {
		if !s.Bounded() {
			return nil, fmt.Errorf("a number of replicas that is auto needs `search: cheapest`; for another search give a range, such as {from: 1, to: %d}", CountedReplicas)
		}
		count += s.Count()
	}
	if count > MaxCandidates {
		return nil, fmt.Errorf("the auto settings make %d candidates, and without `search: cheapest` the limit is %d", count, MaxCandidates)
	}
	var rows table.Builder
	for _, s := range spaces {
		for p := range s.points {
			if _, allowed := s.Candidate(p); !allowed || !s.HasSizes(p) {
				continue
			}
			if err := rows.Add(s.Record(p)); err != nil {
				return nil, err
			}
		}
	}
	return rows.Table(), nil
}

// points yields the canonical ones of a bounded space.
func (s *Space) points(yield func(Point) bool) {
	for _, layouts := range s.Layouts {
		for _, tuning := range s.Tunings() {
			for _, decode := range s.Sizes[DecodePool] {
				for _, main := range s.Sizes[MainPool] {
					if p := (Point{layouts, [2]int{main, decode}, tuning}); p == p.Canonical() && !yield(p) {
						return
					}
				}
			}
		}
	}
}
