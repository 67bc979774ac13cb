package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

// scaler is KEDA's ScaledObject, which makes and feeds a HorizontalPodAutoscaler. Its counts include the spares.
type scaler struct {
	Min, Max int
	Target   string
	// Query sums the metric over the replicas, unless there is a Schedule.
	Query    string
	Schedule []window
}

// window asks for replicas between two cron times.
type window struct {
	Start, End string
	Replicas   int
}

// autoscale leaves the fleet at its largest size where no scaler can do what was simulated.
func (k *clusterPlan) autoscale() {
	a, spares, w := k.candidate.Autoscale, k.candidate.SpareReplicas, k.Workloads[0]
	if !k.candidate.Autoscales() || a.Min == a.Max {
		return
	}
	s := &scaler{Min: a.Min + spares, Max: a.Max + spares, Target: strconv.FormatFloat(a.Target, 'f', -1, 64)}
	obstacle := ""
	switch a.Policy {
	case sim.HPA:
		k.scaleOnMetric(s)
	case sim.Knative:
		obstacle = k.scaleWithKnative(s)
	default:
		obstacle = k.scaleOnSchedule(s)
	}
	if obstacle != "" {
		k.gapf("%s, so this file always runs the most replicas, %d, and costs more than the study found.", obstacle, s.Max)
		return
	}
	w.Replicas = k.initialReplicas(s)
	if a.Policy != sim.Knative {
		k.Scaler = s
	}
}

func (k *clusterPlan) initialReplicas(s *scaler) int {
	return min(max(k.candidate.Main.Replicas+k.candidate.SpareReplicas, s.Min), s.Max)
}

func (k *clusterPlan) scaleOnMetric(s *scaler) {
	a := k.candidate.Autoscale
	names := map[catalog.Engine]struct{ running, waiting, cache string }{
		catalog.VLLM:   {"vllm:num_requests_running", "vllm:num_requests_waiting", "vllm:kv_cache_usage_perc"},
		catalog.SGLang: {"sglang:num_running_reqs", "sglang:num_queue_reqs", "sglang:token_usage"},
		catalog.TRTLLM: {"trtllm_num_requests_running", "trtllm_num_requests_waiting", "trtllm_kv_cache_utilization"},
	}[k.candidate.Engine]
	// Prometheus sees every namespace, so the query must name one, and the fleet must go there.
	k.Namespace = cmp.Or(k.Namespace, "default")
	k.needf("The autoscaler counts the pods of the namespace %s, so the file puts the fleet there. The option namespace of export names another.", k.Namespace)
	pods := fmt.Sprintf(`{namespace=%q,pod=~"%s-.*"}`, k.Namespace, k.Workloads[0].Name)
	switch a.Metric {
	case sim.Waiting:
		s.Query = "sum(" + names.waiting + pods + ")"
	case sim.KVUsage: // A replica has a series for each data-parallel rank.
		s.Query = "sum(avg by (pod) (" + names.cache + pods + "))"
	default:
		s.Query = "sum(" + names.running + pods + ") + sum(" + names.waiting + pods + ")"
	}
	if spares := k.candidate.SpareReplicas; spares > 0 {
		s.Query += fmt.Sprintf(" + %d * %s", spares, s.Target)
	}
	if s.Min == 0 {
		s.Min = 1
		k.gapf("With no replica, nothing here would hold a request or report it, so the fleet keeps one. To scale to none, use the policy knative or KEDA's HTTP add-on.")
	}
	k.PrometheusURL = cmp.Or(k.PrometheusURL, "http://prometheus-server.monitoring.svc")
	k.needf("The cluster needs KEDA, and a Prometheus at prometheus_url that scrapes the replicas at least every 15 s and labels them by namespace and pod.")
}

func (k *clusterPlan) scaleWithKnative(s *scaler) (obstacle string) {
	w := k.Workloads[0]
	if len(w.Pods) > 1 {
		return "Knative cannot run a replica that spans nodes"
	}
	w.APIVersion, w.Kind, w.Pods[0].Knative = "serving.knative.dev/v1", "Service", true
	maps.Copy(w.Pods[0].Annotations, map[string]string{
		"autoscaling.knative.dev/metric":        "concurrency",
		"autoscaling.knative.dev/target":        s.Target,
		"autoscaling.knative.dev/min-scale":     strconv.Itoa(s.Min),
		"autoscaling.knative.dev/max-scale":     strconv.Itoa(s.Max),
		"autoscaling.knative.dev/initial-scale": strconv.Itoa(k.initialReplicas(s)),
		"serving.knative.dev/progress-deadline": strconv.Itoa(startupS) + "s",
	})
	k.needf("The cluster needs Knative Serving 1.15 or later, with kubernetes.podspec-nodeselector enabled if you set node_selector. Knative ends a request after 600 s.")
	if k.candidate.Autoscale.Max > 1 {
		k.gapf("Knative spreads requests by its own rule, not by the simulated %s routing.", k.candidate.Router)
	}
	if k.candidate.SpareReplicas > 0 {
		k.gapf("Knative cannot keep spares above what it wants, so they only raise its fewest and most replicas.")
	}
	return ""
}

func (k *clusterPlan) scaleOnSchedule(s *scaler) (obstacle string) {
	const day = 24 * time.Hour
	a := k.candidate.Autoscale
	steps, _ := a.Steps() // The row has parsed.
	period := time.Duration(a.PeriodS * float64(time.Second))
	if !slices.Contains([]time.Duration{time.Hour, day, 7 * day}, period) ||
		slices.ContainsFunc(steps, func(step sim.ScheduleStep) bool { return step.From%time.Minute != 0 }) {
		return "A cron schedule has whole minutes and repeats every hour, day or week, and this one does not"
	}
	cron := func(at time.Duration) string {
		hour, weekday := "*", "*"
		if period >= day {
			hour = fmt.Sprint(int(at % day / time.Hour))
		}
		if period > day {
			weekday = fmt.Sprint(int(at/day+1) % 7)
		}
		return fmt.Sprintf("%d %s * * %s", at%time.Hour/time.Minute, hour, weekday)
	}
	for i, step := range steps {
		replicas := min(max(step.Replicas, a.Min), a.Max) + k.candidate.SpareReplicas
		if len(steps) == 1 { // KEDA wants a window that ends.
			s.Min, s.Max = replicas, replicas
			s.Schedule = append(s.Schedule, window{cron(0), cron(time.Minute), replicas})
		} else if replicas > 0 {
			s.Schedule = append(s.Schedule, window{cron(step.From), cron(steps[(i+1)%len(steps)].From), replicas})
		}
	}
	k.needf("The cluster needs KEDA. The schedule takes the trace's time 0 to be midnight UTC, on a Monday if it is weekly: change the times if it is not.")
	return ""
}
