package sim

import (
	"math/bits"
	"slices"
	"time"
)

// tournament finds the replica whose run ends first; the lower index wins a tie. Unlike a heap, it
// changes any replica's time in a fixed number of moves.
type tournament struct {
	// nodes[1] is the winner; the replicas are the second half.
	nodes []stepEnd
}

type stepEnd struct {
	at      time.Duration
	replica int32
}

func newTournament(replicas int) tournament {
	return tournament{slices.Repeat([]stepEnd{{at: Never}}, 2*leavesFor(replicas))}
}

// leavesFor rounds up to a power of two.
func leavesFor(replicas int) int { return 1 << bits.Len(uint(replicas-1)) }

func (t *tournament) first() stepEnd { return t.nodes[1] }

func (t *tournament) set(replica int32, at time.Duration) {
	nodes := t.nodes
	i := len(nodes)/2 + int(replica)
	nodes[i].at, nodes[i].replica = at, replica
	for ; i > 1; i /= 2 {
		// Written for conditional moves: who wins is unpredictable. A rival on the left wins a tie.
		rivalAt, rival := nodes[i^1].at, nodes[i^1].replica
		if rivalAt < at+time.Duration(i&1) {
			replica = rival
		}
		at = min(at, rivalAt)
		nodes[i/2].at, nodes[i/2].replica = at, replica
	}
}

type timerKind uint8

const (
	sendRequest timerKind = iota
	retryTransfer
	endTransfer
	decideScale
	endStartup
)

type timer struct {
	kind    timerKind
	id      int
	request *request
}

// timers fire in order of time, and then of creation.
type timers struct {
	heap  heap[timer]
	added int64
}

func (t *timers) add(at time.Duration, event timer) {
	t.added++
	t.heap.push(int64(at), t.added, event)
}

func (t *timers) next() time.Duration {
	if len(t.heap) == 0 {
		return Never
	}
	return time.Duration(t.heap[0].key)
}

func (t *timers) pop() timer { return t.heap.remove(0) }
