package sim

// waitingLine holds the requests that wait for a replica to start them: in order of arrival or, with
// byPriority, of priority and then arrival. Only one of its two containers is used.
type waitingLine struct {
	byPriority bool
	size       int
	inOrder    queue[*request]
	// ranked keeps a removed request's entry until that comes first. Its tie is then no longer the request's sequence.
	ranked heap[*request]
}

func (l *waitingLine) len() int { return l.size }

func (l *waitingLine) front() *request {
	if l.byPriority {
		return l.ranked[0].value
	}
	return l.inOrder.front()
}

func (l *waitingLine) push(r *request) {
	l.size++
	if l.byPriority {
		l.ranked.push(int64(r.priority), r.sequence, r)
	} else {
		l.inOrder.push(r)
	}
}

// putBack returns a preempted request to the place that its arrival gives it.
func (l *waitingLine) putBack(r *request) {
	if l.byPriority {
		l.push(r)
		return
	}
	l.size++
	l.inOrder.pushFront(r)
}

func (l *waitingLine) pop() {
	l.size--
	if l.byPriority {
		l.ranked.remove(0)
		l.dropRemoved()
	} else {
		l.inOrder.pop()
	}
}

// remove takes out a request that is leaving the cluster.
func (l *waitingLine) remove(r *request) {
	l.size--
	if l.byPriority {
		r.sequence = 0
		l.dropRemoved()
	} else {
		l.inOrder.remove(r)
	}
}

func (l *waitingLine) dropRemoved() {
	for len(l.ranked) > 0 && l.ranked[0].tie != l.ranked[0].value.sequence {
		l.ranked.remove(0)
	}
}

// yieldsTo reports whether priority scheduling preempts r before other.
func (r *request) yieldsTo(other *request) bool {
	if r.priority != other.priority {
		return r.priority > other.priority
	}
	return r.sequence > other.sequence
}
