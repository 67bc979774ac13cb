package tokenizer

import (
	"slices"
	"unicode/utf8"
)

// The cache holds a few megabytes: longer words seldom recur, and a full cache starts again.
const (
	maxCachedWordBytes = 64
	maxCachedWords     = 1 << 17
)

// A wordEncoder applies a model's merges to one word at a time.
type wordEncoder struct {
	m         *model
	cache     map[string]span
	cachedIDs []int32
	spelled   []byte
	symbols   []link
	queue     mergeQueue
}

// A span locates a word's ids in cachedIDs.
type span struct{ start, end int32 }

// A link is a token in a word's doubly linked list. Merged away, its id is noToken.
type link struct{ id, previous, next int32 }

func newWordEncoder(m *model) wordEncoder { return wordEncoder{m: m, cache: map[string]span{}} }

func (w *wordEncoder) append(ids []int32, word []byte) []int32 {
	if len(word) > maxCachedWordBytes {
		return w.encode(ids, word)
	}
	s, ok := w.cache[string(word)]
	if !ok {
		if len(w.cache) == maxCachedWords {
			clear(w.cache)
			w.cachedIDs = w.cachedIDs[:0]
		}
		s.start = int32(len(w.cachedIDs))
		w.cachedIDs = w.encode(w.cachedIDs, word)
		s.end = int32(len(w.cachedIDs))
		w.cache[string(word)] = s
	}
	return append(ids, w.cachedIDs[s.start:s.end]...)
}

func (w *wordEncoder) encode(ids []int32, word []byte) []int32 {
	if w.m.byteLevel {
		w.spelled = w.spelled[:0]
		for _, b := range word {
			w.spelled = utf8.AppendRune(w.spelled, byteLevelRune(b))
		}
		word = w.spelled
	}
	if w.m.ignoreMerges {
		if id, ok := w.m.vocab[string(word)]; ok {
			return append(ids, id)
		}
	}
	w.setCharacters(word)
	w.mergeAll()
	for _, s := range w.symbols {
		if s.id != noToken {
			ids = append(ids, s.id)
		}
	}
	return ids
}

// setCharacters starts the list with a token for each character: its own, its
// bytes', the unknown token, or none if the model has none of these.
func (w *wordEncoder) setCharacters(word []byte) {
	w.symbols = slices.Grow(w.symbols[:0], len(word))
	add := func(id int32) {
		at := int32(len(w.symbols))
		w.symbols = append(w.symbols, link{id: id, previous: at - 1, next: at + 1})
	}
	unknownPending := false
	for len(word) > 0 {
		_, size := utf8.DecodeRune(word)
		character := word[:size]
		word = word[size:]
		id, known := w.m.vocab[string(character)]
		switch {
		case known:
			if unknownPending {
				add(w.m.unknown)
			}
			unknownPending = false
			add(id)
		case !slices.ContainsFunc(character, func(b byte) bool { return w.m.fallback[b] == noToken }):
			for _, b := range character {
				add(w.m.fallback[b])
			}
		case w.m.unknown != noToken:
			if unknownPending && !w.m.fuseUnknown {
				add(w.m.unknown)
			}
			unknownPending = true
		}
	}
	if unknownPending {
		add(w.m.unknown)
	}
}

// mergeAll applies merges, lowest rank first and then leftmost, in O(n log n).
func (w *wordEncoder) mergeAll() {
	for at := range w.symbols {
		w.offer(int32(at))
	}
	for len(w.queue) > 0 {
		rank, at := w.queue.pop()
		m, ok := w.mergeAt(at)
		if !ok || m.rank != rank { // an earlier merge took one of the pair
			continue
		}
		left := &w.symbols[at]
		right := &w.symbols[left.next]
		left.id, left.next, right.id = m.id, right.next, noToken
		if int(left.next) < len(w.symbols) {
			w.symbols[left.next].previous = at
		}
		if left.previous >= 0 {
			w.offer(left.previous)
		}
		w.offer(at)
	}
}

// mergeAt looks up the merge of a token with the one after it.
func (w *wordEncoder) mergeAt(at int32) (merge, bool) {
	left := w.symbols[at]
	if left.id == noToken || int(left.next) == len(w.symbols) {
		return merge{}, false
	}
	m, ok := w.m.merges[pairKey(left.id, w.symbols[left.next].id)]
	return m, ok
}

func (w *wordEncoder) offer(at int32) {
	if m, ok := w.mergeAt(at); ok {
		w.queue.push(m.rank, at)
	}
}

// A mergeQueue is a binary min-heap of ranks and positions. container/heap
// would allocate for each entry.
type mergeQueue []uint64

func (q *mergeQueue) push(rank, at int32) {
	entry := pairKey(rank, at)
	*q = append(*q, entry)
	heap, i := *q, len(*q)-1
	for ; i > 0 && heap[(i-1)/2] > entry; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = entry
}

func (q *mergeQueue) pop() (rank, at int32) {
	heap, n := *q, len(*q)-1
	top, last := heap[0], heap[n]
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && heap[child+1] < heap[child] {
			child++
		}
		if last <= heap[child] {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = last
	*q = heap[:n]
	return int32(top >> 32), int32(top)
}
