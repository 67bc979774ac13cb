package cli

import (
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/pipeline"
)

func (a *app) gcCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove from the store what no recent run has used",
		Long: `Remove from the store what no recent run has used.

Each stage's last result stays, however old. Measurements are not in the store, and are never touched.
It waits for running studies to finish.`,
		Example: "  runner gc --dry-run\n  runner gc --keep-days 0     # keep only each stage's last result",
		Args:    cobra.NoArgs,
	}
	out := cmd.Flags().String("out", pipeline.DefaultOut, "`folder` of the artefacts and the store")
	days := cmd.Flags().Uint16("keep-days", 7, "keep what a run has used within this many `days`")
	dryRun := cmd.Flags().BoolP("dry-run", "n", false, "only say what would be removed")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		removed, kept, err := pipeline.Collect(cmd.Context(), *out, time.Now().AddDate(0, 0, -int(*days)), *dryRun)
		if err != nil {
			return err
		}
		verb := "Removed"
		if *dryRun {
			verb = "Would remove"
		}
		a.sayf("%s %d files (%s), keeping %d (%s).", verb, removed.Files, humanize.Bytes(uint64(removed.Bytes)), kept.Files, humanize.Bytes(uint64(kept.Bytes)))
		return nil
	}
	return cmd
}
