package sim

import "time"

// clients decides when each request of a workload is sent.
type clients struct {
	*Workload
	// cursor is the first of the total requests that has been neither sent nor passed over.
	cursor, total int
	// next is that request. It arrives Never if there is none, or if it waits for a free client.
	next Request
	// follower links each request to its session's next turn, and follows marks such turns. Both are
	// nil unless turns are chained.
	follower []int32
	follows  []bool
}

func newClients(w *Workload) clients {
	c := clients{Workload: w}
	if w.Requests != nil {
		c.total = w.Requests.Len()
	}
	if w.ChainTurns {
		c.chain()
	}
	c.seek(0)
	return c
}

func (c *clients) chain() {
	c.follower, c.follows = make([]int32, c.total), make([]bool, c.total)
	latest := map[int32]int{}
	for i := range c.total {
		if session := c.Requests.At(i).Session; session != 0 {
			if before, ok := latest[session]; ok {
				c.follower[before], c.follows[i] = int32(i), true
			}
			latest[session] = i
		}
	}
}

// seek moves the cursor to the first request from id on that is not a later turn.
func (c *clients) seek(id int) {
	for id < len(c.follows) && c.follows[id] {
		id++
	}
	c.cursor, c.next.Arrival = id, Never
	if c.Concurrency == 0 && !c.exhausted() {
		// Field by field, because a copy of the whole would stall on the stores that have just made it.
		r, next := c.Requests.At(id), &c.next
		next.Arrival, next.InputTokens, next.OutputTokens, next.Session, next.Blocks = r.Arrival, r.InputTokens, r.OutputTokens, r.Session, r.Blocks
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
	if id < len(c.follower) && c.follower[id] != 0 {
		next, due = int(c.follower[id]), end+c.ThinkTime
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
