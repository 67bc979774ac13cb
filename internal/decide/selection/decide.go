package selection

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Decide draws the conclusions of the selection.
func (s *Selection) Decide() *Decision {
	d := &Decision{
		Pareto: s.rule.Pareto, Per: s.rule.Per, BySLO: s.rule.Where == nil && s.testsSLO(), Prices: s.prices(),
		Tally: Tally{s.rows.Len(), table.Count(s.qualified, true), len(s.winners)}, PrefixFraction: s.leastPrefix(),
		Currency: s.rule.Currency, Checks: s.leadingChecks(),
	}
	for _, o := range s.rule.Objectives {
		d.Goals = append(d.Goals, Goal{o.Values.Name, o.Maximize})
	}
	if where := s.rule.Where; where != nil {
		d.Where, d.WhereColumns = metrics.Bind(where.String(), s.rule.Params), where.Columns()
	}
	if s.names != nil {
		d.NameColumn = s.names.Name
	}
	d.Leaders = s.entries(s.leadersFirst(), maxListed)
	s.describeWinners(d)
	d.Together = s.together()

	compare := relational.Comparer(s.rule.Objectives[0].keys())
	better := s.where(func(row int32) bool {
		best := s.best[s.groups.Of[row]]
		return !s.qualified[row] && (best < 0 || compare(row, best) < 0)
	})
	better = s.nearestFirst(better)
	d.Misses = s.misses(better)

	keys := s.rows.Only(s.rule.Per...)
	for group, first := range s.groups.First {
		if s.best[group] < 0 {
			d.Empty.add(func() string { return relational.DescribeRow(keys, int(first)) })
		}
		if group < MaxChoices {
			d.Choices = append(d.Choices, s.choice(d, group, better))
		}
	}
	return d
}

// span gives a group's rows, which are neighbours, as from and to.
func (s *Selection) span(group int) (from, to int32) {
	if group+1 < len(s.groups.First) {
		return s.groups.First[group], s.groups.First[group+1]
	}
	return s.groups.First[group], int32(s.rows.Len())
}

func (s *Selection) choice(d *Decision, group int, better []int32) Choice {
	from, to := s.span(group)
	c := Choice{Tally: Tally{Candidates: int(to - from), Qualified: table.Count(s.qualified[from:to], true)}}
	for row := from; row < to; row++ {
		if s.ranks[row] > 0 {
			c.Winners++
		}
		if s.ranks[row] == 1 {
			c.Tied.add(func() string { return s.name(row) })
		}
	}
	best := max(s.best[group], from)
	c.Best, c.Source, c.SLO = s.entry(best), s.sourceOf(best), metrics.RecordedSLO(cell(s.slo, best))
	if c.Won() {
		c.Caveats, c.Likelihood = s.caveatsOf(best), s.likelihood(best)
		c.Standing, _ = standingOf(cellsAt(s.rows, int(best), ""), s.checksFor(int(s.inputRows[best])))
	}
	if group >= MaxExplained {
		return c
	}
	c.Plain = s.plainChoice(group)
	c.Losers = s.entries(those(better, func(row int32) bool { return from <= row && row < to }), maxLosers)
	if c.Won() {
		c.Fixed = s.bestFixed(best, to)
		c.RunnersUp = s.entries(s.runnersUp(best, to), maxLosers)
		winner := s.rows.Record(int(best))
		if limits := append(metrics.Limits(d.Where, winner), metrics.Limits(c.SLO.Summary, winner)...); limits != nil {
			c.Tightest = new(metrics.Tightest(limits))
		}
	}
	return c
}

func (s *Selection) entry(row int32) Entry {
	place, won := slices.BinarySearch(s.winners, row)
	if !won {
		place = len(s.winners) + int(row) - place
	}
	e := Entry{Row: place, Name: s.name(row)}
	for _, o := range s.rule.Objectives {
		e.Values = append(e.Values, Figure{cell(o.Values, row)})
	}
	return e
}

func (s *Selection) entries(rows []int32, most int) (entries []Entry) {
	for _, row := range rows[:min(len(rows), most)] {
		entries = append(entries, s.entry(row))
	}
	return entries
}

// leadersFirst keeps one group's many winners from pushing other groups out of a list that is cut short.
func (s *Selection) leadersFirst() []int32 {
	if len(s.winners) <= maxMisses {
		return s.winners
	}
	leads := func(row int32) bool { return s.best[s.groups.Of[row]] == row }
	return append(those(s.winners, leads), those(s.winners, func(row int32) bool { return !leads(row) })...)
}

func (s *Selection) sourceOf(row int32) results.Source {
	if source := results.Source(cell(s.source, row).Str); source == results.Simulated || source == results.Measured {
		return source
	}
	return ""
}

func (s *Selection) caveatsOf(row int32) []results.Caveat {
	caveats := results.SplitCaveats(cell(s.caveat, row).String(), cell(s.caveatCodes, row).Str)
	if s.sourceOf(row) == results.Measured && !cell(s.failureRate, row).Valid {
		caveats = append(caveats, results.Caveatf(results.Imported, "its failures were not recorded, so its figures may leave some requests out"))
	}
	return caveats
}

func (s *Selection) describeWinners(d *Decision) {
	places := map[results.Caveat]int{}
	for _, row := range s.winners {
		if source := s.sourceOf(row); source != "" && !slices.Contains(d.Sources, source) {
			d.Sources = append(d.Sources, source)
		}
		for _, caveat := range s.caveatsOf(row) {
			place, known := places[caveat]
			if !known && len(d.Doubts) == maxMisses {
				d.MoreDoubts = true
				continue
			}
			if !known {
				place = len(d.Doubts)
				places[caveat] = place
				d.Doubts = append(d.Doubts, Doubt{Caveat: caveat})
			}
			d.Doubts[place].Holders.add(func() string { return s.name(row) })
		}
	}
}

// leastPrefix looks at every row, since a rejection reached on a prefix is provisional too.
func (s *Selection) leastPrefix() float64 {
	least := 1.0
	for row := 0; s.prefixFraction != nil && row < s.rows.Len(); row++ {
		if fraction := s.prefixFraction.Value(row).Number(); fraction < least {
			least = max(fraction, 0)
		}
	}
	return least
}

// nearestFirst orders rejected rows by confidence, then by attainment, and then from the worst objective, which is next to the winner's.
func (s *Selection) nearestFirst(rows []int32) []int32 {
	slices.Reverse(rows)
	for _, c := range s.rows.Only(results.AttainmentColumn, results.ConfidenceColumn).Columns() {
		if c.Type.Numeric() {
			slices.SortStableFunc(rows, relational.Comparer(Objective{Values: c, Maximize: true}.keys()))
		}
	}
	return rows
}

// misses shows each kind of hardware once if there are many, and not one kind at every size.
func (s *Selection) misses(rows []int32) Misses {
	m := Misses{Total: len(rows)}
	if kinds := s.rows.Only(slices.Concat(s.rule.Per, fleet.Columns(fleet.Hardware))...); len(rows) > maxMisses && len(kinds.Columns()) > 0 {
		if first := relational.GroupBy(kinds.Take(rows)).First; len(first) > 1 {
			for i, at := range first {
				first[i] = rows[at]
			}
			rows, m.OneOfEach = first, true
		}
	}
	m.Nearest = s.entries(rows, maxMisses)
	return m
}

// runnersUp looks at the rows after the best. Apart from a few that won too, it passes over hardware
// that is listed already, as a larger fleet of the same kind says nothing new.
func (s *Selection) runnersUp(best, end int32) []int32 {
	hardware := s.rows.Only(fleet.Columns(fleet.Hardware)...)
	areFleets := len(s.rows.Only(fleet.Columns(fleet.PoolSize)...).Columns()) > 0 && len(hardware.Columns()) > 0
	seen := map[string]bool{}
	isNew := func(row int32) bool {
		if !areFleets {
			return true
		}
		kind := relational.DescribeRow(hardware, int(row))
		known := seen[kind]
		seen[kind] = true
		return !known
	}
	isNew(best)
	var next []int32
	for row := best + 1; row < end && (s.rule.Pareto || len(next) < maxRunnersUp); row++ {
		if !s.qualified[row] {
			continue
		}
		wonToo := s.ranks[row] > 0 && (s.rule.Pareto || len(next) < maxRunnersUp/2)
		if len(next) < maxRunnersUp && isNew(row) || wonToo {
			next = append(next, row)
		}
	}
	return next
}

// String lists the names, as in "a, b, c and 2 more".
func (n Names) String() string {
	names := slices.Clip(n.First)
	if more := n.Total - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return english.WordSeries(names, "and")
}
