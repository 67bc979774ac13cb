package format

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/traffic/workload"
)

// spaced returns n requests under Mooncake's keys, step apart.
func spaced(n int, step float64) (text string) {
	for i := range n {
		text += fmt.Sprintf(`{"timestamp":%v,"input_length":8,"output_length":1}`+"\n", float64(i)*step)
	}
	return text
}

// vidur returns n requests under Vidur's names, step apart.
func vidur(n int, step float64) string {
	text := []byte("arrived_at,num_prefill_tokens,num_decode_tokens\n")
	for i := range n {
		text = fmt.Appendf(text, "%v,8,1\n", float64(i)*step)
	}
	return string(text)
}

const burstGPT = "Timestamp,Model,Request tokens,Response tokens\n5,m,10,3\n6,m,0,0\n9,m,20,4\n"

func turn(more string, input, output int) string {
	return fmt.Sprintf(`{"session_id":"a",%s"input_length":%d,"output_length":%d}`+"\n", more, input, output)
}

// span lasts from one second to another. With an input of 0 it has no token counts.
func span(id, parent string, from, to, input, output int, attributes ...string) string {
	if input > 0 {
		attributes = append(attributes, fmt.Sprint("gen_ai.usage.input_tokens=", input), fmt.Sprint("gen_ai.usage.output_tokens=", output))
	}
	for i, pair := range attributes {
		key, value, _ := strings.Cut(pair, "=")
		attributes[i] = fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
	}
	return fmt.Sprintf(`{"traceId":"t","spanId":%q,"parentSpanId":%q,"startTimeUnixNano":"%d000000000","endTimeUnixNano":"%d000000000","attributes":[%s]}`,
		id, parent, 1750000000+from, 1750000000+to, strings.Join(attributes, ","))
}

func spans(list ...string) string {
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(list, ",") + "]}]}]}\n"
}

const conversation = `{"id":"c1","block_size":64,"requests":[
{"t":0,"in":128,"out":20,"hash_ids":[1,2],"think_time":0},
{"t":5,"type":"subagent","agent_id":"x","requests":[{"t":1,"in":70,"out":5,"hash_ids":[9]}]},
{"t":6.5,"in":192,"out":30,"hash_ids":[1,2,3],"think_time":2}]}
`

// Each case gives the named columns as CSV, or an error with the text.
var misreads = []struct {
	name, text string
	options    Options
	want       string
}{
	{"seconds under Mooncake's keys", spaced(25, 2.5), Options{}, "error: 25 requests in 60 ms, so the times may be in s; set time_unit to ms or s"},
	{"sparse seconds", spaced(10, 30), Options{}, "error: set time_unit to ms or s"},
	{"stated seconds", spaced(3, 2.5), Options{TimeUnit: "s"}, "arrival_s 0 2.5 5"},
	{"stated milliseconds", spaced(2, 2.5), Options{TimeUnit: "ms"}, "arrival_s 0 0.0025"},
	{"microseconds under Mooncake's keys", spaced(10, 200_000), Options{}, "error: set time_unit to ms or us"},
	{"milliseconds under Vidur's", "arrived_at,num_prefill_tokens,num_decode_tokens\n0,1,1\n1500,1,1\n", Options{}, "error: set time_unit to s or ms"},
	{"whole milliseconds at 500 requests/s", vidur(100, 2), Options{}, "error: set time_unit to s or ms"},
	{"fractional milliseconds at 400 requests/s", vidur(1000, 2.5), Options{}, "error: set time_unit to s or ms"},
	{"benchmark results", "input_tokens,output_tokens,tpot_ms_mean\n997.2,1000,8\n", Options{}, "input_tokens 997.2"},
	{"a few whole seconds", vidur(3, 5), Options{}, "arrival_s 0 5 10"},
	{"failed requests", burstGPT, Options{}, "id,arrival_s,output_tokens 0,0,3 2,4,4"},
	{"failed requests that are kept", burstGPT, Options{KeepFailed: true}, "id,arrival_s,output_tokens 0,0,3 1,1,0 2,4,4"},
	{
		"a fork's milliseconds", "Request Id,request_e2e_time,prefill_e2e_time,request_num_decode_tokens\n0,1080,90,100\n",
		Options{TimeUnit: "ms"}, "ttft_ms_mean,tpot_ms_mean 90,10",
	},

	{
		"increments", turn("", 1000, 100) + turn(`"delay":4000,`, 50, 80) + turn(`"delay":3000,`, 40, 30), Options{},
		"input_tokens,think_time_s 1000, 1150,4 1270,3",
	},
	{"delays stand for times", turn(`"timestamp":0,"delay":9,`, 10, 1) + turn(`"delay":4000,`, 5, 1), Options{}, "arrival_s,input_tokens,think_time_s 0,10, 4,16,4"},
	{"a first turn without a time", turn("", 10, 1) + turn(`"timestamp":0,`, 5, 1), Options{}, "error: data row 1 has no arrival time"},
	{"a request without a time or a session", `{"session_id":null,"input_length":1,"output_length":1}` + spaced(1, 0), Options{}, "error: data row 1 has no arrival time"},
	{"growing prompts", turn(`"timestamp":0,`, 10, 1) + turn(`"timestamp":900,`, 20, 1), Options{}, "input_tokens 10 20"},
	{"growing prompts with delays", turn("", 10, 1) + turn(`"delay":900,`, 20, 1), Options{}, "error: set prompts to whole or incremental"},
	{"shrinking prompts with times", turn(`"timestamp":0,`, 10, 1) + turn(`"timestamp":900,`, 5, 1), Options{}, "error: set prompts"},
	{"stated whole prompts", turn("", 10, 1) + turn("", 5, 1), Options{Prompts: "whole"}, "input_tokens 10 5"},
	{"stated increments", "session,input_tokens,output_tokens\n1,10,1\n2,7,1\n1,20,1\n", Options{Prompts: "incremental"}, "input_tokens 10 7 31"},
	{"blocks show whole prompts", turn(`"hash_ids":[1,2],`, 1024, 1) + turn(`"delay":900,"hash_ids":[1,2,3],`, 1536, 1), Options{}, "input_tokens 1024 1536"},
	{"AIPerf's context mode", strings.Repeat(turn(`"context_mode":"message_array_with_responses",`, 10, 1), 2), Options{}, "input_tokens 10 10"},
	{"a negative delay", turn("", 10, 1) + turn(`"delay":-1,`, 5, 1), Options{}, "error: data row 2 has a think time of -0.001 s"},
	{"spaces around a session", `{"session":" a ","input_tokens":1,"output_tokens":1}{"session":"a","input_tokens":1,"output_tokens":1}`, Options{}, "session a a"},
	{
		"BLIS's think time and priority", "request_id,session_id,vllm_priority,input_tokens,output_tokens,arrival_time_us,think_time_us\n0,s,2,5,1,0,0\n1,s,0,9,1,10,1500000\n",
		Options{}, "priority,think_time_s 2, 0,1.5",
	},
	{
		"the proxy's cache", "startTime,spend,prompt_tokens,completion_tokens,cache_hit\n1750000000,1,1,1,False\n1750000001,0,2,1,True\n1750000002,1,3,1,None\n",
		Options{}, "id,input_tokens 0,1 2,3",
	},
	{"blocks against their stated size", turn(`"hash_ids":[1,2,3],`, 1000, 1), Options{BlockTokens: 512}, "error: 3 block ids for 1000 tokens"},

	{
		"wrappers", spans(span("a", "", 0, 9, 30, 3, "gen_ai.request.model=m"), span("http", "a", 0, 9, 0, 0), span("b", "http", 1, 2, 10, 1)) + spans(span("c", "a", 3, 4, 20, 2)),
		Options{}, "id,input_tokens,model b,10,m c,20,m",
	},
	{"a span exported twice", strings.Repeat(spans(span("a", "", 0, 1, 5, 1)), 2), Options{}, "id a"},
	{"a call after its parent", spans(span("a", "", 0, 1, 5, 1), span("b", "a", 2, 3, 9, 1)), Options{}, "id a b"},
	{"a tool's own call", spans(span("a", "", 0, 9, 5, 1), span("t", "a", 1, 3, 0, 0, "gen_ai.operation.name=execute_tool"), span("b", "t", 2, 3, 9, 1)), Options{}, "id a b"},
	{"prefill and decode", spans(span("p", "", 0, 1, 5, 1, "gen_ai.request.id=r"), span("d", "", 1, 3, 5, 40, "gen_ai.request.id=r")), Options{}, "id,output_tokens r,40"},
	{"cached tokens counted apart", spans(span("a", "", 0, 1, 5, 1, "gen_ai.usage.cache_read.input_tokens=900")), Options{}, "input_tokens 905"},
	{"a span's latency in ms", spans(span("a", "", 0, 1, 5, 1, "gen_ai.latency.time_to_first_token=250")), Options{}, "error: set time_unit"},
	{"Tempo", `{"batches":[{"instrumentationLibrarySpans":[{"spans":[` + span("a", "", 0, 1, 5, 1) + "]}]}]}", Options{}, "id,input_tokens a,5"},
	{"Tempo's second API", `{"trace":` + spans(span("a", "", 0, 1, 5, 1)) + "}", Options{}, "id,input_tokens a,5"},
	{"no model calls", spans(span("a", "", 0, 1, 0, 0)), Options{}, "error: found 1 span, but no model call"},

	{"WEKA", conversation, Options{}, "arrival_s,input_tokens,session,think_time_s 0,128,c1, 6,70,c1/x, 6.5,192,c1,2"},
	{
		"a mapped list", `{"user":"u","data":{"calls":[{"at":1750000000,"use":{"p":3},"c":1},{"at":1750000002,"use":{"p":4},"c":2}]}}`,
		Options{Columns: map[string]string{"arrival_s": "data.calls.at", "input_tokens": "data.calls.use.p", "output_tokens": "data.calls.c", "session": "user"}},
		"arrival_s,input_tokens,session 0,3,u 2,4,u",
	},
	{"a list of a known format", `{"model":"m","page":[` + strings.ReplaceAll(spaced(2, 500), "}\n{", "},{") + "]}", Options{}, "arrival_s,model 0,m 0.5,m"},
	{"a bad item's line", "{\"requests\":[\n{\"input_tokens\":1,\n\"output_tokens\":1},\n\n{\"input_tokens\":\"x\",\"output_tokens\":1}]}", Options{}, `error: x:5: column "input_tokens"`},
	{"a misspelt nested key", `{"a":{"model":"m"},"input_tokens":1,"output_tokens":1}`, Options{Columns: map[string]string{"model": "a.modle"}}, `error: no record has a value under "a.modle"`},

	{"nested JSON", `{"name":"n","runs":[{"a":1}]}`, Options{}, "error: is nested JSON in no known format"},
	{"nested JSON as it is", `{"name":"n","runs":[{"a":1}]}`, Options{Format: Plain}, "name n"},
	{"records with some nesting", `{"n":1,"runs":[{"a":1}]}{"n":2,"runs":[]}`, Options{}, "n 1 2"},
	{"a scrape", "# HELP vllm:num_requests_running Requests.\n# TYPE vllm:num_requests_running gauge\nvllm:num_requests_running{a=\"1\",b=\"2\"} 3\n", Options{}, "error: is a Prometheus scrape"},
	{"a range query", `{"status":"success","data":{"resultType":"matrix","result":[]}}`, Options{}, "error: the kind observe reads it"},
	{"a log", "2026-01-02 10:00:00,123 INFO started\n2026-01-02 10:00:01,456 INFO ready\n", Options{}, "error: looks like a log"},
	{"console output", "Starting the server\nListening on port 80\n", Options{}, "error: looks like a log"},
	{"one column", "latency\n1\n2\n", Options{}, "latency 1 2"},
}

func TestFilesAreNotMisread(t *testing.T) {
	for _, c := range misreads {
		loaded, err := LoadPath(t.Context(), filepath.Join(saved(t, "x", c.text), "x"), c.options)
		if fault, wantsError := strings.CutPrefix(c.want, "error: "); wantsError || err != nil {
			if !wantsError || !strings.Contains(fmt.Sprint(err), fault) {
				t.Errorf("%s gave the error %v, want %s", c.name, err, c.want)
			}
			continue
		}
		header, _, _ := strings.Cut(c.want, " ")
		if got := asCSV(loaded.Table.Only(strings.Split(header, ",")...)); got != c.want {
			t.Errorf("%s gave %s, want %s", c.name, got, c.want)
		}
	}
}

func TestPrefixReuseFollowsTheConversations(t *testing.T) {
	other := strings.NewReplacer(`"a"`, `"b"`, "c1", "c2")
	increments := turn(`"hash_ids":[1,2],`, 1000, 100) + turn(`"delay":1,"hash_ids":[3],`, 500, 100) + turn(`"delay":1,"hash_ids":[4],`, 500, 1)
	for text, want := range map[string][]float64{
		increments + other.Replace(increments):     {0, 512, 1536, 1000, 512, 1536},
		conversation + other.Replace(conversation): {0, 0, 0, 0, 128, 128},
		turn(`"hash_ids":[1,2,3,4,5,6],`, 1000, 1): nil,
		strings.Repeat(`{"input_length":600,"output_length":1,"hash_ids":[1,2]}`, 20) + `{"input_length":600,"output_length":1,"hash_ids":[1,2,3,4,5,6,7]}`: slices.Concat(
			[]float64{0}, slices.Repeat([]float64{600}, 19), []float64{0}),
	} {
		got, err := workload.PrefixHits(mustLoad(t, filepath.Join(saved(t, "x", text), "x"), Options{}).Table)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%.60s gave the hits %v, %v, want %v", text, got, err, want)
		}
	}
}

func TestACallInTwoFilesCountsOnce(t *testing.T) {
	dir := saved(t, "client.json", spans(span("a", "", 0, 3, 11, 1)), "server.json", spans(span("b", "a", 1, 2, 12, 1)))
	if got := asCSV(mustLoad(t, filepath.Join(dir, "*.json"), Options{}).Table.Only("id", "input_tokens")); got != "id,input_tokens b,12" {
		t.Errorf("got %s", got)
	}
}

func FuzzLoad(f *testing.F) {
	for _, c := range misreads {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		loaded, err := LoadPath(t.Context(), filepath.Join(saved(t, "x", text), "x"), Options{})
		if err != nil || !loaded.IsTrace {
			return
		}
		if c := loaded.Table.Column("arrival_s"); c != nil && (!slices.IsSorted(c.Floats) || slices.Contains(c.Null, true)) {
			t.Errorf("the arrivals are %v", c.Floats)
		}
	})
}
