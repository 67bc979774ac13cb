package trace

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/zeebo/xxh3"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// spanBatch is one export of OpenTelemetry's JSON encoding, or a trace from Tempo's or Jaeger's API.
type spanBatch struct {
	ResourceSpans []resourceSpans `json:"resourceSpans"`
	Batches       []resourceSpans `json:"batches"` // Tempo's name for them
	Trace         *spanBatch      `json:"trace"`   // Tempo's second API
	Result        *spanBatch      `json:"result"`  // Jaeger's third
}

type resourceSpans struct {
	Scopes    []scopeSpans `json:"scopeSpans"`
	Libraries []scopeSpans `json:"instrumentationLibrarySpans"` // the older name
}

type scopeSpans struct {
	Spans []span `json:"spans"`
}

func holdsSpans(f *tabular.File) bool {
	isWrapped := f.Syntax == tabular.JSON && (f.Has("batches") || f.Has("trace") || f.Has("result"))
	return f.Has("resourceSpans") || isWrapped && (bytes.Contains(f.Head, []byte(`"scopeSpans"`)) || bytes.Contains(f.Head, []byte(`"instrumentationLibrarySpans"`)))
}

func (b *spanBatch) appendSpans(spans []*span) []*span {
	b = cmp.Or(b.Trace, b.Result, b)
	for _, resource := range append(b.ResourceSpans, b.Batches...) {
		for _, scope := range append(resource.Scopes, resource.Libraries...) {
			for i := range scope.Spans {
				spans = append(spans, &scope.Spans[i])
			}
		}
	}
	return spans
}

type span struct {
	TraceID    string          `json:"traceId"`
	ID         string          `json:"spanId"`
	ParentID   string          `json:"parentSpanId"`
	Start      jsonscan.Scalar `json:"startTimeUnixNano"`
	End        jsonscan.Scalar `json:"endTimeUnixNano"`
	Attributes []struct {
		Key   string `json:"key"`
		Value struct {
			Text   jsonscan.Scalar `json:"stringValue"`
			Int    jsonscan.Scalar `json:"intValue"`
			Double jsonscan.Scalar `json:"doubleValue"`
		} `json:"value"`
	} `json:"attributes"`
	Status struct {
		Code jsonscan.Scalar `json:"code"`
	} `json:"status"`
}

// attribute returns the value of the first of the keys that the span has.
func (s *span) attribute(keys ...string) string {
	for _, key := range keys {
		for i := range s.Attributes {
			if a := &s.Attributes[i]; a.Key == key {
				return string(a.Value.Text + a.Value.Int + a.Value.Double)
			}
		}
	}
	return ""
}

// operation returns what the span does, in the words of OpenTelemetry or of OpenInference.
func (s *span) operation() string {
	return s.attribute("gen_ai.operation.name", "openinference.span.kind")
}

func (s *span) isTool() bool {
	operation := s.operation()
	return operation == "execute_tool" || operation == "TOOL"
}

// isModelCall leaves out agents' and tools' spans, whose token counts repeat those of the calls inside.
func (s *span) isModelCall() bool {
	if slices.Contains([]string{"invoke_agent", "create_agent", "invoke_workflow", "execute_tool", "AGENT", "CHAIN", "TOOL"}, s.operation()) {
		return false
	}
	for _, a := range s.Attributes {
		if strings.HasPrefix(a.Key, "gen_ai.") || strings.HasPrefix(a.Key, "llm.") {
			return true
		}
	}
	return false
}

// node returns the span's place in its trace, without a row.
func (s *span) node() spanNode {
	trace := xxh3.HashString(s.TraceID)
	inTrace := func(name string) uint64 {
		if name == "" {
			return 0
		}
		return xxh3.HashStringSeed(name, trace)
	}
	n := spanNode{id: inTrace(s.ID), parent: inTrace(s.ParentID), row: -1, isTool: s.isTool()}
	if call := s.attribute("gen_ai.request.id", "gen_ai.response.id"); call != "" && s.TraceID != "" {
		n.call = inTrace(call + " " + s.inputTokens())
	}
	return n
}

// readSpans gives a row for each model call with token counts; Assemble finds those that repeat others.
// unit, if set, is that of the attributes that hold latencies.
func readSpans(ctx context.Context, f *tabular.File, unit time.Duration) (Part, error) {
	var rows spanRows
	var nodes []spanNode
	var spans []*span
	var others, uncounted int
	for record, err := range f.Records(ctx) {
		var batch spanBatch
		if err == nil {
			err = record.DecodeBounded(&batch)
		}
		if err != nil {
			return Part{}, err
		}
		spans = batch.appendSpans(spans[:0])
		for _, s := range spans {
			node := s.node()
			switch {
			case !s.isModelCall():
				others++
			case s.inputTokens() == "":
				uncounted++
			default:
				node.row = int32(len(rows.starts))
				node.endNs, err = rows.add(s, unit)
				if err != nil {
					return Part{}, record.Errorf("span %q: %w", s.ID, err)
				}
			}
			nodes = table.Push(nodes, node)
		}
	}
	part := Part{Table: rows.table(), spans: nodes}
	for _, c := range part.Table.Columns() {
		if c.AllNull() {
			part.Table = part.Table.Without(c.Name)
		}
	}
	if others > 0 {
		part.warnf("left out %s of work other than model calls", english.Plural(others, "span", ""))
	}
	if uncounted > 0 {
		part.warnf("left out %s without token counts, as failed calls are", english.Plural(uncounted, "span", ""))
	}
	return part, nil
}

func (s *span) inputTokens() string {
	return s.attribute("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt", "llm.usage.prompt_tokens")
}
