package cli

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/pipeline"
)

// workCommand is what each element of a Slurm job array runs.
func (a *app) workCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "work BATCH ELEMENT",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			element, err := strconv.Atoi(args[1])
			if err != nil {
				return usageError{err}
			}
			return pipeline.Work(cmd.Context(), a.kinds, args[0], element)
		},
	}
}
