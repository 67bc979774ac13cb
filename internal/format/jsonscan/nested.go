package jsonscan

import (
	"bytes"
	"slices"

	"github.com/studyrunner/studyrunner/internal/format/source"
)

// maxListDepth is how many objects deep Lists looks.
const maxListDepth = 4

// Lookup returns the value under the keys, one for each level, or nil if the object has none.
func Lookup(object []byte, keys ...string) []byte {
	var s Scanner
	value, ok := s.Find(object, source.Span{End: int32(len(object))}, keys)
	if !ok {
		return nil
	}
	return value.Of(object)
}

// List is a list of objects inside a record.
type List struct {
	Keys      []string // that lead to it
	FirstItem []byte
}

// Lists returns the lists of objects that an object holds, without looking inside lists.
func Lists(object []byte) []List { return appendLists(nil, object, nil) }

func appendLists(lists []List, object []byte, above []string) []List {
	s := Scanner{Text: object}
	if _, err := s.Next(); err != nil || len(above) == maxListDepth {
		return lists
	}
	for i, key := range s.Keys() {
		value, keys := s.Members[i].Value.Of(object), slices.Concat(above, []string{key})
		if value[0] == '{' {
			lists = appendLists(lists, value, keys)
		} else if IsListOfObjects(value) {
			start := skipSpace(value, 1)
			lists = append(lists, List{keys, value[start:nestedEnd(value, start)]})
		}
	}
	return lists
}

// IsListOfObjects judges a value by its start.
func IsListOfObjects(value []byte) bool {
	inside, isList := bytes.CutPrefix(value, []byte{'['})
	return isList && at(inside, skipSpace(inside, 0)) == '{'
}
