package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/base/mask"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/present/starter"
)

const starterFile = "study.yaml"

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [FILE | URL]",
		Short: "Write a starter " + starterFile + " for a trace, a fleet's metrics, or generated traffic",
		Example: `  runner init trace.csv && runner run study.yaml
  runner init chats.json --tokenizer tokenizer.json
  runner init http://prometheus:9090 --selector 'job="vllm"' --from now-7d
  runner init`,
		Args: cobra.MaximumNArgs(1),
	}
	options, metrics := addLoadFlags(cmd), addMetricsFlags(cmd)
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
			trace, err = a.starterTrace(cmd.Context(), args[0], options, metrics)
			if err != nil {
				return err
			}
		}
		text, err := starter.Study(cmd.Context(), trace)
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

func (a *app) starterTrace(ctx context.Context, path string, options *format.Options, metrics *metricsFlags) (*starter.Trace, error) {
	if isURL(path) && (strings.Contains(path, "@") || len(mask.InURLs(path)) > 0) {
		return nil, usagef("a spec should hold no secret: take the credentials out of the URL, and pass a token with --api-key-env")
	}
	loaded, observed, err := a.loadOrObserve(ctx, path, options, metrics)
	if err != nil {
		return nil, err
	}
	if observed != nil {
		return &starter.Trace{Path: path, Table: loaded.Table, Metrics: observed}, nil
	}
	if !loaded.IsTrace {
		return nil, fmt.Errorf("%s %s", path, notATrace)
	}
	a.warnf("%s", loaded.Summary())
	return &starter.Trace{Path: path, Options: *options, Table: loaded.Table}, nil
}
