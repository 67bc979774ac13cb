package report

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline"
)

// whatIfData is all that whatif.js needs. It looks a point up and multiplies by prices, and judges nothing.
type whatIfData struct {
	// Axes are traffic, confidence and then the latencies.
	Axes []whatIfAxis `json:"axes"`
	whatIfGrid
	// Winner names the study's own, and Answer is its cost. They are zero if it has none.
	Winner string        `json:"winner"`
	Answer float64       `json:"answer"`
	Prices []whatIfPrice `json:"prices"`
	// SLOs has the conditions for each combination of the latencies' steps.
	SLOs     []whatIfSLO  `json:"slos"`
	Stages   whatIfStages `json:"stages"`
	Currency string       `json:"currency"`
}

type whatIfAxis struct {
	Name   string    `json:"name"`
	Label  string    `json:"label"`
	Values []float64 `json:"values"`
	Steps  []string  `json:"steps"` // the values in words
	Base   int       `json:"base"`
}

type whatIfPrice struct {
	GPU string `json:"gpu"`
	// Key is how the option gpus spells it.
	Key   string  `json:"key"`
	Price float64 `json:"price"`
}

type whatIfSLO struct {
	Request string `json:"request,omitempty"`
	Summary string `json:"summary,omitempty"`
}

// whatIfStages are the options, as written, of the stages that a point varies.
type whatIfStages struct {
	Configs  map[string]any `json:"configs"`
	Simulate map[string]any `json:"simulate"`
	Select   map[string]any `json:"select"`
}

func (v *variation) data(g whatIfGrid, rate float64) (*whatIfData, error) {
	d := &whatIfData{Axes: v.axes(g, rate), Currency: currency(v.contest.Currency).symbol(), Prices: []whatIfPrice{}, whatIfGrid: g}
	if v.won() {
		d.Winner, d.Answer = v.Config, v.value()
	}
	d.Stages = whatIfStages{writtenOptions(v.source.Result), writtenOptions(v.origin), writtenOptions(v.contest.Result)}
	delete(d.Stages.Simulate, "keep_requests")
	delete(d.Stages.Simulate, "keep_iterations")
	for _, factors := range v.Limits {
		slo, _ := v.decided.SLO.ScaleLimits(factors)
		d.SLOs = append(d.SLOs, whatIfSLO{slo.Request, slo.Summary})
	}
	return d, v.addPrices(d)
}

func (v *variation) addPrices(d *whatIfData) error {
	parser, written := fleet.NewParser(catalog.GPUs()), option[map[string]json.RawMessage](v.source.Result, "gpus")
	for _, rows := range groupRows(v.Configs, "gpu", "decode_gpu") {
		candidate, err := parser.Parse(v.Configs.Without(fleet.AutoColumn, fleet.AutoWhereColumn).Record(rows[0].index))
		if err != nil {
			return err
		}
		for _, pool := range candidate.Pools() {
			price := whatIfPrice{pool.GPU.Name, pool.GPU.Name, pool.GPU.PricePerHour}
			for _, key := range slices.Sorted(maps.Keys(written)) {
				if strings.EqualFold(key, price.GPU) {
					price.Key = key
				}
			}
			if price.Price > 0 && !slices.Contains(d.Prices, price) {
				d.Prices = append(d.Prices, price)
			}
		}
	}
	return nil
}

func (v *variation) axes(g whatIfGrid, rate float64) []whatIfAxis {
	axis := func(name, label string, values []float64, base float64, word func(float64) string) whatIfAxis {
		return whatIfAxis{name, label, values, mapped(values, word), max(0, slices.Index(values, base))}
	}
	axes := []whatIfAxis{
		axis("traffic", "Traffic", g.Speedups, 1, func(speedup float64) string {
			if math.IsNaN(rate) {
				return readable.Number(speedup) + "×"
			}
			return readable.Number(speedup) + "×, " + readable.Number(speedup*rate) + " requests/s"
		}),
		axis("confidence", "Likelihood of meeting the SLO", g.Confidences, v.decided.SLO.Confidence, func(confidence float64) string {
			if confidence == results.PlainConfidence {
				return "50%, the plain prediction"
			}
			return "at least " + readable.Percent(confidence)
		}),
	}
	for _, latency := range v.latencies {
		axes = append(axes, axis(latency, latencyTitle(latency), v.factors, 1, func(factor float64) string {
			_, limits := v.decided.SLO.ScaleLimits(map[string]float64{latency: factor})
			limits = filtered(limits, func(l metrics.LatencyLimit) bool { return l.Latency == latency })
			return inert(english.WordSeries(mapped(limits, func(l metrics.LatencyLimit) string { return answer.Condition(l.Clause) }), "and"))
		}))
	}
	return axes
}

// baseCost is the cost at the study's own point, which is infinite if no fleet passes there.
func (d *whatIfData) baseCost() float64 {
	point := 0
	for _, axis := range d.Axes {
		point = point*len(axis.Values) + axis.Base
	}
	least := math.Inf(1)
	for _, place := range d.Points[point] {
		cost := 0.0
		for _, price := range d.Prices {
			cost += float64(price.Price * float64(d.Fleets[place].GPUs[price.GPU]))
		}
		least = min(least, cost)
	}
	return least
}

// writtenOptions gives a stage's options as its spec has them, with inert text.
func writtenOptions(r *pipeline.Result) map[string]any {
	options := r.WrittenOptions()
	makeInert(options)
	return options
}

func makeInert(tree any) any {
	switch tree := tree.(type) {
	case string:
		return strings.ReplaceAll(inertLines(tree), "${", "$${")
	case []any:
		for i := range tree {
			tree[i] = makeInert(tree[i])
		}
	case map[string]any:
		for key := range tree {
			tree[key] = makeInert(tree[key])
		}
	}
	return tree
}
