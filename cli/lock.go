package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/study/lock"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/stages"
)

func (a *app) lockCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "lock SPEC",
		Short:   "Run a study, and record its inputs and results in SPEC.lock",
		Example: "  runner lock study.yaml\n  runner lock study.yaml --check     # does the lock match the spec? needs no data",
		Args:    cobra.ExactArgs(1),
	}
	check := cmd.Flags().Bool("check", false, "only say whether the lock matches the spec; exit with 3 if not")
	f := a.addRunFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		study, err := a.load(args[0], f.studyFlags)
		if err != nil {
			return err
		}
		path := lock.PathFor(args[0])
		if *check {
			return a.checkLockAgainstSpec(path, study)
		}
		if _, err := lock.Read(path); errors.Is(err, lock.ErrNewer) {
			return usageError{err}
		}
		results, err := a.runStudy(cmd.Context(), study, f)
		if err != nil {
			a.warnf("%s is not written.", path)
			return err
		}
		record, err := lock.New(study, results, stages.VerdictColumns())
		if err == nil {
			err = record.Write(path)
		}
		if err == nil {
			a.warnf("Wrote %s", path)
		}
		return err
	}
	return cmd
}

func readLock(path string) (*lock.Lock, error) {
	recorded, err := lock.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usagef("%s does not exist; 'runner lock' writes it", path)
	}
	if err != nil {
		return nil, usageError{err}
	}
	return recorded, nil
}

func (a *app) checkLockAgainstSpec(path string, study *pipeline.Study) error {
	recorded, err := readLock(path)
	if err != nil {
		return err
	}
	if diff := lock.CompareSpecs(recorded, lock.OfSpec(study), pipeline.Schemas(a.kinds)); len(diff) > 0 {
		return pipeline.CheckFailed("%s does not match the spec:\n%s", path, diff.Text())
	}
	a.sayf("%s matches the spec.", path)
	return nil
}

// checkLocked compares a run with the lock: with all of it if whole, or else with the stages that ran.
func (a *app) checkLocked(recorded *lock.Lock, study *pipeline.Study, results []*pipeline.Result, whole bool) error {
	current, err := lock.New(study, results, stages.VerdictColumns())
	if err == nil {
		if !whole {
			recorded = recorded.Only(current)
		}
		diff := lock.Compare(recorded, current, pipeline.Schemas(a.kinds))
		if len(diff) == 0 {
			a.warnf("The run matches %s.", lock.PathFor(study.Path))
			return nil
		}
		err = pipeline.CheckFailed("The run differs from %s:\n%s", lock.PathFor(study.Path), diff.Text())
	}
	a.warnf("%v", err)
	return reportedError{err}
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [OLD] NEW",
		Short: "Compare two locks, or a lock and a study's current results",
		Long: `Compare two locks, or a lock and a study's current results.

An argument that ends in .yaml or .yml is a spec, and stands for its stored results; any other is a lock.
With one argument, a spec, OLD is that spec's lock.`,
		Example: `  runner diff study.yaml
  git show main:study.yaml.lock > main.lock && runner diff main.lock study.yaml.lock --format markdown`,
		Args: cobra.RangeArgs(1, 2),
	}
	f := a.addStudyFlags(cmd)
	format := addChoice(cmd, "format", "markdown suits a pull request", "text", "markdown")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 3 if there are differences")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 1 {
			path := strings.TrimSuffix(args[0], ".lock")
			args = []string{lock.PathFor(path), path}
		}
		before, err := a.record(args[0], f)
		if err != nil {
			return err
		}
		after, err := a.record(args[1], f)
		if err != nil {
			return err
		}
		diff := lock.Compare(before, after, pipeline.Schemas(a.kinds))
		if format.value == "markdown" {
			a.sayf("%s", diff.Markdown())
		} else {
			a.sayf("%s", diff.Text())
		}
		if *exitCode && len(diff) > 0 {
			return reportedError{pipeline.CheckFailed("there are differences")}
		}
		return nil
	}
	return cmd
}

// record reads a lock, or makes one of a spec's stored results.
func (a *app) record(path string, f *studyFlags) (*lock.Lock, error) {
	if ext := strings.ToLower(filepath.Ext(path)); ext != ".yaml" && ext != ".yml" {
		return readLock(path)
	}
	study, err := a.load(path, f)
	if err != nil {
		return nil, err
	}
	results, err := study.Survey(f.out)
	if err != nil {
		return nil, err
	}
	stopped := map[*pipeline.Instance]bool{} // a failed check, and what follows it and so never runs
	for _, r := range results {
		follows := slices.ContainsFunc(r.Upstream(), func(in *pipeline.Instance) bool { return stopped[in] })
		stopped[r.Instance] = follows || r.FailedCheck()
		if !r.Current && !follows {
			return nil, fmt.Errorf("stage %s has no current result (%s); run the study first", r.Name, describePlan(r))
		}
	}
	return lock.New(study, results, stages.VerdictColumns())
}
