package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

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
  runner init --model qwen3-32b --rate 50 --ttft-ms 500 --tpot-ms 30`,
		Args: cobra.MaximumNArgs(1),
	}
	question := addQuestionFlags(cmd, "format")
	cmd.Flags().StringVar(&question.load.Format, "trace-format", "", "the same as --format")
	force := cmd.Flags().Bool("force", false, "replace "+starterFile+" if it exists")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := question.check(cmd, args); err != nil {
			return err
		}
		target := question.target(starterFile, *force)
		if err := target.Check(); err != nil {
			return err
		}
		study, err := a.starterStudy(cmd.Context(), question, starterFile)
		if err == nil {
			err = target.Write(study.Text)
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
