package predict

import (
	"cmp"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
)

// A schedule that is searched has scheduleSlots steps in its period, each sized for the busiest of its slotBins parts.
const scheduleSlots, slotBins = 24, 12

// slotLoads gives the load in each slot as a share of the highest. One that the trace never reaches is taken to have that.
func slotLoads(t *Trace, periodS float64) (loads [scheduleSlots]float64) {
	// An output token takes about as much of a replica as this many prompt tokens.
	const outputWeight = 5
	binS := periodS / scheduleSlots / slotBins
	slotOf := func(bin float64) int {
		return int(math.Mod(math.Mod(math.Floor(bin/slotBins), scheduleSlots)+scheduleSlots, scheduleSlots))
	}
	bin, load := math.NaN(), 0.0
	for i, at := range t.arrivals {
		if own := math.Floor(at / binS); own != bin {
			bin, load = own, 0
		}
		load += float64(t.input[i] + outputWeight*t.output[i])
		loads[slotOf(bin)] = max(loads[slotOf(bin)], load)
	}
	peak, covered := slices.Max(loads[:]), workload.Duration(t.Table) >= periodS
	for slot, load := range loads {
		loads[slot] = 1
		if peak > 0 && (load > 0 || covered) {
			loads[slot] = load / peak
		}
	}
	return loads
}

// schedules lists timetables that follow the trace's load with more and more room, up to the one that always has the most replicas.
func schedules(t *Trace, a fleet.Autoscale, fixed int) (texts []string) {
	const leastRoom, mostRoom, roomStep = 0.7, 16, 1.04
	loads := slotLoads(t, a.PeriodS)
	for room := leastRoom; room < mostRoom; room *= roomStep {
		var sizes [scheduleSlots]int
		for slot, load := range loads {
			sizes[slot] = min(max(int(math.Ceil(room*load*float64(fixed))), a.Min, 1), a.Max)
		}
		texts = append(texts, fleet.ScheduleText(timetable(sizes[:], a)))
	}
	return slices.Compact(append(texts, fleet.ScheduleText([]sim.ScheduleStep{{Replicas: a.Max}})))
}

// timetable asks for each slot's replicas early enough for them to be serving when it begins, in whole minutes if it is long enough.
func timetable(sizes []int, a fleet.Autoscale) (steps []sim.ScheduleStep) {
	slotS := a.PeriodS / float64(len(sizes))
	lead := min(60*math.Ceil(a.StartupS/60), slotS/2)
	for slot, size := range sizes {
		from, before := float64(float64(slot)*slotS), sizes[(slot+len(sizes)-1)%len(sizes)]
		if size > before {
			from = math.Mod(from-lead+a.PeriodS, a.PeriodS)
		}
		if size != before {
			steps = append(steps, sim.ScheduleStep{From: metrics.FromSeconds(from), Replicas: size})
		}
	}
	if steps == nil {
		return []sim.ScheduleStep{{Replicas: sizes[0]}}
	}
	slices.SortFunc(steps, func(a, b sim.ScheduleStep) int { return cmp.Compare(a.From, b.From) })
	return steps
}
