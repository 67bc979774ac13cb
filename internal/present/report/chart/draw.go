package chart

import (
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"sync"
)

const (
	// maxLabelled is the most marks in a chart that each get an element, and so a tip. Beyond it
	// the larger series become one path each.
	maxLabelled = 250
	// denseCells is the number of cells along each side of the plot. A path marks a cell once.
	denseCells = 100
)

//go:embed chart.html
var markup string

var page = sync.OnceValue(func() *template.Template { return template.Must(template.New("chart").Parse(markup)) })

// drawing is a chart in percentages of its plot, from the top left.
type drawing struct {
	*Chart
	XAxis, YAxis placedAxis
	Layers       []layer
	Legend       []Series
}

type placedAxis struct {
	Label        string
	Ticks, Rules []placedLabel
}

type placedLabel struct {
	At    float64
	Label string
}

// Late reports whether a label would run off the plot if it were set after its place.
func (l placedLabel) Late() bool { return l.At > 60 }

type layer struct {
	Series
	Path  string
	Marks []placedMark
}

type placedMark struct {
	X, Y, Width, Height float64
	Tip                 string
}

// Late reports whether a label would run off the plot if it were set after the mark.
func (m placedMark) Late() bool { return placedLabel{At: m.X}.Late() }

// HTML implements [Figure].
func (c *Chart) HTML() (template.HTML, error) {
	if c.Empty() {
		return "", nil
	}
	var xs, ys []float64
	bars := false
	for _, s := range c.Series {
		for _, p := range s.Points {
			if s.Mark == Floor && c.X.shows(p.X) {
				xs = append(xs, p.X)
			}
			if s.Mark == Floor || !c.shows(p) {
				continue
			}
			xs, ys = append(xs, p.X), append(ys, p.Y)
			if s.Mark == Bars {
				xs, ys, bars = append(xs, p.ToX), append(ys, 0), true
			}
		}
	}
	x, y := c.X.fit(xs, bars), c.Y.fit(ys, false)
	across := func(v float64) float64 { return round(x.place(v)) }
	down := func(v float64) float64 { return round(100 - y.place(v)) }
	d := drawing{Chart: c, XAxis: x.placed(across), YAxis: y.placed(down), Legend: slices.Clone(c.keys)}
	for _, s := range c.Series {
		l := c.layer(s, len(xs) > maxLabelled, across, down)
		if l.Path == "" && l.Marks == nil {
			continue
		}
		d.Layers = append(d.Layers, l)
		if l.Path != "" && s.Mark == Crosses {
			s.Mark = "specks" // as a path draws them
		}
		if s.Name != "" && !slices.ContainsFunc(d.Legend, func(other Series) bool { return other.Name == s.Name }) {
			d.Legend = append(d.Legend, s)
		}
	}
	var out strings.Builder
	err := page().Execute(&out, d)
	return template.HTML(out.String()), err
}

func round(percent float64) float64 { return math.Round(percent*100) / 100 }

func (r ruler) placed(place func(float64) float64) placedAxis {
	axis := placedAxis{Label: r.Label}
	if r.Scale == Log {
		axis.Label += ", log scale"
	}
	for _, tick := range r.ticks {
		axis.Ticks = append(axis.Ticks, placedLabel{place(tick), r.tickLabel(tick)})
	}
	for _, rule := range r.Rules {
		axis.Rules = append(axis.Rules, placedLabel{place(rule.At), rule.Label})
	}
	return axis
}

func (c *Chart) layer(s Series, crowded bool, across, down func(float64) float64) layer {
	l := layer{Series: s}
	var path strings.Builder
	marked, pen := map[[2]int]bool{}, 'M'
	for _, p := range s.Points {
		if s.Mark == Floor && c.X.shows(p.X) {
			l.Marks = append(l.Marks, placedMark{X: across(p.X), Y: 100, Tip: p.Tip})
		}
		if s.Mark == Floor || !c.shows(p) {
			pen = 'M'
			continue
		}
		x, y := across(p.X), down(p.Y)
		switch cell := [2]int{int(x * denseCells / 100), int(y * denseCells / 100)}; {
		case s.Mark == Line || s.Mark == Dashes || s.Mark == Area:
			fmt.Fprintf(&path, "%c%g %g", pen, x, y)
			pen = 'L'
		case s.Mark == Bars:
			base := down(0)
			l.Marks = append(l.Marks, placedMark{x, min(y, base), round(across(p.ToX) - x), round(math.Abs(base - y)), p.Tip})
		case !crowded || s.Mark == Labels || len(s.Points) <= maxLabelled/10:
			l.Marks = append(l.Marks, placedMark{X: x, Y: y, Tip: p.Tip})
		case !marked[cell]:
			marked[cell] = true
			fmt.Fprintf(&path, "M%.1f %.1fh0", x, y)
		}
	}
	l.Path = path.String()
	return l
}
