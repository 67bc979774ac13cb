package cli

import (
	"bufio"
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/present/report"
)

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
		path := filepath.Join(study.Dir(f.out), "report.html")
		err = atomicfile.Write(path, func(file *os.File) error {
			page := bufio.NewWriter(file)
			return cmp.Or(r.WriteHTML(cmd.Context(), page), page.Flush())
		})
		if err == nil {
			a.sayf("%s", path)
		}
		return err
	}
	return cmd
}
