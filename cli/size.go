package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The stages of the starter study that size reads.
const searchStage, choiceStage = "runs", "best"

func (a *app) sizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "size [FILE | URL]",
		Short: "Find the cheapest fleet for a model and its traffic, with no spec",
		Example: `  runner size --model llama-3.1-70b --gpu h100 --rate 50 --input-tokens 1000 --output-tokens 200
  runner size --model deepseek-r1 --trace trace.csv --ttft-ms 2000 --tpot-ms 40
  runner size --model qwen3-32b --trace trace.csv --price h100=2.10 --save study.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	question := addQuestionFlags(cmd, "trace-format")
	format := addChoice(cmd, "format", "text is the answer in words; the others give a results row for each GPU, cheapest first", "text", "table", "csv", "json", "markdown")
	save := cmd.Flags().String("save", "", "also write the study to this `file`")
	force := cmd.Flags().Bool("force", false, "let --save replace a file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := question.check(cmd, args); err != nil {
			return err
		}
		path := cmp.Or(*save, starterFile)
		target := question.target(path, *force)
		if *save == "" && (*force || cmd.Flags().Changed("save")) {
			return usagef("--save needs a file, and --force has no effect without it")
		}
		if *save != "" {
			if err := target.Check(); err != nil {
				return err
			}
		}
		written, err := a.starterStudy(cmd.Context(), question, path)
		if err != nil {
			return err
		}
		study, err := pipeline.LoadText(path, written.Text, a.kinds)
		if err == nil && *save != "" {
			err = target.Write(written.Text)
		}
		if err != nil {
			return err
		}
		sized, err := a.runOnce(cmd.Context(), study)
		if err != nil {
			return err
		}
		if format.value == "text" {
			a.printSizing(written.Question, sized, *save)
		} else if err := a.printTable(answer.Leaders(sized.rows).Without(results.PrunedColumn), format.value, 0); err != nil {
			return err
		}
		if sized.decision.Winners == 0 {
			return reportedError{pipeline.CheckFailed("no fleet meets the SLO")}
		}
		return nil
	}
	return cmd
}

// sizing is what the starter study found.
type sizing struct {
	rows     *table.Table
	decision selection.Decision
}

// runOnce runs the starter study up to its choice, in a folder that it then removes.
func (a *app) runOnce(ctx context.Context, study *pipeline.Study) (*sizing, error) {
	scratch, err := os.MkdirTemp("", "runner-size-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	outliveReaders()
	display := a.newProgress(study)
	ran, runErr := study.Run(ctx, pipeline.Options{
		Out: filepath.Join(scratch, "out"), Measurements: filepath.Join(scratch, "measurements"), Targets: []string{choiceStage},
		Events: func(e pipeline.Event) {
			if e.Instance.Name == searchStage && e.Type != pipeline.Finished {
				display.handle(e)
			}
		},
	})
	display.close()
	if runErr != nil && (errors.Is(runErr, context.Canceled) || !onlyFailedChecks(runErr)) {
		return nil, runErr
	}
	stage := func(name string) *pipeline.Result {
		return ran[slices.IndexFunc(ran, func(r *pipeline.Result) bool { return r.Name == name })]
	}
	s := new(sizing)
	s.rows, err = stage(searchStage).Table(pipeline.Main)
	if err != nil {
		return nil, err
	}
	decision, err := stage(choiceStage).File(selection.DecisionFile)
	if err != nil {
		return nil, err
	}
	return s, json.Unmarshal(decision, &s.decision)
}

func (a *app) printSizing(question string, s *sizing, saved string) {
	a.sayf("%s", question)
	for _, passage := range answer.Sizing(s.rows, &s.decision) {
		a.sayf("\n%s", passage.Text)
		if passage.Table != nil {
			fmt.Fprint(a.stdout, passage.Table.Grid(passage.Table.Len()).Text(terminalWidth(a.stdout)))
		}
	}
	switch {
	case s.decision.Winners == 0:
		a.sayf("Next: loosen that limit or --attainment, or try other GPUs with --gpu.")
	case saved == "":
		a.sayf("Next, for its launch commands and headroom: add --save %s, then runner run %[1]s && runner report %[1]s", starterFile)
	default:
		a.sayf("Wrote %s. Next, for its launch commands and headroom: runner run %[1]s && runner report %[1]s", escape.Shell(saved))
	}
}
