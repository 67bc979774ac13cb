package serve

import (
	"io"
	"math"
	"sort"
	"strconv"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

// ended is what vLLM's metrics take from a completed request. Times are in seconds.
type ended struct{ input, output, cached, ttft, decode float64 }

// instrument is one of vLLM's metrics: a histogram if it has edges, and otherwise a counter.
type instrument struct {
	name, help string
	edges      []float64
	// observe returns a value, and how many times it was seen.
	observe func(ended) (value, times float64)
}

// instruments has the names and edges of vLLM's v1/metrics/loggers.py.
func instruments(maxModelLen int) []instrument {
	var lengths []float64
	for decade := 1; decade <= maxModelLen; decade *= 10 {
		for _, digit := range []int{1, 2, 5} {
			if digit*decade <= maxModelLen {
				lengths = append(lengths, float64(digit*decade))
			}
		}
	}
	firstToken := []float64{0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80, 160, 640, 2560}
	perToken := []float64{0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80}
	whole := []float64{0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960, 1920, 7680}
	input := func(r ended) (float64, float64) { return r.input, 1 }
	output := func(r ended) (float64, float64) { return r.output, 1 }
	tpot := func(r ended) float64 { return r.decode / max(1, r.output-1) }
	return []instrument{
		{"request_success_total", "Completed requests.", nil, func(ended) (float64, float64) { return 1, 1 }},
		{"prompt_tokens_total", "Prompt tokens of completed requests.", nil, input},
		{"generation_tokens_total", "Output tokens of completed requests.", nil, output},
		{"prefix_cache_queries_total", "Prompt tokens looked up in the prefix cache.", nil, input},
		{"prefix_cache_hits_total", "Prompt tokens found in the prefix cache.", nil, func(r ended) (float64, float64) { return r.cached, 1 }},
		{"request_prompt_tokens", "Lengths of prompts.", lengths, input},
		{"request_generation_tokens", "Lengths of replies.", lengths, output},
		{"time_to_first_token_seconds", "Times to the first token.", firstToken, func(r ended) (float64, float64) { return r.ttft, 1 }},
		{"request_time_per_output_token_seconds", "Mean times between the tokens of a reply.", perToken, func(r ended) (float64, float64) { return tpot(r), 1 }},
		{"inter_token_latency_seconds", "Times between tokens, each as its reply's mean.", perToken, func(r ended) (float64, float64) { return tpot(r), r.output - 1 }},
		{"e2e_request_latency_seconds", "Times to the last token.", whole, func(r ended) (float64, float64) { return r.ttft + r.decode, 1 }},
	}
}

// reading is the state of an instrument. buckets has a count for each edge, and one for above them.
type reading struct {
	sum     float64
	buckets []uint64
}

// meter keeps the metrics of each replica. The engine's lock guards it.
type meter struct {
	instruments []instrument
	replicas    [][]reading
}

func newMeter(config sim.Config) *meter {
	m := &meter{instruments: instruments(config.MaxModelLen)}
	m.of(config.Main.Replicas - 1)
	return m
}

// of returns a replica's readings, and starts those of any up to it.
func (m *meter) of(replica int) []reading {
	for len(m.replicas) <= replica {
		readings := make([]reading, len(m.instruments))
		for i, in := range m.instruments {
			readings[i].buckets = make([]uint64, len(in.edges)+1)
		}
		m.replicas = append(m.replicas, readings)
	}
	return m.replicas[replica]
}

func (m *meter) record(request sim.Request, o sim.Outcome) {
	r := ended{
		input: float64(request.InputTokens), output: float64(request.OutputTokens), cached: float64(o.CachedTokens),
		ttft: (o.FirstToken - o.Due).Seconds(), decode: (o.End - o.FirstToken).Seconds(),
	}
	readings := m.of(int(o.PrefillReplica))
	for i, in := range m.instruments {
		value, times := in.observe(r)
		readings[i].sum += float64(value * times)
		readings[i].buckets[sort.SearchFloat64s(in.edges, value)] += uint64(times)
	}
}

// families returns a copy of the readings. Each replica is an engine, as each data-parallel rank is in vLLM.
func (m *meter) families(model string, running, waiting int) []*dto.MetricFamily {
	label := func(name, value string) *dto.LabelPair { return &dto.LabelPair{Name: &name, Value: &value} }
	gauge := func(name, help string, value int) *dto.MetricFamily {
		metric := &dto.Metric{Label: []*dto.LabelPair{label("model_name", model)}, Gauge: &dto.Gauge{Value: new(float64(value))}}
		return &dto.MetricFamily{Name: new("vllm:" + name), Help: &help, Type: dto.MetricType_GAUGE.Enum(), Metric: []*dto.Metric{metric}}
	}
	families := []*dto.MetricFamily{
		gauge("num_requests_running", "Requests that have had their first token.", running),
		gauge("num_requests_waiting", "Requests that have not.", waiting),
	}
	for i, in := range m.instruments {
		family := &dto.MetricFamily{Name: new("vllm:" + in.name), Help: &in.help, Type: dto.MetricType_COUNTER.Enum()}
		for replica, readings := range m.replicas {
			metric := &dto.Metric{Label: []*dto.LabelPair{label("engine", strconv.Itoa(replica)), label("model_name", model)}}
			if in.name == "request_success_total" {
				metric.Label = append(metric.Label, label("finished_reason", "length"))
			}
			if in.edges == nil {
				metric.Counter = &dto.Counter{Value: new(readings[i].sum)}
			} else {
				family.Type, metric.Histogram = dto.MetricType_HISTOGRAM.Enum(), readings[i].histogram(in.edges)
			}
			family.Metric = append(family.Metric, metric)
		}
		families = append(families, family)
	}
	return families
}

func (r reading) histogram(edges []float64) *dto.Histogram {
	h, count := &dto.Histogram{SampleSum: new(r.sum)}, uint64(0)
	for i, inBucket := range r.buckets {
		edge := math.Inf(1)
		if i < len(edges) {
			edge = edges[i]
		}
		count += inBucket
		h.Bucket = append(h.Bucket, &dto.Bucket{UpperBound: &edge, CumulativeCount: new(count)})
	}
	h.SampleCount = &count
	return h
}

// writeMetrics writes Prometheus's text format.
func (e *engine) writeMetrics(w io.Writer, model string) error {
	e.mu.Lock()
	e.catchUp()
	running := 0
	for _, r := range e.replies {
		if r.started {
			running++
		}
	}
	families := e.meter.families(model, running, len(e.replies)-running)
	e.mu.Unlock()
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}
