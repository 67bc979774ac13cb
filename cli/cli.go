// Package cli is the runner's command line. A program that adds stage kinds of its own calls [Main], and
// so has every command. Each command has a file here, which holds its flags and its output.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/base/memlimit"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/pipeline"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitCheck       = 3
	exitInterrupted = 130
)

// ballastBytes are allocated and never touched. The collector counts them as live, so that a short run
// ends before its first cycle, and a sweep with little live data collects less often. That saves a
// fifth of the CPU time of specs/fleet.yaml, both when it runs and when it is cached.
const ballastBytes = 8 << 20

// memoryLimitDelay spares a short run the search for its memory limit.
const memoryLimitDelay = 50 * time.Millisecond

// Main runs the command that os.Args names, with these stage kinds, and exits with its status.
func Main(kinds []pipeline.Kind) {
	abortOnCrash()
	time.AfterFunc(memoryLimitDelay, memlimit.Apply)
	ballast := make([]byte, ballastBytes)
	a := &app{stdout: os.Stdout, stderr: os.Stderr, kinds: kinds}
	code := a.execute(context.Background(), os.Args[1:])
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

// app is what every command needs. Results go to stdout; progress and warnings to stderr.
type app struct {
	stdout, stderr io.Writer
	kinds          []pipeline.Kind
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// reportedError has been shown to the user already, and only sets the exit code.
type reportedError struct{ error }

func (e reportedError) Unwrap() error { return e.error }

func (a *app) execute(ctx context.Context, args []string) int {
	accepted := false
	root := &cobra.Command{
		Use:   "runner",
		Short: "Find the LLM-serving configuration that meets your SLO at least cost",
		Example: `  runner size --model qwen3-32b --trace trace.csv   # answer at once
  runner init trace.csv        # write a starter study.yaml
  runner run study.yaml        # run it, and print the answer
  runner report study.yaml     # write a page to show your team`,
		Version:          version(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) { accepted = true; catchInterrupts(cmd) },
	}
	root.AddCommand(
		a.sizeCommand(), a.inspectCommand(), a.initCommand(), a.runCommand(), a.showCommand(), a.reportCommand(),
		a.validateCommand(), a.planCommand(), a.graphCommand(), a.lockCommand(), a.diffCommand(), a.gcCommand(),
		a.serveCommand(), a.workCommand(), a.modelsCommand(), a.gpusCommand(), a.kindsCommand(), a.schemaCommand(), a.versionCommand(),
	)
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !accepted {
		err = usagef("%w\nSee '%s --help'", err, cmd.CommandPath())
	}
	if _, reported := errors.AsType[reportedError](err); err != nil && !reported {
		a.warnf("%v", err)
	}
	return exitCode(err)
}

// exitCode ranks what went wrong: an interruption, then a bad spec, then a failure, then a failed check.
func exitCode(err error) int {
	_, badSpec := errors.AsType[*spec.Error](err)
	_, badUsage := errors.AsType[usageError](err)
	_, refused := errors.AsType[*guard.Refusal](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case badSpec || badUsage || refused:
		return exitUsage
	case onlyFailedChecks(err):
		return exitCheck
	default:
		return exitFailed
	}
}

func onlyFailedChecks(err error) bool {
	switch err := err.(type) { //nolint:errorlint // this walks the tree itself
	case *pipeline.CheckError:
		return true
	case interface{ Unwrap() error }:
		return onlyFailedChecks(err.Unwrap())
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(err error) bool { return !onlyFailedChecks(err) })
	default:
		return false
	}
}
