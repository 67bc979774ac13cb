package benchmarks

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// required asks for columns that every row must have.
func required(kind tabular.Type, names ...string) (columns []tabular.Column) {
	for _, name := range names {
		columns = append(columns, tabular.Column{Name: name, Type: kind, Required: true})
	}
	return columns
}

// readColumns reads a file that must have the given columns.
func readColumns(ctx context.Context, f *tabular.File, groups ...[]tabular.Column) (*tabular.Result, error) {
	columns := slices.Concat(groups...)
	for _, c := range columns {
		if err := f.Need(c.Name); err != nil {
			return nil, err
		}
	}
	return f.Read(ctx, columns...)
}

func newSplitwiseRun(file string) *run {
	r := &run{simulated: true}
	if place, ok := parseSplitwisePath(file); ok {
		r.config, r.model, r.settings = place.config, place.model, place.settings()
		_, r.reported.rate = place.load()
	}
	return r
}

// readSplitwiseSummary reads summary.csv, in seconds, which has a row per application and no counts.
func readSplitwiseSummary(ctx context.Context, f *tabular.File) (runs []*run, err error) {
	var columns []tabular.Column
	for _, measure := range []string{"ttft_times_", "tbt_times_", "response_times_"} {
		for _, statistic := range statistics() {
			columns = append(columns, tabular.Column{Name: measure + statistic, Type: tabular.Number})
		}
	}
	file, err := f.Read(ctx, columns...)
	if err != nil {
		return nil, err
	}
	if file.Table.Len() > MaxRuns {
		return nil, source.Errorf(f.Path, 0, "%w", errTooManyRuns)
	}
	for row := range file.Table.Len() {
		spreadNamed := func(measure string) spread {
			return spreadBy(func(statistic string) number { return numberAt(file.Table.Column(measure+statistic), row).times(1e3) })
		}
		r := newSplitwiseRun(f.Path)
		r.reported.ttft, r.reported.tpot, r.reported.endToEnd = spreadNamed("ttft_times_"), spreadNamed("tbt_times_"), spreadNamed("response_times_")
		r.detailHint = "; load the run's folder, or its detailed/0.csv"
		r.warnings = slices.Clone(file.Warnings)
		r.warn("SplitwiseSim's summary.csv gives no counts, TPOT or slowdowns; load the results folder for those")
		runs = append(runs, r)
	}
	return runs, nil
}

// readSplitwiseRequests reads detailed/N.csv, in seconds, which has the completed requests.
func readSplitwiseRequests(ctx context.Context, f *tabular.File) ([]*run, error) {
	file, err := readColumns(ctx, f,
		required(tabular.Count, "request_ids", "prompt_sizes", "token_sizes"),
		required(tabular.Number, "ttft_times", "tbt_times", "response_times"))
	if err != nil {
		return nil, err
	}
	t, r := file.Table, newSplitwiseRun(f.Path)
	r.warnings = file.Warnings
	if t.Len() == 0 {
		r.reported.completed = num(0)
		return []*run{r}, nil
	}
	ids, inputs, outputs := t.Column("request_ids").Ints, t.Column("prompt_sizes"), t.Column("token_sizes")
	ttfts, tbts, e2es := t.Column("ttft_times"), t.Column("tbt_times"), t.Column("response_times")
	r.requests = table.Slots[request](len(ids))
	for i, id := range ids {
		r.requests[i] = request{
			id: id, status: metrics.OK, input: numberAt(inputs, i), output: numberAt(outputs, i),
			ttftMs: numberAt(ttfts, i).times(1e3), e2eMs: numberAt(e2es, i).times(1e3), reportedTPOT: numberAt(tbts, i).times(1e3),
		}
	}
	slices.SortStableFunc(r.requests, func(a, b request) int { return cmp.Compare(a.id, b.id) })
	rate := r.reported.rate
	r.reportFromRequests()
	r.reported.rate, r.reported.failed = rate, number{}
	// Ids count up from 0 in order of arrival. Requests after the last completed one leave no sign.
	if skipped := slices.Max(ids) + 1 - int64(len(ids)); skipped > 0 {
		r.markSuspect("at least %d requests never finished, and the figures leave them out", skipped)
	}
	r.addSplitwiseSlowdowns()
	return []*run{r}, nil
}

// addSplitwiseSlowdowns sets the paper's baseline: a request alone on an A100 server, timed as
// SplitwiseSim does.
func (r *run) addSplitwiseSlowdowns() {
	measured, err := a100Table(r.model)
	if err != nil {
		r.warn("there are no slowdowns for a SplitwiseSim run unless its path names the model llama2-70b or bloom-176b")
		return
	}
	r.unloaded = func(q request) (ttftS, tpotS, e2eS float64) {
		return timing.Alone(timing.Reference{Table: measured}, int64(q.input.value), int64(q.output.value), 0, 0)
	}
}

func a100Table(name string) (timing.Table, error) {
	model, noModel := catalog.FindModel(name)
	gpu, noGPU := catalog.FindGPU(catalog.GPUs(), "a100")
	if err := cmp.Or(noModel, noGPU); err != nil {
		return timing.Table{}, err
	}
	return timing.FindTable(catalog.Deployment{Model: model, GPU: gpu, TP: 8})
}

// serverColumns says where each row of a log ran, from server names such as h100-80gb_3.
func serverColumns(f *tabular.File, options Options, names *table.Column) *table.Table {
	place, placed := parseSplitwisePath(f.Path)
	n := names.Len()
	replicas, pools, none := make([]int64, n), make([]string, n), make([]bool, n)
	for i := range n {
		name := names.Str(i)
		server, err := strconv.Atoi(name[strings.LastIndexByte(name, '_')+1:])
		none[i] = err != nil
		if !none[i] { // a transfer runs on a link
			replicas[i], pools[i] = int64(server), place.pool(server)
		}
	}
	if !placed {
		return table.New(table.Repeat("config", table.StringValue(options.Name), n), table.NewInts("replica", replicas).WithNulls(none))
	}
	return table.New(
		table.Repeat("config", table.StringValue(place.config), n), table.Repeat("system", table.StringValue(place.system), n),
		table.NewStrings("pool", pools).WithNulls(none), table.NewInts("replica", replicas).WithNulls(none))
}

// timeColumns returns start_s and duration_ms.
func timeColumns(starts, ends *table.Column) []*table.Column {
	durations := make([]float64, starts.Len())
	for i, start := range starts.AsFloats() {
		durations[i] = (ends.Number(i) - start) * 1e3
	}
	return []*table.Column{starts.Renamed("start_s"), table.NewFloats("duration_ms", durations)}
}

// readSplitwiseJobs reads request_nodes.csv: a row for each prefill, decode and KV transfer.
func readSplitwiseJobs(ctx context.Context, f *tabular.File, options Options) (*table.Table, []string, error) {
	file, err := readColumns(ctx, f,
		required(tabular.Count, "request_id"), required(tabular.Text, "node_type", "runner"),
		required(tabular.Number, "start_timestamp", "completion_timestamp"))
	if err != nil {
		return nil, nil, err
	}
	t := file.Table
	if t.Len() == 0 {
		return table.New(), file.Warnings, nil
	}
	ours := map[string]string{"prompt": "prefill", "token": "decode", "kvcachetransfer": "transfer"}
	types, jobs := t.Column("node_type"), make([]string, t.Len())
	for i := range jobs {
		jobs[i] = ours[strings.ToLower(types.Str(i))]
		if jobs[i] == "" {
			return nil, nil, source.Errorf(f.Path, 0, "data row %d has the unknown node_type %q", i+1, types.Str(i))
		}
	}
	rows := serverColumns(f, options, t.Column("runner")).With(t.Column("request_id").Renamed("id"), table.NewStrings("job", jobs))
	return rows.With(timeColumns(t.Column("start_timestamp"), t.Column("completion_timestamp"))...), file.Warnings, nil
}

// readSplitwiseIterations reads instances/0/N.csv: a row for each stretch of iterations of one batch.
func readSplitwiseIterations(ctx context.Context, f *tabular.File, options Options) (*table.Table, []string, error) {
	file, err := readColumns(ctx, f,
		required(tabular.Text, "name"), required(tabular.Number, "iteration_start", "iteration_end"),
		required(tabular.Count, "num_contiguous_iterations", "batch_size", "prompt_tasks_in_batch", "batch_tokens"))
	if err != nil {
		return nil, nil, err
	}
	t := file.Table
	if t.Len() == 0 { // a server that stayed idle
		return table.New(), file.Warnings, nil
	}
	rows := serverColumns(f, options, t.Column("name")).With(timeColumns(t.Column("iteration_start"), t.Column("iteration_end"))...)
	return rows.With(t.Column("num_contiguous_iterations").Renamed("iterations"), t.Column("batch_size"),
		t.Column("prompt_tasks_in_batch").Renamed("prefills"), t.Column("batch_tokens")), file.Warnings, nil
}
