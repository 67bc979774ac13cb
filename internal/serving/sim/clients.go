package sim

import (
	"time"

	"github.com/studyrunner/studyrunner/internal/base/intlist"
)

// clients decides when each request of a workload is sent.
type clients struct {
	*Workload
	// cursor is the first of the total requests that has been neither sent nor passed over.
	cursor, total int
	// next is that request. It arrives Never if there is none, or if it waits for a free client.
	next Header
	// follower links each request to its session's next turn, and follows marks such turns. The first is
	// nil if nothing needs it, and the second unless turns are chained.
	follower []int32
	follows  []bool
}

func newClients(w *Workload, cachesReplies bool) clients {
	c := clients{Workload: w}
	if w.Requests != nil {
		c.total = w.Requests.Len()
	}
	if w.ChainTurns || cachesReplies {
		c.linkTurns()
	}
	c.seek(0)
	return c
}

func (c *clients) linkTurns() {
	// latest is by session, and one more than the id of its latest turn.
	var latest []int32
	for i := range c.total {
		session := int(c.Requests.At(i).Session)
		if session == 0 {
			continue
		}
		if c.follower == nil {
			c.follower = make([]int32, c.total)
		}
		for len(latest) <= session {
			latest = append(latest, 0)
		}
		if before := latest[session]; before > 0 {
			c.follower[before-1] = int32(i)
		}
		latest[session] = int32(i + 1)
	}
	if c.ChainTurns && c.follower != nil {
		c.follows = make([]bool, c.total)
		for _, next := range c.follower {
			c.follows[next] = next != 0
		}
	}
}

// withReply returns the ids of the whole pieces of a finished request's prompt and reply, which only its
// session's next turn can tell. It is empty unless that turn starts with this prompt and is long enough to have the reply.
func (c *clients) withReply(r *request) intlist.List {
	if r.id >= len(c.follower) || c.follower[r.id] == 0 {
		return intlist.List{}
	}
	next, size := int(c.follower[r.id]), int64(c.BlockTokens)
	if int64(c.Requests.At(next).InputTokens) < r.input+r.output {
		return intlist.List{}
	}
	ids := c.Requests.Blocks(next)
	// The last token of a reply is never fed back, so it has no KV entry.
	prompt, whole := int(r.input/size), min(int((r.input+r.output-1)/size), ids.Len())
	if whole <= prompt || intlist.Common(ids.Head(prompt), r.blocks) < prompt {
		return intlist.List{}
	}
	return ids.Head(whole)
}

// seek moves the cursor to the first request from id on that is not a later turn.
func (c *clients) seek(id int) {
	for id < len(c.follows) && c.follows[id] {
		id++
	}
	c.cursor, c.next.Arrival = id, Never
	if c.Concurrency == 0 && !c.exhausted() {
		c.next = c.Requests.At(id)
	}
}

func (c *clients) exhausted() bool { return c.cursor == c.total }

// take hands out the request at the cursor.
func (c *clients) take() (id int) {
	id = c.cursor
	c.seek(id + 1)
	return id
}

// after names the request, if any, that becomes due because another ended. A closed-loop client stays
// with a session until its last turn.
func (c *clients) after(id int, end time.Duration) (next int, due time.Duration, ok bool) {
	if id < len(c.follows) && c.follower[id] != 0 {
		next, due = int(c.follower[id]), end
		if c.ThinkTimes != nil {
			due += c.ThinkTimes[next]
		}
		if c.Concurrency == 0 {
			due = max(due, c.Requests.At(next).Arrival)
		}
		return next, due, true
	}
	if c.Concurrency > 0 && !c.exhausted() {
		return c.take(), end, true
	}
	return 0, 0, false
}
