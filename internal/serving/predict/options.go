package predict

import (
	"fmt"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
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
	RateSearch   search.Rate `json:"rate_search"`
	// MaxFailureRate is the limit that a later select puts on passing rows.
	MaxFailureRate float64 `json:"max_failure_rate"`

	// Profile, if set, replaces the built-in coefficients.
	Profile *timing.Profile `json:"-"`
	// Params are those that the SLO reads.
	Params expr.Params `json:"-"`
}

// OptionError is a mistake in an option that only the data reveals.
type OptionError struct {
	Option string
	Err    error
}

func (e *OptionError) Error() string { return fmt.Sprintf("%s: %v", e.Option, e.Err) }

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

// NewSweep prepares to evaluate configs on a trace.
func NewSweep(o Options, configs, trace *table.Table) (s *Sweep, err error) {
	s = &Sweep{options: o, judged: o.Judged(), simulator: &simulator{timer: o.timer(), reference: o.Reference}}
	s.simulator.blank = blankFigures(o.Baseline != nil, o.SLO.Given())
	s.Memo = func(_ string, compute func() ([]byte, error)) ([]byte, error) { return compute() }
	s.configs, err = readConfigs(configs)
	if err != nil {
		return nil, &OptionError{"configs", err}
	}
	s.trace, err = NewTrace(trace, o.Clients)
	if err != nil {
		return nil, err
	}
	if o.Baseline != nil {
		gpu, err := s.configs.findGPU(o.Baseline.GPU)
		if err != nil {
			return nil, &OptionError{"baseline/gpu", err}
		}
		s.simulator.baseline = new(fleet.Pool{GPU: gpu, TP: o.Baseline.TP}.Behaviour())
	}
	row := append(s.configs.table.Record(0), s.simulator.blank...)
	scope := metrics.Scope{Trace: s.trace.Table, Row: row, Slowdowns: o.Baseline != nil, Params: o.Params}
	s.simulator.judge, err = metrics.NewJudge(o.SLO, scope)
	if err != nil {
		return nil, &OptionError{"slo", err}
	}
	return s, nil
}
