package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/present/starter"
)

const starterFile = "study.yaml"

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a starter " + starterFile + " for a trace, or for generated traffic",
		Example: `  runner init trace.csv && runner run study.yaml
  runner init chats.json --tokenizer tokenizer.json
  runner init`,
		Args: cobra.MaximumNArgs(1),
	}
	options := addLoadFlags(cmd)
	force := cmd.Flags().Bool("force", false, "replace "+starterFile+" if it exists")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		target := guard.Target{Path: starterFile, Role: guard.Spec, Force: *force, Remedy: "pass --force"}
		target.UsedAs = func(path string) string {
			if len(args) > 0 && sameFile(path, args[0]) {
				return "the trace"
			}
			return ""
		}
		if err := target.Check(); err != nil {
			return err
		}
		var trace *starter.Trace
		if len(args) > 0 {
			trace, err = a.starterTrace(cmd.Context(), args[0], options)
			if err != nil {
				return err
			}
		}
		text, err := starter.Study(trace)
		if err == nil {
			err = target.Write(text)
		}
		if err == nil {
			a.sayf("Wrote %s. Put in your model, SLO and prices, or try it as it is:\n\n  runner run %[1]s\n  runner report %[1]s", starterFile)
		}
		return err
	}
	return cmd
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (a *app) starterTrace(ctx context.Context, path string, options *format.Options) (*starter.Trace, error) {
	loaded, err := a.loadFile(ctx, path, options)
	if err != nil {
		return nil, err
	}
	if !loaded.IsTrace {
		return nil, fmt.Errorf("%s %s", path, notATrace)
	}
	a.warnf("%s", loaded.Summary())
	return &starter.Trace{Path: path, Options: *options, Table: loaded.Table}, nil
}
