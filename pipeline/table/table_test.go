package table_test

import (
	"bytes"
	"encoding/csv"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func drawRecords(t *rapid.T) []table.Record {
	orNull := func(v table.Value) table.Value {
		if rapid.IntRange(0, 3).Draw(t, "null") == 0 {
			return table.NullOf(v.Type)
		}
		return v
	}
	records := make([]table.Record, rapid.IntRange(1, 12).Draw(t, "rows"))
	for i := range records {
		records[i].Set("i", orNull(table.IntValue(rapid.Int64().Draw(t, "i"))))
		records[i].Set("f", orNull(table.FloatValue(rapid.Float64().Draw(t, "f"))))
		records[i].Set("b", orNull(table.BoolValue(rapid.Bool().Draw(t, "b"))))
		records[i].Set("s", orNull(table.StringValue(rapid.StringOf(rapid.RuneFrom([]rune("ab,\" \n"))).Draw(t, "s")+rapid.StringMatching(`(x{64})?`).Draw(t, "tail"))))
		records[i].Set("l", orNull(table.ListValue(rapid.SliceOfN(rapid.Int64(), 0, 3).Draw(t, "l"))))
	}
	return records
}

func must(t *table.Table, err error) *table.Table {
	if err != nil {
		panic(err)
	}
	return t
}

func TestDigestFollowsValuesNotLayout(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		whole := must(table.FromRecords(records...))
		cut := rapid.IntRange(0, whole.Len()).Draw(t, "cut")
		if must(table.Concat(whole.Slice(0, cut), whole.Slice(cut, whole.Len()))).Digest() != whole.Digest() {
			t.Fatal("cutting and joining changed the digest")
		}
		other := must(table.FromRecords(drawRecords(t)...))
		var a, b bytes.Buffer
		_, _ = whole.WriteJSON(&a), other.WriteJSON(&b)
		if (a.String() == b.String()) != (whole.Digest() == other.Digest()) {
			t.Fatal("digests and values disagree")
		}
	})
}

func TestCSVReadsBack(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		var out bytes.Buffer
		_ = must(table.FromRecords(records...)).WriteCSV(&out)
		lines, err := csv.NewReader(&out).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for i, record := range records {
			for j, cell := range record {
				if lines[i+1][j] != cell.Value.String() {
					t.Fatalf("row %d: got %q, want %q", i, lines[i+1][j], cell.Value)
				}
			}
		}
	})
}

func TestTypesNeverMixLossily(t *testing.T) {
	one := func(v table.Value) table.Record { return table.Record{{Name: "x", Value: v}} }
	for _, c := range []struct {
		a, b table.Value
		ok   bool
	}{
		{table.IntValue(1), table.FloatValue(0.5), true},
		{table.NullOf(table.Float), table.StringValue("a"), true},
		{table.IntValue(1<<53 + 1), table.FloatValue(0.5), false},
		{table.FloatValue(0.5), table.IntValue(1<<53 + 1), false},
		{table.IntValue(1), table.StringValue("1"), false},
	} {
		_, built := table.FromRecords(one(c.a), one(c.b))
		_, joined := table.Concat(must(table.FromRecords(one(c.a))), must(table.FromRecords(one(c.b))))
		if (built == nil) != c.ok || (joined == nil) != c.ok {
			t.Errorf("%v with %v: %v, %v", c.a, c.b, built, joined)
		}
	}
}

func TestTheSlotOfANullDoesNotKeepTypesFromMixing(t *testing.T) {
	ints := table.NewInts("x", []int64{1, math.MaxInt64}).WithNulls([]bool{false, true})
	if _, err := table.Concat(table.New(ints), table.New(table.NewFloats("x", []float64{0.5}))); err != nil {
		t.Error(err)
	}
}

func TestTextStaysText(t *testing.T) {
	rows := table.New(
		table.NewStrings("=name", []string{"=1+1", "-5", "<b>|\x1b[2J"}),
		table.NewFloats("x", []float64{-1.005e-3, 1234.5678, math.Inf(1)}),
	)
	var sheet, asJSON bytes.Buffer
	_, _ = rows.WriteSpreadsheetCSV(&sheet), rows.Slice(2, 3).WriteJSONLines(&asJSON)
	for got, want := range map[string]string{
		sheet.String():                      "'=name,x\n'=1+1,-0.001005\n-5,1234.5678\n<b>|\x1b[2J,inf\n",
		asJSON.String():                     `{"=name":"<b>|\u001b[2J","x":"inf"}` + "\n",
		rows.Slice(1, 3).Grid(9).Text(0):    "=name              x\n-5           1234.57\n<b>|\\x1b[2J      inf\n",
		rows.Slice(2, 3).Grid(9).Markdown(): "| =name | x |\n|---|--:|\n| &lt;b>\\|\\\\x1b\\[2J | inf |\n",
	} {
		if got != want {
			t.Errorf("got\n%q, want\n%q", got, want)
		}
	}
}

func TestRowsAreWrittenInOrderWhateverTheirLength(t *testing.T) {
	appendRow := func(text []byte, row int) []byte {
		if row%1500 == 0 {
			text = append(text, make([]byte, 600_000)...)
		}
		return append(text, byte(row), byte(row>>8))
	}
	const rows = 40_000
	var got bytes.Buffer
	want := []byte("[")
	for row := range rows {
		want = appendRow(want, row)
	}
	if err := table.New(table.NewBools("", make([]bool, rows))).WriteRows(&got, "[", "]", appendRow); err != nil || !bytes.Equal(got.Bytes(), append(want, ']')) {
		t.Errorf("wrote %d of %d bytes, or the wrong ones: %v", got.Len(), len(want)+1, err)
	}
}
