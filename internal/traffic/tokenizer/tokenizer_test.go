package tokenizer

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

func read(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(sharedtest.Path(tb, name))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func decode[T any](tb testing.TB, data []byte) (v T) {
	tb.Helper()
	if err := json.Unmarshal(data, &v); err != nil {
		tb.Fatal(err)
	}
	return v
}

// overlay replaces top-level keys of a tokenizer.json.
func overlay(tb testing.TB, base, keys []byte) []byte {
	tb.Helper()
	merged := decode[map[string]json.RawMessage](tb, base)
	maps.Copy(merged, decode[map[string]json.RawMessage](tb, keys))
	data, _ := json.Marshal(merged)
	return data
}

func encoder(tb testing.TB, data []byte) *Encoder {
	tb.Helper()
	t, err := Parse(data)
	if err != nil {
		tb.Fatal(err)
	}
	return t.NewEncoder()
}

func encode(tb testing.TB, e *Encoder, text string, special bool) []int32 {
	tb.Helper()
	ids, err := e.Encode(text)
	if err != nil {
		tb.Fatal(err)
	}
	if before, after := e.t.Special(); special {
		return slices.Concat(before, ids, after)
	}
	return slices.Clone(ids)
}

func publicEncoders(tb testing.TB) map[string]*Encoder {
	phi3 := read(tb, "tokenizers/phi3_llama_bytefallback.tokenizer.json")
	return map[string]*Encoder{
		"phi2":           encoder(tb, read(tb, "tokenizers/phi2_gpt2_bytelevel.tokenizer.json")),
		"phi3":           encoder(tb, phi3),
		"phi3_metaspace": encoder(tb, overlay(tb, phi3, read(tb, "tokenizers/metaspace_overlay.json"))),
	}
}

func TestAgreesWithPython(t *testing.T) {
	encoders := publicEncoders(t)
	for line := range bytes.Lines(read(t, "tokenizers/expected_strings.jsonl")) {
		fields := decode[map[string]json.RawMessage](t, line)
		text := decode[string](t, fields["text"])
		for name, e := range encoders {
			want := decode[struct {
				IDs         []int32 `json:"ids"`
				WithSpecial int     `json:"count_with_special"`
			}](t, fields[name])
			if got := encode(t, e, text, false); !slices.Equal(got, want.IDs) {
				t.Errorf("%s %q: got %v, want %v", name, text, got, want.IDs)
			}
			if got := len(encode(t, e, text, true)); got != want.WithSpecial {
				t.Errorf("%s %q: %d tokens with special ones, want %d", name, text, got, want.WithSpecial)
			}
		}
	}

	var messages []string
	for _, name := range []string{"lmsys_form_mtbench.json", "sharegpt_fastchat_dummy.json"} {
		type message struct{ Content, Value string }
		for _, c := range decode[[]struct{ Conversation, Conversations []message }](t, read(t, "traces/"+name)) {
			for _, m := range append(c.Conversation, c.Conversations...) {
				messages = append(messages, m.Content+m.Value)
			}
		}
	}
	rows, err := csv.NewReader(bytes.NewReader(read(t, "tokenizers/expected_conversations.csv"))).ReadAll()
	if err != nil || len(rows)-1 != len(messages) {
		t.Fatalf("%d rows for %d messages: %v", len(rows)-1, len(messages), err)
	}
	for i, row := range rows[1:] {
		for name, e := range encoders {
			if got, want := len(encode(t, e, messages[i], false)), row[slices.Index(rows[0], name)]; strconv.Itoa(got) != want {
				t.Errorf("%s %q: %d tokens, want %s", name, messages[i], got, want)
			}
		}
	}
}

// tiny is a Llama-style tokenizer in which byte b has id 100+b.
func tiny() []byte {
	var fallback strings.Builder
	for b := range 256 {
		fmt.Fprintf(&fallback, `,"<0x%02X>":%d`, b, 100+b)
	}
	return []byte(`{
"added_tokens":[{"id":0,"content":"<s>"},{"id":400,"content":"<e>","rstrip":true},{"id":401,"content":"<l>","lstrip":true},{"id":402,"content":"W","single_word":true}],
"normalizer":{"type":"Sequence","normalizers":[{"type":"Prepend","prepend":"▁"},{"type":"Replace","pattern":{"String":" "},"content":"▁"}]},
"post_processor":{"type":"TemplateProcessing","single":[{"SpecialToken":{"id":"<s>"}},{"Sequence":{"id":"A"}}],"special_tokens":{"<s>":{"ids":[0]}}},
"model":{"type":"BPE","byte_fallback":true,"merges":["a b","a a","▁ ab","b ▁","aa aa"],
"vocab":{"<s>":0,"▁":1,"a":2,"b":3,"ab":4,"aa":5,"▁ab":6,"b▁":7,"aaaa":8` + fallback.String() + `}}}`)
}

func TestEncode(t *testing.T) {
	e := encoder(t, tiny())
	for text, want := range map[string][]int32{
		"":        {0},
		"ab ab":   {0, 6, 6},
		"aab":     {0, 1, 2, 4}, // rank beats position
		"aaa":     {0, 1, 5, 2}, // then the leftmost wins
		"b b":     {0, 1, 7, 3}, // a merge may cross a space
		"é":       {0, 1, 100 + 0xc3, 100 + 0xa9},
		"<e>  ab": {0, 400, 6},
		"ab  <l>": {0, 6, 401},
		"W":       {0, 402},
		"aW":      {0, 1, 2, 100 + 'W'},
	} {
		if got := encode(t, e, text, true); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
	if got := encode(t, e, strings.Repeat("a", 1<<18), false); len(got) != 1+1<<16 {
		t.Errorf("a long word gave %d tokens", len(got))
	}
	for _, text := range []string{"\xff", strings.Repeat(" ", MaxTextBytes+1)} {
		if _, err := e.Encode(text); err == nil {
			t.Errorf("a bad text of %d bytes was encoded", len(text))
		}
	}
}

func TestCuttingWordsKeepsIDs(t *testing.T) {
	cut, uncut := encoder(t, tiny()), encoder(t, tiny())
	if len(cut.t.splitters) != 1 {
		t.Fatal("the words are not cut")
	}
	uncut.t.splitters = nil
	sharedtest.Check(t, func(r *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("aab ▁é\n"))).Draw(r, "text")
		if got, want := encode(t, cut, text, false), encode(t, uncut, text, false); !slices.Equal(got, want) {
			r.Fatalf("got %v, want %v", got, want)
		}
	})
}

// The pieces are those of the Python library's Split.
func TestPatterns(t *testing.T) {
	const text = "I'LL pay  $12345,\r\n\n forHTTPServer's a/b:/\n"
	for pattern, want := range map[string]string{
		gpt2Pattern:     "I|'|LL| pay| | $|12345|,|\r\n\n| forHTTPServer|'s| a|/|b|:/|\n",
		llama3Pattern:   "I|'LL| pay| | $|123|45|,\r\n\n| forHTTPServer|'s| a|/b|:/\n",
		qwenPattern:     "I|'LL| pay| | $|1|2|3|4|5|,\r\n\n| forHTTPServer|'s| a|/b|:/\n",
		o200kPattern:    "I'LL| pay| | $|123|45|,\r\n\n| for|HTTPServer's| a|/b|:/\n",
		tekkenPattern:   "I|'LL| pay| | $|1|2|3|4|5|,\r\n\n| for|HTTPServer|'s| a|/b|:/\n",
		deepSeekPattern: "I|'LL| pay| | $|12345|,\r\n\n| forHTTPServer|'s| a|/b|:/\n",
	} {
		if got := pieces(text, isolate(matcherFor(pattern))); got != want {
			t.Errorf("%s:\n got %q\nwant %q", pattern, got, want)
		}
	}
}

func TestSplitsOfNewerFiles(t *testing.T) {
	for want, s := range map[string]step{
		"नमस्ते| a\u0301|!!|\u0301|1|2": {Behavior: "Isolated"},
		"नमस|्त|े| a|\u0301!!\u0301|12": {Behavior: "Removed", Invert: true},
	} {
		s.Pattern.Regex = qwen35Pattern
		if s.Invert {
			s.Pattern.Regex = llama3Pattern
		}
		split, err := patternSplitter(&s)
		if err != nil {
			t.Fatal(err)
		}
		if got := pieces(strings.ReplaceAll(want, "|", ""), split.next); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// pieces puts a bar wherever next cuts the text.
func pieces(text string, next func([]byte) int) string {
	var all []string
	for text != "" {
		n := next([]byte(text))
		all, text = append(all, text[:n]), text[n:]
	}
	return strings.Join(all, "|")
}

func TestRefusalsNameTheFeature(t *testing.T) {
	for keys, want := range map[string]string{
		`{"model":{"type":"Unigram","vocab":[["a",0]]}}`:            `"Unigram"`,
		`{"model":{"type":"BPE","dropout":0.1}}`:                    "dropout",
		`{"model":{"type":"BPE","end_of_word_suffix":"</w>"}}`:      "end_of_word_suffix",
		`{"model":{"type":"BPE","vocab":{"a":0},"merges":["a b"]}}`: `merge 1, of "a" and "b"`,
		`{"model":null}`:                                                  `no "model"`,
		`{"normalizer":{"type":"Precompiled"}}`:                           `"Precompiled"`,
		`{"pre_tokenizer":{"type":"BertPreTokenizer"}}`:                   `"BertPreTokenizer"`,
		`{"pre_tokenizer":{"type":"Split","pattern":{"Regex":"x+"}}}`:     `"x+"`,
		`{"post_processor":{"type":"RobertaProcessing"}}`:                 `"RobertaProcessing"`,
		`{"truncation":{"max_length":512}}`:                               "truncation",
		`{"normalizer":{"type":"Replace","content":"aaaaaaaaaaaaaaaaa"}}`: "limit of 16",
	} {
		if _, err := Parse(overlay(t, tiny(), []byte(keys))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s named", keys, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	const model = `"model":{"type":"BPE","unk_token":"b","vocab":{"a":0,"b":1,"ab":2},"merges":[["a","b"]]}}`
	f.Add(tiny(), "ab <e> é")
	f.Add([]byte(`{"normalizer":{"type":"NFC"},"pre_tokenizer":{"type":"ByteLevel"},`+model), "it's  ab\n")
	f.Add([]byte(`{"added_tokens":[{"content":" ","rstrip":true,"normalized":true}],"pre_tokenizer":{"type":"Metaspace","replacement":"_"},`+model), "a  b")
	f.Fuzz(func(t *testing.T, file []byte, text string) {
		tokenizer, err := Parse(file)
		if err != nil {
			return
		}
		e, text := tokenizer.NewEncoder(), strings.ToValidUTF8(text, "?")
		if fresh, cached := encode(t, e, text, true), encode(t, e, text, true); !slices.Equal(fresh, cached) {
			t.Errorf("%v, then from the cache %v", fresh, cached)
		}
	})
}

func FuzzPatterns(f *testing.F) {
	f.Add("It's 1234 \u0301A\u00a0\r\n中文!")
	f.Fuzz(func(t *testing.T, text string) {
		for _, pattern := range []string{gpt2Pattern, llama3Pattern, qwenPattern, qwen35Pattern, o200kPattern, tekkenPattern} {
			for rest := []byte(strings.ToValidUTF8(text, "?")); len(rest) > 0; {
				n := matcherFor(pattern)(rest)
				if n < 1 || len(bytes.ToValidUTF8(rest[:n], nil)) != n {
					t.Fatalf("%s matches %d bytes of %q", pattern, n, rest)
				}
				rest = rest[n:]
			}
		}
	})
}

// Each round starts with an empty word cache.
func BenchmarkEncode(b *testing.B) {
	texts := decode[struct {
		Texts []string `json:"generated_texts"`
	}](b, read(b, "results/vllm/detailed_h100_16qps.json")).Texts
	for name, e := range publicEncoders(b) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(strings.Join(texts, ""))))
			for b.Loop() {
				fresh := e.t.NewEncoder()
				for _, text := range texts {
					encode(b, fresh, text, false)
				}
			}
		})
	}
}
