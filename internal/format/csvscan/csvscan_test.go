package csvscan

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

// scanAll returns the rows of text, less empty lines, and how many are malformed.
func scanAll(text string, separator byte) (rows [][]string, faults int) {
	var r Rows
	buffer := []byte(text)
	r.Scan(buffer, separator)
	for i := range r.Len() {
		var row []string
		for _, span := range r.Row(i) {
			row = append(row, string(span.Of(buffer)))
		}
		if len(row) > 1 || row[0] != "" {
			rows = append(rows, row)
		}
	}
	return rows, len(r.Faults)
}

// checkAgainstLibrary compares on text that both accept and that has nothing which Scan alone reads
// its own way: spaces around cells, and carriage returns.
func checkAgainstLibrary(t rapid.TB, text string, separator byte) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = rune(separator), -1
	want, err := reader.ReadAll()
	if err != nil || strings.ContainsAny(text, " \r") {
		return
	}
	want = slices.DeleteFunc(want, func(row []string) bool { return len(row) == 1 && row[0] == "" })
	got, faults := scanAll(text, separator)
	if faults > 0 || len(got)+len(want) > 0 && !cmp.Equal(got, want) {
		t.Fatalf("%q gave %q with %d faults, want %q", text, got, faults, want)
	}
}

// checkCut checks that text scans the same in two chunks as in one, wherever reading paused.
func checkCut(t rapid.TB, text string, read int, separator byte) {
	end := Records(separator).Cut([]byte(text[:read]))
	whole, faults := scanAll(text, separator)
	before, faultsBefore := scanAll(text[:end], separator)
	after, faultsAfter := scanAll(text[end:], separator)
	if got := slices.Concat(before, after); !slices.EqualFunc(got, whole, slices.Equal) || faultsBefore+faultsAfter != faults {
		t.Fatalf("cutting %q at %d of %d changed its rows", text, end, read)
	}
}

func TestScanReadsWhatTheLibraryWrites(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		separator := rapid.SampledFrom([]byte(",;\t|")).Draw(t, "separator")
		cell := rapid.StringMatching(`([a-c0-9é,;|\t\n"\x01]([a-c ,\n"]{0,20}[a"])?)?`)
		want := rapid.SliceOfN(rapid.SliceOfN(cell, 2, 5), 1, 10).Draw(t, "rows")
		var text bytes.Buffer
		writer := csv.NewWriter(&text)
		writer.Comma = rune(separator)
		if err := writer.WriteAll(want); err != nil {
			t.Fatal(err)
		}
		if got, faults := scanAll(text.String(), separator); faults > 0 || !cmp.Equal(got, want) {
			t.Fatalf("%q gave %q with %d faults", text.String(), got, faults)
		}
	})
}

func TestScanAgreesWithTheLibrary(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		checkAgainstLibrary(t, rapid.StringMatching(`(([ab\t]{0,12}|"([ab,\n]|""){0,12}")[,\n]){0,12}a?`).Draw(t, "text"), ',')
	})
}

func TestCutKeepsRowsWhole(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		// Repetition makes it long enough for the search from the end.
		text := strings.Repeat(rapid.StringMatching(`[ab ,"\n\r]{1,40}`).Draw(t, "text"), rapid.IntRange(1, 600).Draw(t, "times"))
		checkCut(t, text, len(text)-rapid.IntRange(0, min(50, len(text))).Draw(t, "unread"), ',')
	})
}

func TestScanTakesWhatSpreadsheetsDo(t *testing.T) {
	got, faults := scanAll("a , \" b \" ,5\" disk\r1,2,\r\n\"x\"y,\"open", ',')
	if want := [][]string{{"a", " b ", `5" disk`}, {"1", "2", ""}, {"x", `"open`}}; !cmp.Equal(got, want) || faults != 1 {
		t.Errorf("got %q with %d faults, want %q with 1", got, faults, want)
	}
}

func FuzzScan(f *testing.F) {
	f.Add("a,b\n\"c\"\"\n\",d\r\n \"e\" ,f\"", uint16(9))
	f.Fuzz(func(t *testing.T, text string, read uint16) {
		checkAgainstLibrary(t, text, ',')
		checkCut(t, text, min(int(read), len(text)), ',')
	})
}
