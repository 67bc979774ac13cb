// Package proc runs other programs so that they, and whatever they start, can always be stopped.
package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Command describes a program to run. No shell sees its arguments.
type Command struct {
	Args   []string
	Dir    string
	Env    []string      // nil inherits the runner's
	Output io.Writer     // takes standard output and standard error
	Grace  time.Duration // between asking the program to stop and killing it
	// Hurry, once closed, cuts what is left of Grace to QuickGrace.
	Hurry <-chan struct{}
}

// QuickGrace lets Ctrl-C end a run within a second.
const QuickGrace = 500 * time.Millisecond

// Run runs the program to its end, or until ctx is done, and then ends every process that it started.
// If ctx stopped it, the error is ctx's cause.
func (c Command) Run(ctx context.Context) error {
	if len(c.Args) == 0 {
		return errors.New("the command is empty")
	}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Env = c.Dir, c.Env
	cmd.Stdout, cmd.Stderr = c.Output, c.Output
	cmd.SysProcAttr = ownGroup()
	ended := make(chan struct{})
	cmd.Cancel = func() error {
		go c.killIfHurried(cmd.Process, ended)
		return stopGroup(cmd.Process)
	}
	cmd.WaitDelay = max(c.Grace, time.Millisecond)
	err := cmd.Run()
	close(ended)
	if cmd.Process != nil {
		killGroup(cmd.Process)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, exec.ErrWaitDelay) { // it succeeded, and only a child kept its output open
		return nil
	}
	return err
}

func (c Command) killIfHurried(leader *os.Process, ended <-chan struct{}) {
	select {
	case <-ended:
		return
	case <-c.Hurry:
	}
	select {
	case <-ended:
	case <-time.After(QuickGrace):
		killGroup(leader)
	}
}

// Tail returns the last lines of a log file, for an error message.
func Tail(path string, lines int) string {
	const maxBytes = 4096
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-maxBytes, io.SeekEnd) // a shorter file is read from its start
	data, _ := io.ReadAll(io.LimitReader(file, maxBytes))
	all := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
