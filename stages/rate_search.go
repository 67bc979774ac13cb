package stages

import (
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/pipeline"
)

// planRateSearch checks the rate_search option. wanted says that the stage has `search: rate`.
func planRateSearch(p *pipeline.Planner, wanted bool, rate search.Rate, slo metrics.SLO) {
	switch err := rate.Check(); {
	case !wanted && p.Written("rate_search"):
		p.Errorf("rate_search", "this has no effect without `search: rate`")
	case wanted && !slo.Given():
		p.Errorf("search", "a search needs an slo to pass or fail")
	case err != nil:
		p.Errorf("rate_search/loads", "%v", err)
	}
}
