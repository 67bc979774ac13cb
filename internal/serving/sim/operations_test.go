package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

const second = time.Second

// drawOperations adds priorities, offloading and an autoscaler to a scenario that can have them.
func drawOperations(t *rapid.T, c *Config) {
	c.ByPriority = c.Batching == VLLM && rapid.Bool().Draw(t, "by priority")
	if c.PrefixCache {
		c.Main.Offload = Offload{rapid.SampledFrom([]int64{0, 300, 5000}).Draw(t, "offload"), 7e7}
	}
	if c.Router == MixedPool || rapid.Bool().Draw(t, "fixed") {
		return
	}
	a := &Autoscale{
		Policy: rapid.SampledFrom([]Policy{HPA, Knative, Scheduled}).Draw(t, "policy"), Metric: Concurrency,
		Target: rapid.SampledFrom([]float64{0.05, 0.4, 3}).Draw(t, "target"),
		Min:    rapid.IntRange(0, 2).Draw(t, "min"), Max: rapid.IntRange(2, 6).Draw(t, "max"),
		Startup:  rapid.SampledFrom([]time.Duration{0, 150 * ms}).Draw(t, "startup"),
		Schedule: []ScheduleStep{{100 * ms, 5}, {500 * ms, 0}, {520 * ms, 3}, {600 * ms, 1}}, Period: second,
	}
	if a.Policy == HPA {
		a.Metric = rapid.SampledFrom([]Metric{Concurrency, Waiting, KVUsage}).Draw(t, "metric")
	}
	c.Autoscale, c.Decode.Replicas = a, 0
}

// addTurns gives requests priorities, think times and logged hits, and makes some contain their session's last reply.
func addTurns(w *Workload, requests List, random *rand.Rand) {
	latest, size := map[int32]Request{}, int32(max(w.BlockTokens, 10))
	for i := range requests {
		r := &requests[i]
		if before, found := latest[r.Session]; found && before.InputTokens < 200 && before.Blocks != nil {
			r.InputTokens = before.InputTokens + before.OutputTokens + random.Int32N(20)
			r.Blocks = slices.Clone(before.Blocks[:before.InputTokens/size])
			for int32(len(r.Blocks))*size < r.InputTokens {
				r.Blocks = append(r.Blocks, random.Int64())
			}
		} else if random.IntN(5) == 0 {
			r.Blocks = nil
		}
		latest[r.Session] = *r
		w.Priorities = append(w.Priorities, random.Int32N(3))
		w.CachedTokens = append(w.CachedTokens, random.Int32N(200))
		w.ThinkTimes = append(w.ThinkTimes, time.Duration(random.IntN(4))*5*ms)
	}
}

func TestAPinnedAutoscalerIsAFixedFleet(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		config, workload := scenario(t)
		if config.Autoscale == nil {
			return
		}
		config.Autoscale.Min, config.Autoscale.Max = config.Main.Replicas, config.Main.Replicas
		scaled, _ := Run(context.Background(), config, workload)
		config.Autoscale = nil
		fixed, err := Run(context.Background(), config, workload)
		if err != nil || scaled.Totals != fixed.Totals || !slices.Equal(scaled.Outcomes, fixed.Outcomes) {
			t.Fatalf("pinned %+v, fixed %+v (error %v)", scaled, fixed, err)
		}
	})
}

// lasting is some requests that each run from a time for so many seconds.
func lasting(count int, from, seconds int32) List {
	return slices.Repeat(List{arrives(time.Duration(from)*second, 1, 100*seconds)}, count)
}

func TestAutoscalers(t *testing.T) {
	at := func(seconds float64, starting, serving, draining int) Scale {
		return Scale{time.Duration(seconds * float64(second)), starting, serving, draining}
	}
	for _, tc := range []struct {
		name      string
		autoscale Autoscale
		initial   int
		requests  List
		want      []Scale
		// replicaSeconds is left unchecked if it is 0.
		replicaSeconds float64
	}{
		// It wishes for 12 from 15 s to 90 s: 1 + 4, twice 5, then 12. The last such wish is forgotten at 390 s.
		{"the HPA grows by its limit, and shrinks after five minutes", Autoscale{Policy: HPA, Target: 2, Min: 1, Max: 20, Startup: 20 * second}, 1,
			slices.Concat(lasting(24, 0, 100), lasting(1, 499, 1)),
			[]Scale{at(0, 0, 1, 0), at(15, 4, 1, 0), at(30, 9, 1, 0), at(35, 5, 5, 0), at(45, 7, 5, 0), at(50, 2, 10, 0), at(65, 0, 12, 0), at(390, 0, 1, 0)},
			15 + 15*5 + 15*10 + 345*12 + 110},
		{"it ignores a difference within 10%", Autoscale{Policy: HPA, Target: 10, Min: 1, Max: 9}, 2, lasting(21, 0, 100), []Scale{at(0, 0, 2, 0)}, 0},
		{"and no more", Autoscale{Policy: HPA, Target: 10, Min: 1, Max: 9, Startup: second}, 2, lasting(23, 0, 100),
			[]Scale{at(0, 0, 2, 0), at(15, 1, 2, 0), at(16, 0, 3, 0)}, 0},
		{"a leaving replica drains", Autoscale{Policy: HPA, Target: 10, Min: 1, Max: 9}, 2, slices.Concat(lasting(1, 0, 500), lasting(1, 0, 400)),
			[]Scale{at(0, 0, 2, 0), at(300, 0, 1, 1), at(400, 0, 1, 0)}, 900},
		// 32 of the 38 run.
		{"it can watch the queue", Autoscale{Policy: HPA, Metric: Waiting, Target: 2, Min: 1, Max: 9, Startup: second}, 1, lasting(38, 0, 20),
			[]Scale{at(0, 0, 1, 0), at(15, 2, 1, 0), at(16, 0, 3, 0)}, 0},
		// At 15 s the request holds 94 of the 65,536 blocks, which is 2.9 times the target.
		{"or the KV cache", Autoscale{Policy: HPA, Metric: KVUsage, Target: 0.0005, Min: 1, Max: 9, Startup: second}, 1, lasting(1, 0, 20),
			[]Scale{at(0, 0, 1, 0), at(15, 2, 1, 0), at(16, 0, 3, 0)}, 0},
		// KEDA's poll at 30 s is the last to find a request, until the one at 420 s.
		{"KEDA goes to no replicas and back", Autoscale{Policy: HPA, Target: 10, Max: 9, Startup: 40 * second}, 1, slices.Concat(lasting(1, 0, 40), lasting(1, 400, 1)),
			[]Scale{at(0, 0, 1, 0), at(330, 0, 0, 0), at(420, 1, 0, 0), at(460, 0, 1, 0)}, 330 + 41},
		// A replica is for 7 requests. The 6 s mean needs two from 104 s, which is a panic until a minute after 108 s.
		{"Knative panics at twice its replicas", Autoscale{Policy: Knative, Target: 10, Min: 1, Max: 9, Startup: 5 * second}, 1,
			slices.Concat(lasting(1, 0, 300), lasting(11, 100, 20)),
			[]Scale{at(0, 0, 1, 0), at(104, 1, 1, 0), at(109, 0, 2, 0), at(170, 0, 1, 0)}, 300 + 66},
		// 13 + 7 × 10 / 60 is the first mean above 14, and three replicas are no panic.
		{"and otherwise follows the minute's mean", Autoscale{Policy: Knative, Target: 10, Min: 1, Max: 9, Startup: 5 * second}, 2,
			slices.Concat(lasting(13, 0, 200), lasting(7, 100, 100)),
			[]Scale{at(0, 0, 2, 0), at(110, 1, 2, 0), at(115, 0, 3, 0)}, 0},
		// Its first panic ends at 62 s. The request leaves the minute at 62 s too, and 1 is last wanted at 66 s.
		{"it halves, and reaches zero after its grace", Autoscale{Policy: Knative, Target: 10, Max: 9, Startup: 5 * second}, 8,
			slices.Concat(lasting(1, 0, 1), lasting(1, 201, 1)),
			[]Scale{at(0, 0, 8, 0), at(62, 0, 4, 0), at(64, 0, 2, 0), at(66, 0, 1, 0), at(98, 0, 0, 0), at(202, 1, 0, 0), at(207, 0, 1, 0)}, 0},
		{"a schedule repeats", Autoscale{Policy: Scheduled, Max: 9, Startup: 5 * second, Schedule: []ScheduleStep{{20 * second, 3}, {50 * second, 1}}, Period: 100 * second, Phase: 10 * second}, 7,
			lasting(1, 0, 130),
			[]Scale{at(0, 0, 1, 0), at(10, 2, 1, 0), at(15, 0, 3, 0), at(40, 0, 1, 0), at(110, 2, 1, 0), at(115, 0, 3, 0)}, 130 + 2*30 + 2*20},
		{"a replica that drains keeps its GPUs from a new one", Autoscale{Policy: Scheduled, Max: 2, Startup: 5 * second, Schedule: []ScheduleStep{{0, 2}, {10 * second, 1}, {20 * second, 2}}, Period: 100 * second}, 2,
			slices.Concat(lasting(1, 0, 50), lasting(1, 0, 30)),
			[]Scale{at(0, 0, 2, 0), at(10, 0, 1, 1), at(30, 1, 1, 0), at(35, 0, 2, 0)}, 100},
	} {
		t.Run(tc.name, func(t *testing.T) {
			config := oneReplica()
			config.Main.Replicas, config.MaxNumSeqs, config.MaxModelLen, config.Autoscale = tc.initial, 32, 60_000, &tc.autoscale
			if tc.autoscale.Metric == "" {
				tc.autoscale.Metric = Concurrency
			}
			var got []Scale
			s, err := New(config, &Workload{Requests: tc.requests}, Observer{Scaled: func(s Scale) { got = append(got, s) }})
			if err != nil {
				t.Fatal(err)
			}
			_ = s.Advance(t.Context(), Never)
			if !slices.Equal(got, tc.want) {
				t.Errorf("time, starting, serving and draining:\n got %v\nwant %v", got, tc.want)
			}
			totals := s.Totals()
			if paid := totals.MeanReplicas * totals.Span.Seconds(); tc.replicaSeconds > 0 && (paid < tc.replicaSeconds-1e-6 || paid > tc.replicaSeconds+1e-6) {
				t.Errorf("it paid for %g replica-seconds, want %g", paid, tc.replicaSeconds)
			}
		})
	}
}

func TestARestlessAutoscalerStops(t *testing.T) {
	config := oneReplica()
	config.Autoscale = &Autoscale{Policy: Scheduled, Max: 2, Schedule: []ScheduleStep{{0, 1}, {second, 2}}, Period: 2 * second}
	for limit, nearly := range map[int]func(*scaler){
		maxStarts:    func(c *scaler) { c.starts = maxStarts - 5 },
		maxDecisions: func(c *scaler) { c.decisions = maxDecisions - 5 },
	} {
		s, _ := New(config, &Workload{Requests: lasting(1, 60, 1)}, Observer{})
		nearly(s.scaler)
		if err := s.Advance(t.Context(), Never); !errors.Is(err, ErrRestless) || !strings.Contains(err.Error(), " "+strconv.Itoa(limit)+" ") {
			t.Errorf("near %d, got %v", limit, err)
		}
	}
}

func TestColdStarts(t *testing.T) {
	gap := func(c *Config) {
		c.PrefixCache = true
		c.Autoscale = &Autoscale{Policy: Scheduled, Max: 1, Startup: 50 * ms, Schedule: []ScheduleStep{{0, 1}, {200 * ms, 0}, {300 * ms, 1}}, Period: second}
	}
	checkTimelines(t, []timeline{
		{"a request waits for a replica, whose cache is empty", gap,
			Workload{BlockTokens: 160, Requests: List{arrives(0, 320, 1, 1, 2), arrives(100*ms, 320, 1, 1, 2), arrives(250*ms, 320, 1, 1, 2)}},
			[]times{{OK, 0, 40, 40}, {OK, 100, 110, 110}, {OK, 250, 390, 390}}},
		{"or gives up", gap, Workload{Timeout: 60 * ms, Requests: List{arrives(250*ms, 10, 1), arrives(320*ms, 10, 1)}},
			[]times{{TimedOut, 250, 0, 310}, {OK, 320, 360, 360}}},
	})
}

func TestASessionDoesNotOutliveItsReplica(t *testing.T) {
	config := oneReplica()
	config.Main.Replicas, config.Router = 2, SessionAffine
	config.Autoscale = &Autoscale{Policy: Scheduled, Max: 2, Schedule: []ScheduleStep{{0, 2}, {second, 1}, {2 * second, 2}}, Period: time.Minute}
	result, _ := Run(t.Context(), config, &Workload{Requests: List{arrives(0, 10, 5), turn(1, arrives(0, 10, 5)), turn(1, arrives(3*second, 10, 5))}})
	if first, later := result.Outcomes[1].PrefillReplica, result.Outcomes[2].PrefillReplica; first != 1 || later != 0 {
		t.Errorf("its turns went to the replicas %d and %d, want 1 and then the first idle one", first, later)
	}
}

func TestPriorities(t *testing.T) {
	short := func(c *Config) { c.ByPriority, c.Main.KVTokens, c.MaxModelLen = true, 64, 64 }
	three := Workload{Priorities: []int32{1, 1, 0}, Requests: List{arrives(0, 10, 3), arrives(ms, 10, 2), arrives(2*ms, 10, 1)}}
	checkTimelines(t, []timeline{
		{"an urgent request goes first, but preempts nobody", func(c *Config) { c.ByPriority, c.MaxNumSeqs = true, 1 },
			three, []times{{OK, 0, 10, 30}, {OK, 1, 50, 60}, {OK, 2, 40, 40}}},
		{"unless priorities are off", func(c *Config) { c.MaxNumSeqs = 1 }, three, []times{{OK, 0, 10, 30}, {OK, 1, 40, 50}, {OK, 2, 60, 60}}},
		// The first needs a third block for its 18th token, and gives way itself. It resumes when the second has ended.
		{"the least urgent is preempted", short, Workload{Priorities: []int32{1, 0}, Requests: List{arrives(0, 16, 20), arrives(0, 16, 20)}},
			[]times{{OK, 0, 10, 240}, {OK, 0, 20, 210}}},
	})
}

func TestReuse(t *testing.T) {
	cached := func(c *Config) { c.PrefixCache = true }
	small := func(tokens int64) func(*Config) {
		return func(c *Config) { cached(c); memoryOf(21, c); c.Main.Offload = Offload{tokens, 25e6} }
	}
	evicting := Workload{BlockTokens: 160, Requests: List{arrives(0, 320, 1, 1, 2), arrives(100*ms, 320, 1, 3, 4), arrives(200*ms, 330, 1, 1, 2)}}
	turns := func(input int32, blocks ...int64) Workload {
		return Workload{BlockTokens: 96, Requests: List{turn(1, arrives(0, 100, 200, 1, 2)), turn(1, arrives(3*second, input, 1, blocks...))}}
	}
	logged := Workload{CachedTokens: []int32{210}, Requests: List{arrives(0, 300, 1)}}
	checkTimelines(t, []timeline{
		// 320 tokens come back in 8 ms, and 10 are computed.
		{"an offloaded prefix is brought back", small(640), evicting, []times{{OK, 0, 40, 40}, {OK, 100, 140, 140}, {OK, 200, 218, 218}}},
		{"as far as the tier still has it", small(480), evicting, []times{{OK, 0, 40, 40}, {OK, 100, 140, 140}, {OK, 200, 224, 224}}},
		// Three pieces of 96 tokens are cached, and not only the prompt's one.
		{"a reply is cached for the next turn", cached, turns(380, 1, 3, 4, 5), []times{{OK, 0, 10, 2000}, {OK, 3000, 3010, 3010}}},
		{"if that is long enough to contain it", cached, turns(299, 1, 3, 4, 5), []times{{OK, 0, 10, 2000}, {OK, 3000, 3030, 3030}}},
		{"and starts with its prompt", cached, turns(380, 9, 3, 4, 5), []times{{OK, 0, 10, 2000}, {OK, 3000, 3040, 3040}}},
		{"a log's cached tokens are not computed", cached, logged, []times{{OK, 0, 10, 10}}},
		{"by a server with a prefix cache", func(*Config) {}, logged, []times{{OK, 0, 30, 30}}},
	})
}

func TestScoringRouters(t *testing.T) {
	// The first replica decodes a request of 640 tokens, which takes 41 of its 50 blocks. Another shares that many of them.
	for _, tc := range []struct {
		router Router
		shared int
		want   int32
	}{
		// 3 × the cached share must beat 2 × 41 / 50.
		{LLMD, 5, 1}, {LLMD, 6, 0},
		// Shared tokens count twice, as neither computed nor added, against the 640 that are active.
		{Dynamo, 4, 1}, {Dynamo, 6, 0},
	} {
		config := oneReplica()
		config.Main.Replicas, config.Router, config.PrefixCache = 2, tc.router, true
		memoryOf(50, &config)
		first := []int64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
		other := append(slices.Clone(first[:tc.shared]), []int64{10, 11, 12, 13, 14, 15}[:10-tc.shared]...)
		result, _ := Run(t.Context(), config, &Workload{BlockTokens: 64, Requests: List{arrives(0, 640, 15, first...), arrives(100*ms, 640, 1, other...)}})
		if got := result.Outcomes[1].PrefillReplica; got != tc.want {
			t.Errorf("%s with %d of 10 pieces cached picked replica %d", tc.router, tc.shared, got)
		}
	}
}

// scanning checks a router against a scan of all the replicas for the first with the least cost.
type scanning struct {
	router
	t    *rapid.T
	sim  *Simulation
	cost func(*replica, *request) int64
}

func (s scanning) route(r *request) (source, target *replica) {
	var want *replica
	for _, p := range s.sim.replicas {
		if p.state == serving && !p.pool.decodes && (want == nil || s.cost(p, r) < s.cost(want, r)) {
			want = p
		}
	}
	source, target = s.router.route(r)
	if source != want {
		s.t.Fatalf("request %d went to replica %d, want %d", r.id, source.index, want.index)
	}
	return source, target
}

func TestRankingEqualsScanning(t *testing.T) {
	costs := map[Router]func(*replica, *request) int64{
		LeastLoaded: func(p *replica, _ *request) int64 { return p.requests },
		TokenJSQ:    func(p *replica, _ *request) int64 { return p.load },
		PrefixAware: func(p *replica, r *request) int64 {
			return (p.requests + 1) * (p.load + 1 + r.input - p.policy.reuse(r).cached)
		},
	}
	sharedtest.Check(t, func(t *rapid.T) {
		config, workload := scenario(t)
		config.Main.Replicas = rapid.IntRange(1, 20).Draw(t, "replicas")
		config.Router = rapid.SampledFrom([]Router{LeastLoaded, TokenJSQ, PrefixAware}).Draw(t, "ranked router")
		s, _ := New(config, workload, Observer{})
		s.router = scanning{s.router, t, s, costs[config.Router]}
		_ = s.Advance(context.Background(), Never)
	})
}

// agreeing checks that a picker chooses as another does.
type agreeing struct {
	picker
	t    *rapid.T
	want picker
}

func (a agreeing) pick(r *request) *replica {
	got, want := a.picker.pick(r), a.want.pick(r)
	if got != want {
		a.t.Fatalf("request %d went to replica %d, want %d", r.id, got.index, want.index)
	}
	return got
}

func TestLLMDByLoadEqualsScanning(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		config, workload := scenario(t)
		config.Main.Replicas = rapid.IntRange(1, 9).Draw(t, "replicas")
		config.Router, config.Autoscale, workload.BlockTokens = LLMD, nil, 0
		s, _ := New(config, workload, Observer{})
		scans := s.router.(*byPool)
		ranks := &byPool{newLLMDByLoad(s.replicas), newLLMDByLoad(s.replicas)}
		for _, p := range s.replicas {
			ranks.add(p)
		}
		scans.main = agreeing{ranks.main, t, scans.main}
		if config.Split() {
			scans.decode = agreeing{ranks.decode, t, scans.decode}
		}
		_ = s.Advance(context.Background(), Never)
	})
}
