package chart

import (
	_ "embed"
	"html/template"
	"slices"
	"strings"
	"sync"
)

//go:embed meters.html
var metersMarkup string

var metersPage = sync.OnceValue(func() *template.Template { return template.Must(template.New("meters").Parse(metersMarkup)) })

// Figure is a picture that can be put on a page.
type Figure interface {
	// HTML returns a figure element, or nothing if there is nothing to draw.
	HTML() (template.HTML, error)
}

// Meters is a horizontal bar for each of some named things, all on one scale from 0.
type Meters struct {
	Title, Caption string
	Rows           []Meter
	// Rule, if it is not 0, is marked on every bar.
	Rule float64
}

// Meter is one bar, with its name and its figure in words.
type Meter struct {
	Name, Value string
	Parts       []Part
}

// Part is a stretch of a bar. Its name is for the legend.
type Part struct {
	Name, Tip string
	Colour    Colour
	Size      float64
}

// HTML implements [Figure].
func (m *Meters) HTML() (template.HTML, error) {
	longest := m.Rule
	var legend []Part
	for _, row := range m.Rows {
		total := 0.0
		for _, part := range row.Parts {
			total += part.Size
			if !slices.ContainsFunc(legend, func(other Part) bool { return other.Name == part.Name }) {
				legend = append(legend, part)
			}
		}
		longest = max(longest, total)
	}
	if len(m.Rows) == 0 || !(longest > 0) {
		return "", nil
	}
	var out strings.Builder
	err := metersPage().Execute(&out, placedMeters{m, legend, longest})
	return template.HTML(out.String()), err
}

type placedMeters struct {
	*Meters
	Legend  []Part
	longest float64
}

// Percent is a size as a share of the longest bar.
func (m placedMeters) Percent(size float64) float64 { return round(100 * size / m.longest) }
