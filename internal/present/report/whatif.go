package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Effort says how much the report simulates for its what-if controls.
type Effort string

// The efforts.
const (
	// Auto takes the largest grid that is within whatIfBudget.
	Auto Effort = "auto"
	Full Effort = "full"
	None Effort = "none"
)

// whatIfBudget bounds the requests times the searches of a grid. Each search simulates its trace about five times.
const whatIfBudget = 2_500_000

// whatIf is the section that answers for other traffic, limits, confidence and prices.
type whatIf struct {
	// Data is a whatIfData, for the page's script. Without it, Note says why there are no controls.
	Data, Note string
}

// variation is a study's question, and the grid around it.
type variation struct {
	*choice
	grid    predict.WhatIf
	configs *table.Table
	// source is the configs stage, and latencies are those that the SLO limits.
	source    port
	latencies []string
	factors   []float64
}

// whatIf returns nil for a study that does not choose one fleet by simulation.
func (s *stored) whatIf(ctx context.Context, r *Report, effort Effort) *whatIf {
	d := r.Decision
	if effort == None || d == nil || d.Overview != nil || d.Choices[0].origin == nil || d.Choices[0].origin.Kind.Name != "simulate" {
		return nil
	}
	c := d.Choices[0]
	if !c.contest.byCost() || c.contest.Pareto || !c.decided.SLO.Given() {
		return nil
	}
	w, err := s.explore(ctx, c, effort, r.Alarm != "" || c.Standing == selection.Refuted)
	if err != nil {
		return &whatIf{Note: "This page has no what-if controls, because " + inert(err.Error()) + "."}
	}
	return w
}

func (s *stored) explore(ctx context.Context, c *choice, effort Effort, contradicted bool) (*whatIf, error) {
	if contradicted {
		return nil, errors.New("a measurement went against the simulator that they would rest on")
	}
	v, err := s.variationOf(c)
	if err != nil {
		return nil, err
	}
	note, err := v.chooseGrid(s.input(c.origin, "input").info().Rows, effort)
	if err != nil {
		return nil, err
	}
	limit := option[float64](c.contest.Result, "max_failure_rate")
	stored, err := c.origin.Memo(fmt.Sprint("what if ", v.grid, limit, v.configs.Digest()), func() ([]byte, error) {
		x, err := s.experimentOf(c.origin)
		if err != nil {
			return nil, err
		}
		x.options.MaxFailureRate = limit
		points, err := v.grid.Explore(ctx, x.options, v.configs, x.trace)
		if err != nil {
			return nil, err
		}
		return json.Marshal(points)
	})
	var points [][]predict.Offer
	if err == nil {
		err = json.Unmarshal(stored, &points)
	}
	if err != nil {
		return nil, err
	}
	data, err := v.data(points, s.trafficOf(c.origin).rate)
	if err != nil {
		return nil, err
	}
	if cost := data.baseCost(); c.won() != !math.IsInf(cost, 0) || c.won() && readable.Round(cost, 9) != readable.Round(c.value(), 9) {
		return nil, errors.New("a search of the stage's fleets by their GPUs' prices does not give the answer above")
	}
	encoded, err := json.Marshal(data)
	return &whatIf{Data: string(encoded), Note: note}, err
}

// variationOf finds the fleets that a rerun would choose among. Its error says why the report cannot tell.
func (s *stored) variationOf(c *choice) (*variation, error) {
	v := &variation{choice: c, source: s.input(c.origin, "configs")}
	between := s.input(c.contest.Result, "input").Result
	for between != nil && s.keepsTheCheapest(between) {
		between = s.input(between, "input").Result
	}
	judged, _ := expr.Parse(c.decided.SLO.Summary)
	switch {
	case !c.origin.Current || !c.contest.Current:
		return nil, errors.New("the results are out of date")
	case between != c.origin || len(c.contest.Matrix) > 0:
		return nil, fmt.Errorf("stage %s does not choose straight from stage %s", c.contest.Name, c.origin.Name)
	case v.source.Result == nil || v.source.Kind.Name != "configs" || v.source.name != pipeline.Main:
		return nil, fmt.Errorf("stage %s does not take its fleets from a configs stage", c.origin.Name)
	case option[predict.Search](c.origin, "search") == predict.ByRate || option[bool](c.contest.Result, "ignore_slo"):
		return nil, errors.New("the fleets were not chosen by their verdict at one rate")
	case slices.Contains(judged.Columns, costColumn) || strings.Contains(option[string](v.source.Result, "where"), costColumn):
		return nil, errors.New("prices decide which fleets are allowed")
	}
	v.configs = s.read(v.source.Result, pipeline.Main)
	if v.configs == nil {
		return nil, errors.New("there are too many fleets")
	}
	if v.configs.Column(fleet.AutoscaleColumn) != nil {
		return nil, errors.New("the cost of a fleet that autoscales takes a run of its own")
	}
	v.configs = v.configs.Filter(mapped(rowsOf(v.configs), func(r row) bool { return r.get(costColumn).Valid }), true)
	return v, v.applyWhere()
}

// keepsTheCheapest reports whether the cheapest passing fleet of a stage's input is sure to be in its output.
func (s *stored) keepsTheCheapest(r *pipeline.Result) bool {
	if d := s.decisionOf(r); d != nil {
		return d.BySLO && d.Goals[0] == selection.Goal{Name: costColumn}
	}
	return r.Manifest != nil && r.Kind.Name == "join" && option[string](r, "how") == "left"
}

// applyWhere keeps the configs that the select stage's condition allows, which it must do by their settings alone.
func (v *variation) applyWhere() error {
	if v.contest.Where == "" {
		return nil
	}
	unknown := fmt.Errorf("the condition of stage %s reads more than the fleets' settings and verdicts", v.contest.Name)
	allowed := func(meets bool) ([]bool, error) {
		t := v.configs.Without(costColumn).With(table.Repeat(results.MeetsColumn, table.BoolValue(meets), v.configs.Len()))
		program, err := expr.CompileCondition(v.contest.Where, t, params(v.contest.Result))
		if err != nil {
			return nil, unknown
		}
		return program.Test(t)
	}
	ifMet, err := allowed(true)
	if err != nil {
		return err
	}
	if ifMissed, _ := allowed(false); slices.Contains(v.contest.WhereColumns, results.MeetsColumn) && slices.Contains(ifMissed, true) {
		return unknown
	}
	v.configs = v.configs.Filter(ifMet, true)
	return nil
}

// chooseGrid takes the largest grid that the effort allows. The note says what it left out.
func (v *variation) chooseGrid(requests int, effort Effort) (note string, err error) {
	slo := v.decided.SLO
	_, limits := slo.ScaleLimits(nil)
	v.latencies = filtered(latencies(), func(name string) bool {
		return slices.ContainsFunc(limits, func(l metrics.LatencyLimit) bool { return l.Latency == name })
	})
	v.factors = []float64{0.5, 0.75, 1, 1.5, 2}
	if len(v.latencies) > 2 {
		v.factors = []float64{0.5, 1, 2}
	}
	v.grid.Limits = []map[string]float64{{}}
	for _, latency := range v.latencies {
		var longer []map[string]float64
		for _, factors := range v.grid.Limits {
			for _, factor := range v.factors {
				factors = maps.Clone(factors)
				factors[latency] = factor
				longer = append(longer, factors)
			}
		}
		v.grid.Limits = longer
	}

	own, confidences := []float64{results.PlainConfidence}, []float64{results.PlainConfidence}
	if v.hasErrors() {
		own = []float64{max(slo.Confidence, results.PlainConfidence)}
		confidences = slices.Compact(slices.Sorted(slices.Values(append([]float64{results.PlainConfidence, 0.9, 0.99}, own...))))
	}
	searches := len(groupRows(v.configs, append(fleet.Columns(fleet.Hardware, fleet.Serving), "decode_replicas")...))
	for _, axes := range [][2][]float64{{{0.5, 1, 1.5, 2, 3}, confidences}, {{1, 2}, confidences}, {{1, 2}, own}, {{1}, own}} {
		v.grid.Speedups, v.grid.Confidences = axes[0], axes[1]
		if option[int](v.origin, "concurrency") > 0 {
			v.grid.Speedups = []float64{1}
		}
		if effort == Full || requests*searches*len(v.grid.Speedups)*len(v.grid.Confidences) <= whatIfBudget {
			return note, nil
		}
		note = "The study is large, so some steps are left out; “runner report --what-if full” simulates them all."
	}
	return "", errors.New("the study is large; “runner report --what-if full” simulates them all the same")
}

// hasErrors reports whether a prediction's error is known, so that confidence has a meaning.
func (c *choice) hasErrors() bool { return option[string](c.origin, "timing") != predict.TableTiming }
