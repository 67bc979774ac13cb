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
	// Searches go on while Dict is shorter than the trial, or they have saved more bytes than they cost.
	trial, profit int
	bytes         int // of the texts in Dict
}

type indexSlot struct{ hash, codePlusOne uint16 }

// Reset starts a new Dict, for about the given number of rows. The old one's texts stay valid, but its list does not.
func (c *Coder) Reset(rows int) {
	c.Dict.places, c.Dict.blocks, c.Dict.open = c.Dict.places[:0], c.Dict.blocks[:0], false
	clear(c.index)
	c.trial, c.profit, c.bytes = max(leastTrial, min(rows/8, mostIndexed)), 0, 0
}

// Bytes returns the length of all the texts in Dict.
func (c *Coder) Bytes() int { return c.bytes }

// Code returns the place of a text in Dict. It copies a new one, and so never keeps the given text alive.
func (c *Coder) Code(text string) int32 { return c.code(text, false) }

// CodeBytes is Code for a text in bytes.
func (c *Coder) CodeBytes(text []byte) int32 { return c.code(asString(text), false) }

// code may keep a new text without a copy, if it is lasting.
func (c *Coder) code(text string, lasting bool) int32 {
	next := c.Dict.Len()
	if c.index == nil {
		c.seed, c.index = maphash.MakeSeed(), make([]indexSlot, 8)
		if c.trial == 0 {
			c.trial = mostIndexed
		}
	}
	if next < c.trial || c.profit > 0 {
		c.profit -= searchBytes
		hash := uint16(maphash.String(c.seed, text))
		mask := len(c.index) - 1
		at := int(hash) & mask
		for ; c.index[at].codePlusOne != 0; at = (at + 1) & mask {
			if slot := c.index[at]; slot.hash == hash && c.Dict.At(int(slot.codePlusOne-1)) == text {
				c.profit += placeBytes + len(text)
				return int32(slot.codePlusOne - 1)
			}
		}
		if next < mostIndexed {
			c.index[at] = indexSlot{hash, uint16(next + 1)}
			if 4*next >= len(c.index) {
				c.enlarge(next)
			}
		}
	}
	c.bytes += len(text)
	if lasting {
		c.Dict.Append(text)
	} else {
		c.Dict.appendCopy(text)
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
