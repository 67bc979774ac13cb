package stages

import (
	"regexp"
	"slices"
	"sync"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// planSLO declares the slo option, and checks its conditions against what is
// known so far: trace is the input's layout, and slowdowns says whether the
// outcomes will have a baseline.
func planSLO(p *pipeline.Planner, slo metrics.SLO, trace pipeline.Layout, slowdowns bool) {
	if p.Has("slo") && !slo.Given() {
		p.Errorf("slo", "give slo.request, slo.summary or both")
	}
	if p.Written("slo/attainment") && slo.Request == "" && slo.Summary != "" {
		p.Errorf("slo/attainment", "this is the share of requests that must meet slo.request, which is not given")
	}
	planColumns(p, "slo/per", trace, slo.Per...)
	var blank metrics.Outcomes
	if slowdowns {
		blank.Baseline = &metrics.Latencies{}
	}
	perRequest := table.New(blank.Columns()...).Without("status")
	p.Expr("slo/request", trace.With(perRequest.Columns()...))
	p.Expr("slo/summary", pipeline.Layout{})

	// The other columns may depend on data, but which latencies exist is known now.
	if trace.Columns == nil {
		checkMetricNames(p, "slo/request", slo.Request, perRequest.Names())
	}
	var names []string
	for _, cell := range blank.Figures().Record() {
		names = append(names, cell.Name)
	}
	checkMetricNames(p, "slo/summary", slo.Summary, names)
}

// checkMetricNames refuses a name that is spelt as a latency's would be, but is
// none. A trace's own column, such as ttft_budget_ms, is left for the run to check.
func checkMetricNames(p *pipeline.Planner, option, condition string, known []string) {
	uses, _ := expr.Parse(condition) // Planner.Expr has reported any error
	for _, name := range uses.Columns {
		if metricLike().MatchString(name) && !slices.Contains(known, name) {
			p.Errorf(option, "no metric %q%s", name, suggest.Hint(name, known))
		}
	}
}

var metricLike = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(p\d+_)?(ttft|tpot|e2e|itl|tbt|latency)(_(m?s|slowdown|mean|median|p\d+))*$`)
})
