package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/pipeline"
)

// interruptGrace is how long an interrupted run has to store its finished work.
const interruptGrace = 850 * time.Millisecond

// catchInterrupts turns the first Ctrl-C into the end of cmd's context, if cmd has something to put in
// order. Any other command, and a second Ctrl-C, ends the process at once.
func catchInterrupts(cmd *cobra.Command) {
	if !slices.Contains([]string{"size", "run", "lock", "work", "serve", "gc"}, cmd.Name()) {
		return
	}
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), signals...)
	context.AfterFunc(ctx, stop)
	cmd.SetContext(ctx)
}

// outliveReaders keeps a closed pipe, as in `runner run | head`, from killing a run and stranding its
// servers and cluster jobs. Ignoring the signal instead would pass that on to the programs that it starts.
func outliveReaders() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// runInterruptibly gives up on a stage that is slow to notice an interruption, which loses nothing that
// is finished. Servers and cluster jobs must be stopped however long that takes.
func runInterruptibly(ctx context.Context, study *pipeline.Study, options pipeline.Options) ([]*pipeline.Result, error) {
	if options.Executor != nil {
		return study.Run(ctx, options)
	}
	var measuring atomic.Int64 // live instances that are running
	show, started := options.Events, map[*pipeline.Instance]bool{}
	options.Events = func(e pipeline.Event) {
		switch {
		case !e.Instance.IsLive():
		case e.Type == pipeline.Started:
			started[e.Instance] = true
			measuring.Add(1)
		case e.Type == pipeline.Finished && started[e.Instance]:
			measuring.Add(-1)
		}
		show(e)
	}
	finished := make(chan runOutcome, 1)
	go func() {
		results, err := study.Run(ctx, options)
		finished <- runOutcome{results: results, err: err}
	}()
	select {
	case o := <-finished:
		return o.results, o.err
	case <-ctx.Done():
	}
	select {
	case o := <-finished:
		return o.results, o.err
	case <-time.After(interruptGrace):
	}
	if measuring.Load() == 0 {
		return nil, ctx.Err()
	}
	o := <-finished
	return o.results, o.err
}
