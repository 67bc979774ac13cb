package benchmarks

import (
	"context"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// readVidur reads request_metrics.csv, whose times are in seconds. Frontier, a fork, adds columns and
// writes the latencies, but not the gaps between arrivals, in milliseconds.
func readVidur(ctx context.Context, f *tabular.File) ([]*run, error) {
	tpotName := "decode_time_execution_plus_preemption_normalized"
	if !f.Has(tpotName) {
		tpotName = "tpot"
	}
	file, err := f.Read(ctx,
		tabular.Column{Name: "Request Id", As: "id", Type: tabular.Count, Required: true},
		tabular.Column{Name: "request_num_prefill_tokens", As: "input", Type: tabular.Count},
		tabular.Column{Name: "request_num_decode_tokens", As: "output", Type: tabular.Count},
		tabular.Column{Name: "prefill_e2e_time", As: "ttft", Type: tabular.Number},
		tabular.Column{Name: "request_e2e_time", As: "e2e", Type: tabular.Number},
		tabular.Column{Name: tpotName, As: "tpot", Type: tabular.Number},
		tabular.Column{Name: "request_inter_arrival_delay", As: "gap", Type: tabular.Number},
	)
	if err != nil {
		return nil, err
	}
	t := file.Table
	if t.Len() == 0 {
		return nil, nil
	}
	r := &run{simulated: true, impliedUnit: time.Second, warnings: file.Warnings, requests: table.Slots[request](t.Len())}
	if f.Has("ttft", "tpot") && (f.Has("transfer_kv_cache") || f.Has("final_round_prefill_wait_ms")) {
		r.impliedUnit = time.Millisecond
	}
	toMs := float64(r.impliedUnit / time.Millisecond)
	ids, inputs, outputs, gaps := t.Column("id"), t.Column("input"), t.Column("output"), t.Column("gap")
	ttfts, e2es, tpots := t.Column("ttft"), t.Column("e2e"), t.Column("tpot")
	at, previousID := num(0), int64(0)
	for position, row := range relational.Order(t.Len(), ids) {
		i := int(row)
		if position > 0 {
			at = at.plus(numberAt(gaps, i))
			if ids.Ints[i] != previousID+1 {
				at = number{}
			}
		}
		previousID = ids.Ints[i]
		q := &r.requests[position]
		*q = request{
			id: ids.Ints[i], dueS: at, input: numberAt(inputs, i), output: numberAt(outputs, i),
			ttftMs: numberAt(ttfts, i).times(toMs), e2eMs: numberAt(e2es, i).times(toMs), reportedTPOT: numberAt(tpots, i).times(toMs),
		}
		if q.e2eMs.known {
			q.status = metrics.OK
		}
	}
	for i := 0; !at.known && i < len(r.requests); i++ { // if any request or gap is missing, no time is known
		r.requests[i].dueS = number{}
	}
	r.reportFromRequests()
	r.reported.failed = number{}
	return []*run{r}, nil
}
