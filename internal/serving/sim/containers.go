package sim

import (
	"math/bits"
	"slices"
)

// queue is first in, first out. Changes cost their distance from the front.
type queue[T comparable] struct {
	buffer []T
	head   int
}

func (q *queue[T]) len() int   { return len(q.buffer) - q.head }
func (q *queue[T]) items() []T { return q.buffer[q.head:] }
func (q *queue[T]) front() T   { return q.buffer[q.head] }

func (q *queue[T]) push(item T) {
	if len(q.buffer) == cap(q.buffer) && q.head > len(q.buffer)/2 {
		q.buffer, q.head = q.buffer[:copy(q.buffer, q.items())], 0
	}
	q.buffer = append(q.buffer, item)
}

func (q *queue[T]) pop() T {
	item := q.buffer[q.head]
	q.head++
	if q.head == len(q.buffer) {
		q.buffer, q.head = q.buffer[:0], 0
	}
	return item
}

func (q *queue[T]) pushFront(item T) {
	if q.head == 0 {
		q.head = len(q.buffer)/4 + 1
		q.buffer = slices.Insert(q.buffer, 0, make([]T, q.head)...)
	}
	q.head--
	q.buffer[q.head] = item
}

// remove takes out an item that is in the queue.
func (q *queue[T]) remove(item T) {
	if items := q.items(); items[0] != item {
		copy(items[1:], items[:slices.Index(items, item)])
	}
	q.pop()
}

// heap keeps its least (key, tie) first; neither may be negative. container/heap would cost an indirect call for each comparison.
type heap[T any] []keyed[T]

type keyed[T any] struct {
	key, tie int64
	value    T
}

// before is 1 if a comes before b, and 0 if not. It has no branch, because the answer is unpredictable.
func (a *keyed[T]) before(b *keyed[T]) int {
	_, borrow := bits.Sub64(uint64(a.tie), uint64(b.tie), 0)
	_, borrow = bits.Sub64(uint64(a.key), uint64(b.key), borrow)
	return int(borrow)
}

func (h *heap[T]) push(key, tie int64, value T) {
	item := keyed[T]{key, tie, value}
	*h = append(*h, item)
	h.settle(len(*h)-1, item)
}

func (h *heap[T]) remove(i int) T {
	items, last := *h, len(*h)-1
	removed := items[i].value
	*h = items[:last]
	if i == last {
		return removed
	}
	// Move the hole to the bottom first: the last item nearly always belongs there.
	for child := 2*i + 1; child < last; child = 2*i + 1 {
		if child+1 < last {
			child += items[child+1].before(&items[child])
		}
		items[i], i = items[child], child
	}
	h.settle(i, items[last])
	return removed
}

// settle puts item in the hole at i, or as far above it as it belongs.
func (h *heap[T]) settle(i int, item keyed[T]) {
	items := *h
	for ; i > 0 && item.before(&items[(i-1)/2]) == 1; i = (i - 1) / 2 {
		items[i] = items[(i-1)/2]
	}
	items[i] = item
}
