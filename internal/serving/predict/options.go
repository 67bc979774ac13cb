package predict

import (
	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline/expr"
)

// The values of Options.Timing that name no profile.
const (
	DatasheetTiming = "datasheet"
	TableTiming     = "table"
)

// Search says which simulations a Sweep runs.
type Search string

// The searches.
const (
	// Exhaustive simulates every config.
	Exhaustive Search = "none"
	// ByReplicas finds the smallest passing clusters of each family.
	ByReplicas Search = "replicas"
	// ByRate finds the peak rate of each config.
	ByRate Search = "rate"
	// Cheapest finds the cheapest passing config of each GPU type. Package sizing runs it, and not a Sweep.
	Cheapest Search = "cheapest"
)

// Baseline names the hardware that slowdowns are measured against.
type Baseline struct {
	GPU string `json:"gpu"`
	// TP is 0 to take each candidate's own.
	TP int `json:"tp"`
}

// Options are those of the simulate kind, whose schema describes them.
type Options struct {
	Clients
	SLO          metrics.SLO `json:"slo"`
	Timing       string      `json:"timing"`
	Reference    bool        `json:"reference"`
	Baseline     *Baseline   `json:"baseline"`
	Search       Search      `json:"search"`
	SearchMargin int         `json:"search_margin"`
	SearchBudget *int64      `json:"search_budget"`
	RateSearch   search.Rate `json:"rate_search"`
	// MaxFailureRate is the limit that a later select puts on passing rows.
	MaxFailureRate float64 `json:"max_failure_rate"`

	// OneModel sends every request to each config, whatever model the trace names.
	OneModel bool `json:"-"`
	// Profile, if set, replaces the built-in coefficients.
	Profile *timing.Profile `json:"-"`
	// Params are those that the SLO reads.
	Params expr.Params `json:"-"`
}

// Judged names the columns that the SLO's summary reads.
func (o Options) Judged() []string {
	uses, _ := expr.Parse(o.SLO.Summary) // metrics.NewJudge reports any error.
	return uses.Columns
}

func (o Options) timer() fleet.Timer {
	switch {
	case o.Reference:
		return fleet.ReferenceTimer
	case o.Timing == TableTiming:
		return fleet.TableTimer
	case o.Profile != nil:
		return o.Profile.Time
	}
	return fleet.ShippedTimer
}

// errors is nil for a table of measurements, whose error on other servers is not known.
func (o Options) errors() *timing.Profile {
	switch {
	case o.Reference || o.Timing == TableTiming:
		return nil
	case o.Profile != nil:
		return o.Profile
	}
	return timing.BuiltIn()
}

// evaluator applies the options to some configs and a trace.
func (o Options) evaluator(configs *configs, trace *Trace) (Evaluator, error) {
	e := Evaluator{Timer: o.timer(), Errors: o.errors(), Reference: o.Reference, StopEarly: o.Search != Exhaustive}
	if o.Baseline != nil {
		gpu, err := configs.findGPU(o.Baseline.GPU)
		if err != nil {
			return e, option.Errorf("baseline/gpu", "%w", err)
		}
		e.Baseline = &fleet.Pool{GPU: gpu, TP: o.Baseline.TP}
	}
	row := e.blank()
	row.Config = configs.table.Record(0)
	var err error
	e.Judge, err = metrics.NewJudge(o.SLO, metrics.Scope{Trace: trace.Table, Row: row, Params: o.Params})
	if err != nil {
		return e, option.Errorf("slo", "%w", err)
	}
	return e, nil
}
