package report

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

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
	// Auto adds steps to the controls for as long as whatIfBudget lasts.
	Auto Effort = "auto"
	Full Effort = "full"
	None Effort = "none"
)

// whatIf is the section that answers for other traffic, limits, confidence and prices.
type whatIf struct {
	// Data is a whatIfData, for the page's script. Without it, Note says why there are no controls.
	Data, Note string
}

// variation is a study's question, and the grid around it.
type variation struct {
	*choice
	predict.WhatIf
	// source is the configs stage, and latencies are those that the SLO limits.
	source    port
	latencies []string
	factors   []float64
	// budget is the most GPUs of some types that the select stage allows.
	budget map[string]int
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
	if err := v.plan(s.input(c.origin, "input").info().Rows, effort); err != nil {
		return nil, err
	}
	limit := option[float64](c.contest.Result, "max_failure_rate")
	stored, err := c.origin.Memo(fmt.Sprint("what if ", effort, limit, v.budget, v.Configs.Digest()), func() ([]byte, error) {
		x, err := s.experimentOf(c.origin)
		if err != nil {
			return nil, err
		}
		x.options.MaxFailureRate = limit
		g, err := v.grow(ctx, x, effort)
		if err != nil {
			return nil, err
		}
		return json.Marshal(g)
	})
	var g whatIfGrid
	if err == nil {
		err = json.Unmarshal(stored, &g)
	}
	if err != nil {
		return nil, err
	}
	data, err := v.data(g, s.trafficOf(c.origin).rate)
	if err != nil {
		return nil, err
	}
	if !v.agrees(data.baseCost()) {
		return nil, errors.New("a search of the stage's fleets by their GPUs' prices does not give the answer above")
	}
	encoded, err := json.Marshal(data)
	return &whatIf{Data: string(encoded), Note: v.note(effort)}, err
}

// agrees reports whether the grid's cost at the study's own point is the study's. It may be lower where the study's search was a heuristic.
func (v *variation) agrees(cost float64) bool {
	answer := math.Inf(1)
	if v.won() {
		answer = v.value()
	}
	const tolerance = 1e-9
	if option[predict.Search](v.origin, "search") == predict.Cheapest {
		return cost <= answer*(1+tolerance)
	}
	return cost == answer || math.Abs(cost/answer-1) <= tolerance
}

// variationOf finds the fleets that a rerun would choose among. Its error says why the report cannot tell.
func (s *stored) variationOf(c *choice) (*variation, error) {
	v := &variation{choice: c, source: s.input(c.origin, "configs"), budget: option[map[string]int](c.contest.Result, "budget")}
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
	case slices.ContainsFunc(judged.Columns, func(name string) bool { return slices.Contains(fleet.SizeColumns(), name) }):
		return nil, errors.New("the SLO limits the size or the cost of a fleet")
	case strings.Contains(option[string](v.source.Result, "where"), costColumn):
		return nil, errors.New("prices decide which fleets are allowed")
	}
	v.Configs = s.read(v.source.Result, pipeline.Main)
	if v.Configs == nil {
		return nil, errors.New("there are too many fleets")
	}
	if v.Configs.Column(fleet.AutoscaleColumn) != nil {
		return nil, errors.New("the cost of a fleet that autoscales takes a run of its own")
	}
	v.Leaders = results.Configs(leadersOf(s.read(c.origin, pipeline.Main)))
	v.Traffic = s.trafficOf(c.origin).routable
	return v, v.applyWhere()
}

// leadersOf returns the few rows of a simulate stage that did best: those that pass, and then the others, each from the cheapest up.
// The best of each kind of hardware come first.
func leadersOf(t *table.Table) *table.Table {
	const most = 12
	rows := slices.SortedStableFunc(slices.Values(rowsOf(t)), func(a, b row) int { return cmp.Compare(a.number(costColumn), b.number(costColumn)) })
	ranked := slices.Concat(filtered(rows, meetsSLO), filtered(rows, func(r row) bool { return !meetsSLO(r) }))
	return take(head(firsts(variedFirst(mapped(ranked, func(r row) []row { return []row{r} }))), most))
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
		t := v.Configs.Without(costColumn).With(table.Repeat(results.MeetsColumn, table.BoolValue(meets), v.Configs.Len()))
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
	v.Configs = v.Configs.Filter(ifMet, true)
	return nil
}

// note says what the controls leave out.
func (v *variation) note(effort Effort) string {
	var sentences []string
	switch v.Breadth {
	case predict.AllFleets:
	case predict.LeadingFleets:
		sentences = append(sentences, "The study is large, so these controls resize only its best fleets. A rerun searches them all, and may find a cheaper one.")
	case predict.PlainFleets:
		sentences = append(sentences, "These controls resize the study's best fleets, and a few plain ones on each GPU. A rerun searches every layout, and may find a cheaper one.")
	}
	if effort == Auto {
		sentences = append(sentences, "For more steps on the controls, run “runner report --what-if full”.")
	}
	return strings.Join(sentences, " ")
}

// hasErrors reports whether a prediction's error is known, so that confidence has a meaning.
func (c *choice) hasErrors() bool { return option[string](c.origin, "timing") != predict.TableTiming }
