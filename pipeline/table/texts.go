package table

import (
	"math"
	"runtime"
	"unsafe"
)

const (
	// leastKeptBytes is the length from which a text is kept where it is, and not copied.
	leastKeptBytes = 64
	// mostRoomBytes bounds the memory that Texts takes ahead of its need.
	mostRoomBytes = 16 << 20
	// prefetchRows is how many texts fit a core's own cache with room to spare.
	prefetchRows = 2048
	// wholeBlock is the length in the place of a text that is a block of its own.
	wholeBlock = math.MaxUint16
)

// Texts is a list of texts, packed into blocks. Unlike a []string, it holds no pointer for each text, and so costs
// the collector nothing. The zero value is empty. Copies share their memory, so only one of them may grow.
type Texts struct {
	places []place
	blocks []string // they may overlap, since a place reaches only the start of a block

	// New texts go in room, after its used bytes. Those that end before limit belong to the last block, which
	// starts at window.
	room                []byte
	used, window, limit int
	filled              int // bytes of earlier rooms
}

type place struct {
	block         uint32
	start, length uint16
}

// TextsOf returns a list of the given texts.
func TextsOf(texts ...string) Texts {
	t, short := Texts{places: Slots[place](len(texts))[:0]}, 0
	for _, text := range texts {
		if len(text) < leastKeptBytes {
			short += len(text)
		}
	}
	t.reserve(short)
	for _, text := range texts {
		t.Append(text)
	}
	return t
}

// Len returns the number of texts.
func (t *Texts) Len() int { return len(t.places) }

// At returns text i.
func (t *Texts) At(i int) string {
	rest, length := t.from(i)
	return rest[:length]
}

// from returns the length of text i, and its block from where it starts.
func (t *Texts) from(i int) (rest string, length int) {
	p := t.places[i]
	rest, length = t.blocks[p.block][p.start:], int(p.length)
	if length == wholeBlock {
		length = len(rest)
	}
	return rest, length
}

func (t *Texts) length(i int) int {
	p := t.places[i]
	if p.length == wholeBlock {
		return len(t.blocks[p.block])
	}
	return int(p.length)
}

// Bytes returns the length of all the texts.
func (t *Texts) Bytes() (bytes int) {
	for i := range t.places {
		bytes += t.length(i)
	}
	return bytes
}

// Strings returns the texts in a new slice.
func (t *Texts) Strings() []string {
	texts := make([]string, t.Len())
	for i := range texts {
		texts[i] = t.At(i)
	}
	return texts
}

// Grow makes room for n further texts.
func (t *Texts) Grow(n int) { t.places = grow(t.places, n) }

// Cap returns how many texts the list has room for.
func (t *Texts) Cap() int { return cap(t.places) }

// Append adds a text.
func (t *Texts) Append(text string) {
	if len(text) < leastKeptBytes {
		t.appendCopy(text)
	} else {
		t.appendBlock(text)
	}
}

func (t *Texts) appendBlock(text string) {
	t.places = Push(t.places, place{block: uint32(len(t.blocks)), length: wholeBlock})
	t.blocks, t.limit = Push(t.blocks, text), 0
}

func (t *Texts) appendCopy(text string) {
	t.reserve(len(text))
	t.appendWritten(copy(t.room[t.used:], text))
}

// reserve sees that the room has more than the given size left.
func (t *Texts) reserve(bytes int) {
	if t.used+bytes >= len(t.room) {
		t.changeRoom(bytes)
	}
}

func (t *Texts) changeRoom(bytes int) {
	t.filled += t.used
	t.room, t.used, t.limit = Slots[byte](max(bytes+1, min(t.filled, mostRoomBytes))), 0, 0
}

// appendWritten adds the text that lies next in the room.
func (t *Texts) appendWritten(length int) {
	if t.used+length >= t.limit || len(t.places) == cap(t.places) {
		t.appendInNewBlock(length)
		return
	}
	t.appendInWindow(length)
}

func (t *Texts) appendInWindow(length int) {
	t.places = append(t.places, place{uint32(len(t.blocks) - 1), uint16(t.used - t.window), uint16(length)})
	t.used += length
}

func (t *Texts) appendInNewBlock(length int) {
	if length >= wholeBlock {
		t.appendBlock(asString(t.room[t.used:][:length]))
		t.used += length
		return
	}
	if len(t.places) == cap(t.places) {
		t.Grow(max(1, len(t.places)))
	}
	t.blocks = Push(t.blocks, asString(t.room[t.used:]))
	t.window, t.limit = t.used, t.used+wholeBlock
	t.appendInWindow(length)
}

// shortBytes is the length up to which a text is copied by moves of that size, whatever lies after it.
// A move of the exact size would mispredict a branch for most texts.
const shortBytes = 48

// copyText copies the start of from, and may change up to shortBytes of to.
func copyText(to []byte, from string, length int) {
	if length > shortBytes || len(from) < shortBytes || len(to) < shortBytes {
		copy(to, from[:length])
		return
	}
	type thirds = [3][shortBytes / 3]byte // the compiler moves each without a call
	target, source := (*thirds)(unsafe.Pointer(unsafe.SliceData(to))), (*thirds)(unsafe.Pointer(unsafe.StringData(from)))
	target[0] = source[0]
	target[1] = source[1]
	target[2] = source[2]
}

// AppendAll adds the texts of another list, without copying them.
func (t *Texts) AppendAll(other *Texts) { t.appendPlaces(other, other.places) }

// appendSome adds the other list's texts of the given numbers.
func (t *Texts) appendSome(other *Texts, codes []int32) {
	if len(codes) >= len(other.blocks) {
		t.appendPlaces(other, gather(other.places, codes))
		return
	}
	for _, code := range codes {
		t.Append(other.At(int(code)))
	}
}

func (t *Texts) appendPlaces(other *Texts, places []place) {
	start, base := t.Len(), uint32(len(t.blocks))
	t.places, t.blocks = append(t.places, places...), append(t.blocks, other.blocks...)
	for i := range t.places[start:] {
		t.places[start+i].block += base
	}
	t.limit = 0
}

// Prefetch brings the texts of a few thousand codes into the processor's cache. After a sort or a join
// they lie all over memory, and a loop this short lets the processor wait for many of them at once.
func (t *Texts) Prefetch(codes []int32) {
	if len(codes) == 0 || seemInOrder(codes) {
		return
	}
	var sum byte
	for _, code := range codes {
		p := t.places[code]
		if block := t.blocks[p.block]; int(p.start) < len(block) {
			sum += block[p.start]
		}
	}
	runtime.KeepAlive(sum)
}

// seemInOrder judges by a few codes whether they stay close together, so that the processor foresees their texts.
func seemInOrder(codes []int32) bool {
	near := func(i int) bool { return uint32(codes[i]-codes[0]) <= 2*uint32(i) }
	return near(len(codes)/3) && near(len(codes)/2) && near(len(codes)-1)
}

// asString is for bytes that do not change while the result is in use.
func asString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
