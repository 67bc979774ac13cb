//go:build unix

package proc

import (
	"os"
	"syscall"
)

func stopGroup(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGTERM) }

// killGroup ends what the leader left running; usually nothing is left, and the call fails.
func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }
