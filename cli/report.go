package cli

import (
	"bytes"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/present/report"
)

// reportPattern is how the runner's reports start.
const reportPattern = `\A<!doctype html>\n(?:<[^\n]*\n){1,8}<title>[^\n]* · Study Runner</title>`

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report SPEC",
		Short: "Write a study's answer as one offline page",
		Example: `  runner report study.yaml                                # writes out/<study>/report.html
  runner report study.yaml --format markdown > summary.md # the short form, for a pull request`,
		Args: cobra.ExactArgs(1),
	}
	f := a.addStudyFlags(cmd)
	format := addChoice(cmd, "format", "html writes a file and prints its path; markdown prints a summary", "html", "markdown")
	effort := addChoice(cmd, "what-if", "how much to simulate for the page's what-if controls; auto leaves steps out of a large study", string(report.Auto), string(report.Full), string(report.None))
	force := cmd.Flags().Bool("force", false, "replace a "+guard.ReportName+" that the runner did not write, or that was edited")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		study, err := a.load(args[0], f)
		if err != nil {
			return err
		}
		results, err := study.Survey(f.out)
		if err != nil {
			return err
		}
		for _, result := range results {
			if err := a.checkFreshness(result); err != nil {
				return err
			}
		}
		r, err := report.New(cmd.Context(), study, results, version())
		if err != nil {
			return err
		}
		if format.value == "markdown" {
			return r.WriteMarkdown(a.stdout)
		}
		var page bytes.Buffer
		if err := r.WriteHTML(cmd.Context(), &page, report.Effort(effort.value)); err != nil {
			return err
		}
		path := filepath.Join(study.Dir(f.out), guard.ReportName)
		target := guard.Target{Path: path, UsedAs: study.UsedAs, Ours: guard.Unedited(reportPattern), Force: *force, Remedy: "pass --force"}
		err = target.Write(guard.WithChecksum(page.Bytes()))
		if err == nil {
			a.sayf("%s", path)
		}
		return err
	}
	return cmd
}
