package sim

import (
	"time"

	"github.com/studyrunner/studyrunner/internal/base/intlist"
)

// request is the state of a request between its arrival and its end.
type request struct {
	id            int
	input, output int64
	blocks        intlist.List
	// overhead is the front end's delay. It is added to what the client sees, which is the same as
	// delaying the arrival.
	due, overhead, firstToken time.Duration
	// sequence numbers the requests from 1, in the order in which they were sent.
	sequence          int64
	session, priority int32
	// Of its prompt, logged tokens are taken to be cached, the router expects uncached ones not to be, and cached ones were.
	logged, uncached, cached int32

	// source runs the prefill and target the decode. Once the KV cache has moved, source is target.
	source, target *replica
	// holder is the replica that has it queued or running; nil during a transfer.
	holder         *replica
	prefillReplica int32
	// prefilled is set once the prompt has been computed, and ended once the client has its outcome.
	prefilled, ended bool
	// received means that it is queued with a KV cache from another replica.
	received bool
	// prefillStart is when its latest prefill began.
	prefillStart time.Duration
	// generated counts output tokens. Continuous batching updates it only when it leaves the batch.
	generated int64

	continuousState
	wholePromptState
}

// handsOff reports whether the decode is to run on another replica.
func (r *request) handsOff() bool { return r.source != r.target }

// assign books the request on its replicas, for the router to see.
func (r *request) assign(source, target *replica) {
	r.source, r.target, r.prefillReplica = source, target, source.index
	source.load += r.input
	target.load++
	target.requests++
	target.booked += r.input + r.output
	target.prompts += r.input
	source.uncached += int64(r.uncached)
	target.changed()
	if r.handsOff() {
		source.requests++
		source.booked += r.input + 1
		source.changed()
	}
}

func (r *request) markPrefilled() {
	if !r.prefilled {
		r.prefilled = true
		r.source.load -= r.input
		r.source.uncached -= int64(r.uncached)
		r.source.changed()
	}
}

func (r *request) leaveSource() {
	r.markPrefilled()
	if r.handsOff() {
		r.source.requests--
		r.source.booked -= r.input + 1
		r.source.changed()
		r.source = r.target
	}
}

func (r *request) unassign() {
	r.leaveSource()
	r.holder = nil
	r.target.load--
	r.target.requests--
	r.target.booked -= r.input + r.output
	r.target.prompts -= r.input
	r.target.changed()
}
