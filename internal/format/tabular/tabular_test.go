package tabular

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

func readText(t testing.TB, text string, options Options, columns ...Column) (*Result, error) {
	path := filepath.Join(t.TempDir(), "x")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := Open(path, options)
	if err != nil {
		return nil, err
	}
	return f.Read(t.Context(), columns...)
}

func render(write func(io.Writer) error) string {
	var text strings.Builder
	_ = write(&text)
	return strings.TrimSpace(text.String())
}

func TestInference(t *testing.T) {
	for _, c := range []struct{ name, text, want, warning string }{
		{"types", "i,f,b,l,s\n1,1,TRUE,\"[1,2]\",x\n,2.5,false,[],\n", `{"i":1,"f":1,"b":true,"l":[1,2],"s":"x"} {"i":null,"f":2.5,"b":false,"l":[],"s":null}`, ""},
		{"labels stay text", "a,b\n007,12345678901234567890\n8,1\n", `{"a":"007","b":"12345678901234567890"} {"a":"8","b":"1"}`, ""},
		{"missing words", "a,b\n1,NA\nn/a,NA\n", `{"a":1,"b":"NA"} {"a":null,"b":"NA"}`, `column "a": 1 word such as NA`},
		{"stray text", "a\n1.50\n2\n#REF!\n", `{"a":"1.50"} {"a":"2"} {"a":"#REF!"}`, `data row 3 holds "#REF!"`},
		{"decimal commas", "a;b\n0,5;1.234\n", `{"a":0.5,"b":1234}`, ""},
		{"title", "Export, May,\nrows,1,\n\na,b,c\n1,2,3\n,,\n", `{"a":1,"b":2,"c":3}`, "skipped 2 rows above the header on line 4"},
		{"index of pandas", ",a,\n0,x,\n1,y\n", `{"column_1":0,"a":"x"} {"column_1":1,"a":"y"}`, ""},
		{"numbers as names", "model,50,99\nx,1,2\n", `{"model":"x","50":1,"99":2}`, ""},
		{"prose with separators", "a\nx; y\nz; w\n", `{"a":"x; y"} {"a":"z; w"}`, ""},
		{"half a surrogate pair", `{"a":"x\ud800","b":"\udc00\u00e9"}`, `{"a":"x�","b":"�é"}`, ""},
		{"json", `{"a":"1","b":1,"c":{"d":1}}` + "\n" + `{"b":Infinity,"e":"\u00e9","a":NaN}`, `{"a":"1","b":1,"c":"{\"d\":1}","e":null} {"a":null,"b":"inf","c":null,"e":"é"}`, ""},
	} {
		result, err := readText(t, c.text, Options{})
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		got, warnings := strings.ReplaceAll(render(result.Table.WriteJSONLines), "\n", " "), strings.Join(result.Warnings, "\n")
		if got != c.want || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%s gave\n%s with the warnings %q, want\n%s", c.name, got, warnings, c.want)
		}
	}
}

// changingTable spans several chunks, and its columns show their types only late.
func changingTable() *table.Table {
	const rows = 8000
	var b table.Builder
	for i := range rows {
		pick := func(early, late table.Value) table.Value { return []table.Value{early, late}[i*4/3/rows] }
		number, null := table.StringValue(fmt.Sprintf("%d.50", i)), table.Value{}
		_ = b.Add(table.Record{
			{Name: "id", Value: table.IntValue(i)},
			{Name: "float", Value: pick(table.IntValue(i), table.FloatValue(float64(i)+0.5))},
			{Name: "whole", Value: pick(table.FloatValue(0.5), table.IntValue(i))},
			{Name: "text", Value: pick(number, table.StringValue("say \"a,\nb\""))},
			{Name: "number", Value: pick(table.StringValue("x"), number)},
			{Name: "word", Value: pick(table.StringValue("NA"), table.StringValue("EU"))},
			{Name: "late", Value: pick(null, table.ListValue([]int64{int64(i), 1}))},
			{Name: "early", Value: pick(table.BoolValue(i%2 == 0), null)},
			{Name: "padding", Value: table.StringValue(strings.Repeat("é", i%40+1))},
		})
	}
	return b.Table()
}

func TestEverySyntaxGivesTheSameTableOnAnyNumberOfCores(t *testing.T) {
	want := changingTable()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for name, write := range map[string]func(io.Writer) error{"csv": want.WriteCSV, "json": want.WriteJSON, "jsonl": want.WriteJSONLines, "parquet": want.WriteParquet} {
		var text bytes.Buffer
		if err := write(&text); err != nil {
			t.Fatal(err)
		}
		for _, cores := range []int{1, 5} {
			runtime.GOMAXPROCS(cores)
			if got, err := readText(t, text.String(), Options{}); err != nil {
				t.Errorf("%s on %d cores: %v", name, cores, err)
			} else if got.Table.Digest() != want.Digest() {
				t.Errorf("%s on %d cores gave another table", name, cores)
			}
		}
	}
}

func TestTheFirstBadRowIsReportedOrAllAreDropped(t *testing.T) {
	const rows, first = 26000, 22000
	for _, c := range []struct{ header, good, bad, worse, want string }{
		{"n,note\n", "5,\"two\"\"\nlines\"\n", "-1,x\n", "1\n", fmt.Sprintf(`x:%d: column "n": "-1" is negative`, 2*first+2)},
		{"n,note\n", "5,some note\r\n", "1,2,3\n", ",x\n", fmt.Sprintf(`x:%d: the row has 3 cells, but the header has 2`, first+2)},
		{"", `{"n": 5, "note": "x"}` + "\n", `{"note": "x"}` + "\n", `{"n": 5, "no` + "\n", fmt.Sprintf(`x:%d: column "n" has no value`, first+1)},
		{"", `{"n": 5, "note": "x"}` + "\n", `{"n": 1, "n": 2}` + "\n", "oops\n", fmt.Sprintf(`x:%d: the key "n" comes twice`, first+1)},
	} {
		text := c.header + strings.Repeat(c.good, first) + c.bad + strings.Repeat(c.good, rows-first-1) + c.worse + c.good
		n := Column{Name: "N", Type: Count, Required: true}
		if _, err := readText(t, text, Options{}, n); !strings.HasSuffix(fmt.Sprint(err), c.want) {
			t.Errorf("got the error %v, want %s", err, c.want)
		}
		result, err := readText(t, text, Options{DropBadRows: true}, n)
		if err != nil {
			t.Fatal(err)
		}
		if result.Table.Len() != rows || result.Kept[first] != first+1 || !strings.Contains(result.Warnings[0], "dropped 2 bad rows of 26002") {
			t.Errorf("kept %d rows, with the warnings %q", result.Table.Len(), result.Warnings)
		}
	}
}

func TestALaterDateSettlesTheOrder(t *testing.T) {
	at := Column{Name: "at", Type: Time, Required: true}
	result, err := readText(t, "at\n01/02/1970\n13/02/1970\n", Options{}, at)
	if err != nil || result.Table.Column("at").Ints[0] != 31*24*3600e9 {
		t.Errorf("got %v, %v", result, err)
	}
	if _, err := readText(t, "at\n01/02/1970\n", Options{DropBadRows: true}, at); !strings.Contains(fmt.Sprint(err), "set date_order") {
		t.Errorf("got the error %v", err)
	}
}

func TestRefusals(t *testing.T) {
	var sparse strings.Builder
	for i := range 10000 {
		fmt.Fprintf(&sparse, "{\"k%d\":1}\n", i)
	}
	for text, want := range map[string]string{
		" \n":                                  "the file is empty",
		"1,2\n3,4\n":                           "x:1: the first row holds values",
		"a,a\n1,2\n":                           `x:1: the header has the column "a" twice`,
		"a,b\n1,caf\xe9\n":                     `x:2: column "b": "caf\xe9" is not UTF-8`,
		"a\nx\xc3\n\xa9y\n":                    `x:2: column "a": "x\xc3" is not UTF-8`,
		"a,b\n1,2\n3,\"4\n5,6\n":               "x:3: a quoted cell is never closed",
		"a\x00,\x00b\x00":                      "UTF-16 without a byte-order mark",
		"PK\x03\x04":                           "save the sheet as CSV",
		"PAR1\x00 cut":                         "not a whole Parquet file",
		strings.Repeat("a,", MaxColumns) + "a": "the columns are over the limit of 16384",
		sparse.String():                        "over the limit of 2 cells for each byte",
	} {
		if _, err := readText(t, text, Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.20q gave the error %v, want %s", text, err, want)
		}
	}
}

func TestReadingStopsWhenCancelled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x")
	if err := os.WriteFile(path, []byte("a\n"+strings.Repeat("1\n", 1<<18)), 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := Open(path, Options{})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.Read(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("title\n\nt;n;ids;x\n2024-05-13 10:00;1,0;[1,2];\"a\"\n", true)
	f.Add(`{"t": 1715609106, "n": "1", "ids": [1], "u": {"v": 2}}`+"\n{}", false)
	f.Fuzz(func(t *testing.T, text string, drop bool) {
		result, err := readText(t, text, Options{DropBadRows: drop},
			Column{Name: "t", Type: Time}, Column{Name: "n", Type: Count}, Column{Name: "ids", Type: IDs}, Column{Name: "u.v", Type: Number})
		if err == nil && result.Table.WriteParquet(io.Discard) != nil {
			t.Error("the table cannot be stored")
		}
	})
}
