package fleet

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

// AutoscaleColumn has a config's policy. In a spec it is a mapping, whose keys fill several columns.
const AutoscaleColumn = "autoscale"

const (
	// NoAutoscale is the policy of a fleet of fixed size.
	NoAutoscale sim.Policy = "none"
	// OpenMin is the Autoscale.Min that is left to a search.
	OpenMin = -1

	autoColumn = "autoscale_auto"
	dayS       = 24 * 3600
	yearS      = 366 * dayS
)

// Autoscale is how the number of a candidate's replicas follows its load. A Target or Max of 0, a Min of
// OpenMin and an empty Schedule are left to a search.
type Autoscale struct {
	Policy sim.Policy
	Metric sim.Metric
	// Target is the metric for each replica. Knative aims at 70% of it.
	Target   float64
	Min, Max int
	StartupS float64
	// Schedule is steps such as "0:2 28800:8", each a time within PeriodS and a number of replicas.
	Schedule string
	PeriodS  float64
	// auto lists the keys that were given as auto.
	auto string
}

// Autoscales reports whether the size of its main pool can change.
func (c *Candidate) Autoscales() bool { return c.Autoscale.Policy != NoAutoscale }

func (c *Candidate) watchesMetric() bool   { return c.Autoscales() && !c.followsSchedule() }
func (c *Candidate) followsSchedule() bool { return c.Autoscale.Policy == sim.Scheduled }

// Open lists the keys of its autoscale that a search must fill in before it can be simulated or deployed.
func (c *Candidate) Open() (keys []string) {
	a := &c.Autoscale
	if !c.Autoscales() {
		return nil
	}
	if c.followsSchedule() && a.Schedule == "" {
		keys = append(keys, "schedule")
	}
	if c.watchesMetric() && a.Target == 0 && (a.Min != a.Max || a.Max == 0) {
		keys = append(keys, "target")
	}
	if a.Min == OpenMin {
		keys = append(keys, "min_replicas")
	}
	if a.Max == 0 {
		keys = append(keys, "max_replicas")
	}
	return keys
}

// With returns the candidate with another autoscale, all of it given, and that many replicas at the start.
func (c Candidate) With(a Autoscale, replicas int) *Candidate {
	a.auto = ""
	c.Autoscale, c.Main.Replicas = a, replicas
	return &c
}

// Fixed returns the candidate as a fleet of that many replicas.
func (c Candidate) Fixed(replicas int) *Candidate {
	return c.With(Autoscale{Policy: NoAutoscale}, replicas)
}

func autoscaleSettings() []Setting {
	shown := func(applies func(*Candidate) bool, known func(*Autoscale) bool) func(*Candidate) bool {
		return func(c *Candidate) bool { return applies(c) && known(&c.Autoscale) }
	}
	list := []Setting{
		{
			Column: AutoscaleColumn, Key: "policy", word: "autoscale=",
			binding: choice(func(s scope) *sim.Policy { return &s.Autoscale.Policy }, []sim.Policy{sim.HPA, sim.Knative, sim.Scheduled, NoAutoscale}, fixed(NoAutoscale)),
			Doc:     "`hpa` (the default) is Kubernetes' autoscaler, which KEDA drives too, and `knative` is Knative's. `schedule` follows a timetable, and `none` is a fixed fleet.",
		},
		{
			Column: autoColumn, word: "auto=",
			binding: choice(func(s scope) *string { return &s.Autoscale.auto }, nil, fixed("")),
			Doc:     "The keys of autoscale that were given as auto.",
		},
		{
			Column: "autoscale_metric", Key: "metric", matters: (*Candidate).watchesMetric,
			binding: choice(func(s scope) *sim.Metric { return &s.Autoscale.Metric }, []sim.Metric{sim.Concurrency, sim.Waiting, sim.KVUsage}, defaultMetric),
			Doc:     "What the autoscaler watches on each replica. `concurrency` (the default) is the running and waiting requests, `waiting` is the queue, and `kv_usage` is the share of the KV cache in use.",
		},
		{
			Column: "autoscale_target", Key: "target", Searchable: true, word: "target=",
			matters: shown((*Candidate).watchesMetric, func(a *Autoscale) bool { return a.Target > 0 }),
			binding: number(func(s scope) *float64 { return &s.Autoscale.Target }, 0.0001, 1e6, defaultTarget),
			Doc:     "The value of the metric that each replica should have. `knative` aims at 70% of it. The default is 100 with `knative`, and otherwise `auto`.",
		},
		{
			Column: "schedule", Key: "schedule", Searchable: true, word: "schedule=",
			binding: choice(func(s scope) *string { return &s.Autoscale.Schedule }, nil, fixed("")),
			Doc:     "The timetable of the policy `schedule`, as a list of steps in order of time. The default is `auto`.",
		},
		{
			Column: "schedule_period_s", Key: "period_s", word: "period=", matters: (*Candidate).followsSchedule,
			binding: number(func(s scope) *float64 { return &s.Autoscale.PeriodS }, 1, yearS, defaultPeriod),
			Doc:     "The time after which a schedule repeats. The default is a day.",
		},
		{
			Column: "min_replicas", Key: "min_replicas", Searchable: true, word: "min=",
			matters: shown((*Candidate).Autoscales, func(a *Autoscale) bool { return a.Min != OpenMin }),
			binding: whole(func(s scope) *int { return &s.Autoscale.Min }, 0, sim.MaxReplicas, defaultMin),
			Doc:     "The fewest replicas. The default is `auto` if `target` is. Otherwise it is 1 with `hpa`, and 0 with the other policies.",
		},
		{
			Column: "max_replicas", Key: "max_replicas", Searchable: true, word: "max=",
			matters: shown((*Candidate).Autoscales, func(a *Autoscale) bool { return a.Max > 0 }),
			binding: whole(func(s scope) *int { return &s.Autoscale.Max }, 1, sim.MaxReplicas, defaultMax),
			Doc:     "The most replicas. The default is the most that a given schedule asks for, and otherwise `auto`.",
		},
		{
			Column: "startup_s", Key: "startup_s", word: "startup=", matters: (*Candidate).Autoscales,
			binding: number(func(s scope) *float64 { return &s.Autoscale.StartupS }, 0, dayS, defaultStartup),
			Doc:     "The time from asking for a replica until it serves. The default is 60 s plus 1.2 s for each billion parameters, as on a node that has the image and the weights.",
		},
	}
	for i := range list {
		list[i].Role = Scaling
	}
	return list
}

func (a *Autoscale) isAuto(key string) bool { return slices.Contains(strings.Split(a.auto, ","), key) }

func defaultMetric(s scope) sim.Metric {
	if s.watchesMetric() {
		return sim.Concurrency
	}
	return ""
}

func defaultTarget(s scope) float64 {
	if s.Autoscale.Policy == sim.Knative && !s.Autoscale.isAuto("target") {
		return 100
	}
	return 0
}

func defaultPeriod(s scope) float64 {
	if s.followsSchedule() {
		return dayS
	}
	return 0
}

func defaultMin(s scope) int {
	switch a := &s.Autoscale; {
	case a.isAuto("min_replicas") || s.watchesMetric() && a.Target == 0:
		return OpenMin
	case a.Policy == sim.HPA:
		return 1
	}
	return 0
}

func defaultMax(s scope) (most int) {
	steps, _ := s.Autoscale.Steps() // checkAutoscale reports any error.
	for _, step := range steps {
		most = max(most, step.Replicas, s.Autoscale.Min)
	}
	return most
}

// defaultStartup follows the logs of 50 starts of vLLM on H100s: a median of 64 s, and 100 to 180 s for 70B models.
func defaultStartup(s scope) float64 {
	if !s.Autoscales() {
		return 0
	}
	return 60 + math.Round(1.2e-9*float64(s.Model.parameters))
}

// checkAutoscale refuses settings that its policy would ignore or cannot follow.
func (c *Candidate) checkAutoscale() error {
	a := &c.Autoscale
	switch {
	case !c.Autoscales() && *a != Autoscale{Policy: NoAutoscale}:
		return errors.New("the settings of an autoscaler need a policy other than none")
	case !c.followsSchedule() && (a.Schedule != "" || a.PeriodS != 0):
		return errors.New("schedule and period_s need the policy schedule")
	case c.followsSchedule() && (a.Metric != "" || a.Target != 0):
		return errors.New("the policy schedule has no metric and no target")
	case a.Policy == sim.Knative && a.Metric != sim.Concurrency:
		return fmt.Errorf("knative scales on concurrency, not on %s", a.Metric)
	case a.Metric == sim.KVUsage && a.Target >= 1:
		return fmt.Errorf("the target for kv_usage is a share of the cache below 1, not %g", a.Target)
	case a.Max > 0 && a.Min > a.Max:
		return fmt.Errorf("min_replicas (%d) is above max_replicas (%d)", a.Min, a.Max)
	}
	_, err := a.Steps()
	return err
}

// Steps reads the schedule.
func (a *Autoscale) Steps() (steps []sim.ScheduleStep, err error) {
	earlier := -1.0
	for step := range strings.FieldsSeq(a.Schedule) {
		from, count, _ := strings.Cut(step, ":")
		fromS, badTime := strconv.ParseFloat(from, 64)
		replicas, badCount := strconv.Atoi(count)
		switch {
		case badTime != nil || badCount != nil || !(fromS >= 0) || replicas < 0 || replicas > sim.MaxReplicas:
			return nil, fmt.Errorf("a step of a schedule is seconds and replicas, as in 3600:4, not %q", step)
		case fromS <= earlier:
			return nil, fmt.Errorf("the steps of a schedule must be in order of time, but from_s %g follows %g", fromS, earlier)
		case fromS >= a.PeriodS:
			return nil, fmt.Errorf("the schedule has a step at from_s %g, but it repeats after %g s; set period_s", fromS, a.PeriodS)
		}
		steps, earlier = append(steps, sim.ScheduleStep{From: metrics.FromSeconds(fromS), Replicas: replicas}), fromS
	}
	return steps, nil
}

// ScheduleText is the inverse of Autoscale.Steps.
func ScheduleText(steps []sim.ScheduleStep) string {
	words := make([]string, len(steps))
	for i, step := range steps {
		words[i] = strconv.FormatFloat(step.From.Seconds(), 'f', -1, 64) + ":" + strconv.Itoa(step.Replicas)
	}
	return strings.Join(words, " ")
}

// autoscaler is nil for a fixed fleet. Its schedule starts with the simulation.
func (c *Candidate) autoscaler() (*sim.Autoscale, error) {
	if !c.Autoscales() {
		return nil, nil
	}
	if open := c.Open(); open != nil {
		return nil, fmt.Errorf("its autoscale leaves %s to a search, which `simulate` makes when it has an slo", strings.Join(open, " and "))
	}
	a := &c.Autoscale
	steps, err := a.Steps()
	return &sim.Autoscale{
		Policy: a.Policy, Metric: a.Metric, Target: a.Target, Min: a.Min, Max: a.Max,
		Startup: metrics.FromSeconds(a.StartupS), Schedule: steps, Period: metrics.FromSeconds(a.PeriodS),
	}, err
}
