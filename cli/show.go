package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const defaultShownRows = 40

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show SPEC STAGE[.port]",
		Short: "Print a stored table",
		Example: `  runner show study.yaml best
  runner show study.yaml best.rejected --columns config,cost_per_hour,reason
  runner show study.yaml runs --format csv > runs.csv`,
		Args: cobra.ExactArgs(2),
	}
	f := a.addStudyFlags(cmd)
	format := addChoice(cmd, "format", "table and markdown round figures; csv and json are exact", "table", "csv", "json", "markdown")
	columns := cmd.Flags().StringSlice("columns", nil, "print only these `names`, in this order")
	limit := cmd.Flags().Int("rows", 0, fmt.Sprintf("print at most this many rows (default: %d as a table, otherwise all)", defaultShownRows))

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *limit < 0 {
			return usagef("--rows cannot be negative")
		}
		rows, err := a.storedTable(args[0], args[1], f)
		if err != nil || rows == nil {
			return err
		}
		for _, name := range *columns {
			if _, err := rows.Need(name); err != nil {
				return usageError{err}
			}
		}
		if len(*columns) > 0 {
			rows = rows.Only(*columns...)
		}
		return a.printTable(rows, format.value, *limit)
	}
	return cmd
}

// storedTable returns a port's rows, stacking a matrix's instances. For a port of files it prints their
// paths instead, and returns nil.
func (a *app) storedTable(path, reference string, f *studyFlags) (*table.Table, error) {
	study, err := a.load(path, f)
	if err != nil {
		return nil, err
	}
	instances, port, err := study.FindPort(reference)
	if err != nil {
		return nil, err
	}
	results, err := study.Survey(f.out, instances[0].StageName)
	if err != nil {
		return nil, err
	}
	var parts []pipeline.Gathered
	for _, r := range results {
		if r.StageName != instances[0].StageName || len(instances) == 1 && !slices.Contains(instances, r.Instance) {
			continue
		}
		if err := a.checkFreshness(r); err != nil {
			return nil, err
		}
		part, err := r.Gather(port)
		if err != nil {
			return nil, err
		}
		if part.Files != nil && !r.IsPublished() {
			return nil, fmt.Errorf("%s does not hold this result of stage %s; 'runner run' restores it from the store", r.Dir, r.Name)
		}
		for _, file := range part.Files {
			a.sayf("%s", filepath.Join(r.Dir, file.Name))
		}
		if part.Table != nil {
			parts = append(parts, part)
		}
	}
	if parts == nil {
		return nil, nil
	}
	return pipeline.Stack(parts)
}

// checkFreshness refuses a result that answers another question, and warns of one that is out of date.
func (a *app) checkFreshness(r *pipeline.Result) error {
	switch {
	case r.Manifest == nil && r.Status == pipeline.Skipped:
		return fmt.Errorf("stage %s has no result, because %s", r.Name, r.Reason)
	case r.Manifest == nil || r.Current:
	case r.FromOtherOverrides():
		return fmt.Errorf("stage %s was last run with other --set values; pass the same ones, or run it with these", r.Name)
	case r.Status == pipeline.Skipped:
		a.warnf("warning: this is the last result of stage %s, which a run would now skip: %s", r.Name, r.Reason)
	case r.Status == pipeline.Waiting:
		a.warnf("warning: this is the last result of stage %s, which may be out of date because %s is", r.Name, r.WaitsFor)
	default:
		a.warnf("warning: this is the last result of stage %s, which is out of date: %s", r.Name, r.Reason)
	}
	return nil
}

func (a *app) printTable(rows *table.Table, format string, limit int) error {
	var err error
	switch all := cmp.Or(limit, rows.Len()); format {
	case "csv":
		err = a.writeExact(rows.Head(all).WriteSpreadsheetCSV)
	case "json":
		err = a.writeExact(rows.Head(all).WriteJSON)
	case "markdown":
		_, err = fmt.Fprint(a.stdout, rows.Grid(all).Markdown())
	default:
		_, err = fmt.Fprint(a.stdout, rows.Grid(cmp.Or(limit, defaultShownRows)).Text(terminalWidth(a.stdout)))
	}
	return err
}
