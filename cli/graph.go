package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/pipeline"
)

// graphStyle holds a diagram language's patterns. Stage, kind and port names need no escaping in them.
type graphStyle struct {
	open, node, edge, portEdge, afterEdge, close string
}

func (a *app) graphCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "graph SPEC",
		Short:   "Draw a study's stages and their references, as Mermaid or DOT",
		Example: "  runner graph study.yaml\n  runner graph study.yaml --format dot | dot -Tsvg > study.svg",
		Args:    cobra.ExactArgs(1),
	}
	f := a.addStudyFlags(cmd)
	format := addChoice(cmd, "format", "diagram language", "mermaid", "dot")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		study, err := a.load(args[0], f)
		if err != nil {
			return err
		}
		style := graphStyle{
			open: "flowchart LR", node: `  s%d["%s<br/>%s"]`,
			edge: "  s%d --> s%d", portEdge: `  s%d -->|"%[3]s"| s%[2]d`, afterEdge: "  s%d -.-> s%d",
		}
		if format.value == "dot" {
			style = graphStyle{
				open: "digraph study {\n  rankdir=LR;\n  node [shape=box];", node: `  s%d [label="%s\n%s"];`,
				edge: "  s%d -> s%d;", portEdge: `  s%d -> s%d [label="%s"];`, afterEdge: "  s%d -> s%d [style=dashed];", close: "}",
			}
		}
		for _, line := range style.draw(study) {
			a.sayf("%s", line)
		}
		return nil
	}
	return cmd
}

func (g graphStyle) draw(study *pipeline.Study) []string {
	lines, ids := []string{g.open}, map[string]int{}
	for id, instances := range study.ByStage() {
		name, kind := instances[0].StageName, instances[0].Kind.Name
		if len(instances) > 1 {
			kind = fmt.Sprintf("%s × %d", kind, len(instances))
		}
		ids[name] = id
		var edges []string
		for _, in := range instances {
			for _, edge := range in.Edges {
				if from := ids[edge.From[0].StageName]; edge.Port == pipeline.Main {
					edges = append(edges, fmt.Sprintf(g.edge, from, id))
				} else {
					edges = append(edges, fmt.Sprintf(g.portEdge, from, id, edge.Port))
				}
			}
		}
		for _, before := range instances[0].After {
			edges = append(edges, fmt.Sprintf(g.afterEdge, ids[before.StageName], id))
		}
		slices.Sort(edges)
		lines = append(append(lines, fmt.Sprintf(g.node, id, name, kind)), slices.Compact(edges)...)
	}
	if g.close != "" {
		lines = append(lines, g.close)
	}
	return lines
}
