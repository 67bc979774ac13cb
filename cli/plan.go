package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan SPEC [STAGE...]",
		Short:   "Say what a run would do, and why",
		Example: "  runner plan study.yaml --set rate=80",
		Args:    cobra.MinimumNArgs(1),
	}
	f := a.addStudyFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		study, err := a.load(args[0], f)
		if err != nil {
			return err
		}
		results, err := study.Survey(f.out, args[1:]...)
		if err != nil {
			return err
		}
		grid := table.Grid{Header: []string{"stage", "kind", "plan"}, Numeric: make([]bool, 3)}
		for _, r := range results {
			grid.Rows = append(grid.Rows, []string{r.Name, r.Kind.Name, describePlan(r)})
		}
		_, err = fmt.Fprint(a.stdout, grid.Text(0))
		return err
	}
	return cmd
}

func describePlan(r *pipeline.Result) string {
	switch {
	case r.Status == pipeline.Cached && r.FailedCheck():
		return "cached, and its check failed"
	case r.Status == pipeline.Cached:
		return string(r.Status)
	case r.Status == pipeline.Waiting:
		return fmt.Sprintf("%s: %s", r.Status, r.WaitsFor)
	default:
		return fmt.Sprintf("%s: %s", r.Status, r.Reason)
	}
}
