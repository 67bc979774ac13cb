// Package memlimit finds how much memory the process may use.
package memlimit

import (
	"math"
	"runtime/debug"
	"sync"
)

// None is the result of [Bytes] if nothing limits the process.
const None = math.MaxInt64

// Bytes returns the least of the process's data limit and its control group's.
func Bytes() int64 { return limit() }

var limit = sync.OnceValue(systemLimit)

// Apply has the collector work harder as the heap nears the limit, unless GOMEMLIMIT is set.
func Apply() {
	if Bytes() != None && debug.SetMemoryLimit(-1) == None {
		debug.SetMemoryLimit(Bytes() / 4 * 3) // the rest is for gaps in the heap and for the next allocation
	}
}
