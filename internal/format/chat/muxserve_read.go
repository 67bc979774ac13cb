package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type workloadRequest struct {
	Model string          `json:"model_name"`
	Index jsonscan.Scalar `json:"idx"`
	// Data is the prompt's token ids, its length and the output's length.
	Data []json.RawMessage `json:"data"`
}

// readWorkload reads a MuxServe workload, whose arrivals are in seconds.
func readWorkload(ctx context.Context, f *tabular.File, options Options) (*table.Table, []string, error) {
	all := &collection{options: options}
	times := newCounter(Options{TimeUnit: cmp.Or(options.TimeUnit, time.Second)})
	for record, err := range f.Records(ctx) {
		if err != nil {
			return nil, nil, err
		}
		var file struct {
			Arrivals []jsonscan.Scalar `json:"arrivals"`
			Requests []workloadRequest `json:"requests"`
		}
		if err := record.DecodeBounded(&file); err != nil {
			return nil, nil, err
		}
		if len(file.Arrivals) != len(file.Requests) {
			return nil, nil, record.Errorf("the workload has %d arrivals for %d requests", len(file.Arrivals), len(file.Requests))
		}
		requests := make([]request, len(file.Requests))
		for i, r := range file.Requests {
			q := &requests[i]
			*q = request{id: cmp.Or(string(r.Index), strconv.Itoa(all.rows+i)), model: r.Model, timed: true}
			q.arrival, err = times.parseTime(file.Arrivals[i])
			err = cmp.Or(err, r.readData(q, options.TokenIDs))
			if err != nil {
				return nil, nil, record.Errorf("requests[%d]: %w", i, err)
			}
		}
		all.add(requests)
	}
	return all.result(f.Path)
}

func (r *workloadRequest) readData(q *request, withIDs bool) (err error) {
	var input, output jsonscan.Scalar
	if len(r.Data) != 3 || json.Unmarshal(r.Data[1], &input) != nil || json.Unmarshal(r.Data[2], &output) != nil || input == "" || output == "" {
		return errors.New("data is not [token ids, prompt length, output length]")
	}
	if withIDs {
		if err := json.Unmarshal(r.Data[0], &q.promptIDs); err != nil {
			return fmt.Errorf("data has no list of token ids: %w", err)
		}
	}
	q.input, err = countOf("the prompt length", input)
	if err != nil {
		return err
	}
	q.output, err = countOf("the output length", output)
	return err
}
