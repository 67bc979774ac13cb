package trace

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// spanBatch is one export of OpenTelemetry's JSON encoding.
type spanBatch struct {
	ResourceSpans []struct {
		ScopeSpans []struct {
			Spans []span `json:"spans"`
		} `json:"scopeSpans"`
	} `json:"resourceSpans"`
}

type span struct {
	ID         string `json:"spanId"`
	Start      scalar `json:"startTimeUnixNano"`
	End        scalar `json:"endTimeUnixNano"`
	Attributes []struct {
		Key   string `json:"key"`
		Value struct {
			Text   scalar `json:"stringValue"`
			Int    scalar `json:"intValue"`
			Double scalar `json:"doubleValue"`
		} `json:"value"`
	} `json:"attributes"`
	Status struct {
		Code scalar `json:"code"`
	} `json:"status"`
}

// scalar is the text of a JSON string or number: the encoding allows either for an integer.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) (err error) {
	text = bytes.TrimSpace(text)
	if len(text) > 1 && text[0] == '"' {
		text, err = jsonscan.Unquote(text)
	} else if string(text) == "null" {
		text = nil
	}
	*s = scalar(text)
	return err
}

// attribute returns the value of the first of the keys that the span has.
func (s *span) attribute(keys ...string) string {
	for _, key := range keys {
		for _, a := range s.Attributes {
			if a.Key == key {
				return string(a.Value.Text + a.Value.Int + a.Value.Double)
			}
		}
	}
	return ""
}

// isModelCall leaves out agents' and tools' spans, whose token counts repeat those of the calls inside.
func (s *span) isModelCall() bool {
	if slices.Contains([]string{"invoke_agent", "create_agent", "invoke_workflow", "execute_tool"}, s.attribute("gen_ai.operation.name")) {
		return false
	}
	for _, a := range s.Attributes {
		if strings.HasPrefix(a.Key, "gen_ai.") {
			return true
		}
	}
	return false
}

func readSpans(ctx context.Context, f *tabular.File) (Part, error) {
	var rows table.Builder
	var others, uncounted int
	for record, err := range f.Records(ctx) {
		var batch spanBatch
		if err == nil {
			err = record.DecodeBounded(&batch)
		}
		if err != nil {
			return Part{}, err
		}
		for _, resource := range batch.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				for i := range scope.Spans {
					switch s := &scope.Spans[i]; {
					case !s.isModelCall():
						others++
					case s.inputTokens() == "":
						uncounted++
					default:
						if err := s.addTo(&rows); err != nil {
							return Part{}, record.Errorf("span %q: %w", s.ID, err)
						}
					}
				}
			}
		}
	}
	part := Part{Table: rows.Table()}
	for _, c := range part.Table.Columns() {
		if c.AllNull() {
			part.Table = part.Table.Without(c.Name)
		}
	}
	if others > 0 {
		part.warnf(f.Path, "left out %s of work other than model calls", english.Plural(others, "span", ""))
	}
	if uncounted > 0 {
		part.warnf(f.Path, "left out %s without token counts, as failed calls are", english.Plural(uncounted, "span", ""))
	}
	return part, nil
}

func (s *span) inputTokens() string {
	return s.attribute("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
}

func (s *span) addTo(rows *table.Builder) error {
	var fault error
	whole := func(what, text string, limit int64) int64 {
		v, err := cell.Point.Whole([]byte(text))
		if (err != nil || v < 0 || v > limit) && fault == nil {
			fault = fmt.Errorf("%s: %q is not a whole number from 0 to %d", what, text, limit)
		}
		return v
	}
	milliseconds := func(keys ...string) table.Value {
		text := s.attribute(keys...)
		seconds, ok := cell.Float([]byte(text))
		if !ok {
			if text != "" && fault == nil {
				fault = fmt.Errorf("%s: %q is not a number", keys[0], text)
			}
			return table.NullOf(table.Float)
		}
		return table.FloatValue(seconds * 1000)
	}
	start, e2e := whole("startTimeUnixNano", string(s.Start), math.MaxInt64), milliseconds("gen_ai.latency.e2e")
	if !e2e.Valid && s.End != "" {
		e2e = table.FloatValue(float64(whole("endTimeUnixNano", string(s.End), math.MaxInt64)-start) / 1e6)
	}
	status := "ok"
	if s.Status.Code == "2" || s.Status.Code == "STATUS_CODE_ERROR" {
		status = "failed"
	}
	output := cmp.Or(s.attribute("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"), "0") // embeddings have none
	row := table.Record{
		{Name: colID, Value: table.StringOrNull(cmp.Or(s.attribute("gen_ai.request.id"), s.ID))},
		{Name: colArrival, Value: table.IntValue(start)},
		{Name: colInput, Value: table.IntValue(whole("input tokens", s.inputTokens(), math.MaxInt32))},
		{Name: colOutput, Value: table.IntValue(whole("output tokens", output, math.MaxInt32))},
		{Name: colModel, Value: table.StringOrNull(s.attribute("gen_ai.request.model", "gen_ai.response.model"))},
		{Name: colSession, Value: table.StringOrNull(s.attribute("gen_ai.conversation.id", "session.id"))},
		{Name: "status", Value: table.StringValue(status)},
		{Name: "ttft_ms", Value: milliseconds("gen_ai.latency.time_to_first_token", "gen_ai.response.time_to_first_chunk")},
		{Name: "e2e_ms", Value: e2e},
	}
	if fault != nil {
		return fault
	}
	return rows.Add(row)
}
