package answer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Candidates counts them, as in "2,400 candidates".
func Candidates(n int64) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), "candidate", "")
}

// Leaders returns those results of a search for the cheapest that stand for a GPU type: the winners from the cheapest up,
// and then the nearest misses from the nearest down.
func Leaders(rows *table.Table) *table.Table {
	var order []int32
	for i := range rows.Len() {
		if !rows.Column(results.CandidatesColumn).IsNull(i) {
			order = append(order, int32(i))
		}
	}
	rank := func(i int32) float64 {
		row := results.FromRecord(rows.Record(int(i)))
		if won(row) {
			return -2
		}
		return -row.Judgement.Attainment.Value
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(rank(a), rank(b)) })
	return rows.Take(order)
}

func won(row results.Row) bool { return row.Simulation.Pruned.Value }

func rowsOf(t *table.Table) (rows []results.Row) {
	for i := range t.Len() {
		rows = append(rows, results.FromRecord(t.Record(i)))
	}
	return rows
}

// Coverage says how many candidates a search for the cheapest stands for, and how sure it is to have missed none.
func Coverage(rows *table.Table) string {
	var candidates int64
	var gpus, unproven []string
	for _, row := range rowsOf(Leaders(rows)) {
		candidates += row.Cheapest.Candidates.Value
		gpus = append(gpus, row.Config.Get("gpu").Str)
		if !row.Cheapest.Proven.Value {
			unproven = append(unproven, row.Config.Get("gpu").Str)
		}
	}
	gpus, unproven = slices.Compact(slices.Sorted(slices.Values(gpus))), slices.Compact(slices.Sorted(slices.Values(unproven)))
	text := fmt.Sprintf("The search stands for %s on %s.", Candidates(candidates), readable.Count(len(gpus), "GPU type"))
	switch len(unproven) {
	case 0:
		return text + " A bound or the whole trace ruled out every cheaper one."
	case len(gpus):
		return text + " Short runs and estimates discarded most of them."
	}
	return text + " On " + english.WordSeries(unproven, "and") + ", short runs and estimates discarded most of them."
}

// Sizing is the answer of `runner size`, from the results of a search for the cheapest and the decision among them.
func Sizing(rows *table.Table, d *selection.Decision) []Passage {
	leaders := rowsOf(Leaders(rows))
	first := leaders[0]
	if i := slices.IndexFunc(leaders, func(row results.Row) bool { return d.Winners > 0 && nameOf(row) == d.Choices[0].Best.Name }); i >= 0 {
		first = leaders[i]
	}
	var lines []string
	if won(first) {
		lines = recommendation(first)
	} else {
		lines = shortfall(first)
	}
	for _, caveat := range first.Caveats {
		lines = append(lines, "Caveat: "+caveat.Text+".")
	}
	if len(d.Choices) > 0 && d.Choices[0].Plain != nil {
		plain := d.Choices[0].Plain
		lines = append(lines, fmt.Sprintf("The plain prediction allows %s, at %s per hour, but that is only about %s likely to hold.",
			plain.Name, plain.Values[0].Brief(), readable.Percent(plain.Confidence)))
	}
	passages := []Passage{{Text: strings.Join(lines, "\n")}}
	if len(leaders) > 1 {
		passages = append(passages, Passage{"The best on each GPU:", listLeaders(leaders)})
	}
	return append(passages, Passage{Text: strings.TrimSpace(Coverage(rows) + "\n" + Prices(d))})
}

func nameOf(row results.Row) string { return row.Config.Get(fleet.NameColumn).Str }

func recommendation(row results.Row) []string {
	price := "at a price that is not known"
	if cost := row.Config.Get(fleet.CostColumn); cost.Valid {
		price = "at " + cost.Brief() + " per hour"
	}
	lines := []string{fmt.Sprintf("Run %s: %s %s.", nameOf(row), readable.Count(int(row.Config.Get(fleet.GPUsColumn).Int), "GPU"), price)}
	if s := row.Simulation; s.Confidence.Known {
		lines = append(lines, "It is "+likelihood(selection.Likelihood{Confidence: s.Confidence.Value, ErrorBasis: s.ErrorBasis})+".")
	}
	lines = append(lines, "In simulation, "+figures(row)+".")
	if limit := row.Cheapest.Limit; limit != "" {
		lines = append(lines, "The limit that binds, as the load rises, is "+limitInWords(limit)+".")
	}
	return lines
}

func shortfall(row results.Row) []string {
	lines := []string{"No fleet meets the SLO."}
	if limit := row.Cheapest.Limit; limit != "" && !row.Meets() {
		lines[0] = "No fleet meets the SLO: the limit out of reach is " + limitInWords(limit) + "."
	}
	if row.Completed.Value == 0 {
		return append(lines, fmt.Sprintf("The nearest, %s, serves no request: %s.", nameOf(row), Reason(row.Reason)))
	}
	reason := Reason(row.Reason)
	if row.Meets() {
		reason = "it fails " + readable.Percent(row.FailureRate.Value) + " of the requests"
	}
	return append(lines, fmt.Sprintf("The best attainable is about that of %s, where %s.", nameOf(row), figures(row)), "It misses: "+reason+".")
}

func figures(row results.Row) string {
	const p95 = 2
	ms := func(d results.Distribution) string {
		if !d.Percentiles[p95].Known {
			return "unknown"
		}
		return readable.Number(d.Percentiles[p95].Value) + " ms"
	}
	return fmt.Sprintf("%s of requests meet the SLO; p95 TTFT is %s and p95 TPOT %s", readable.Percent(row.Judgement.Attainment.Value), ms(row.TTFT), ms(row.TPOT))
}

func limitInWords(limit results.Limit) string {
	return cmp.Or(map[results.Limit]string{
		results.CacheLimit: "the KV cache", results.FailuresLimit: "the requests that are refused or time out",
	}[limit], strings.ToUpper(string(limit)))
}

func listLeaders(leaders []results.Row) *table.Table {
	var listing table.Builder
	for _, row := range leaders {
		model := row.Config.Get("model").Str + " "
		record := table.Record{{Name: fleet.NameColumn, Value: table.StringValue(strings.TrimPrefix(nameOf(row), model))}}
		switch {
		case won(row):
			record.Set(fleet.GPUsColumn, row.Config.Get(fleet.GPUsColumn))
			record.Set(fleet.CostColumn, row.Config.Get(fleet.CostColumn))
			record.Set(results.ConfidenceColumn, row.Record().Get(results.ConfidenceColumn))
		case row.Completed.Value == 0:
			record.Set(fleet.NameColumn, table.StringValue(row.Config.Get("gpu").Str+": no layout can serve it"))
		default:
			record.Set(fleet.NameColumn, table.StringValue(row.Config.Get("gpu").Str+": none meets the SLO"))
		}
		record.Set("limit", table.StringOrNull(string(row.Cheapest.Limit)))
		_ = listing.Add(record) // each column has one type
	}
	t := listing.Table().Only(fleet.NameColumn, fleet.GPUsColumn, fleet.CostColumn, results.ConfidenceColumn, "limit")
	return table.New(slices.DeleteFunc(slices.Clone(t.Columns()), (*table.Column).AllNull)...)
}
