package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/pipeline"
)

// The graph's grid, in pixels. The style sheet gives its rows the same height.
const laneWidth, rowHeight = 14, 40

// maxGraphStages bounds the drawing. The table of stages has them all.
const maxGraphStages = 200

// graph is the DAG with a row for each stage, drawn as a version history is: a stage's output runs
// down a lane until its last reader.
type graph struct {
	Width, Height int
	Edges         string // a path
	Nodes         []node
}

type node struct {
	X, Y                    int
	Name, Kind, State, Time string
	Share                   float64 // of the slowest stage's time, in percent

	lane, lastReader int
	seconds          float64
}

func (s *stored) graph() graph {
	stages := head(s.study.ByStage(), maxGraphStages)
	g := graph{Height: len(stages) * rowHeight, Nodes: make([]node, len(stages))}
	index, parents := map[string]int{}, make([][]int, len(stages))
	slowest := 0.0
	for i, instances := range stages {
		index[instances[0].StageName], g.Nodes[i] = i, s.node(instances)
		slowest = max(slowest, g.Nodes[i].seconds)
		for _, upstream := range instances[0].Upstream() {
			if parent := index[upstream.StageName]; !slices.Contains(parents[i], parent) {
				parents[i], g.Nodes[parent].lastReader = append(parents[i], parent), i
			}
		}
	}
	var busyUntil []int // for each lane, the last row that reads it
	var edges strings.Builder
	for i := range g.Nodes {
		n := &g.Nodes[i]
		n.lane = slices.IndexFunc(busyUntil, func(last int) bool { return last <= i })
		if n.lane < 0 {
			n.lane, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[n.lane] = n.lastReader
		n.X, n.Y = n.lane*laneWidth+laneWidth/2, i*rowHeight+rowHeight/2
		if slowest > 0 {
			n.Share = readable.Round(100*n.seconds/slowest, 3)
		}
		for _, parent := range parents[i] {
			from, bend := g.Nodes[parent], n.Y-rowHeight*3/4
			fmt.Fprintf(&edges, "M%d %dV%dC%[1]d %[4]d %[5]d %[6]d %[5]d %[7]d", from.X, from.Y, bend, n.Y-rowHeight/4, n.X, n.Y-rowHeight/2, n.Y)
		}
	}
	g.Width, g.Edges = len(busyUntil)*laneWidth, edges.String()
	return g
}

func (s *stored) node(instances []*pipeline.Instance) node {
	n := node{Name: instances[0].StageName, Kind: instances[0].Kind.Name, State: "done"}
	if len(instances) > 1 {
		n.Kind += fmt.Sprintf(" × %d", len(instances))
	}
	stage := mapped(instances, func(in *pipeline.Instance) *pipeline.Result { return s.of[in] })
	for _, r := range stage {
		n.seconds += r.Seconds
		if state(r) != "done" {
			n.State = state(r)
		}
	}
	if (port{stage[0], pipeline.Main}).info().IsTable {
		n.Kind += ", " + readable.Count(storedRows(stage, pipeline.Main), "row")
	}
	if n.seconds > 0 {
		n.Time = readable.Duration(n.seconds)
	}
	return n
}
