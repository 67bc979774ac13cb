package csvscan

import (
	"bytes"

	"github.com/studyrunner/studyrunner/internal/format/source"
)

// Records describes the rows of text with the given separator.
func Records(separator byte) source.Records {
	return source.Records{
		Name:  "a line (or a quoted cell that is never closed)",
		Limit: MaxLineBytes,
		Cut: func(text []byte) int {
			text = bytes.TrimSuffix(text, []byte{'\r'}) // a line feed may follow
			if from := outsideQuotes(text, separator); from > 0 {
				if end := lastRowEnd(text, from, separator); end > 0 {
					return end
				}
			}
			return lastRowEnd(text, 0, separator)
		},
	}
}

// outsideQuotes returns a place near the end of text that is surely outside quotes, or 0. It spares
// the one goroutine that cuts chunks from following every quote: a lone quote after an ordinary
// character either closes a cell or stands in an unquoted one.
func outsideQuotes(text []byte, separator byte) int {
	const margin = 4 << 10 // leaves room for a row to end
	for i := len(text) - margin; i > max(0, len(text)-2*margin); i-- {
		if before := text[i-1]; text[i] == '"' && text[i+1] != '"' && before != '"' && before != ' ' && !endsCell(before, separator) {
			return i + 1
		}
	}
	return 0
}

// lastRowEnd returns the place after the last line end outside quotes, or 0. from is outside quotes.
func lastRowEnd(text []byte, from int, separator byte) (end int) {
	for from < len(text) {
		quote := len(text)
		if n := bytes.IndexByte(text[from:], '"'); n >= 0 {
			quote = from + n
		}
		for i := quote; i > from; i-- {
			if text[i-1] == '\n' || text[i-1] == '\r' {
				end = i
				break
			}
		}
		if quote == len(text) {
			break
		}
		if before := bytes.TrimRight(text[:quote], " "); len(before) == 0 || endsCell(before[len(before)-1], separator) {
			quote = closingQuote(text, quote)
			if quote < 0 {
				break
			}
		}
		from = quote + 1
	}
	return end
}

// closingQuote returns where the quote at open is closed, or -1.
func closingQuote(text []byte, open int) int {
	for i := open + 1; ; i += 2 {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return -1
		}
		i += n
		if i+1 == len(text) || text[i+1] != '"' {
			return i
		}
	}
}
