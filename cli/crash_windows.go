package cli

import "runtime/debug"

// abortOnCrash ends a process that runs out of memory with an exception, since Go's own status for that,
// 2, means a bad spec here.
func abortOnCrash() { debug.SetTraceback("crash") }
