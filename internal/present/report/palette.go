package report

import (
	"slices"

	"github.com/studyrunner/studyrunner/internal/present/report/chart"
)

// palette keeps a system's colour the same in every picture. A system is a group of the decision or, if
// that has only one, a kind of hardware.
type palette struct {
	per     []string
	systems []string
	// ofConfig is for rows that have only a config's name.
	ofConfig map[string]string
}

func newPalette(d *decision) *palette {
	p := &palette{ofConfig: map[string]string{}}
	if d == nil {
		return p
	}
	p.per = d.contests[0].Per
	for _, r := range slices.Concat(d.leaders(), head(rowsOf(d.contests[0].candidates), sheetRows)) {
		system := p.systemOf(r)
		p.ofConfig[r.name()] = system
		if system != "" && len(p.systems) < chart.Colours && !slices.Contains(p.systems, system) {
			p.systems = append(p.systems, system)
		}
	}
	return p
}

func (p *palette) systemOf(r row) string {
	system := r.hardware()
	if len(p.per) > 0 {
		system = r.describe(p.per...)
	}
	if system == "" {
		return p.ofConfig[r.name()]
	}
	return system
}

// colours gives each of up to chart.Colours rows its system's colour or, if an earlier row took that, a free one.
func (p *palette) colours(rows []row) []chart.Colour {
	colours := slices.Repeat([]chart.Colour{chart.Grey}, len(rows))
	for i, r := range rows {
		if n := slices.Index(p.systems, p.systemOf(r)); n >= 0 && !slices.Contains(colours, chart.Nth(n)) {
			colours[i] = chart.Nth(n)
		}
	}
	for n := range chart.Colours {
		if i := slices.Index(colours, chart.Grey); i >= 0 && !slices.Contains(colours, chart.Nth(n)) {
			colours[i] = chart.Nth(n)
		}
	}
	return colours
}

// firsts returns the first row of each group.
func firsts(groups [][]row) []row { return mapped(groups, func(rows []row) row { return rows[0] }) }
