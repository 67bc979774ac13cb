package cli

import (
	"errors"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "validate SPEC...",
		Short:   "Check specs without running them",
		Example: "  runner validate studies/*.yaml",
		Args:    cobra.MinimumNArgs(1),
	}
	f := a.addStudyFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, paths []string) error {
		var errs []error
		for _, path := range paths {
			study, err := a.load(path, f)
			if err != nil {
				errs = append(errs, err)
				continue
			}
			for _, missing := range study.MissingSources() {
				a.warnf("warning: %v", missing)
			}
			a.sayf("%s: valid, %s", path, english.Plural(len(study.Stages), "stage", ""))
		}
		return errors.Join(errs...)
	}
	return cmd
}
