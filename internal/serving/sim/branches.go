package sim

import "math/bits"

// branches finds a cache entry by its parent and its first id. It is a hash table chained through the
// entries, because a map's hashing and deletion would be half of the cost of a request.
type branches struct {
	buckets []*cacheEntry
	// shift leaves as many bits of a hash as number the buckets.
	shift, entries int
}

func (b *branches) bucket(parent *cacheEntry, id int64) **cacheEntry {
	const golden = 0x9e3779b97f4a7c15
	return &b.buckets[(uint64(id)+parent.serial*golden)*golden>>b.shift]
}

func (b *branches) find(parent *cacheEntry, id int64) *cacheEntry {
	if parent.children == 0 {
		return nil
	}
	e := *b.bucket(parent, id)
	for e != nil && (e.firstID != id || e.parent != parent) {
		e = e.chain
	}
	return e
}

func (b *branches) add(e *cacheEntry) {
	if 2*b.entries >= len(b.buckets) {
		b.grow()
	}
	b.entries++
	e.parent.children++
	e.firstID = e.ids.First()
	b.insert(e)
}

func (b *branches) insert(e *cacheEntry) {
	first := b.bucket(e.parent, e.firstID)
	e.chain, *first = *first, e
}

func (b *branches) remove(e *cacheEntry) {
	link := b.bucket(e.parent, e.firstID)
	for *link != e {
		link = &(*link).chain
	}
	*link = e.chain
	b.entries--
	e.parent.children--
}

func (b *branches) grow() {
	old := b.buckets
	b.buckets = make([]*cacheEntry, max(4*len(old), 16))
	b.shift = bits.LeadingZeros64(uint64(len(b.buckets) - 1))
	for _, e := range old {
		for e != nil {
			next := e.chain
			b.insert(e)
			e = next
		}
	}
}
