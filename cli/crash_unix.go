//go:build unix

package cli

import (
	"runtime/debug"
	"syscall"
)

// abortOnCrash ends a process that runs out of memory with SIGABRT, since Go's own status for that, 2,
// means a bad spec here. It leaves no core file, which would hold the environment's secrets.
func abortOnCrash() {
	var core syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_CORE, &core) == nil && core.Cur != 0 {
		core.Cur = 0
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &core) // a limit can always be lowered
	}
	debug.SetTraceback("crash")
}
