package balance

import (
	"cmp"
	"slices"
)

// sentHome returns a layout of one step that is no worse, with as many rows in their original place as it can manage.
func (l *layout) sentHome() *layout {
	bins := slices.Clone(l.bin)
	relabel(bins, l.home, l.bins(), l.bins(), l.MicroBatches)
	if l.MicroBatches > 1 {
		relabel(bins, l.home, l.bins(), l.MicroBatches, 1)
	}
	l = l.arrange(bins)
	if l.Objective == Variance {
		return l // almost any move would raise it
	}
	peak := l.objective()
	for pass, changed := 0, true; changed && pass < 3; pass++ {
		changed = false
		for _, row := range l.byCost {
			changed = l.bin[row] != l.home[row] && l.returnHome(row, peak) || changed
		}
	}
	return l
}

// returnHome moves a row home, alone or in exchange for a stranger there, if no rank then costs more than peak.
func (l *layout) returnHome(row int32, peak float64) bool {
	const maxStrangers = 32
	away, home := l.bin[row], l.home[row]
	fits := func(cost float64, tokens int64, rows int) bool {
		gain, loss := l.loadChange(home, cost, tokens), l.loadChange(away, -cost, -tokens)
		if l.rankOf(home) == l.rankOf(away) {
			gain, loss = gain+loss, gain+loss
		}
		return max(l.loads[l.rankOf(home)]+gain, l.loads[l.rankOf(away)]+loss) <= peak+l.tolerance/4 &&
			l.allows(home, tokens, rows) && l.allows(away, -tokens, -rows)
	}
	if fits(l.costs[row], l.lengths[row], 1) {
		l.move(row, home)
		return true
	}
	for _, other := range l.members[home][:min(len(l.members[home]), maxStrangers)] {
		if fits(l.costs[row]-l.costs[other], l.lengths[row]-l.lengths[other], 0) &&
			l.displacement(other, away) < l.displacement(other, home)+l.displacement(row, away) {
			l.move(row, home)
			l.move(other, away)
			return true
		}
	}
	return false
}

// relabel renames groups of size consecutive bins, each within its own span of bins, so that many rows are in
// their home group. It matches the largest overlaps first.
func relabel(bins, homes []int32, total, span, size int) {
	type overlap struct{ group, home, rows int32 }
	var pairs []int64
	for row, bin := range bins {
		if int(bin)/span == int(homes[row])/span {
			pairs = append(pairs, int64(bin)/int64(size)<<32|int64(homes[row])/int64(size))
		}
	}
	slices.Sort(pairs)
	var overlaps []overlap
	for i, pair := range pairs {
		if i == 0 || pair != pairs[i-1] {
			overlaps = append(overlaps, overlap{int32(pair >> 32), int32(pair), 0})
		}
		overlaps[len(overlaps)-1].rows++
	}
	slices.SortFunc(overlaps, func(a, b overlap) int { return int(cmp.Or(b.rows-a.rows, a.group-b.group, a.home-b.home)) })

	names, taken := slices.Repeat([]int32{-1}, total/size), make([]bool, total/size)
	for _, o := range overlaps {
		if names[o.group] < 0 && !taken[o.home] {
			names[o.group], taken[o.home] = o.home, true
		}
	}
	// Each span has as many free names as unnamed groups, so handing them out in order keeps a group in its span.
	free := int32(0)
	for group := range names {
		for ; names[group] < 0; free++ {
			if !taken[free] {
				names[group] = free
			}
		}
	}
	for row, bin := range bins {
		bins[row] = names[int(bin)/size]*int32(size) + bin%int32(size)
	}
}
