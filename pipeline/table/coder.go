package table

import (
	"hash/maphash"
	"math/bits"
)

const (
	// mostIndexed keeps a coder's index in the processor's cache. Later texts are stored as they come.
	mostIndexed = 1 << 14
	leastTrial  = 1 << 8
	// A search costs about as much as storing searchBytes, and a stored text takes placeBytes more than its length.
	searchBytes = 8
	placeBytes  = 8
)

// Coder gives the rows of a text column their codes. It stores a text that comes again once, for as long as the
// search for it pays. The zero value is ready to use.
type Coder struct {
	Dict Texts

	seed  maphash.Seed
	index []indexSlot // open addressing, at most a quarter full
	// Searches go on during a trial, which lasts for mostIndexed texts less the spared ones, and then for as long
	// as they have saved more bytes than they cost.
	spared, profit int
}

type indexSlot struct{ hash, codePlusOne uint16 }

// Reset starts a new Dict, for about the given number of rows. The old one's texts stay valid, but its list does not.
func (c *Coder) Reset(rows int) {
	c.Dict.places, c.Dict.blocks, c.Dict.limit = c.Dict.places[:0], c.Dict.blocks[:0], 0
	clear(c.index)
	c.spared, c.profit = mostIndexed-max(leastTrial, min(rows/8, mostIndexed)), 0
}

// Copied returns how many bytes of text the coder has copied.
func (c *Coder) Copied() int { return c.Dict.filled + c.Dict.used }

// Code returns the place in Dict of the first length bytes of text. It copies them if they are new, so text may change
// afterwards. That is quicker if more bytes follow.
func (c *Coder) Code(text string, length int) int32 {
	dict, next := &c.Dict, int32(c.Dict.Len())
	if c.searches() {
		if code := c.find(text[:length]); code < next {
			return code
		}
	}
	dict.reserve(length)
	copyText(dict.room[dict.used:], text, length)
	dict.appendWritten(length)
	return next
}

// CodeBytes is Code for all of a text, which its spare capacity follows.
func (c *Coder) CodeBytes(text []byte) int32 { return c.Code(asString(text[:cap(text)]), len(text)) }

// codeLasting is Code for a text that never changes, and so may be kept without a copy.
func (c *Coder) codeLasting(text string) int32 {
	next := int32(c.Dict.Len())
	if c.searches() {
		if code := c.find(text); code < next {
			return code
		}
	}
	c.Dict.Append(text)
	return next
}

func (c *Coder) searches() bool { return c.profit > 0 || c.Dict.Len()+c.spared < mostIndexed }

// find returns a text's code. A new text gets the next one, and the caller must add it to Dict.
func (c *Coder) find(text string) int32 {
	if c.index == nil {
		c.seed, c.index = maphash.MakeSeed(), make([]indexSlot, 8)
	}
	c.profit -= searchBytes
	hash, mask := uint16(maphash.String(c.seed, text)), len(c.index)-1
	at := int(hash) & mask
	for ; c.index[at].codePlusOne != 0; at = (at + 1) & mask {
		if slot := c.index[at]; slot.hash == hash && c.Dict.At(int(slot.codePlusOne-1)) == text {
			c.profit += placeBytes + len(text)
			return int32(slot.codePlusOne - 1)
		}
	}
	next := c.Dict.Len()
	if next < mostIndexed {
		c.index[at] = indexSlot{hash, uint16(next + 1)}
		if 4*next >= len(c.index) {
			c.enlarge(next)
		}
	}
	return int32(next)
}

func (c *Coder) enlarge(texts int) {
	old := c.index
	c.index = make([]indexSlot, min(8<<bits.Len(uint(texts)), 4*mostIndexed))
	mask := len(c.index) - 1
	for _, slot := range old {
		if slot.codePlusOne == 0 {
			continue
		}
		at := int(slot.hash) & mask
		for c.index[at].codePlusOne != 0 {
			at = (at + 1) & mask
		}
		c.index[at] = slot
	}
}
