package tokenizer

import (
	"bytes"
	"cmp"
	"unicode/utf8"
)

// A matcher returns the length of a pattern's match at the start of a text that
// is not empty, or 0. The patterns are written out as code because they need a
// lookahead, which regexp lacks, and because this keeps them linear.
type matcher func(text []byte) int

// The parts of which tokenizers spell their patterns.
const (
	contractionPattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	leadPattern        = `[^\r\n\p{L}\p{N}]?`
	upperPattern       = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	lowerPattern       = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
	spacesPattern      = `|\s*[\r\n]+|\s+(?!\S)|\s+`

	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Pattern = contractionPattern + `|` + leadPattern + `\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spacesPattern
	qwenPattern   = contractionPattern + `|` + leadPattern + `\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spacesPattern
	qwen35Pattern = contractionPattern + `|` + leadPattern + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*` + spacesPattern
	o200kPattern  = leadPattern + upperPattern + `*` + lowerPattern + `+` + contractionPattern + `?|` +
		leadPattern + upperPattern + `+` + lowerPattern + `*` + contractionPattern + `?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spacesPattern
	tekkenPattern = leadPattern + upperPattern + `*` + lowerPattern + `+|` +
		leadPattern + upperPattern + `+` + lowerPattern + `*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spacesPattern

	deepSeekDigitsPattern = `\p{N}{1,3}`
	deepSeekCJKPattern    = "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
	deepSeekPattern       = "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+"
)

// matcherFor returns the matcher of a known pattern, or nil.
func matcherFor(pattern string) matcher {
	switch pattern {
	case gpt2Pattern:
		return matchGPT2
	case llama3Pattern:
		return func(text []byte) int { return matchLlama3(text, 3, letter) }
	case qwenPattern:
		return func(text []byte) int { return matchLlama3(text, 1, letter) }
	case qwen35Pattern:
		return func(text []byte) int { return matchLlama3(text, 1, letter|mark) }
	case o200kPattern:
		return func(text []byte) int { return matchByCase(text, 3, true) }
	case tekkenPattern:
		return func(text []byte) int { return matchByCase(text, 1, false) }
	case deepSeekDigitsPattern:
		return func(text []byte) int { return skipUpTo(text, number, 3) }
	case deepSeekCJKPattern:
		return matchCJK
	case deepSeekPattern:
		return matchDeepSeek
	}
	return nil
}

func matchGPT2(text []byte) int {
	if n := contraction(text, false); n > 0 {
		return n
	}
	at := optionalSpace(text)
	c, size := classAt(text, at)
	for _, set := range [...]class{letter, number, nonWord} {
		if c&set != 0 {
			return skip(text, at+size, set)
		}
	}
	return spacesBeforeWord(text, skip(text, 0, space))
}

func matchLlama3(text []byte, digits int, inWords class) int {
	if n := contraction(text, true); n > 0 {
		return n
	}
	symbols := nonWord &^ inWords
	if n := word(text, blank|symbols, inWords); n > 0 {
		return n
	}
	return matchNonLetters(text, digits, symbols, "\r\n")
}

// matchByCase matches the patterns that end a word where lower case turns to upper.
func matchByCase(text []byte, digits int, contractions bool) int {
	const upperish, lowerish = upper | caseless | mark, lower | caseless | mark
	// endingLower matches upperPattern* lowerPattern+ at text[at].
	endingLower := func(at int) (end int) {
		for {
			c, size := classAt(text, at)
			if c == lower {
				return skip(text, at, lowerish)
			}
			if c&upperish == 0 {
				return end
			}
			at += size
			if c != upper {
				end = at
			}
		}
	}
	end := endingLower(skipUpTo(text, blank|nonWord, 1))
	if end == 0 {
		// A mark may lead a word or be one. What is left has capitals only.
		end = cmp.Or(endingLower(0), word(text, blank|nonWord, upper))
	}
	if end == 0 {
		return matchNonLetters(text, digits, nonWord, "\r\n/")
	}
	if contractions {
		end += contraction(text[end:], true)
	}
	return end
}

func matchDeepSeek(text []byte) int {
	if c, size := classAt(text, 0); c == symbol && size == 1 {
		end := 1
		for end < len(text) && 'a' <= text[end]|0x20 && text[end]|0x20 <= 'z' {
			end++
		}
		if end > 1 {
			return end
		}
	}
	if n := word(text, blank|number|other, letter|mark); n > 0 {
		return n
	}
	if n := punctuation(text, symbol, "\r\n"); n > 0 {
		return n
	}
	return spaces(text)
}

func matchCJK(text []byte) int {
	return len(text) - len(bytes.TrimLeftFunc(text, func(r rune) bool {
		return 0x4e00 <= r && r <= 0x9fa5 || 0x3040 <= r && r <= 0x30ff
	}))
}

// matchNonLetters matches the alternatives that follow words in Llama-3's pattern and its kin.
func matchNonLetters(text []byte, digits int, symbols class, trailing string) int {
	if n := skipUpTo(text, number, digits); n > 0 {
		return n
	}
	if n := punctuation(text, symbols, trailing); n > 0 {
		return n
	}
	return spaces(text)
}

// contraction matches 's|'t|'re|'ve|'m|'ll|'d.
func contraction(text []byte, anyCase bool) int {
	if len(text) < 2 || text[0] != '\'' {
		return 0
	}
	for _, ending := range [...]string{"s", "t", "re", "ve", "m", "ll", "d", "ſ"} {
		found := text[1:min(len(text), 1+len(ending))]
		// The long s is there because it folds to s.
		if anyCase && bytes.EqualFold(found, []byte(ending)) || ending != "ſ" && string(found) == ending {
			return 1 + len(ending)
		}
	}
	return 0
}

// word matches [lead]?[body]+, for sets that share no character.
func word(text []byte, lead, body class) int {
	at := skipUpTo(text, lead, 1)
	if end := skip(text, at, body); end > at {
		return end
	}
	return 0
}

// punctuation matches " ?[set]+[trailing]*".
func punctuation(text []byte, set class, trailing string) int {
	at := optionalSpace(text)
	end := skip(text, at, set)
	if end == at {
		return 0
	}
	return len(text) - len(bytes.TrimLeft(text[end:], trailing))
}

func optionalSpace(text []byte) int {
	if text[0] == ' ' {
		return 1
	}
	return 0
}

// spaces matches spacesPattern.
func spaces(text []byte) int {
	end := skip(text, 0, space)
	if at := bytes.LastIndexAny(text[:end], "\r\n"); at >= 0 {
		return at + 1
	}
	return spacesBeforeWord(text, end)
}

// spacesBeforeWord matches \s+(?!\S)|\s+ in the run text[:end]: the last of
// several spaces is left to lead the next word.
func spacesBeforeWord(text []byte, end int) int {
	if _, size := utf8.DecodeLastRune(text[:end]); end < len(text) && size < end {
		return end - size
	}
	return end
}
