package cli

import (
	"context"
	"errors"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/study/lock"
	"github.com/studyrunner/studyrunner/internal/study/slurm"
	"github.com/studyrunner/studyrunner/pipeline"
)

// runFlags are those of the commands that run a study.
type runFlags struct {
	*studyFlags
	options  pipeline.Options
	executor *choice
	slurm    slurm.Executor
	json     bool
}

func (a *app) addRunFlags(cmd *cobra.Command) *runFlags {
	f := &runFlags{studyFlags: a.addStudyFlags(cmd)}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVarP(&f.options.Jobs, "jobs", "j", runtime.GOMAXPROCS(0), "the most stages and simulations to run at once")
	flags.BoolVar(&f.options.Force, "force", false, "recompute or measure again the named stages, or all of them; a stage that you name may also replace your files")
	flags.BoolVar(&f.options.Reuse, "reuse", false, "use stored measurements of a server instead of measuring again")
	flags.StringVar(&f.options.Measurements, "measurements", "", "`folder` for measurements (default: measurements, beside the spec)")
	f.executor = addChoice(cmd, "executor", "where sweeps and matrix instances run", "local", "slurm")
	flags.StringVar(&f.slurm.Partition, "slurm-partition", "", "partition for the jobs")
	flags.StringVar(&f.slurm.Account, "slurm-account", "", "account to charge")
	flags.StringVar(&f.slurm.Time, "slurm-time", "", "time limit of each element, such as 2:00:00")
	flags.StringVar(&f.slurm.Memory, "slurm-memory", "", "memory of each element, such as 8G")
	flags.StringVar(&f.slurm.GPUs, "slurm-gpus", "", "GPUs of each element, such as 8 or h100:8")
	flags.IntVar(&f.slurm.CPUs, "slurm-cpus", 0, "CPUs of each element")
	flags.IntVar(&f.slurm.MaxElements, "slurm-elements", slurm.DefaultMaxElements, "most elements in a job array")
	flags.IntVar(&f.slurm.Retries, "slurm-retries", slurm.DefaultRetries, "how often to resubmit an array element that Slurm reports as failed")
	flags.StringArrayVar(&f.slurm.Extra, "slurm-arg", nil, "further `argument` for sbatch, such as --exclusive; may be repeated")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		for _, name := range []string{"partition", "account", "time", "memory", "gpus", "cpus", "elements", "retries", "arg"} {
			if flags.Changed("slurm-"+name) && f.executor.value != "slurm" {
				return usagef("--slurm-%s has no effect without --executor slurm", name)
			}
		}
		return nil
	}
	return f
}

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run SPEC [STAGE...]",
		Short: "Run what is out of date, and print the answer",
		Example: `  runner run study.yaml
  runner run study.yaml --set rate=80 --set trace=logs/may.csv
  runner run study.yaml best --only     # just this stage, on stored inputs
  runner run study.yaml --locked        # in CI: fail if anything moved`,
		Args: cobra.MinimumNArgs(1),
	}
	f := a.addRunFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.options.Only, "only", false, "run just the named stages, on stored inputs")
	flags.BoolVarP(&f.options.KeepGoing, "keep-going", "k", false, "after a failure, finish the stages that do not depend on it")
	flags.BoolVar(&f.json, "json", false, "write events to standard output as JSON lines, instead of the answer")
	locked := flags.Bool("locked", false, "exit with 3 if inputs or results differ from the spec's lock")
	junit := flags.String("junit", "", "write each stage and check to this `file` as JUnit XML")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.options.Targets = args[1:]
		if f.options.Only && len(f.options.Targets) == 0 {
			return usagef("--only needs the names of the stages to run")
		}
		study, err := a.load(args[0], f.studyFlags)
		report := junitTarget(*junit, study, f.options.Force)
		if *junit != "" && !guard.IsStream(*junit) {
			if refusal := report.Check(); refusal != nil {
				return errors.Join(err, refusal)
			}
		}
		outcome := runOutcome{err: err}
		if err == nil {
			outcome = a.runAndCheck(cmd.Context(), study, f, *locked)
		}
		err = errors.Join(outcome.err, outcome.lockErr)
		if *junit != "" {
			if writeErr := writeJUnit(report, args[0], outcome); writeErr != nil {
				a.warnf("%v", writeErr)
				err = errors.Join(err, reportedError{writeErr})
			}
		}
		if f.json {
			a.writeFinalEvent(err)
		}
		return err
	}
	return cmd
}

// runOutcome is how `runner run` went.
type runOutcome struct {
	results     []*pipeline.Result
	err         error
	lockChecked bool
	lockErr     error
}

func (a *app) runAndCheck(ctx context.Context, study *pipeline.Study, f *runFlags, locked bool) runOutcome {
	var recorded *lock.Lock
	if locked {
		var err error
		recorded, err = readLock(study.LockPath())
		if err != nil {
			return runOutcome{err: err}
		}
	}
	var o runOutcome
	o.results, o.err = a.runStudy(ctx, study, f)
	if locked && (o.err == nil || onlyFailedChecks(o.err)) {
		o.lockChecked, o.lockErr = true, a.checkLocked(recorded, study, o.results, f)
	}
	return o
}

// runStudy runs the study, showing its progress and then its answers. It reports the stages' errors itself.
func (a *app) runStudy(ctx context.Context, study *pipeline.Study, f *runFlags) ([]*pipeline.Result, error) {
	options := f.options
	if options.Jobs < 1 {
		return nil, usagef("--jobs must be at least 1")
	}
	if options.Jobs < runtime.GOMAXPROCS(0) { // it also bounds the threads inside a stage
		runtime.GOMAXPROCS(options.Jobs)
	}
	outliveReaders()
	display := a.newProgress(study)
	options.Out, options.Events = f.out, display.handle
	if f.json {
		options.Events = func(e pipeline.Event) { display.handle(e); a.writeEvent(e) }
	}
	if f.executor.value == "slurm" {
		f.slurm.Logf = display.logf
		options.Executor = &f.slurm
	}

	results, err := runInterruptibly(ctx, study, options)
	display.close()
	if errors.Is(err, context.Canceled) {
		a.printFailures(results)
		a.warnf("Interrupted. Finished work is kept; run again to resume.")
		return results, reportedError{err}
	}
	if results == nil {
		return nil, err
	}
	if !f.json {
		a.printAnswers(results)
	}
	a.warnf("%s Artefacts are in %s", tally(results), study.Dir(f.out))
	if err != nil {
		a.printFailures(results)
		return results, reportedError{err}
	}
	return results, nil
}
