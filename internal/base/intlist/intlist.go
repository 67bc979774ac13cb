// Package intlist reads lists of integers where they lie, whether they are written out or kept as runs of
// consecutive numbers. A prompt's block ids are mostly such runs, so a list then costs its runs and not its length.
package intlist

import (
	"runtime"
	"sort"
)

// Run is the elements from a position up to that of the next run, which count up from First.
type Run struct {
	Position int
	First    int64
}

// Elements holds those of many lists, one after another. Only one of its fields is set.
type Elements struct {
	Plain []int64
	Runs  []Run
}

// List is a stretch of some Elements. The zero value is empty.
type List struct {
	elements *Elements
	from     int
	length   int32
	// run is the one that has the first element.
	run int32
}

// Of returns the list of these values, which it keeps.
func Of(values []int64) List { return (&Elements{Plain: values}).List(0, len(values)) }

// List returns the elements at the positions [from, to).
func (e *Elements) List(from, to int) List {
	after := sort.Search(len(e.Runs), func(i int) bool { return e.Runs[i].Position > from })
	return List{e, from, int32(to - from), int32(after - 1)}
}

// Prefetch brings the elements at those positions into the processor's cache, which can then wait for all of them at once.
func (e *Elements) Prefetch(positions []int) {
	var sum int64
	for _, at := range positions {
		if at < len(e.Plain) {
			sum += e.Plain[at]
		}
	}
	runtime.KeepAlive(sum)
}

// Len counts the elements.
func (l List) Len() int { return int(l.length) }

// First is the first element of a list that has one.
func (l List) First() int64 {
	if l.run < 0 {
		return l.elements.Plain[l.from]
	}
	run := &l.elements.Runs[l.run]
	return run.First + int64(l.from-run.Position)
}

// Head returns the first n elements, or all if there are fewer.
func (l List) Head(n int) List {
	l.length = int32(min(n, l.Len()))
	return l
}

// Skip returns what follows the first n elements, which may be nothing.
func (l List) Skip(n int) List {
	if n >= l.Len() {
		return List{}
	}
	l.from, l.length = l.from+n, l.length-int32(n)
	for runs := l.elements.Runs; int(l.run)+1 < len(runs) && runs[l.run+1].Position <= l.from; {
		l.run++
	}
	return l
}

// consecutive counts leading elements that are known to count up. It is at least 1 unless the list is empty.
func (l List) consecutive() int {
	switch {
	case l.length == 0:
		return 0
	case l.run < 0:
		return 1
	case int(l.run)+1 == len(l.elements.Runs):
		return l.Len()
	}
	return min(l.Len(), l.elements.Runs[l.run+1].Position-l.from)
}

// Runs yields the list in parts that count up from first.
func (l List) Runs(yield func(first int64, count int) bool) {
	for l.length > 0 {
		count := l.consecutive()
		if !yield(l.First(), count) {
			return
		}
		l = l.Skip(count)
	}
}

// Common counts the leading elements that two lists have in common.
func Common(a, b List) (n int) {
	if a.run < 0 && b.run < 0 {
		both := min(a.Len(), b.Len())
		return commonPlain(a.elements.Plain[a.from:][:both], b.elements.Plain[b.from:][:both])
	}
	for a.length > 0 && b.length > 0 && a.First() == b.First() {
		count := min(a.consecutive(), b.consecutive())
		a, b, n = a.Skip(count), b.Skip(count), n+count
	}
	return n
}

func commonPlain(a, b []int64) (n int) {
	const stride = 16 // An array is compared many words at a time.
	for n+stride <= len(a) && *(*[stride]int64)(a[n:]) == *(*[stride]int64)(b[n:]) {
		n += stride
	}
	for n < len(a) && a[n] == b[n] {
		n++
	}
	return n
}
