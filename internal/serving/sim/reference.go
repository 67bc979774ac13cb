package sim

import (
	"math"
	"slices"
)

// starvedSkips is the number of missed runs after which SplitwiseSim means to put a job first.
const starvedSkips = 4

// referenceQueues is WholePrompt batching with the faults of SplitwiseSim that its published results depend on:
//   - a decode claims its memory only when it starts, so prompts can fill a replica and deadlock it;
//   - a prompt wider than the budget does not interrupt a run of decodes;
//   - the starvation guard reads the least starved end of an order that is never refreshed.
type referenceQueues struct {
	*wholePrompt
	// unstarted holds the requests whose next job has not started, in order of arrival at the cluster, and then here.
	unstarted queue[*request]
	tickets   int32
	// outside holds the jobs that are not in the batch, each inserted by (skips, arrival).
	outside []job
}

func newReferenceQueues(r *replica) *referenceQueues {
	q := &referenceQueues{wholePrompt: newWholePrompt(r)}
	q.rules, q.maxStarted = q, math.MaxInt
	return q
}

func (*referenceQueues) lengthBeforeDecode(r *request) int64 { return r.input + 1 }
func (q *referenceQueues) displaced(r *request)              { q.wait(job{r, true}) }
func (q *referenceQueues) leaveLine(r *request)              { q.unstarted.remove(r) }

// decodesNext lines the decode up as a separate job.
func (q *referenceQueues) decodesNext(r *request) bool {
	q.lineUp(r)
	return false
}

// job is a request's prefill or its decode.
type job struct {
	*request
	decode bool
}

func (j job) skipCount() *int32 {
	if j.decode {
		return &j.skips[1]
	}
	return &j.skips[0]
}

func (q *referenceQueues) waiting() int { return len(q.outside) }
func (q *referenceQueues) backlog() int { return q.unstarted.len() }

func (q *referenceQueues) enqueue(r *request) {
	received := q.admit(r)
	q.tickets++
	r.ticket = q.tickets
	q.lineUp(r)
	if !received {
		q.arrive(job{r, false})
	}
	if !r.handsOff() && r.output > 1 {
		q.arrive(job{r, true})
	}
}

func (q *referenceQueues) lineUp(r *request) {
	r.place = inLine
	q.unstarted.push(r)
	line := q.unstarted.items()
	for i := len(line) - 1; i > 0 && (line[i-1].due > r.due || line[i-1].due == r.due && line[i-1].ticket > r.ticket); i-- {
		line[i], line[i-1] = line[i-1], r
	}
}

func (q *referenceQueues) arrive(j job) {
	q.wait(j)
	width := j.input
	if j.decode {
		width = 1
	}
	switch {
	case !q.busy:
		if q.fitsWhole(j) {
			q.resume()
		}
	case len(q.batch) < q.maxJobs && q.next.width+width <= q.maxWidth, !j.decode && width <= q.maxWidth:
		q.cut()
	}
}

// fitsWhole asks for all of a job's memory, even if it has started.
func (q *referenceQueues) fitsWhole(j job) bool {
	if j.decode {
		return q.used+j.output-1 <= q.capacity
	}
	return q.used+j.input+1 <= q.capacity
}

// wait inserts a job by binary search, though skip counts have changed since the others were placed.
func (q *referenceQueues) wait(j job) {
	skips := *j.skipCount()
	low, high := 0, len(q.outside)
	for low < high {
		middle := (low + high) / 2
		if other := q.outside[middle]; skips < *other.skipCount() || skips == *other.skipCount() && j.due < other.due {
			high = middle
		} else {
			low = middle + 1
		}
	}
	q.outside = slices.Insert(q.outside, low, j)
}

func (q *referenceQueues) schedule() {
	q.beginBatch()
	for _, j := range q.outside {
		if *j.skipCount() < starvedSkips || q.full(j.request) {
			break
		}
		q.pick(j.request)
	}
	q.pickInTurn()
	for _, r := range q.unstarted.items() {
		if !r.picked && (q.full(r) || !q.pick(r)) {
			break
		}
	}
	q.runBatch()

	kept := q.outside[:0]
	for _, j := range q.outside {
		if j.decode == j.decoding {
			if j.place == inBatch {
				continue
			}
			*j.skipCount()++
		}
		kept = append(kept, j)
	}
	q.outside = kept
	if q.started+q.unstarted.len() == 0 {
		q.drained()
	}
}

func (q *referenceQueues) drop(r *request) {
	q.wholePrompt.drop(r)
	q.outside = slices.DeleteFunc(q.outside, func(j job) bool { return j.request == r })
}

func (q *referenceQueues) release(r *request) {
	q.used -= r.claimed
	switch {
	case len(q.outside) == 0:
	case !q.busy:
		if q.fitsWhole(q.outside[0]) {
			q.resume()
		}
	case len(q.batch) < q.maxJobs && q.next.width < q.maxWidth:
		q.cut()
	}
}
