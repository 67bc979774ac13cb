// Package telemetry turns the metrics of vLLM and SGLang into a table of traffic and latency over time.
//
// Samples come from a Prometheus server (prometheus.go), or from saved replies and scrapes (files.go). A
// tally adds up each counter's increases by interval as they stream past, so memory follows the result and
// not the samples (tally.go). intervals.go makes rows of the sums. Read names.go first.
package telemetry

import (
	"slices"
	"strings"
	"sync"
)

// ratio names two counters whose increases give a mean. An empty count stands for the requests.
type ratio struct{ sum, count string }

func histogramMean(name string) ratio { return ratio{name + "_sum", name + "_count"} }

// engine lists a server's metrics, without their prefix. Releases differ, so each figure has several
// sources, best first.
type engine struct {
	name     string
	requests []string
	means    [figures][]ratio
	// lengths has the buckets of the prompts' and the replies' lengths.
	lengths [2]string
}

// figure is a mean over an interval.
type figure int

const (
	inputTokens figure = iota
	outputTokens
	prefixHits
	ttft
	tpot
	figures
)

const (
	// requestTPOT is the one source of TPOT that has our definition, except that it counts a one-token reply as 0.
	// The others weigh each gap between tokens alike.
	requestTPOT = "request_time_per_output_token_seconds"
	// cachedTokens does not exist until the first hit.
	cachedTokens = "cached_tokens_total"
)

var engines = sync.OnceValue(func() []engine {
	return []engine{{
		name:     "vllm",
		requests: []string{"request_prompt_tokens_count", "request_success_total", "request_generation_tokens_count", "e2e_request_latency_seconds_count"},
		means: [figures][]ratio{
			inputTokens:  {histogramMean("request_prompt_tokens"), {sum: "prompt_tokens_total"}},
			outputTokens: {histogramMean("request_generation_tokens"), {sum: "generation_tokens_total"}},
			prefixHits:   {{"prefix_cache_hits_total", "prefix_cache_queries_total"}, {"gpu_prefix_cache_hits_total", "gpu_prefix_cache_queries_total"}},
			ttft:         {histogramMean("time_to_first_token_seconds")},
			tpot:         {histogramMean(requestTPOT), histogramMean("inter_token_latency_seconds"), histogramMean("time_per_output_token_seconds")},
		},
		lengths: [2]string{"request_prompt_tokens_bucket", "request_generation_tokens_bucket"},
	}, {
		name:     "sglang",
		requests: []string{"num_requests_total", "e2e_request_latency_seconds_count"},
		means: [figures][]ratio{
			inputTokens:  {{sum: "prompt_tokens_total"}, histogramMean("prompt_tokens_histogram")},
			outputTokens: {{sum: "generation_tokens_total"}, histogramMean("generation_tokens_histogram")},
			prefixHits:   {{cachedTokens, "prompt_tokens_total"}},
			ttft:         {histogramMean("time_to_first_token_seconds")},
			tpot:         {histogramMean("inter_token_latency_seconds")},
		},
		lengths: [2]string{"prompt_tokens_histogram_bucket", "generation_tokens_histogram_bucket"},
	}}
})

// prefixes has both spellings, since some collectors replace the colon.
func (e engine) prefixes() []string { return []string{e.name + ":", e.name + "_"} }

// metric is a counter that is read.
type metric struct {
	engine, name string
	isBucket     bool
}

// knownMetrics returns them by their full names.
func knownMetrics() map[string]metric {
	known := map[string]metric{}
	for _, e := range engines() {
		names := slices.Concat(e.requests, e.lengths[:])
		for _, r := range slices.Concat(e.means[:]...) {
			names = append(names, r.sum, r.count)
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
			for _, prefix := range e.prefixes() {
				known[prefix+name] = metric{e.name, name, slices.Contains(e.lengths[:], name)}
			}
		}
	}
	return known
}

// labels are those of a series, with its name as __name__.
type labels map[string]string

const (
	nameLabel = "__name__"
	edgeLabel = "le"
)

// hasAddress reports whether the labels say which server the series is from.
func (l labels) hasAddress() bool { return l["instance"] != "" || l["pod"] != "" || l["replica"] != "" }

// replica identifies the engine that a series is from. vLLM has one for each data-parallel rank.
func (l labels) replica() string {
	return l.text(func(name string) bool {
		return slices.Contains([]string{"cluster", "namespace", "pod", "instance", "replica", "engine"}, name) || name == "job" && !l.hasAddress()
	})
}

// isOfScraper reports whether a label tells only who scraped a server.
func (l labels) isOfScraper(name string) bool {
	return l.hasAddress() && slices.Contains([]string{"job", "service", "endpoint", "prometheus", "prometheus_replica", "__replica__"}, name)
}

// text spells out the chosen labels, in order.
func (l labels) text(chosen func(name string) bool) string {
	var pairs []string
	for name, value := range l {
		if chosen(name) {
			pairs = append(pairs, matcher{name: name, operator: "=", value: value}.String())
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ",")
}
