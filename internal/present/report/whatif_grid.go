package report

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// whatIfBudget is how many requests a grid may simulate. A core does one or two million a second.
	whatIfBudget = 7_500_000
	// mostOffered bounds the trace's requests times the searches, since the first demands are explored whatever they take.
	mostOffered = 2_000_000
	// mostSearches is how many kinds of fleet auto settings may stand for before the grid takes a shortlist of them.
	mostSearches = 64
)

// whatIfGrid is the part of the controls that takes simulation, and is cached.
type whatIfGrid struct {
	Speedups    []float64 `json:"speedups"`
	Confidences []float64 `json:"confidences"`
	// Points has places in Fleets. It runs through the speed-ups, then the confidences, and fastest through the limits.
	Points [][]int       `json:"points"`
	Fleets []whatIfFleet `json:"fleets"`
}

type whatIfFleet struct {
	Config string         `json:"config"`
	Words  string         `json:"words"`
	GPUs   map[string]int `json:"gpus"`
}

// plan settles the fleets and the latency limits to explore.
func (v *variation) plan(requests int, effort Effort) error {
	searches, err := v.Searches()
	if searches > mostSearches && fleet.HasAuto(v.Configs) {
		v.Breadth = predict.PlainFleets
		searches, err = v.Searches()
	}
	if effort == Auto && requests*searches > mostOffered {
		v.Breadth = predict.LeadingFleets
		searches, err = v.Searches()
	}
	if err != nil {
		return err
	}
	v.factors = []float64{0.75, 1, 1.5}
	if effort == Full {
		v.factors = []float64{0.5, 0.75, 1, 1.5, 2}
	} else if requests*searches > mostOffered {
		return errors.New("the study is large; “runner report --what-if full” simulates them all the same")
	}
	_, limits := v.decided.SLO.ScaleLimits(nil)
	v.latencies = filtered(latencies(), func(name string) bool {
		return slices.ContainsFunc(limits, func(l metrics.LatencyLimit) bool { return l.Latency == name })
	})
	v.Limits = []map[string]float64{{}}
	for _, latency := range v.latencies {
		var longer []map[string]float64
		for _, factors := range v.Limits {
			for _, factor := range v.factors {
				factors = maps.Clone(factors)
				factors[latency] = factor
				longer = append(longer, factors)
			}
		}
		v.Limits = longer
	}
	return nil
}

// steps lists the study's own demand, and then others that each differ from it in one way, from the most asked for down.
func (v *variation) steps() []predict.Demand {
	own := predict.Demand{Speedup: 1, Confidence: results.PlainConfidence}
	if v.hasErrors() {
		own.Confidence = max(v.decided.SLO.Confidence, results.PlainConfidence)
	}
	faster := func(by float64) predict.Demand { return predict.Demand{Speedup: by, Confidence: own.Confidence} }
	surer := func(at float64) predict.Demand { return predict.Demand{Speedup: 1, Confidence: at} }
	others := []predict.Demand{faster(2), surer(results.PlainConfidence), surer(0.9), faster(0.5), surer(0.95), faster(3), faster(1.5), surer(0.99)}
	closedLoop := option[int](v.origin, "concurrency") > 0
	return append([]predict.Demand{own}, slices.DeleteFunc(others, func(d predict.Demand) bool {
		return d == own || d.Speedup != 1 && closedLoop || d.Speedup == 1 && !v.hasErrors()
	})...)
}

// grow adds a step at a time to the grid, until the work so far says that the next would be over the budget.
func (v *variation) grow(ctx context.Context, x experiment, effort Effort) (whatIfGrid, error) {
	var g whatIfGrid
	offers, simulated := map[predict.Demand][][]predict.Offer{}, 0
	steps := v.steps()
	for n := min(2, len(steps)); n <= len(steps); n++ {
		larger := gridAround(steps[:n])
		demands := larger.demands()
		if effort == Auto && simulated*len(demands) > whatIfBudget*len(offers) {
			break
		}
		demands = slices.DeleteFunc(demands, func(d predict.Demand) bool { return offers[d] != nil })
		found := make([]predict.Explored, len(demands))
		err := parallel.For(len(demands), func(i int) (err error) {
			found[i], err = v.Explore(ctx, x.options, x.trace, demands[i])
			return err
		})
		if err != nil {
			return g, err
		}
		for i, explored := range found {
			offers[demands[i]], simulated = explored.Offers, simulated+explored.Simulated
		}
		g = larger
	}
	err := g.fill(offers, v.withinBudget)
	return g, err
}

func (v *variation) withinBudget(o predict.Offer) bool {
	for gpu, count := range o.GPUs {
		for name, most := range v.budget {
			if strings.EqualFold(name, gpu) && count > most {
				return false
			}
		}
	}
	return true
}

// gridAround has every speed-up of some demands at every one of their confidences.
func gridAround(demands []predict.Demand) whatIfGrid {
	distinct := func(part func(predict.Demand) float64) []float64 {
		return slices.Compact(slices.Sorted(slices.Values(mapped(demands, part))))
	}
	return whatIfGrid{
		Speedups:    distinct(func(d predict.Demand) float64 { return d.Speedup }),
		Confidences: distinct(func(d predict.Demand) float64 { return d.Confidence }),
		Fleets:      []whatIfFleet{},
	}
}

func (g *whatIfGrid) demands() (all []predict.Demand) {
	for _, speedup := range g.Speedups {
		for _, confidence := range g.Confidences {
			all = append(all, predict.Demand{Speedup: speedup, Confidence: confidence})
		}
	}
	return all
}

func (g *whatIfGrid) fill(offers map[predict.Demand][][]predict.Offer, allowed func(predict.Offer) bool) error {
	places := map[string]int{}
	for _, demand := range g.demands() {
		for _, offered := range offers[demand] {
			point := []int{}
			for _, o := range filtered(offered, allowed) {
				id := o.Config.Get(fleet.IDColumn).Str
				if _, known := places[id]; !known {
					t, err := table.FromRecords(o.Config)
					if err != nil {
						return err
					}
					config := row{t, 0}
					places[id] = len(g.Fleets)
					g.Fleets = append(g.Fleets, whatIfFleet{config.name(), cmp.Or(describeFleet(config), config.name()), o.GPUs})
				}
				if !slices.Contains(point, places[id]) {
					point = append(point, places[id])
				}
			}
			g.Points = append(g.Points, point)
		}
	}
	return nil
}
