package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/guard"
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
		path := study.LockPath()
		if *check {
			return a.checkLockAgainstSpec(path, study)
		}
		if _, err := lock.Read(path); errors.Is(err, lock.ErrNewer) {
			return usageError{err}
		}
		target := guard.Target{
			Path: path, Role: guard.Lock, UsedAs: study.UsedAs, Force: f.options.Force, Remedy: "pass --force",
			Ours: func(path string) bool { return guard.RoleOf(path) == guard.Lock },
		}
		if err := target.Check(); err != nil {
			return err
		}
		results, err := a.runStudy(cmd.Context(), study, f)
		if err != nil {
			a.warnf("%s is not written.", path)
			return err
		}
		if err := writeLock(target, study, results); err != nil {
			return err
		}
		a.warnf("Wrote %s", path)
		return nil
	}
	return cmd
}

func writeLock(target guard.Target, study *pipeline.Study, results []*pipeline.Result) error {
	record, err := lock.New(study, results, stages.LockedMeasures())
	if err != nil {
		return err
	}
	for _, column := range slices.Sorted(maps.Keys(study.Lock.Figures)) {
		if _, held := record.Tolerances[column]; !held {
			return usagef("%s: lock.figures: no measured result has a figure %q", study.Path, column)
		}
	}
	text, err := record.Encode()
	if err != nil {
		return err
	}
	return target.Write(text)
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

// checkLocked compares a run with the lock, and says what came of that.
func (a *app) checkLocked(recorded *lock.Lock, study *pipeline.Study, results []*pipeline.Result, f *runFlags) error {
	verdict, err := a.compareWithLock(recorded, study, results, f)
	if err != nil {
		a.warnf("%v", err)
		return reportedError{err}
	}
	a.warnf("%s", verdict)
	return nil
}

// compareWithLock takes all of the lock, or the named stages and what they need. The verdict says which.
func (a *app) compareWithLock(recorded *lock.Lock, study *pipeline.Study, results []*pipeline.Result, f *runFlags) (string, error) {
	path, locked := study.LockPath(), len(recorded.Stages)
	if f.options.Only {
		var err error
		results, err = study.Survey(f.out, f.options.Targets...)
		if err != nil {
			return "", err
		}
		for _, r := range results {
			if !r.Current || r.Manifest.Build != pipeline.Build() {
				return "", pipeline.CheckFailed("The run cannot be checked against %s: --only left stage %s out of date (%s).", path, r.Name, describePlan(r))
			}
		}
	}
	current, err := lock.New(study, results, stages.LockedMeasures())
	if err != nil {
		return "", err
	}
	if len(f.options.Targets) > 0 {
		recorded = recorded.Only(results)
	}
	if diff := lock.Compare(recorded, current, pipeline.Schemas(a.kinds)); len(diff) > 0 {
		return "", pipeline.CheckFailed("The run differs from %s:\n%s", path, diff.Text())
	}
	verdict := "The run matches " + path
	if len(recorded.Stages) < locked {
		verdict += fmt.Sprintf(" in %d of its %d stages; the others were not checked", len(recorded.Stages), locked)
	}
	if unchecked := recorded.Unchecked(current); len(unchecked) > 0 {
		verdict += fmt.Sprintf(". These measured figures were not checked, as the lock lacks them until 'runner lock' is run again: %s", strings.Join(unchecked, ", "))
	}
	return verdict + ".", nil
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
			args = []string{path + ".lock", path}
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
	return lock.New(study, results, stages.LockedMeasures())
}
