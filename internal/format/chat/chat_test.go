package chat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/internal/traffic/tokenizer"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// letters has a token for each of a and b, and 9 for BOS.
const letters = `{"model":{"type":"BPE","vocab":{"a":1,"b":2},"merges":[]},
"post_processor":{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"s"}},{"Sequence":{}}],"special_tokens":{"s":{"ids":[9]}}}}`

func parse(tb testing.TB, text []byte) *tokenizer.Tokenizer {
	tb.Helper()
	parsed, err := tokenizer.Parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	return parsed
}

func readFile(t *testing.T, path string, options Options) (*table.Table, []string, error) {
	t.Helper()
	f, err := tabular.Open(path, tabular.Options{})
	if err != nil {
		return nil, nil, err
	}
	format, _ := Detect(f)
	return Read(t.Context(), f, format, options)
}

// readText returns the table as CSV, followed by the warnings, or else the error.
func readText(t *testing.T, text string, options Options) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	if options.CharsPerToken == 0 {
		options.Tokenizer = parse(t, []byte(letters))
	}
	var out strings.Builder
	if rows, warnings, err := readFile(t, path, options); err != nil {
		out.WriteString(err.Error())
	} else {
		_ = rows.WriteCSV(&out)
		out.WriteString(strings.Join(warnings, "\n"))
	}
	return strings.ReplaceAll(out.String(), path, "f")
}

const (
	exchange = `[{"role":"user","content":"aa"},{"role":"assistant","content":"b"}]`
	longChat = `{"id":"x","conversations":[{"from":"system","value":"b"},{"from":"human","value":"aa"},{"from":"gpt","value":"bbb"},` +
		`{"from":"human","value":"a"},{"from":"gpt","value":"bb"},{"from":"human","value":"a"}]}`
)

var readings = map[string]struct {
	text    string
	options Options
	want    string
}{
	"the first exchange, with its system message": {longChat, Options{}, "id,input_tokens,output_tokens\nx,3,3\n"},
	"a time with three decimals": {
		`{"arrivals":[4.166],"requests":[{"model_name":"m","data":[[],2,1]}]}`, Options{}, "id,arrival_s,input_tokens,output_tokens,model\n0,4166000000,2,1,m\n",
	},
	"all turns, with history and one BOS": {
		longChat, Options{AllTurns: true, SpecialTokens: true, TokenIDs: true},
		"id,input_tokens,output_tokens,session,turn,prompt_ids\nx/0,4,4,x,0,\"[9,2,1,1]\"\nx/1,8,3,x,1,\"[9,2,1,1,2,2,2,1]\"\n",
	},
	"an estimate": {
		longChat, Options{CharsPerToken: 2},
		"id,input_tokens,output_tokens\nx,2,2\nf: messages whose tokens are estimated from their characters, for lack of a tokenizer: 3",
	},
	"both sides of the arena": {
		`{"question_id":"q","tstamp":1.5,"model_a":"m","model_b":"n","conversation_a":` + exchange + `,"conversation_b":` + exchange + `}`, Options{},
		"id,arrival_s,input_tokens,output_tokens,model\nq/a,1500000000,2,1,m\nq/b,1500000000,2,1,n\n",
	},
	"no reply": {
		`[{"conversation":[{"role":"user","content":"a"}]},{"conversation":` + exchange + `}]`, Options{},
		"id,input_tokens,output_tokens\n1,2,1\nf: conversations left out for having no prompt with a reply: 1",
	},
	"a missing time": {
		`{"tstamp":1,"conversation":` + exchange + "}\n" + `{"conversation":` + exchange + `}`, Options{},
		"f:2: the record has no tstamp, though others have",
	},
	"a bad message": {`{"conversation":[{"role":"user","content":7}]}`, Options{}, "f:1: a message's content, 7, is not text"},
	"a bad message, dropped": {
		`{"conversation":[{"role":"user","content":7}]}{"conversation":` + exchange + `}`, Options{DropBadRows: true},
		"id,input_tokens,output_tokens\n1,2,1\ndropped bad records: 1; the first: f:1: a message's content, 7, is not text",
	},
	"a batch with a picture and no cap": {
		`{"custom_id":"r","body":{"messages":[{"role":"user","content":[{"text":"ab"},{"type":"image_url"}]}]}}`, Options{},
		"id,input_tokens,output_tokens\nr,2,\nf: images, sounds or other parts of messages that are not text, and count no tokens: 1\n" +
			"f: requests without max_tokens, whose output_tokens is null until derive sets it: 1",
	},
	"a batch's output": {
		`{"custom_id":"r","response":{"body":{"usage":{"prompt_tokens":5,"completion_tokens":7}}}}{"custom_id":"s","response":null,"error":{}}`, Options{},
		"id,input_tokens,output_tokens\nr,5,7\ns,0,0\n",
	},
	"a workload": {
		`{"arrivals":[0.5],"requests":[{"model_name":"llm-0","idx":3,"data":[[4,5],2,6]}]}`, Options{TokenIDs: true},
		"id,arrival_s,input_tokens,output_tokens,model,prompt_ids\n3,500000000,2,6,llm-0,\"[4,5]\"\n",
	},
	"a workload that is cut": {`{"arrivals":[0,1],"requests":[{}]}`, Options{}, "f:1: the workload has 2 arrivals for 1 requests"},
}

func TestRead(t *testing.T) {
	for name, c := range readings {
		if got := readText(t, c.text, c.options); got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func TestBatchesKeepTheirOrder(t *testing.T) {
	var text, want strings.Builder
	want.WriteString("id,input_tokens,output_tokens\n")
	for i := range 100 {
		fmt.Fprintf(&text, `{"conversation":[{"role":"user","content":"%s"},{"role":"assistant","content":"b"}],"pad":"%*s"}`+"\n", strings.Repeat("a", i), batchBytes/20, "")
		fmt.Fprintf(&want, "%d,%d,1\n", i, i)
	}
	if got := readText(t, text.String(), Options{}); got != want.String() {
		t.Errorf("got %s", got)
	}
}

func TestPublicFiles(t *testing.T) {
	text, err := os.ReadFile(sharedtest.Path(t, "tokenizers/phi3_llama_bytefallback.tokenizer.json"))
	if err != nil {
		t.Fatal(err)
	}
	options, checked := Options{Tokenizer: parse(t, text)}, 0
	for _, want := range sharedtest.Rows(t, "expected.csv") {
		if !slices.Contains(Formats(), want["format"]) {
			continue
		}
		rows, _, err := readFile(t, sharedtest.Path(t, want["file"]), options)
		if err != nil {
			t.Fatal(err)
		}
		checked++
		for name, got := range map[string]float64{
			"rows": float64(rows.Len()), "input_sum": stats.Sum(rows.Column("input_tokens").Ints), "output_sum": stats.Sum(rows.Column("output_tokens").Ints),
		} {
			if strconv.Itoa(int(got)) != want[name] {
				t.Errorf("%s: %s is %v, want %s", want["file"], name, got, want[name])
			}
		}
	}
	if checked < 4 {
		t.Errorf("checked only %d files", checked)
	}
}

func TestClusterRatesHaveNoExponent(t *testing.T) {
	write, warnings, err := ClusterWriter(table.New(
		table.NewFloats("arrival_s", []float64{0}), table.NewFloats("window_s", []float64{1e5}), table.NewStrings("model", []string{"on"}),
		table.NewInts("input_tokens", []int64{1}), table.NewInts("output_tokens", []int64{1}),
	), Cluster{Checkpoint: "llama", Checkpoints: map[string]string{"off": "llama-7b"}})
	if err != nil || len(warnings) != 2 {
		t.Fatalf("want warnings of the unused name and of the missing size, got %v, %v", warnings, err)
	}
	var out strings.Builder
	if err := write(&out); err != nil || !strings.Contains(out.String(), "name: \"on\"\n    model: llama\n    rate: 0.00001\n") {
		t.Errorf("got %s, %v", &out, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range readings {
		f.Add(c.text, c.options.AllTurns)
	}
	f.Fuzz(func(t *testing.T, text string, all bool) {
		if got := readText(t, text, Options{AllTurns: all, TokenIDs: true}); !strings.HasPrefix(got, "id,") && !strings.HasPrefix(got, "f:") {
			t.Errorf("neither a table nor an error with the file's name: %s", got)
		}
	})
}
