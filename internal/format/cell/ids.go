package cell

import (
	"bytes"
	"errors"
	"strconv"
)

var errNotIDs = errors.New("is not a list of whole numbers, such as [1, 2, 3]")

// AppendInts appends the elements of a JSON array of plain integers. On failure it returns dst as it was.
func AppendInts(dst []int64, text []byte) ([]int64, bool) {
	last := len(text) - 1
	if last < 1 || text[0] != '[' || text[last] != ']' {
		return dst, false
	}
	out := dst
	for i := 1; ; i++ { // the closing bracket ends every inner loop
		for text[i] <= ' ' {
			i++
		}
		start, v := i, int64(0)
		if text[i] == '-' {
			i++
		}
		for ; text[i]-'0' <= 9; i++ {
			v = v*10 + int64(text[i]-'0')
		}
		if i == start || i-start > 18 || text[start] == '-' {
			var ok bool
			v, ok = Int(text[start:i])
			if !ok {
				return dst, start == last && len(out) == len(dst)
			}
		}
		out = append(out, v)
		for text[i] <= ' ' {
			i++
		}
		if i == last {
			return out, true
		} else if text[i] != ',' {
			return dst, false
		}
	}
}

// AppendIDs is AppendInts for ids, of which only identity matters: it also takes them without brackets,
// between spaces, in quotes, as 12.0, and as unsigned 64-bit hashes, which wrap.
func AppendIDs(dst []int64, text []byte) ([]int64, error) {
	out, ok := AppendInts(dst, text)
	if ok {
		return out, nil
	}
	text = bytes.TrimSpace(text)
	if len(text) > 1 && text[0] == '[' && text[len(text)-1] == ']' {
		text = text[1 : len(text)-1]
	}
	for field := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || r == ',' || r == '"' }) {
		if hash, err := strconv.ParseUint(string(field), 10, 64); err == nil {
			out = append(out, int64(hash))
		} else if id, err := Point.Whole(field); err == nil {
			out = append(out, id)
		} else {
			return dst, errNotIDs
		}
	}
	return out, nil
}
