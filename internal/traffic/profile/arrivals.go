package profile

import (
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// requestsPerSlot is the least mean count in a slot, so that a short trace's rate is not mere noise.
const requestsPerSlot = 4

// Arrivals describes when requests come.
type Arrivals struct {
	DurationS, Rate float64
	// GapCV is the standard deviation of the gaps over their mean: 1 for Poisson arrivals, more in bursts.
	GapCV float64
	// Peaks has the busiest second, minute and hour, if the trace is at least twice as long.
	Peaks []Peak
	// Rates has the requests per second in each slot of SlotS seconds.
	Rates []float64
	SlotS float64
	// Reuse has each slot's prefix reuse, NaN in one without requests. It is nil without blocks.
	Reuse []float64

	start float64
}

// Peak is the highest rate over any window of one length.
type Peak struct {
	Window string
	Rate   float64
}

func arrivalsOf(times []float64, slots int) *Arrivals {
	if !slices.IsSorted(times) {
		times = slices.Sorted(slices.Values(times))
	}
	n := len(times)
	a := &Arrivals{start: times[0], DurationS: times[n-1] - times[0], Rates: make([]float64, max(1, min(slots, n/requestsPerSlot)))}
	a.Rate, a.SlotS = float64(n)/a.DurationS, a.DurationS/float64(len(a.Rates))
	meanGap, squares := a.DurationS/float64(n-1), 0.0
	for i, at := range times {
		a.Rates[a.slot(at)]++
		if i > 0 {
			deviation := at - times[i-1] - meanGap
			squares += float64(deviation * deviation)
		}
	}
	a.GapCV = math.Sqrt(squares/float64(n-1)) / meanGap
	for slot := range a.Rates {
		a.Rates[slot] /= a.SlotS
	}
	for _, window := range []struct {
		name    string
		seconds float64
	}{{"second", 1}, {"minute", 60}, {"hour", 3600}} {
		if a.DurationS >= 2*window.seconds {
			a.Peaks = append(a.Peaks, Peak{window.name, float64(busiest(times, window.seconds)) / window.seconds})
		}
	}
	return a
}

func (a *Arrivals) slot(at float64) int {
	return max(0, min(len(a.Rates)-1, int((at-a.start)/a.SlotS)))
}

// busiest returns the most of the sorted times that any half-open window holds.
func busiest(times []float64, windowS float64) int {
	most := 0
	for last, at := range times {
		if at-times[last-most] < windowS {
			most++
		}
	}
	return most
}

func (a *Arrivals) addReuse(times, hits []float64, prompts *table.Column) {
	if hits == nil {
		return
	}
	a.Reuse = make([]float64, len(a.Rates))
	tokens := make([]float64, len(a.Rates))
	for row, at := range times {
		a.Reuse[a.slot(at)] += hits[row]
		tokens[a.slot(at)] += prompts.Number(row)
	}
	for slot := range a.Reuse {
		a.Reuse[slot] /= tokens[slot]
	}
}
