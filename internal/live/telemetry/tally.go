package telemetry

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
)

const (
	// MaxSeries bounds the series that are read.
	MaxSeries = 500_000
	// MaxCounters bounds the metrics and buckets of all models. Each takes at least two pages of sums.
	MaxCounters = 30_000
	// MaxSums bounds the intervals of all models and metrics.
	MaxSums = 60_000_000
	// gapSpacings is how many of a series' usual spacings make a gap.
	gapSpacings = 2.5
	// A counter that falls has been reset, unless it then holds more than this many times what its highest
	// rate could have added, and the slack. It is then a sum over replicas, or scrapes of several in turn.
	plausibleSurge, plausibleSlack = 20, 1000
)

var errTooManySeries = fmt.Errorf("there are over %d series, which is the limit: read fewer servers, or a shorter range", MaxSeries)

type sample struct {
	at    millis
	value float64
}

// counterKey identifies a metric of one model. edge is a bucket's upper edge.
type counterKey struct {
	model string
	metric
	edge float64
}

// counter adds up the series of all replicas.
type counter struct {
	increases *amounts
	series    []*series
	// covered has the replica-milliseconds for which the increases are known. tally.cover sets it.
	covered *amounts
}

// series is what is remembered of one, so that its samples can come in pieces, in any order.
type series struct {
	counter *counter
	key     counterKey
	replica string
	scraper string
	// pieces has the ends of each run of samples that has been counted, in order.
	pieces  []piece
	known   []span
	spacing millis  // the usual time between samples, or 0
	peak    float64 // the highest increase per millisecond
	total   float64 // of the increases in the range
}

type piece struct{ first, last sample }

// tally adds up counters by interval.
type tally struct {
	scope
	grid grid // its step is 0 until some series has shown one
	// bucketSteps is how many intervals share a histogram.
	bucketSteps millis
	// isQueried says that the whole range was asked for, so that a series which starts later was not there.
	isQueried bool
	// isDated is false if only the spacing of the samples is known.
	isDated bool

	known    map[string]metric
	counters map[counterKey]*counter
	series   map[string]*series
	ordered  []*series
	extent   span // of the samples
	// bridged has, by model, the gaps over which an increase was spread.
	bridged map[string][]span
	// The replicas that restarted, and those with a counter that fell without a restart.
	restarted, erratic map[string]bool
	unaddressed        bool // some series does not say which server it is from
	unselected         int
}

func newTally(s scope) *tally {
	return &tally{
		scope: s, bucketSteps: 1, isDated: true, extent: span{latest, earliest}, known: knownMetrics(),
		counters: map[counterKey]*counter{}, series: map[string]*series{},
		bridged: map[string][]span{}, restarted: map[string]bool{}, erratic: map[string]bool{},
	}
}

// add counts samples of a series, which it may reorder. Those in a stretch that was already counted are ignored.
func (t *tally) add(l labels, samples []sample) error {
	m, ok := t.known[l[nameLabel]]
	samples = inOrder(samples)
	if !ok || len(samples) == 0 {
		return nil
	}
	if !t.selector.matches(l) {
		t.unselected++
		return nil
	}
	s, err := t.find(m, l)
	if err != nil {
		return err
	}
	whole := span{samples[0].at, samples[len(samples)-1].at}
	if scraper := l.text(l.isOfScraper); scraper != s.scraper && len(s.pieces) > 0 && whole.within(s.extent()).length() > 0 {
		return fmt.Errorf("the server {%s} is scraped twice, as {%s} and {%s}, and would count twice: choose one in selector", s.replica, s.scraper, scraper)
	}
	if i := slices.IndexFunc(samples, func(p sample) bool { return p.value < 0 || math.IsInf(p.value, 0) }); i >= 0 {
		return fmt.Errorf("%s is %g at %s, which no counter can be", l[nameLabel], samples[i].value, samples[i].at)
	}
	s.spacing = cmp.Or(s.spacing, usualSpacing(samples))
	if err := t.extend(whole, s.spacing); err != nil {
		return err
	}
	for _, counted := range s.piecesWithin(whole) {
		t.addPiece(s, samples[:countBefore(samples, counted.first.at+1)])
		samples = samples[countBefore(samples, max(counted.last.at, counted.first.at+1)):]
	}
	t.addPiece(s, samples)
	return nil
}

// piecesWithin returns a copy of those that overlap or touch a span.
func (s *series) piecesWithin(over span) []piece {
	first := sort.Search(len(s.pieces), func(i int) bool { return s.pieces[i].last.at >= over.from })
	end := sort.Search(len(s.pieces), func(i int) bool { return s.pieces[i].first.at > over.to })
	return slices.Clone(s.pieces[first:end])
}

func countBefore(samples []sample, at millis) int {
	n, _ := slices.BinarySearchFunc(samples, at, func(p sample, at millis) int { return cmp.Compare(p.at, at) })
	return n
}

// inOrder sorts samples, and drops repeated times and the NaN that marks a series as stale.
func inOrder(samples []sample) []sample {
	clean := true
	for i, p := range samples {
		clean = clean && !math.IsNaN(p.value) && (i == 0 || samples[i-1].at < p.at)
	}
	if clean {
		return samples
	}
	samples = slices.DeleteFunc(samples, func(p sample) bool { return math.IsNaN(p.value) })
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.at, b.at) })
	return slices.CompactFunc(samples, func(a, b sample) bool { return a.at == b.at })
}

// usualSpacing returns the median time between the first samples, or 0 for a lone one.
func usualSpacing(samples []sample) millis {
	const enough = 32
	var gaps []millis
	for i := 1; i < min(len(samples), enough); i++ {
		gaps = append(gaps, samples[i].at-samples[i-1].at)
	}
	if len(gaps) == 0 {
		return 0
	}
	slices.Sort(gaps)
	return gaps[(len(gaps)-1)/2]
}

func (t *tally) find(m metric, l labels) (*series, error) {
	identity := l.text(func(name string) bool { return !l.isOfScraper(name) })
	if s := t.series[identity]; s != nil {
		return s, nil
	}
	if len(t.series) == MaxSeries {
		return nil, errTooManySeries
	}
	key := counterKey{model: l["model_name"], metric: m}
	if m.isBucket {
		var err error
		key.edge, err = strconv.ParseFloat(l[edgeLabel], 64)
		if err != nil || !(key.edge >= 0) {
			return nil, fmt.Errorf("%s has le=%q, which is no edge of a bucket", l[nameLabel], l[edgeLabel])
		}
	}
	if t.counters[key] == nil {
		t.counters[key] = &counter{}
	}
	if len(t.counters) > MaxCounters {
		return nil, fmt.Errorf("the models have over %d metrics and buckets together, which is the limit: choose fewer models in selector", MaxCounters)
	}
	s := &series{counter: t.counters[key], key: key, replica: l.replica(), scraper: l.text(l.isOfScraper)}
	s.counter.series = append(s.counter.series, s)
	t.series[identity], t.ordered = s, append(t.ordered, s)
	t.unaddressed = t.unaddressed || !l.hasAddress()
	return s, nil
}

// extend makes room for samples over a span. The first that have a spacing fix the grid.
func (t *tally) extend(over span, spacing millis) error {
	t.extent = t.extent.including(over)
	if t.grid.step == 0 && spacing > 0 {
		const second = 1000
		t.grid = grid{t.extent.from, cmp.Or(t.step, max(1, (spacing+second/2)/second)*second)}
		if t.from != earliest {
			t.grid.origin = t.from
		}
	}
	if t.grid.step == 0 {
		return nil
	}
	wanted := t.extent.within(t.span)
	if sums := int64(wanted.length()/t.grid.step/t.bucketSteps) * int64(len(t.counters)); sums > MaxSums {
		return fmt.Errorf("these metrics need over %d sums, which is the limit: raise step_s, or choose fewer models in selector", MaxSums)
	}
	return checkIntervals(wanted, t.grid.step)
}

func (s *series) extent() span { return span{s.pieces[0].first.at, s.pieces[len(s.pieces)-1].last.at} }

func (t *tally) addPiece(s *series, samples []sample) {
	if len(samples) == 0 {
		return
	}
	for i := 1; i < len(samples); i++ {
		t.addIncrease(s, samples[i-1], samples[i])
	}
	added := piece{samples[0], samples[len(samples)-1]}
	place, isRepeat := slices.BinarySearchFunc(s.pieces, added, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.first.at, b.first.at), cmp.Compare(a.last.at, b.last.at))
	})
	if !isRepeat {
		s.pieces = slices.Insert(s.pieces, place, added)
	}
}

// addIncrease counts what happened between two successive samples.
func (t *tally) addIncrease(s *series, before, after sample) {
	over, increase := span{before.at, after.at}, after.value-before.value
	isGap := float64(over.length()) > gapSpacings*float64(max(s.spacing, t.grid.step))
	switch {
	case increase >= 0:
		s.peak = max(s.peak, increase/float64(over.length()))
		if isGap && !s.key.isBucket {
			t.bridged[s.key.model] = append(t.bridged[s.key.model], over)
		}
	case s.peak > 0 && after.value > float64(plausibleSurge*s.peak*float64(over.length()))+plausibleSlack:
		t.erratic[s.replica] = true
		return
	default:
		t.restarted[s.replica], increase = true, after.value
		if isGap { // it was down, and is seen as soon as it is back
			over.from = after.at - max(s.spacing, t.grid.step)
		}
	}
	t.count(s, increase, over)
}

func (t *tally) count(s *series, increase float64, over span) {
	wanted := over.within(t.span)
	if wanted.length() <= 0 {
		return
	}
	if wanted != over {
		increase *= float64(wanted.length()) / float64(over.length())
	}
	if s.counter.increases == nil {
		s.counter.increases = t.newAmounts(s.key.metric)
	}
	s.counter.increases.spread(increase, wanted)
	s.total += increase
	if last := len(s.known) - 1; last >= 0 && s.known[last].to == wanted.from {
		s.known[last].to = wanted.to
	} else {
		s.known = append(s.known, wanted)
	}
}

func (t *tally) newAmounts(m metric) *amounts {
	if m.isBucket {
		return newAmounts(grid{t.grid.origin, t.grid.step * t.bucketSteps})
	}
	return newAmounts(t.grid)
}
