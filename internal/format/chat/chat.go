// Package chat turns conversations into traces, and reads and writes MuxServe's files.
//
// A record of any format becomes dialogues (records.go), whose messages are
// tokenized into requests (requests.go). No text reaches the table. Start here.
package chat

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/internal/traffic/tokenizer"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Options say how text becomes requests.
type Options struct {
	// Tokenizer may be nil for a file that has counts.
	Tokenizer *tokenizer.Tokenizer
	// CharsPerToken, if positive, estimates counts where there is no Tokenizer.
	CharsPerToken float64
	// AllTurns makes a request of every exchange, with its history, rather than of the first alone.
	AllTurns bool
	// SpecialTokens counts what the tokenizer puts around a text, such as BOS, in both lengths.
	SpecialTokens bool
	// TokenIDs adds the column prompt_ids.
	TokenIDs bool
	// TimeUnit is that of numeric times. By default epoch times tell their own, and others are seconds.
	TimeUnit time.Duration
	// DropBadRows leaves out, and counts, the records that are sound JSON but hold bad values.
	DropBadRows bool
}

const (
	lmsys       = "lmsys"
	arena       = "arena"
	shareGPT    = "sharegpt"
	openAIBatch = "openai-batch"
	muxServe    = "muxserve"
)

// Formats returns the names that Read takes.
func Formats() []string { return []string{lmsys, arena, shareGPT, openAIBatch, muxServe} }

// Detect recognises a file by its keys.
func Detect(f *tabular.File) (format string, ok bool) {
	switch {
	case f.Syntax == tabular.CSV || f.Has("input_tokens", "output_tokens"):
	case f.Has("arrivals", "requests"):
		return muxServe, true
	case f.Has("custom_id") && (f.Has("body") || f.Has("response")):
		return openAIBatch, true
	case f.Has("conversation_a", "conversation_b"):
		return arena, true
	case f.Has("conversation") && f.Has("model"):
		return lmsys, true
	case f.Has("conversations") || f.Has("conversation"):
		return shareGPT, true
	}
	return "", false
}

// batchBytes is how much JSON each processor takes at a time.
const batchBytes = 1 << 20

// Read returns a file's requests in its order. Their arrival_s, if the file has
// times, holds integer nanoseconds from any origin.
func Read(ctx context.Context, f *tabular.File, format string, options Options) (_ *table.Table, warnings []string, _ error) {
	if _, ok := Detect(f); !ok {
		return nil, nil, source.Errorf(f.Path, 0, "is not in the format %s", format)
	}
	if format == muxServe {
		return readWorkload(ctx, f, options)
	}
	all := &collection{options: options}
	workers := make([]worker, runtime.GOMAXPROCS(0))
	filling := 0
	flush := func() error {
		err := parallel.For(len(workers), func(i int) error { return workers[i].work(ctx, format, options) })
		for i := 0; i < len(workers) && err == nil; i++ {
			err = all.take(&workers[i])
		}
		filling = 0
		return err
	}
	records := int64(0)
	for record, err := range f.Records(ctx) {
		if err != nil {
			if earlier := flush(); earlier != nil {
				return nil, nil, earlier
			}
			return nil, nil, err
		}
		w := &workers[filling]
		if len(w.records) == 0 {
			w.firstNumber = records
		}
		record.Raw = bytes.Clone(record.Raw)
		w.records, w.bytes, records = append(w.records, record), w.bytes+len(record.Raw), records+1
		if w.bytes < batchBytes {
			continue
		}
		filling++
		if filling == len(workers) {
			if err := flush(); err != nil {
				return nil, nil, err
			}
		}
	}
	if err := flush(); err != nil {
		return nil, nil, err
	}
	return all.result(f.Path)
}

// A worker tokenizes a batch of records at a time, and keeps its word cache between them.
type worker struct {
	records     []jsonscan.Record
	bytes       int
	firstNumber int64 // of records[0] in the file
	counter     *counter

	requests []request
	remarks  remarks
	firstBad error
}

func (w *worker) work(ctx context.Context, format string, options Options) error {
	if w.counter == nil {
		w.counter = newCounter(options)
	}
	for i, record := range w.records {
		if err := ctx.Err(); err != nil {
			return err
		}
		requests, err := w.counter.requests(record, format, w.firstNumber+int64(i), &w.remarks)
		if err != nil && (!options.DropBadRows || isFatal(err)) {
			return err
		} else if err != nil {
			w.remarks[dropped]++
			w.firstBad = cmp.Or(w.firstBad, err)
			continue
		}
		w.requests = append(w.requests, requests...)
	}
	w.records, w.bytes = slices.Delete(w.records, 0, len(w.records)), 0
	return nil
}

// A remark is something to count while reading, and to warn of.
type remark int

const (
	noExchange remark = iota
	notText
	estimated
	capped
	uncapped
	dropped
	remarkKinds
)

type remarks [remarkKinds]int

func (r remarks) warnings(path string) (warnings []string) {
	for kind, text := range [...]string{
		noExchange: "conversations left out for having no prompt with a reply",
		notText:    "images, sounds or other parts of messages that are not text, and count no tokens",
		estimated:  "messages whose tokens are estimated from their characters, for lack of a tokenizer",
		capped:     "requests whose output_tokens is max_tokens, which only caps the reply",
		uncapped:   "requests without max_tokens, whose output_tokens is null until derive sets it",
	} {
		if r[kind] > 0 {
			warnings = append(warnings, fmt.Sprintf("%s: %s: %d", path, text, r[kind]))
		}
	}
	return warnings
}
