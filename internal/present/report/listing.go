package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// condensed drops the empty columns of a wide table, and says in words those that are the same in
// every row. For results, it puts first the columns that decide.
func condensed(t *table.Table) (shown *table.Table, constants string) {
	if t.Len() == 0 {
		return t, ""
	}
	t = withoutEmpty(t)
	if isResults(t.Names()) {
		before := t.Names()[:slices.Index(t.Names(), "config")]
		t = t.Only(slices.Concat([]string{"config"}, before, []string{
			outcomeColumn, results.SourceColumn, "verdict", costColumn, "meets_slo", results.ConfidenceColumn, "attainment", "ttft_ms_p99", "tpot_ms_p99",
			"e2e_ms_p99", "requests_per_s", "peak_requests_per_s", "output_tokens_per_s", "failure_rate", "reason", "server_time_s", "partial",
		})...).With(slices.Concat(filtered(t.Columns(), isFigure), t.Columns())...)
	}
	if t.Len() == 1 || len(t.Columns()) <= shortColumns {
		return t, ""
	}
	var same []string
	for _, c := range t.Columns()[1:] {
		if len(same) < sheetColumns && c.Name != results.SourceColumn && len(relational.GroupBy(table.New(c)).First) == 1 {
			same = append(same, c.Name)
		}
	}
	return t.Without(same...), row{t, 0}.describe(same...)
}

// isFigure reports whether a column has a latency, a count of misses or an attainment.
func isFigure(c *table.Column) bool {
	role := results.RoleOf(c.Name)
	return role == results.Latency || role == results.Quality || strings.HasPrefix(c.Name, "attainment")
}

// listing is a stored table in the page's last section.
type listing struct {
	Name, Basis, Constants string
	Open                   bool
	Sheet                  *sheet
	// Hidden counts the columns that are left off the end.
	Hidden int
}

// maxListings bounds the page, as sheetBudget does not count the markup around sheets.
const maxListings = 60

// listings shows the decision's candidates, and every other table that does not have a row per request.
func (s *stored) listings(d *decision, budget *sheets) []listing {
	var listings []listing
	add := func(name string, from *pipeline.Result, t *table.Table, open bool) {
		if t != nil && t.Len() > 0 && len(listings) < maxListings {
			shown, constants := condensed(t)
			listings = append(listings, listing{name, cmp.Or(basisOfRows(t), s.basisOf(from)), constants, open, budget.make(shown), max(0, len(shown.Columns())-sheetColumns)})
		}
	}
	seen := map[string]bool{}
	digests := func(ports []port) string {
		return strings.Join(mapped(ports, func(p port) string { return string(p.info().Digest) }), " ")
	}
	if d != nil {
		parts := mapped(d.contests, func(c *contest) pipeline.Gathered {
			return pipeline.Gathered{Table: c.candidates.Without("rank", "qualified"), Matrix: c.Matrix}
		})
		if all, err := pipeline.Stack(parts); err == nil {
			standing := func(r row) int { return slices.Index([]string{chosen, qualified, rejected}, r.get(outcomeColumn).Str) }
			if rows := rowsOf(all); len(rows) > 0 {
				slices.SortStableFunc(rows, func(a, b row) int { return standing(a) - standing(b) })
				add("Every candidate", d.contests[0].Result, take(rows), true)
			}
			seen[digests(mapped(d.contests, func(c *contest) port { return s.input(c.Result, "input") }))] = true
		}
	}
	for _, stage := range s.stages {
		first := stage[0]
		for _, p := range first.Manifest.Ports {
			key := digests(mapped(stage, func(r *pipeline.Result) port { return port{r, p.Name} }))
			switch perRequest := isPerRequest(s.columnsOf(first)); {
			case seen[key], d != nil && first.StageName == d.Stage, first.Kind.Name == "configs" && !s.isLast(stage):
			case p.Name == pipeline.Main && (perRequest && !s.isLast(stage) || first.Kind.Name == "converge"), p.Name == rejected && storedRows(stage, pipeline.Main) > 0:
			case p.Name == pipeline.Main && perRequest:
				if top := budget.makeOfGrid(inertGrid(first.Preview)); top != nil && len(listings) < maxListings {
					listings = append(listings, listing{Name: inert(first.Name), Basis: s.basisOf(first), Sheet: top})
				}
			case p.Name == "requests", p.Name == "iterations", perRequest && slices.Contains([]string{"filter", "split", "select"}, first.Kind.Name):
			default:
				if t := s.stacked(stage, p.Name); t != nil && (t.Len() <= shortRows || !isPerRequest(t.Names())) {
					seen[key] = true
					add(reference(first.StageName, p.Name), first, t, false)
				}
			}
		}
	}
	return listings
}
