package table

import (
	"io"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/parallel"
)

// WriteCSV writes every row exactly, with a header; null is an empty field.
func (t *Table) WriteCSV(w io.Writer) error {
	return t.writeCSV(w, func(text string) string { return text })
}

// WriteSpreadsheetCSV is WriteCSV for people: no text in it runs as a formula.
func (t *Table) WriteSpreadsheetCSV(w io.Writer) error { return t.writeCSV(w, escape.Spreadsheet) }

func (t *Table) writeCSV(w io.Writer, guard func(string) string) error {
	var header []byte
	for j, c := range t.columns {
		if j > 0 {
			header = append(header, ',')
		}
		header = appendCSVText(header, guard(c.Name))
	}
	return t.WriteRows(w, string(header)+"\n", "", func(line []byte, row int) []byte {
		for j, c := range t.columns {
			if j > 0 {
				line = append(line, ',')
			}
			switch {
			case c.IsNull(row):
			case c.Type == String:
				line = appendCSVText(line, guard(c.Str(row)))
			case c.Type == IntList:
				line = append(c.Value(row).AppendText(append(line, '"')), '"')
			default:
				line = c.Value(row).AppendText(line)
			}
		}
		return append(line, '\n')
	})
}

// appendCSVText quotes empty text, to tell it from null, and text that any common separator would split.
func appendCSVText(dst []byte, text string) []byte {
	if text != "" && text[0] != ' ' && text[len(text)-1] != ' ' && !hasSeparator(text) {
		return append(dst, text...)
	}
	return append(append(append(dst, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// hasSeparator reports whether text has a quote, a line end or a common separator.
func hasSeparator(text string) bool {
	const longText = 64 // from which a search for each of them beats one look at each byte
	if len(text) >= longText {
		return slices.ContainsFunc([]byte("\",;\t\r\n"), func(c byte) bool { return strings.IndexByte(text, c) >= 0 })
	}
	for i := range len(text) {
		const special = 1<<'"' | 1<<',' | 1<<';' | 1<<'\t' | 1<<'\r' | 1<<'\n'
		if uint64(special)>>text[i]&1 == 1 {
			return true
		}
	}
	return false
}

// WriteJSON writes an array with one object per row.
func (t *Table) WriteJSON(w io.Writer) error {
	appendObject := t.objectAppender()
	return t.WriteRows(w, "[", "\n]\n", func(line []byte, row int) []byte {
		if row > 0 {
			line = append(line, ',')
		}
		return appendObject(append(line, '\n'), row)
	})
}

// WriteJSONLines writes one object per line.
func (t *Table) WriteJSONLines(w io.Writer) error {
	appendObject := t.objectAppender()
	return t.WriteRows(w, "", "", func(line []byte, row int) []byte { return append(appendObject(line, row), '\n') })
}

func (t *Table) objectAppender() func(dst []byte, row int) []byte {
	keys := make([][]byte, len(t.columns))
	for j, c := range t.columns {
		keys[j] = append(StringValue(c.Name).AppendJSON(nil), ':')
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for j, c := range t.columns {
			if j > 0 {
				dst = append(dst, ',')
			}
			dst = c.Value(row).AppendJSON(append(dst, keys[j]...))
		}
		return append(dst, '}')
	}
}

// WriteRows writes a head, what appendRow gives for each row, and a tail. It calls appendRow from every core.
func (t *Table) WriteRows(w io.Writer, head, tail string, appendRow func(text []byte, row int) []byte) error {
	const blockRows, blockBytes = 4096, 1 << 20
	var blocks [8]struct {
		text      []byte
		next, end int
	}
	// Where rows are very long a block takes several turns, which bounds its memory.
	fill := func(i int) {
		text, row := blocks[i].text[:0], blocks[i].next
		for ; row < blocks[i].end && len(text) < blockBytes; row++ {
			text = appendRow(text, row)
		}
		blocks[i].text, blocks[i].next = text, row
	}
	if _, err := io.WriteString(w, head); err != nil {
		return err
	}
	for row := 0; row < t.Len(); {
		used := 0
		for ; used < len(blocks) && row < t.Len(); used, row = used+1, row+blockRows {
			blocks[used].next, blocks[used].end = row, min(row+blockRows, t.Len())
		}
		parallel.Each(used, fill)
		for i := range used {
			for ; len(blocks[i].text) > 0; fill(i) {
				if _, err := w.Write(blocks[i].text); err != nil {
					return err
				}
			}
		}
	}
	_, err := io.WriteString(w, tail)
	return err
}
