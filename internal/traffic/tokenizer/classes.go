package tokenizer

import (
	"unicode"
	"unicode/utf8"
)

// A class is a set of the character categories that split patterns tell apart.
type class uint16

const (
	upper    class = 1 << iota // Lu, Lt
	lower                      // Ll
	caseless                   // Lm, Lo
	mark                       // M
	number                     // N
	newline                    // CR, LF
	blank                      // other white space
	symbol                     // P, S
	other

	letter = upper | lower | caseless
	space  = newline | blank
	// nonWord is [^\s\p{L}\p{N}].
	nonWord = mark | symbol | other
)

// classAt returns the class and size of the character at text[at], or zeros at the end.
func classAt(text []byte, at int) (class, int) {
	if at >= len(text) {
		return 0, 0
	}
	switch b := text[at]; {
	case 'a' <= b && b <= 'z':
		return lower, 1
	case b == ' ':
		return blank, 1
	case 'A' <= b && b <= 'Z':
		return upper, 1
	case '0' <= b && b <= '9':
		return number, 1
	case b == '\n' || b == '\r':
		return newline, 1
	case '!' <= b && b <= '~':
		return symbol, 1
	}
	r, size := utf8.DecodeRune(text[at:])
	return classOf(r), size
}

func classOf(r rune) class {
	switch {
	case unicode.Is(unicode.Lo, r):
		return caseless
	case unicode.IsLower(r):
		return lower
	case unicode.IsUpper(r), unicode.IsTitle(r):
		return upper
	case unicode.IsSpace(r):
		return blank
	case unicode.IsPunct(r), unicode.IsSymbol(r):
		return symbol
	case unicode.IsMark(r):
		return mark
	case unicode.IsNumber(r):
		return number
	case unicode.Is(unicode.Lm, r):
		return caseless
	}
	return other
}

// skip returns the end of the run of characters in set that starts at text[at].
func skip(text []byte, at int, set class) int {
	for {
		c, size := classAt(text, at)
		if c&set == 0 {
			return at
		}
		at += size
	}
}

// skipUpTo returns the length of at most limit characters in set at the start of text.
func skipUpTo(text []byte, set class, limit int) int {
	at := 0
	for range limit {
		c, size := classAt(text, at)
		if c&set == 0 {
			break
		}
		at += size
	}
	return at
}
