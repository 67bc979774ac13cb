// Package trace reads request traces in other tools' formats into the trace shape, and writes them back.
//
// Start with formats.go, which describes each format by its columns. [Read] gives a [Part] for each
// file, and [Assemble] joins parts into a trace.
package trace

import (
	"slices"
	"sync"
	"time"

	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
)

// The trace's own columns.
const (
	colID          = workload.ID
	colArrival     = workload.Arrival
	colInput       = workload.InputTokens
	colOutput      = workload.OutputTokens
	colModel       = "model"
	colSession     = workload.Session
	colBlocks      = workload.Blocks
	colBlockTokens = workload.BlockTokens
	colThinkTime   = "think_time_s"
	colPriority    = "priority"
)

const (
	// Own is the format of a file with the trace's own columns, or with columns mapped to them.
	Own  = "trace"
	otel = "otel"
	weka = "weka"

	mooncakeBlockTokens = 512
)

// layout is a format in which each row is a request.
type layout struct {
	name string
	// theirs gives the file's name for each of the trace's columns that the format has.
	theirs map[string]string
	// marks are further columns that tell the format apart.
	marks       []string
	timeIsExtra bool          // some files give only lengths
	unit        time.Duration // of times written as numbers
	// maxMeanGap is the longest mean time between requests at which unit is believed. It is 0 if the
	// column's name states the unit.
	maxMeanGap time.Duration
	// hasFractions says that the format's own tools write fractions of a second.
	hasFractions bool
	// mayOmitHistory says that some files give a later turn only its new tokens, and sendsHistory that the
	// tool which plays the format then adds the rest by default. Such a turn needs no time of its own.
	mayOmitHistory, sendsHistory bool
	// logsFailures says that the format is a service's log, which has failed requests as rows without output.
	logsFailures bool
	idType       tabular.Type
	blockTokens  int
	extras       []tabular.Column
	// adjust turns what the format means by its columns into what the trace does.
	adjust func(*Part, Options) error
}

func extra(name, as string, t tabular.Type) tabular.Column {
	return tabular.Column{Name: name, As: as, Type: t}
}

// layouts lists the formats in the order in which they are tried.
var layouts = sync.OnceValue(func() []layout {
	return []layout{{
		name:   "azure",
		theirs: map[string]string{colArrival: "TIMESTAMP", colInput: "ContextTokens", colOutput: "GeneratedTokens"},
		extras: []tabular.Column{extra("NumImages", "images", tabular.Count)},
	}, {
		name: "burstgpt",
		theirs: map[string]string{
			colArrival: "Timestamp", colInput: "Request tokens", colOutput: "Response tokens", colModel: "Model", colSession: "Session ID",
		},
		unit:         time.Second,
		maxMeanGap:   10 * time.Minute, // the published logs have quiet nights
		logsFailures: true,
		extras: []tabular.Column{
			extra("Elapsed time", "elapsed_s", tabular.Number), extra("Total tokens", "total_tokens", tabular.Whole), extra("Log Type", "log_type", tabular.Text),
		},
	}, {
		name:         "bailian",
		theirs:       map[string]string{colID: "chat_id", colArrival: "timestamp", colInput: "input_length", colOutput: "output_length", colBlocks: "hash_ids"},
		marks:        []string{"chat_id", "parent_chat_id"},
		unit:         time.Second,
		maxMeanGap:   time.Minute,
		hasFractions: true,
		idType:       tabular.Whole,
		blockTokens:  16,
		extras: []tabular.Column{
			{Name: "parent_chat_id", As: "parent_id", Type: tabular.Whole, Required: true}, extra("turn", "", tabular.Whole), extra("type", "", tabular.Text),
		},
		adjust: adjustBailian,
	}, {
		name: "mooncake",
		theirs: map[string]string{
			colArrival: "timestamp", colInput: "input_length", colOutput: "output_length", colBlocks: "hash_ids", colSession: "session_id",
		},
		timeIsExtra:    true,
		unit:           time.Millisecond,
		maxMeanGap:     time.Minute,
		mayOmitHistory: true,
		sendsHistory:   true,
		blockTokens:    mooncakeBlockTokens,
		extras:         []tabular.Column{extra("delay", "", tabular.Number), extra("delay_ms", "", tabular.Number)},
		adjust:         adjustMooncake,
	}, {
		name: weka,
		theirs: map[string]string{
			colArrival: "t", colInput: "in", colOutput: "out", colBlocks: "hash_ids", colBlockTokens: tabular.Outer + "block_size",
		},
		marks:       []string{wekaConversation},
		unit:        time.Second,
		blockTokens: 64,
		extras: []tabular.Column{
			{Name: wekaConversation, Type: tabular.Text, Required: true}, extra(wekaScope, "", tabular.Text), extra(wekaAgent, "", tabular.Text),
			{Name: wekaAgentStart, Type: tabular.Time, Unit: time.Second}, extra("think_time", "", tabular.Number),
		},
		adjust: adjustWEKA,
	}, {
		name:         "vidur",
		theirs:       map[string]string{colArrival: "arrived_at", colInput: "num_prefill_tokens", colOutput: "num_decode_tokens"},
		timeIsExtra:  true,
		unit:         time.Second,
		maxMeanGap:   30 * time.Second,
		hasFractions: true,
		extras:       []tabular.Column{extra("num_total_tokens", "", tabular.Whole), extra("pd_ratio", "", tabular.Number)},
	}, {
		name:         "splitwise",
		theirs:       map[string]string{colID: "request_id", colArrival: "arrival_timestamp", colInput: "prompt_size", colOutput: "token_size"},
		unit:         time.Second,
		maxMeanGap:   30 * time.Second,
		hasFractions: true,
		extras:       []tabular.Column{extra("request_type", "", tabular.Whole), extra("application_id", "", tabular.Auto), extra("batch_size", "", tabular.Whole)},
	}, {
		name: "blis",
		theirs: map[string]string{
			colID: "request_id", colArrival: "arrival_time_us", colInput: "input_tokens", colOutput: "output_tokens", colModel: "model", colSession: "session_id",
		},
		unit:           time.Microsecond,
		mayOmitHistory: true,
		extras: []tabular.Column{
			extra("prefix_group", "", tabular.Text), extra("prefix_length", "", tabular.Count), extra("server_input_tokens", "", tabular.Count),
			extra("think_time_us", "", tabular.Whole), extra("vllm_priority", "", tabular.Whole),
		},
		adjust: adjustBLIS,
	}, {
		name: "litellm",
		theirs: map[string]string{
			colID: "request_id", colArrival: "startTime", colInput: "prompt_tokens", colOutput: "completion_tokens", colModel: "model", colSession: "session_id",
		},
		marks:        []string{"spend"},
		logsFailures: true,
		extras: []tabular.Column{
			extra("completionStartTime", "ttft_ms", tabular.Time), extra("endTime", "e2e_ms", tabular.Time), extra("status", "", tabular.Text),
			extra("cache_hit", "", tabular.Auto),
			// Keys, addresses and the text of requests must not spread into artefacts and reports.
			extra("api_key", "", tabular.Ignore), extra("requester_ip_address", "", tabular.Ignore), extra("metadata", "", tabular.Ignore),
			extra("messages", "", tabular.Ignore), extra("response", "", tabular.Ignore), extra("proxy_server_request", "", tabular.Ignore),
		},
		adjust: adjustLiteLLM,
	}, {
		name:        Own,
		theirs:      map[string]string{colArrival: colArrival, colInput: colInput, colOutput: colOutput},
		timeIsExtra: true,
		unit:        time.Second,
	}}
})

// needs returns the columns that every file of the format has.
func (l layout) needs() []string {
	names := append([]string{l.theirs[colInput], l.theirs[colOutput]}, l.marks...)
	if !l.timeIsExtra {
		names = append(names, l.theirs[colArrival])
	}
	return names
}

// Formats returns the names of the formats that Read takes.
func Formats() []string {
	names := []string{otel}
	for _, l := range layouts() {
		names = append(names, l.name)
	}
	return names
}

// HasRows reports whether the format is one in which each row is a request.
func HasRows(format string) bool {
	return slices.ContainsFunc(layouts(), func(l layout) bool { return l.name == format })
}

// Detect returns the format that has the file's columns. mapped is Options.Columns.
func Detect(f *tabular.File, mapped map[string]string) (format string, ok bool) {
	if holdsSpans(f) {
		return otel, true
	}
	for _, l := range layouts() {
		if f.Has(l.needs()...) {
			return l.name, true
		}
	}
	has := func(ours string) bool { return mapped[ours] != "" || f.Has(ours) }
	return Own, has(colInput) && has(colOutput)
}

// Resembles returns a format of which the file lacks just one column, and that column.
func Resembles(f *tabular.File) (format, lacks string, ok bool) {
	for _, l := range layouts() {
		missing := slices.DeleteFunc(l.needs(), func(name string) bool { return f.Has(name) })
		if len(missing) == 1 && len(l.needs()) > 2 && l.name != weka {
			return l.name, missing[0], true
		}
	}
	return "", "", false
}
