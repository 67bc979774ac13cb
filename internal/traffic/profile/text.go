package profile

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/readable"
)

// TextSlots is the number of slots that fits the lines of [Profile.Text].
const TextSlots = 60

const (
	barWidth     = 36
	listedModels = 8
)

// Text lays the profile out for a terminal of 80 columns, without colour.
func (p *Profile) Text() string {
	var out strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintln(&out, strings.TrimRight(fmt.Sprintf("%-14s", label)+fmt.Sprintf(format, args...), " "))
	}
	bar := func(label string, count, most int) {
		line("", "%15s %-*s %6s", label, barWidth, barOf(float64(count)/float64(most)), readable.Percent(float64(count)/float64(p.Requests)))
	}
	if a := p.Arrivals; a == nil {
		line("Rate", "none: the requests have no times, or all the same one")
	} else {
		line("Rate", "%s requests/s over %s", readable.Number(a.Rate), readable.Duration(a.DurationS))
		line("", "%s", sparkline(a.Rates, slices.Max(a.Rates)))
		line("", "each mark is %s; the tallest is %s requests/s", readable.Duration(a.SlotS), readable.Number(slices.Max(a.Rates)))
		label := "Peaks"
		for _, peak := range a.Peaks {
			line(label, "%s requests/s in the busiest %s, %s× the mean", readable.Number(peak.Rate), peak.Window, readable.Number(peak.Rate/a.Rate))
			label = ""
		}
		line("Burstiness", "gaps vary by %s× their mean (Poisson arrivals: 1×)", readable.Number(a.GapCV))
	}
	for i, l := range []Lengths{p.Input, p.Output} {
		out.WriteByte('\n')
		line([]string{"Input tokens", "Output tokens"}[i], "%s", l)
		octaves, most := l.Octaves(), l.Empty
		for _, bin := range octaves {
			most = max(most, bin.Count)
		}
		if l.Empty > 0 {
			bar("0", l.Empty, most)
		}
		for _, bin := range octaves {
			bar(strings.Join(slices.Compact([]string{readable.Number(bin.From), readable.Number(bin.To - 1)}), "–"), bin.Count, most)
		}
	}
	out.WriteByte('\n')
	if len(p.Models) == 0 {
		line("Models", "not recorded")
	} else {
		line("Models", "%s", readable.Number(float64(len(p.Models))))
	}
	for _, model := range p.Models[:min(len(p.Models), listedModels)] {
		line("", "%6s  %s", readable.Percent(float64(model.Requests)/float64(p.Requests)), escape.Line(model.Name))
	}
	if len(p.Models) > listedModels {
		line("", "and %d more", len(p.Models)-listedModels)
	}
	if p.Sessions == 0 {
		line("Sessions", "not recorded")
	} else {
		line("Sessions", "%s, with %s turns on average and at most %d", readable.Number(float64(p.Sessions)), readable.Number(float64(p.Requests)/float64(p.Sessions)), p.MostTurns)
	}
	if math.IsNaN(p.PrefixReuse) {
		line("Prefix reuse", "not recorded")
	} else {
		line("Prefix reuse", "%s of input tokens, with an unlimited cache", readable.Percent(p.PrefixReuse))
	}
	if p.Arrivals != nil && p.Arrivals.Reuse != nil {
		line("", "%s", sparkline(p.Arrivals.Reuse, 1))
	}
	return out.String()
}

// String lists the mean, the percentiles and the greatest length.
func (l Lengths) String() string {
	return fmt.Sprintf("mean %s, median %s, p90 %s, p99 %s, max %s",
		readable.Number(l.Mean), readable.Number(l.P50), readable.Number(l.P90), readable.Number(l.P99), readable.Number(l.Max))
}

// sparkline gives each value a mark. Only zero and NaN are blank.
func sparkline(values []float64, top float64) string {
	marks := []rune(" ▁▂▃▄▅▆▇█")
	line := make([]rune, len(values))
	for i, v := range values {
		line[i] = marks[0]
		if v > 0 {
			line[i] = marks[int(math.Ceil(min(1, v/top)*float64(len(marks)-1)))]
		}
	}
	return string(line)
}

// barOf draws a share of the full width in eighths of a character. Only zero is blank.
func barOf(share float64) string {
	eighths := int(math.Ceil(share * barWidth * 8))
	return strings.Repeat("█", eighths/8) + strings.TrimSpace(string([]rune(" ▏▎▍▌▋▊▉")[eighths%8]))
}
