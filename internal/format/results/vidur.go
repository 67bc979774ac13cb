package results

import (
	"cmp"
	"context"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// readVidur reads request_metrics.csv, whose times are in seconds.
func readVidur(ctx context.Context, f *tabular.File) ([]*run, error) {
	file, err := f.Read(ctx,
		tabular.Column{Name: "Request Id", As: "id", Type: tabular.Count, Required: true},
		tabular.Column{Name: "request_num_prefill_tokens", As: "input", Type: tabular.Count},
		tabular.Column{Name: "request_num_decode_tokens", As: "output", Type: tabular.Count},
		tabular.Column{Name: "prefill_e2e_time", As: "ttft", Type: tabular.Number},
		tabular.Column{Name: "request_e2e_time", As: "e2e", Type: tabular.Number},
		tabular.Column{Name: "decode_time_execution_plus_preemption_normalized", As: "tpot", Type: tabular.Number},
		tabular.Column{Name: "request_inter_arrival_delay", As: "gap", Type: tabular.Number},
	)
	if err != nil {
		return nil, err
	}
	t := file.Table
	r := &run{simulated: true, warnings: file.Warnings, requests: table.Slots[request](t.Len())}
	ids, inputs, outputs, gaps := t.Column("id"), t.Column("input"), t.Column("output"), t.Column("gap")
	ttfts, e2es, tpots := t.Column("ttft"), t.Column("e2e"), t.Column("tpot")
	for i := range r.requests {
		q := &r.requests[i]
		*q = request{
			id: ids.Ints[i], dueS: numberAt(gaps, i), input: numberAt(inputs, i), output: numberAt(outputs, i),
			ttftMs: numberAt(ttfts, i).times(1e3), e2eMs: numberAt(e2es, i).times(1e3), reportedTPOT: numberAt(tpots, i).times(1e3),
		}
		if q.e2eMs.known {
			q.status = metrics.OK
		}
	}
	arrivalsFromGaps(r.requests)
	r.reportFromRequests()
	r.reported.failed = number{}
	return []*run{r}, nil
}

// arrivalsFromGaps turns each dueS from the gap before a request into its time.
// If any request or gap is missing, no time is known.
func arrivalsFromGaps(requests []request) {
	slices.SortStableFunc(requests, func(a, b request) int { return cmp.Compare(a.id, b.id) })
	at := num(0)
	for i := range requests {
		if i > 0 {
			at = at.plus(requests[i].dueS)
		}
		if requests[i].id != requests[0].id+int64(i) {
			at = number{}
		}
		requests[i].dueS = at
	}
	if !at.known {
		for i := range requests {
			requests[i].dueS = at
		}
	}
}
