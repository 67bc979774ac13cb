package trace

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// BLISHeader is the YAML file that BLIS reads beside the CSV.
const BLISHeader = "trace_version: 3\ntime_unit: microseconds\nmode: generated\nwarm_up_requests: 0\n"

// maxBlocksWritten bounds the ids of one request.
const maxBlocksWritten = 1 << 20

// Writer holds a trace that has been checked for writing in other tools' formats.
type Writer struct {
	trace           *table.Table
	nanoseconds     []int64 // nil without arrivals
	inputs, outputs *table.Column
}

// NewWriter checks that every request has whole lengths and, if the trace has arrivals, a finite one.
func NewWriter(t *table.Table) (*Writer, error) {
	w := &Writer{trace: t}
	var err error
	w.inputs, err = lengths(t, colInput)
	if err != nil {
		return nil, err
	}
	w.outputs, err = lengths(t, colOutput)
	if err != nil {
		return nil, err
	}
	if t.Column(colArrival) == nil {
		return w, nil
	}
	arrivals, err := t.Need(colArrival, table.Int, table.Float)
	if err != nil {
		return nil, err
	}
	w.nanoseconds = make([]int64, t.Len())
	for i := range w.nanoseconds {
		seconds := arrivals.Number(i)
		if !(seconds >= 0 && seconds < 4e9) {
			return nil, fmt.Errorf("row %d: %s is %q, not a time from 0", i+1, colArrival, arrivals.Value(i))
		}
		w.nanoseconds[i] = int64(math.Round(seconds * 1e9))
	}
	return w, nil
}

func lengths(t *table.Table, name string) (*table.Column, error) {
	c, err := t.Need(name, table.Float, table.Int)
	if err != nil {
		return nil, err
	}
	for i := range c.Len() {
		if v := c.Number(i); !(v >= 0 && v <= math.MaxInt32 && v == math.Trunc(v)) {
			return nil, fmt.Errorf("row %d: %s is %q, not a count of tokens", i+1, name, c.Value(i))
		}
	}
	return wholeIfPossible(c), nil
}

// arrivals returns the arrivals in the unit.
func (w *Writer) arrivals(name string, unit time.Duration) *table.Column {
	times := make([]float64, len(w.nanoseconds))
	for i, ns := range w.nanoseconds {
		times[i] = float64(ns) / float64(unit)
	}
	return table.NewFloats(name, times)
}

// numbers returns the ids if they are integers, and else the rows' numbers.
func (w *Writer) numbers(name string) *table.Column {
	if ids := w.trace.Column(colID); ids != nil && ids.Type == table.Int && !slices.Contains(ids.Null, true) {
		return ids.Renamed(name)
	}
	return table.NewInts(name, rowNumbers(0, w.trace.Len(), nil))
}

// Azure writes the 2023 layout, with the first possible arrival at the start of 2024.
func (w *Writer) Azure(out io.Writer) error {
	layout := "2006-01-02 15:04:05.0000000"
	if slices.ContainsFunc(w.nanoseconds, func(ns int64) bool { return ns%100 != 0 }) {
		layout += "00"
	}
	origin := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	images := w.trace.Column("images")
	header := "TIMESTAMP,ContextTokens,GeneratedTokens\n"
	if images != nil && images.Type == table.Int {
		header = "TIMESTAMP,NumImages,ContextTokens,GeneratedTokens\n"
	}
	return w.trace.WriteRows(out, header, "", func(line []byte, i int) []byte {
		line = append(origin.Add(time.Duration(w.nanoseconds[i])).AppendFormat(line, layout), ',')
		if images != nil && images.Type == table.Int {
			line = append(images.Value(i).AppendText(line), ',')
		}
		line = append(strconv.AppendInt(line, w.inputs.Ints[i], 10), ',')
		return append(strconv.AppendInt(line, w.outputs.Ints[i], 10), '\n')
	})
}

// Vidur writes a replay trace, or a file of lengths if the trace has no arrivals.
func (w *Writer) Vidur(out io.Writer) error {
	t := table.New(w.inputs.Renamed("num_prefill_tokens"), w.outputs.Renamed("num_decode_tokens"))
	if w.nanoseconds != nil {
		t = table.New(w.arrivals("arrived_at", time.Second)).With(t.Columns()...)
	}
	return t.WriteCSV(out)
}

func (w *Writer) constant(name string, v int64) *table.Column {
	return table.Repeat(name, table.IntValue(v), w.trace.Len())
}

// Splitwise writes a SplitwiseSim trace.
func (w *Writer) Splitwise(out io.Writer) error {
	const generativeLLM = 2
	return table.New(
		w.numbers("request_id"), w.constant("request_type", generativeLLM), w.constant("application_id", 0),
		w.arrivals("arrival_timestamp", time.Second), w.constant("batch_size", 1), w.inputs.Renamed("prompt_size"), w.outputs.Renamed("token_size"),
	).WriteCSV(out)
}

// Answered returns the writer of the requests that have both a prompt and a reply, and how many do not.
func (w *Writer) Answered() (_ *Writer, others int, err error) {
	empty := make([]bool, w.trace.Len())
	for i := range empty {
		empty[i] = w.inputs.Ints[i] == 0 || w.outputs.Ints[i] == 0
	}
	others = table.Count(empty, true)
	if others > 0 {
		w, err = NewWriter(w.trace.Filter(empty, false))
	}
	return w, others, err
}

// BLIS writes the CSV of a TraceV2, whose times are whole microseconds. It names no model, because BLIS
// turns away a request for any but the one that it simulates.
func (w *Writer) BLIS(out io.Writer) error {
	rows := w.trace.Len()
	zero, blank := w.constant("", 0), table.Repeat("", table.NullOf(table.String), rows)
	ours := func(name string) *table.Column { return cmp.Or(w.trace.Column(name), blank) }
	groups, stated, sessions := ours("prefix_group"), ours("prefix_length"), ours(colSession)
	micros, rounds, prefixes, suffixes := make([]int64, rows), make([]int64, rows), make([]int64, rows), slices.Clone(w.inputs.Ints)
	turns := map[string]int64{}
	for i := range rows {
		micros[i] = (w.nanoseconds[i] + 500) / 1000
		if !groups.IsNull(i) && stated.Type == table.Int && !stated.IsNull(i) {
			prefixes[i] = max(0, min(stated.Ints[i], suffixes[i]))
			suffixes[i] -= prefixes[i]
		}
		if !sessions.IsNull(i) {
			session := sessions.Value(i).String()
			rounds[i] = turns[session]
			turns[session]++
		}
	}
	return table.New(
		w.numbers("request_id"), ours("client_id").Renamed("client_id"), ours("tenant_id").Renamed("tenant_id"), ours("slo_class").Renamed("slo_class"),
		sessions.Renamed("session_id"), table.NewInts("round_index", rounds), groups.Renamed("prefix_group"), table.NewInts("prefix_length", prefixes),
		table.Repeat("streaming", table.BoolValue(true), rows), table.NewInts("input_tokens", suffixes), w.outputs,
		zero.Renamed("text_tokens"), zero.Renamed("image_tokens"), zero.Renamed("audio_tokens"), zero.Renamed("video_tokens"), zero.Renamed("reason_ratio"),
		blank.Renamed("model"), zero.Renamed("deadline_us"), zero.Renamed("server_input_tokens"), table.NewInts("arrival_time_us", micros),
		zero.Renamed("send_time_us"), zero.Renamed("first_chunk_time_us"), zero.Renamed("last_chunk_time_us"), zero.Renamed("num_chunks"),
		table.Repeat("status", table.StringValue("ok"), rows), blank.Renamed("error_message"), blank.Renamed("finish_reason"),
	).WriteCSV(out)
}

// BlockTokens returns the size of the blocks that Mooncake writes.
func BlockTokens(t *table.Table) (size int, err error) {
	blocks, sizes := t.Column(colBlocks), t.Column(colBlockTokens)
	if blocks == nil || sizes == nil {
		return mooncakeBlockTokens, nil
	}
	if blocks.Type != table.IntList || sizes.Type != table.Int {
		return 0, fmt.Errorf("%s must hold lists of integers, and %s integers", colBlocks, colBlockTokens)
	}
	for i, tokens := range sizes.Ints {
		if sizes.IsNull(i) {
			continue
		}
		if tokens < 1 || size != 0 && int(tokens) != size {
			return 0, fmt.Errorf("row %d: the format needs one positive %s for all requests", i+1, colBlockTokens)
		}
		size = int(tokens)
	}
	return cmp.Or(size, mooncakeBlockTokens), nil
}

// Mooncake writes JSON Lines. Replay tools build each prompt from its block ids, so tokens that have no
// id get new ones, which nothing shares.
func (w *Writer) Mooncake(out io.Writer) error {
	size, err := BlockTokens(w.trace)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(w.inputs.Ints, func(tokens int64) bool { return blocksFor(tokens, size) > maxBlocksWritten }); i >= 0 {
		return fmt.Errorf("row %d: the prompt is over the limit of %d blocks", i+1, maxBlocksWritten)
	}
	blocks, unused := w.trace.Column(colBlocks), int64(0)
	if blocks != nil && blocks.Type != table.IntList {
		blocks = nil
	} else if blocks != nil {
		blocks = blocks.Expanded()
	}
	if blocks != nil && len(blocks.Ints) > 0 {
		unused = slices.Max(blocks.Ints) + 1
	}
	known := func(i int) []int64 {
		if blocks == nil || blocks.IsNull(i) {
			return nil
		}
		return blocks.List(i)
	}
	fresh := append(make([]int64, 0, w.trace.Len()+1), unused) // row i's new ids run from fresh[i] to fresh[i+1]
	for i, tokens := range w.inputs.Ints {
		fresh = append(fresh, fresh[i]+max(0, blocksFor(tokens, size)-int64(len(known(i)))))
	}
	times := w.arrivals("", time.Millisecond)
	return w.trace.WriteRows(out, "", "", func(line []byte, i int) []byte {
		line = times.Value(i).AppendText(append(line, `{"timestamp":`...))
		line = strconv.AppendInt(append(line, `,"input_length":`...), w.inputs.Ints[i], 10)
		line = strconv.AppendInt(append(line, `,"output_length":`...), w.outputs.Ints[i], 10)
		line = append(line, `,"hash_ids":[`...)
		for _, id := range known(i) {
			line = append(strconv.AppendInt(line, id, 10), ',')
		}
		for id := fresh[i]; id != fresh[i+1]; id++ {
			line = append(strconv.AppendInt(line, id, 10), ',')
		}
		return append(bytes.TrimSuffix(line, []byte(",")), "]}\n"...)
	})
}
