package telemetry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Observation is what metrics showed.
type Observation struct {
	Table *table.Table
	Remarks
}

// Remarks say what was read, and what to know before trusting it.
type Remarks struct {
	Summary  string   `json:"summary"`
	Warnings []string `json:"warnings,omitempty"`
}

var errNoMetrics = errors.New("no counter of requests from vLLM or SGLang, such as vllm:request_success_total or sglang:num_requests_total")

const (
	// coverSlack is how far two counters may differ in the time that they cover, and still be of the same replicas.
	coverSlack = 0.02
	// weightScale is the sum of a row's bucket weights.
	weightScale = 1_000_000
)

// observation finishes the tally, and makes its rows.
func (t *tally) observation() (*Observation, error) {
	models := map[string][]counterKey{}
	for key := range t.counters {
		models[key.model] = append(models[key.model], key)
	}
	maps.DeleteFunc(models, func(_ string, keys []counterKey) bool {
		return !slices.ContainsFunc(keys, func(key counterKey) bool { return countsRequests(key.metric) })
	})
	if len(models) == 0 {
		return nil, errNoMetrics
	}
	if err := t.joinPieces(); err != nil {
		return nil, err
	}
	isTotal := t.grid.step == 0
	switch {
	case isTotal && t.isQueried:
		return nil, errors.New("the range has only one sample of each series: widen it, or lower step_s")
	case isTotal:
		t.addTotals()
	default:
		t.addBirths()
	}
	if err := t.checkOnePool(); err != nil {
		return nil, err
	}
	t.cover()

	r := rows{tally: t, whole: span{latest, earliest}}
	for _, s := range t.ordered {
		if countsRequests(s.key.metric) {
			for _, known := range s.known {
				r.whole = r.whole.including(known)
			}
		}
	}
	if r.whole.length() <= 0 {
		return nil, fmt.Errorf("the samples run from %s to %s, and no two counts of requests lie in the range", t.extent.from, t.extent.to)
	}
	if count := int(r.whole.length()/t.grid.step) * len(models); count > 2*MaxIntervals {
		return nil, fmt.Errorf("%d rows are over the limit of %d: raise step_s, or choose fewer models in selector", count, 2*MaxIntervals)
	}
	for _, model := range slices.Sorted(maps.Keys(models)) {
		r.addModel(model, models[model])
	}
	slices.SortStableFunc(r.intervals, func(a, b workload.Interval) int { return cmp.Compare(a.StartS, b.StartS) })
	return r.describe(len(models), isTotal), nil
}

// rows collects the intervals of all models.
type rows struct {
	*tally
	whole     span
	intervals []workload.Interval
	// uneven counts the means that were left out because their two counters cover different replicas.
	uneven int
}

// view is the counters of one model on one engine.
type view struct {
	engine
	scalars map[string]*counter
	edges   [2][]float64
	buckets [2][]*counter
}

func (r *rows) viewOf(keys []counterKey, e engine) view {
	v := view{engine: e, scalars: map[string]*counter{}}
	slices.SortFunc(keys, func(a, b counterKey) int { return cmp.Compare(a.edge, b.edge) })
	for _, key := range keys {
		switch which := slices.Index(e.lengths[:], key.name); {
		case key.engine != e.name:
		case which >= 0:
			v.edges[which], v.buckets[which] = append(v.edges[which], key.edge), append(v.buckets[which], r.counters[key])
		default:
			v.scalars[key.name] = r.counters[key]
		}
	}
	return v
}

// at returns a counter's increase in an interval, and the replica-milliseconds that it covers. c may be nil.
func (c *counter) at(t millis) (increase, covered float64) {
	if c == nil {
		return 0, 0
	}
	return c.increases.at(t), c.covered.at(t)
}

func (r *rows) addModel(model string, keys []counterKey) {
	var views []view
	for _, e := range engines() {
		views = append(views, r.viewOf(keys, e))
	}
	bridged := newAmounts(r.grid)
	for _, gap := range union(r.bridged[model]) {
		gap = gap.within(r.whole)
		if gap.length() > 0 {
			bridged.spread(1, gap)
		}
	}
	for i := r.grid.index(r.whole.from); r.grid.interval(i).from < r.whole.to; i++ {
		over := r.grid.interval(i).within(r.whole)
		row := r.interval(views, over)
		row.Model, row.Interpolated = model, bridged.at(over.from) > 0
		r.intervals = append(r.intervals, row)
	}
}

func (r *rows) interval(views []view, over span) workload.Interval {
	row := workload.Interval{StartS: (over.from - r.whole.from).seconds(), DurationS: over.length().seconds()}
	if r.isDated {
		row.Time = over.from.String()
	}
	var covered, busiest float64
	var sums, counts [figures]float64
	for _, v := range views {
		requests, own := v.requestsAt(over.from)
		if own == 0 {
			continue
		}
		row.Requests, covered = row.Requests+requests, covered+own
		lengths := [2]workload.Histogram{v.histogramAt(inputTokens, over.from), v.histogramAt(outputTokens, over.from)}
		if requests > busiest {
			busiest, row.Input.Histogram, row.Output.Histogram = requests, lengths[inputTokens], lengths[outputTokens]
		}
		for f := range figures {
			sum, count := r.sumAndCount(v, f, over.from, lengths[outputTokens])
			sums[f], counts[f] = sums[f]+sum, counts[f]+count
		}
	}
	mean := func(f figure) float64 {
		if counts[f] <= 0 {
			return math.NaN()
		}
		return sums[f] / counts[f]
	}
	row.Input.Mean, row.Output.Mean, row.PrefixHitRatio = mean(inputTokens), mean(outputTokens), min(1, mean(prefixHits))
	row.TTFTMs, row.TPOTMs = 1000*mean(ttft), 1000*mean(tpot)
	if covered == 0 {
		row.Requests = math.NaN()
	} else if !r.unaddressed {
		row.Replicas = max(1, int64(math.Round(covered/float64(over.length()))))
	}
	return row
}

// requestsAt takes the counter of requests that covers the most replicas.
func (v view) requestsAt(t millis) (requests, covered float64) {
	for _, name := range v.requests {
		if increase, own := v.scalars[name].at(t); own > (1+coverSlack)*covered {
			requests, covered = increase, own
		}
	}
	return requests, covered
}

func coverAlike(a, b float64) bool { return math.Abs(a-b) <= coverSlack*max(a, b) }

// sumAndCount takes a figure from its best source that has data.
func (r *rows) sumAndCount(v view, f figure, t millis, replies workload.Histogram) (float64, float64) {
	uneven := false
	for _, source := range v.means[f] {
		sum, sumCovers := v.scalars[source.sum].at(t)
		count, countCovers := v.scalars[source.count].at(t)
		if source.count == "" {
			count, countCovers = v.requestsAt(t)
		}
		switch {
		case source.sum == cachedTokens && v.scalars[source.sum] != nil:
		case sumCovers == 0 || countCovers == 0:
			continue
		case !coverAlike(sumCovers, countCovers):
			uneven = true
			continue
		case strings.HasPrefix(source.sum, requestTPOT) && len(replies.Edges) > 0 && replies.Edges[0] == 1:
			count = float64(count * (1 - float64(replies.Weights[0])/weightScale))
		}
		return sum, count
	}
	if uneven {
		r.uneven++
	}
	return 0, 0
}

// histogramAt uses only the edges that every replica has, since they depend on the release and the context length.
func (v view) histogramAt(f figure, t millis) (h workload.Histogram) {
	edges, buckets := v.edges[f], v.buckets[f]
	last := len(edges) - 1
	if last < 1 || !math.IsInf(edges[last], 1) {
		return h
	}
	total, covered := buckets[last].at(t)
	if total <= 0 {
		return h
	}
	below := int64(0)
	for i, edge := range edges[:last] {
		count, own := buckets[i].at(t)
		if !coverAlike(own, covered) || edge < 1 || edge > workload.MaxTokens || below == weightScale {
			continue
		}
		upTo := min(weightScale, max(below, int64(math.Round(weightScale*count/total))))
		h.Edges, h.Weights, below = append(h.Edges, int64(edge)), append(h.Weights, upTo-below), upTo
	}
	if len(h.Edges) > 0 {
		h.Weights = append(h.Weights, weightScale-below)
	}
	return h
}

func (r *rows) describe(models int, isTotal bool) *Observation {
	o := &Observation{}
	warnf := func(format string, args ...any) { o.Warnings = append(o.Warnings, fmt.Sprintf(format, args...)) }
	var requests float64
	var missing, interpolated int
	for i := range r.intervals {
		row := &r.intervals[i]
		if math.IsNaN(row.Requests) {
			missing++
		} else {
			requests += row.Requests
		}
		if row.Interpolated {
			interpolated++
		}
		if isTotal {
			row.DurationS, row.Time = math.NaN(), ""
		}
	}
	o.Table = workload.IntervalTable(r.intervals)
	o.Summary = fmt.Sprintf("%s to %s", readable.Count(int(math.Round(requests)), "request"), readable.Count(models, "model"))
	if isTotal {
		warnf("one scrape gives only totals since the server started, and no rate; save two or more for that")
		return o
	}
	o.Summary += fmt.Sprintf(" over %s, in steps of %g s", readable.Duration(r.whole.length().seconds()), r.grid.step.seconds())
	if r.isDated {
		o.Summary += " from " + r.whole.from.String()
	}
	if len(r.restarted) > 0 {
		o.Summary += fmt.Sprintf("; %s restarted", readable.Count(len(r.restarted), "replica"))
	}
	slack := millis(gapSpacings * float64(r.grid.step))
	if r.from != earliest && r.whole.from > r.from+slack || r.to != latest && r.whole.to < r.to-slack {
		warnf("there are samples only from %s to %s, which is not the whole range", r.whole.from, r.whole.to)
	}
	if missing > 0 {
		warnf("no replica has samples in %s, whose figures are null", readable.Count(missing, "interval"))
	}
	if interpolated > 0 {
		warnf("a replica's samples have a gap in %s, marked interpolated; what it served meanwhile is spread evenly", readable.Count(interpolated, "interval"))
	}
	if len(r.erratic) > 0 {
		warnf("counters fell without a restart, as sums over replicas or scrapes through a load balancer do; those steps are left out")
	}
	if r.uneven > 0 {
		warnf("a sum and its count cover different replicas or times, which leaves %s null", readable.Count(r.uneven, "mean"))
	}
	return o
}
