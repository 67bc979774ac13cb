package sim

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"
)

// Policy names an autoscaler.
type Policy string

// The autoscalers.
const (
	// HPA is Kubernetes' HorizontalPodAutoscaler, with KEDA to take it to and from no replicas.
	HPA Policy = "hpa"
	// Knative is Knative's pod autoscaler.
	Knative Policy = "knative"
	// Scheduled follows a timetable.
	Scheduled Policy = "schedule"
)

// Metric names what an autoscaler watches.
type Metric string

// The metrics.
const (
	// Concurrency counts the requests that run or wait.
	Concurrency Metric = "concurrency"
	Waiting     Metric = "waiting"
	// KVUsage is the share of a replica's KV cache that requests hold.
	KVUsage Metric = "kv_usage"
)

// Autoscale changes the size of the main pool during a simulation.
type Autoscale struct {
	Policy Policy
	Metric Metric
	// Target is the metric that each replica should have.
	Target   float64
	Min, Max int
	// Startup runs from the decision to add a replica until it serves.
	Startup time.Duration
	// Schedule is in order of time, and repeats with the Period. The simulation starts at Phase within it.
	Schedule      []ScheduleStep
	Period, Phase time.Duration
}

// ScheduleStep asks for a number of replicas from a time within the period until the next step.
type ScheduleStep struct {
	From     time.Duration
	Replicas int
}

func (a *Autoscale) check() error {
	switch {
	case a.Max < 1 || a.Max > MaxReplicas || a.Min < 0:
		return fmt.Errorf("an autoscaled pool must have up to %d replicas", MaxReplicas)
	case a.Min > a.Max:
		return fmt.Errorf("min_replicas (%d) is above max_replicas (%d)", a.Min, a.Max)
	case a.Startup < 0:
		return errors.New("startup_s is negative")
	case a.Policy == Scheduled:
		return a.checkSchedule()
	case a.Policy != HPA && a.Policy != Knative:
		return fmt.Errorf("unknown autoscaling policy %q", a.Policy)
	case a.Policy == Knative && a.Metric != Concurrency:
		return fmt.Errorf("knative scales on concurrency, not on %s", a.Metric)
	case !(a.Target > 0) && a.Min < a.Max:
		return errors.New("an autoscaler needs a target above 0")
	}
	return nil
}

func (a *Autoscale) checkSchedule() error {
	serves := a.Min > 0
	for i, step := range a.Schedule {
		if step.From < 0 || step.From >= a.Period || i > 0 && step.From <= a.Schedule[i-1].From {
			return fmt.Errorf("the times of a schedule must rise, and be below its period_s of %g", a.Period.Seconds())
		}
		_, end := a.scheduledAt(step.From)
		serves = serves || step.Replicas > 0 && (end-step.From > a.Startup || len(a.Schedule) == 1)
	}
	if !serves || len(a.Schedule) == 0 {
		return errors.New("the schedule never has a replica for long enough to start it")
	}
	return nil
}

// scheduledAt gives the replicas at a time on the schedule's own clock, and when the next step begins.
func (a *Autoscale) scheduledAt(at time.Duration) (replicas int, end time.Duration) {
	within, steps := at%a.Period, len(a.Schedule)
	next := sort.Search(steps, func(i int) bool { return a.Schedule[i].From > within })
	end = at - within + a.Schedule[next%steps].From
	if next == steps {
		end += a.Period
	}
	return a.Schedule[(next+steps-1)%steps].Replicas, end
}

// initial counts the replicas that are serving at time 0, in a pool that was given that many.
func (a *Autoscale) initial(replicas int) int {
	if a.Policy == Scheduled {
		replicas, _ = a.scheduledAt(a.Phase)
	}
	return min(max(replicas, a.Min), a.Max)
}

func (a *Autoscale) newController() controller {
	switch {
	case a.Min == a.Max:
		return pinned{}
	case a.Policy == Knative:
		return &knative{}
	case a.Policy == Scheduled:
		return scheduled{}
	}
	return &hpa{}
}

type pinned struct{}

func (pinned) decide(_ time.Duration, pool *scaler) (int, time.Duration) { return pool.Max, Never }

type scheduled struct{}

func (scheduled) decide(now time.Duration, pool *scaler) (int, time.Duration) {
	replicas, end := pool.scheduledAt(now + pool.Phase)
	return replicas, end - pool.Phase
}

// replicasFor is the fewest replicas that keep a sum within its target for each.
func replicasFor(sum, target float64) int { return int(min(math.Ceil(sum/target), MaxReplicas)) }

// The defaults of Kubernetes and of KEDA.
const (
	hpaPeriod, hpaStabilization = 15 * time.Second, 300 * time.Second
	hpaTolerance                = 0.1
	// A decision adds at most the larger of hpaMostAdded and the replicas that there are.
	hpaMostAdded              = 4
	kedaPolling, kedaCooldown = 30 * time.Second, 300 * time.Second
)

type hpa struct {
	// wishes holds those of the stabilization window, each in the place of its decision's number.
	wishes [hpaStabilization / hpaPeriod]int
	// active is when KEDA last found a request.
	active time.Duration
}

func (h *hpa) decide(now time.Duration, pool *scaler) (int, time.Duration) {
	current, next := pool.wanted, now+hpaPeriod
	if pool.Min == 0 && now%kedaPolling == 0 {
		if pool.sim.inFlight() > 0 {
			h.active = now
		}
		switch {
		case now-h.active >= kedaCooldown:
			clear(h.wishes[:])
			return 0, next
		case current == 0:
			return 1, next
		}
	}
	if current == 0 {
		return 0, next
	}
	wish, sum := current, pool.measure()
	if now > 0 && math.Abs(sum/(pool.Target*float64(current))-1) > hpaTolerance {
		wish = max(replicasFor(sum, pool.Target), 1)
	}
	h.wishes[int(now/hpaPeriod)%len(h.wishes)] = wish
	if wish > current {
		return min(wish, current+max(current, hpaMostAdded)), next
	}
	return min(current, slices.Max(h.wishes[:])), next
}

// The defaults of Knative.
const (
	knativePeriod, knativeStable, knativePanic = 2 * time.Second, 60 * time.Second, 6 * time.Second
	knativeGrace                               = 30 * time.Second
	knativeUtilizationPercent                  = 70
	// It panics when it needs that many times the ready replicas, and a decision multiplies or divides those by at most these.
	knativePanicRatio, knativeMostGrowth, knativeMostShrinkage = 2, 1000, 2
)

type knative struct {
	// residence holds Simulation.residenceSoFar at the decisions of the stable window, each in the place of its number.
	residence [knativeStable/knativePeriod + 1]time.Duration
	// floor is above 0 during a panic, which lasts for a stable window after panicked.
	floor    int
	panicked time.Duration
	// needed is when it last wanted any replica.
	needed time.Duration
}

func (k *knative) sample(at time.Duration) *time.Duration {
	return &k.residence[int(at/knativePeriod)%len(k.residence)]
}

// concurrency is the mean over a window that ends now, or over as much of it as has passed.
func (k *knative) concurrency(now, window time.Duration) float64 {
	window = min(window, now)
	return float64(*k.sample(now)-*k.sample(now - window)) / float64(window)
}

func (k *knative) decide(now time.Duration, pool *scaler) (int, time.Duration) {
	next := now + knativePeriod
	*k.sample(now) = pool.sim.residenceSoFar()
	if now == 0 { // With no history, it starts in a panic so as not to shrink.
		if pool.wanted > 1 {
			k.floor = pool.wanted
		}
		return pool.wanted, next
	}
	ready, target := max(len(pool.serving), 1), pool.Target*knativeUtilizationPercent/100
	limited := func(replicas int) int { return min(max(replicas, ready/knativeMostShrinkage), ready*knativeMostGrowth) }
	wish := limited(replicasFor(k.concurrency(now, knativeStable), target))
	urgent := replicasFor(k.concurrency(now, knativePanic), target)
	switch {
	case urgent >= knativePanicRatio*ready:
		k.panicked, k.floor = now, max(k.floor, 1)
	case now-k.panicked > knativeStable:
		k.floor = 0
	}
	if k.floor > 0 {
		k.floor = max(k.floor, wish, limited(urgent))
		wish = k.floor
	}
	if wish > 0 {
		k.needed = now
	} else if now-k.needed <= knativeGrace {
		wish = min(pool.wanted, 1)
	}
	return wish, next
}
