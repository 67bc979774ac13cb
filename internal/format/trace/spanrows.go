package trace

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// spanRows is the columns of the model calls so far. NaN is null.
type spanRows struct {
	ids, models, sessions   table.ColumnBuilder
	failures                []int32 // 1 for a failed call
	starts, inputs, outputs []int64
	ttftMs, e2eMs           []float64
}

func (r *spanRows) table() *table.Table {
	return table.New(
		r.ids.Column(colID), table.NewInts(colArrival, r.starts), table.NewInts(colInput, r.inputs), table.NewInts(colOutput, r.outputs),
		r.models.Column(colModel), r.sessions.Column(colSession), table.NewCoded("status", r.failures, []string{"ok", "failed"}),
		table.NewFloatsOrNull("ttft_ms", r.ttftMs), table.NewFloatsOrNull("e2e_ms", r.e2eMs),
	)
}

func appendName(column *table.ColumnBuilder, name string) {
	_ = column.Append(table.StringOrNull(strings.TrimSpace(name))) // texts never clash in type
}

// add adds a span's row, and returns its end, or 0 if it has none.
func (r *spanRows) add(s *span, unit time.Duration) (endNs int64, fault error) {
	whole := func(what, text string, limit int64) int64 {
		v, err := cell.Point.Whole([]byte(text))
		if (err != nil || v < 0 || v > limit) && fault == nil {
			fault = fmt.Errorf("%s: %q is not a whole number from 0 to %d", what, text, limit)
		}
		return v
	}
	tokens := func(keys ...string) int64 {
		if text := s.attribute(keys...); text != "" {
			return whole(keys[0], text, math.MaxInt32)
		}
		return 0 // as for the output of an embedding
	}
	start, spanMs := whole("startTimeUnixNano", string(s.Start), math.MaxInt64), math.NaN()
	if start > 0 && start < int64(earliestDate) && start > int64(earliestDate/time.Second) && fault == nil {
		fault = fmt.Errorf("startTimeUnixNano: %d is not in nanoseconds since 1970", start)
	}
	if s.End != "" {
		endNs = whole("endTimeUnixNano", string(s.End), math.MaxInt64)
		spanMs = float64(endNs-start) / 1e6
	}
	milliseconds := func(keys ...string) float64 {
		text := s.attribute(keys...)
		if text == "" {
			return math.NaN()
		}
		value, ok := cell.Float([]byte(text))
		ms := value * (float64(cmp.Or(unit, time.Second)) / 1e6)
		if !ok {
			fault = cmp.Or(fault, fmt.Errorf("%s: %q is not a number", keys[0], text))
		} else if unit == 0 && spanMs >= 1 && ms > 10*spanMs {
			fault = cmp.Or(fault, fmt.Errorf("%s: %s s is far longer than the span; set time_unit to the unit of the latencies, s or ms", keys[0], text))
		}
		return ms
	}
	e2eMs := milliseconds("gen_ai.latency.e2e")
	if math.IsNaN(e2eMs) {
		e2eMs = spanMs
	}
	var failure int32
	if s.Status.Code == "2" || s.Status.Code == "STATUS_CODE_ERROR" {
		failure = 1
	}
	input := whole("input tokens", s.inputTokens(), math.MaxInt32)
	cached := tokens("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens") +
		tokens("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_creation_input_tokens")
	if cached > input { // this emitter counts the cached part of the prompt apart
		input += cached
	}
	appendName(&r.ids, cmp.Or(s.attribute("gen_ai.request.id"), s.ID))
	r.starts = table.Push(r.starts, start)
	r.inputs = table.Push(r.inputs, input)
	r.outputs = table.Push(r.outputs, tokens("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion", "llm.usage.completion_tokens"))
	appendName(&r.models, s.attribute("gen_ai.request.model", "gen_ai.response.model", "llm.model_name"))
	appendName(&r.sessions, s.attribute("gen_ai.conversation.id", "session.id"))
	r.failures = table.Push(r.failures, failure)
	r.ttftMs = table.Push(r.ttftMs, milliseconds("gen_ai.latency.time_to_first_token", "gen_ai.response.time_to_first_chunk"))
	r.e2eMs = table.Push(r.e2eMs, e2eMs)
	return endNs, fault
}
