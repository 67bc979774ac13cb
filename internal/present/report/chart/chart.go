// Package chart draws plots as inline SVG that fills any width without scaling its text.
//
// Marks are placed by percentages of the plot, and labels are ordinary page text, so the page's
// style sheet gives them their size and colour, and they wrap on a phone. All text goes through
// html/template. Start with [Chart]; axis.go chooses scales and ticks.
package chart

import (
	"math"
	"slices"
)

// Colour is a place in the page's palette, which is Okabe and Ito's for colour-blind readers.
type Colour int

// The palette. Grey is for what is beside the point.
const (
	Blue Colour = iota
	Orange
	Green
	Purple
	Sky
	Vermilion
	Grey
	Ink
)

// Colours is how many series [Nth] can tell apart.
const Colours = int(Grey)

// Nth returns the colour of the nth of several equal series.
func Nth(n int) Colour { return Colour(min(n, Colours)) }

// Mark is how a series is drawn.
type Mark string

// The marks. Shapes repeat what colours say.
const (
	Dots    Mark = "dots"
	Rings   Mark = "rings"
	Crosses Mark = "crosses"
	Floor   Mark = "floor"   // crosses on the X axis, for points that have no Y
	Targets Mark = "targets" // large rings that point out other marks
	Line    Mark = "line"
	Dashes  Mark = "dashes"
	Bars    Mark = "bars"
	Area    Mark = "area"   // a shaded polygon
	Labels  Mark = "labels" // each point's tip, beside its place
)

// Point is one datum. One with a coordinate that is not finite, or not positive on a logarithmic
// axis, is left out, and breaks a line.
type Point struct {
	X, Y float64
	ToX  float64 // where a bar ends
	Tip  string  // shown on hover
}

// Series is points that are drawn alike. One without a name is not in the legend.
type Series struct {
	Name   string
	Mark   Mark
	Colour Colour
	Points []Point
}

// Rule is a labelled reference line across an axis.
type Rule struct {
	At    float64
	Label string
}

// Chart is a plot with its words. Later series are drawn over earlier ones.
type Chart struct {
	Title, Caption string
	X, Y           Axis
	Series         []Series

	keys []Series
}

// Add appends a series.
func (c *Chart) Add(name string, mark Mark, colour Colour, points ...Point) {
	c.Series = append(c.Series, Series{name, mark, colour, points})
}

// Key names a colour in the legend, whichever marks have it.
func (c *Chart) Key(name string, colour Colour) {
	if name != "" {
		c.keys = append(c.keys, Series{Name: name, Mark: Line, Colour: colour})
	}
}

// Empty reports whether there is nothing to draw.
func (c *Chart) Empty() bool {
	return !slices.ContainsFunc(c.Series, func(s Series) bool { return s.Mark != Floor && slices.ContainsFunc(s.Points, c.shows) })
}

func (c *Chart) shows(p Point) bool { return c.X.shows(p.X) && c.Y.shows(p.Y) }

// Steps returns the outline of a staircase that holds each point's Y until the next one's X.
func Steps(points []Point) []Point {
	var outline []Point
	for i, p := range points {
		if i > 0 {
			outline = append(outline, Point{X: p.X, Y: points[i-1].Y})
		}
		outline = append(outline, Point{X: p.X, Y: p.Y})
	}
	return outline
}

// Finite reports whether v is a number that has a place on an axis.
func Finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
