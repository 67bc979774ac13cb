// Package escape keeps users' text inert where the runner shows it.
package escape

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Line spells out what a terminal would obey or hide, line breaks included.
func Line(text string) string { return spellOut(text, "") }

// Lines is Line, but keeps line breaks and tabs.
func Lines(text string) string { return spellOut(text, "\n\t") }

func spellOut(text, kept string) string {
	active := func(r rune) bool {
		return (unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(kept, r)
	}
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, active) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if active(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Markdown returns text that renders as itself in a paragraph, a list item or a table cell.
func Markdown(text string) string {
	text = Line(text)
	var out strings.Builder
	for i := range len(text) {
		switch c := text[i]; {
		case c == '<':
			out.WriteString("&lt;")
		case c == '&':
			out.WriteString("&amp;")
		case c == '_' && i > 0 && i+1 < len(text) && isAlphanumeric(text[i-1]) && isAlphanumeric(text[i+1]):
			out.WriteByte(c) // inside a word it starts no emphasis, and column names stay readable
		case strings.IndexByte("\\`*_[]|~$@#", c) >= 0,
			c == ':' && strings.HasPrefix(text[i:], "://"),
			i == 0 && (c == '>' || len(text) > 1 && (c == '-' || c == '+') && !isAlphanumeric(text[1])):
			out.WriteByte('\\')
			out.WriteByte(c)
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}

func isAlphanumeric(c byte) bool {
	return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// Spreadsheet puts an apostrophe before text that a spreadsheet would run as a formula.
func Spreadsheet(text string) string {
	trimmed := strings.TrimLeft(text, " \t\r\n")
	if trimmed == "" || !strings.ContainsRune("=+-@", rune(trimmed[0])) {
		return text
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return text
	}
	return "'" + text
}

var urlPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(://)(?:[^/\s]*@)?([^?\s"]*)(?:\?[^\s"]*)?`)
})

// Credentials drops the user, password and query from each URL in text.
func Credentials(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return urlPattern().ReplaceAllString(text, "$1$2")
}
