package workload

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// SetsRate reports whether the arrivals have a rate of their own.
func (a Arrivals) SetsRate() bool { return a.Rate > 0 || a.Phases != nil || a.Process == "at_once" }

// GenerateObserved makes a trace with the lengths and the cache reuse of the intervals. It has their requests,
// each in its own interval, unless the recipe sets a rate: then they are drawn from all the intervals alike.
func GenerateObserved(ctx context.Context, recipe Recipe, intervals []Interval, seed uint64) (*table.Table, error) {
	intervals, err := busyIntervals(intervals, recipe)
	if err != nil {
		return nil, err
	}
	place := placeAsObserved
	if recipe.SetsRate() {
		place = placeAtRate
	}
	arrivals, members, err := place(ctx, recipe.Arrivals, intervals, newRandom(seed, Arrival))
	if err != nil {
		return nil, err
	}
	n := len(arrivals)
	t := table.New(table.NewInts(ID, relational.CountUp(n)), table.NewFloats(Arrival, arrivals))
	for i, d := range []*Distribution{recipe.InputTokens, recipe.OutputTokens} {
		name := [...]string{InputTokens, OutputTokens}[i]
		r := newRandom(seed, name)
		var next func() float64
		if d != nil {
			next = d.sampler(r, true)
		} else {
			next = observedLengths(name, intervals, members, n, r)
		}
		lengths, err := drawLengths(ctx, name, n, next)
		if err != nil {
			return nil, err
		}
		t = t.With(lengths)
	}
	models, hitRatios := make([]string, n), make([]float64, n)
	for i, rows := range members {
		for _, row := range rows {
			models[row], hitRatios[row] = intervals[i].Model, intervals[i].PrefixHitRatio
		}
	}
	if slices.ContainsFunc(hitRatios, func(ratio float64) bool { return ratio > 0 }) {
		blocks, err := sharedOpenings(t.Column(InputTokens).Ints, hitRatios, models, recipe.BlockTokens)
		if err != nil {
			return nil, err
		}
		t = t.With(blocks, table.Repeat(BlockTokens, table.IntValue(recipe.BlockTokens), n))
	}
	if recipe.Model != "" {
		t = t.With(table.Repeat(Model, table.StringValue(recipe.Model), n))
	} else if intervals[0].Model != "" {
		t = t.With(table.NewStrings(Model, models))
	}
	t, err = InArrivalOrder(t)
	if err != nil {
		return nil, err
	}
	return t.With(table.NewInts(ID, relational.CountUp(n))), nil
}

// busyIntervals returns those with requests, timed from the start of the first of all. One that lacks a mean length gets the overall one.
func busyIntervals(all []Interval, recipe Recipe) ([]Interval, error) {
	input := MeanOver(all, func(row *Interval) float64 { return row.Input.Mean })
	output := MeanOver(all, func(row *Interval) float64 { return row.Output.Mean })
	var busy []Interval
	for _, row := range all {
		if !(row.Requests > 0) {
			continue
		}
		if !recipe.SetsRate() && !(row.DurationS > 0 && row.StartS >= 0) {
			return nil, errors.New("the metrics have no rate, as from a single scrape: give rate")
		}
		if math.IsNaN(row.Input.Mean) {
			row.Input.Mean = input
		}
		if math.IsNaN(row.Output.Mean) {
			row.Output.Mean = output
		}
		row.StartS -= all[0].StartS
		busy = append(busy, row)
	}
	switch {
	case len(busy) == 0:
		return nil, errors.New("the metrics show no requests")
	case recipe.InputTokens == nil && math.IsNaN(input):
		return nil, errors.New("the metrics have no lengths of prompts: give input_tokens")
	case recipe.OutputTokens == nil && math.IsNaN(output):
		return nil, errors.New("the metrics have no lengths of replies: give output_tokens")
	}
	return busy, nil
}

// MeanOver returns the mean of a figure over the requests of the intervals that have it, or NaN.
func MeanOver(intervals []Interval, figure func(*Interval) float64) float64 {
	var sum, requests float64
	for i := range intervals {
		if row := &intervals[i]; row.Requests > 0 && !math.IsNaN(figure(row)) {
			sum, requests = sum+float64(row.Requests*figure(row)), requests+row.Requests
		}
	}
	return sum / requests
}

// shareOut rounds each interval's requests so that errors do not add up, model by model.
func shareOut(intervals []Interval) (counts []int, total int, err error) {
	owed := map[string]float64{}
	for _, row := range intervals {
		owed[row.Model] += row.Requests
		count := math.Floor(owed[row.Model] + 0.5)
		if float64(total)+count > MaxRequests {
			return nil, 0, fmt.Errorf("the metrics show over %d requests, the limit of generated ones: filter the intervals, as to the busiest hour", MaxRequests)
		}
		owed[row.Model] -= count
		counts, total = append(counts, int(count)), total+int(count)
	}
	return counts, total, nil
}

// placeAsObserved gives each interval its own number of requests, spaced as the arrival process would.
// members has the rows of each interval. The rows of several models are not in order.
func placeAsObserved(ctx context.Context, a Arrivals, intervals []Interval, r random) (arrivals []float64, members [][]int32, err error) {
	if a.DurationS > 0 {
		intervals = slices.DeleteFunc(slices.Clone(intervals), func(row Interval) bool { return row.StartS >= a.DurationS })
	}
	if a.Requests > 0 {
		enough, requests := 0, 0.0
		for ; enough < len(intervals) && requests < float64(a.Requests); enough++ {
			requests += intervals[enough].Requests
		}
		intervals = intervals[:enough]
	}
	counts, total, err := shareOut(intervals)
	if err != nil {
		return nil, nil, err
	}
	arrivals, members = make([]float64, 0, total), make([][]int32, len(intervals))
	gap := a.gapSampler(r)
	for i, row := range intervals {
		// Positions on a circle, cut at a random point, so that no gap is special.
		positions, around := make([]float64, (counts[i]+a.Burst-1)/a.Burst), 0.0
		for k := range positions {
			around += gap()
			positions[k] = around
		}
		if len(positions) == 0 {
			continue
		}
		cut := float64(r.uniform() * positions[0])
		for k := range counts[i] {
			at := row.StartS + float64(row.DurationS*((positions[k/a.Burst]-cut)/max(around, math.SmallestNonzeroFloat64)))
			if (a.DurationS == 0 || at < a.DurationS) && (a.Requests == 0 || len(arrivals) < a.Requests) {
				members[i], arrivals = append(members[i], int32(len(arrivals))), append(arrivals, at)
			}
		}
	}
	return arrivals, members, ctx.Err()
}

// placeAtRate draws the recipe's own arrivals, and deals them to the intervals in proportion to their requests.
func placeAtRate(ctx context.Context, a Arrivals, intervals []Interval, r random) (arrivals []float64, members [][]int32, err error) {
	observed := 0.0
	for _, row := range intervals {
		observed += row.Requests
	}
	if !a.Bounded() {
		a.Requests = int(min(MaxRequests+1, math.Ceil(observed)))
	}
	arrivals, _, err = a.times(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	rows, members := r.shuffled(len(arrivals), len(arrivals)), make([][]int32, len(intervals))
	dealt, upTo := 0, 0.0
	for i, row := range intervals {
		upTo += row.Requests
		end := int(math.Round(upTo / observed * float64(len(rows))))
		members[i], dealt = rows[dealt:end], end
	}
	return arrivals, members, nil
}

// observedLengths returns a function that gives the length of each row in turn.
func observedLengths(column string, intervals []Interval, members [][]int32, n int, r random) func() float64 {
	lengths := make([]float64, n)
	for i, rows := range members {
		if len(rows) == 0 {
			continue
		}
		for k, length := range intervals[i].lengths(column).draw(len(rows), r) {
			lengths[rows[k]] = max(1, math.Round(length))
		}
	}
	row := -1
	return func() float64 {
		row++
		return lengths[row]
	}
}

// sharedOpenings returns blocks in which each prompt opens with its share of one text that its model's prompts
// all have, so that a cache of any size hits that share of the tokens.
func sharedOpenings(lengths []int64, hitRatios []float64, models []string, blockTokens int64) (*table.Column, error) {
	values := float64(sharingValues * len(lengths))
	for _, length := range lengths {
		values += float64(blocksIn(length, blockTokens))
	}
	if err := checkValues(values); err != nil {
		return nil, err
	}
	// A model's opening so far is the first blocks of a row.
	type opening struct {
		row    int
		blocks int64
		owed   float64 // tokens that whole blocks have not yet matched
	}
	var ids table.RunLists
	nextID, openings := int64(0), map[string]*opening{}
	for row, length := range lengths {
		if openings[models[row]] == nil {
			openings[models[row]] = &opening{}
		}
		o := openings[models[row]]
		if hitRatios[row] > 0 {
			o.owed += float64(hitRatios[row] * float64(length))
		}
		shared := min(int64(o.owed)/blockTokens, (length-1)/blockTokens) // a prompt's last token is always computed
		hits := min(shared, o.blocks)
		fresh := blocksIn(length, blockTokens) - hits
		ids.AppendStart(o.row, int(hits))
		ids.AppendRun(nextID, int(fresh))
		ids.EndRow()
		nextID += fresh
		if shared > o.blocks {
			o.row, o.blocks = row, shared
		}
		o.owed -= float64(hits * blockTokens)
	}
	return ids.Column(Blocks), nil
}
