package telemetry

import (
	"cmp"
	"fmt"
	"slices"
)

// MaxIntervals bounds the rows for one model: over a year of minutes.
const MaxIntervals = 600_000

// span is a stretch of time.
type span struct{ from, to millis }

func (s span) length() millis        { return s.to - s.from }
func (s span) within(o span) span    { return span{max(s.from, o.from), min(s.to, o.to)} }
func (s span) including(o span) span { return span{min(s.from, o.from), max(s.to, o.to)} }

func checkIntervals(s span, step millis) error {
	if count := s.length() / step; count > MaxIntervals {
		return fmt.Errorf("%s to %s is %d steps of %g s, over the limit of %d: raise step_s, or narrow from and to", s.from, s.to, count, step.seconds(), MaxIntervals)
	}
	return nil
}

// union merges spans that overlap or touch. It reorders them.
func union(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var merged []span
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.from <= merged[last].to {
			merged[last] = merged[last].including(s)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

// grid numbers intervals of one length. Those before its origin are negative.
type grid struct{ origin, step millis }

func (g grid) index(at millis) int64 {
	offset := at - g.origin
	if offset < 0 {
		offset -= g.step - 1
	}
	return int64(offset / g.step)
}

func (g grid) interval(i int64) span {
	from := g.origin + millis(i)*g.step
	return span{from, from + g.step}
}

const (
	pageBits = 10
	pageSize = 1 << pageBits
)

// amounts holds a sum for each interval, in pages, since files do not say beforehand what range they cover.
type amounts struct {
	grid
	pages map[int64]*[pageSize]float64
	// The page and the interval that were last used.
	page       *[pageSize]float64
	pageNumber int64
	last       int64
}

func newAmounts(g grid) *amounts { return &amounts{grid: g, pages: map[int64]*[pageSize]float64{}} }

// spread shares an amount among the intervals of a span, in proportion to time.
func (a *amounts) spread(amount float64, over span) {
	i := a.last // samples mostly come in order, and a division costs as much as all the rest
	if here := a.interval(i); over.from >= here.to && over.from < here.to+a.step {
		i++
	} else if over.from < here.from || over.from >= here.to {
		i = a.index(over.from)
	}
	for ; a.interval(i).from < over.to; i++ {
		if number := i >> pageBits; a.page == nil || number != a.pageNumber {
			if a.pages[number] == nil {
				a.pages[number] = new([pageSize]float64)
			}
			a.page, a.pageNumber = a.pages[number], number
		}
		share := float64(a.interval(i).within(over).length()) / float64(over.length())
		a.page[i&(pageSize-1)] += float64(amount * share)
		a.last = i
	}
}

// at returns the sum of the interval that holds a time.
func (a *amounts) at(t millis) float64 {
	i := a.index(t)
	if page := a.pages[i>>pageBits]; page != nil {
		return page[i&(pageSize-1)]
	}
	return 0
}
