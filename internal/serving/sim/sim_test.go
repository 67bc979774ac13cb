package sim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

const ms = time.Millisecond

// linear takes 10 ms a step, plus a cost for each token computed and each token of context, and three times that for a capped one.
type linear struct {
	perComputed, perContext timing.Picos
	overhead                time.Duration
}

const stepPicos = 10e9

func (l linear) Prefill(b timing.Batch) timing.Picos {
	return stepPicos + l.perComputed*timing.Picos(b.PrefillTokens+b.Decodes) + l.perContext*timing.Picos(b.DecodeContext+3*b.CappedDecodeContext)
}

func (l linear) Decode(sequences int64) timing.DecodeCost {
	return timing.DecodeCost{Base: stepPicos + l.perComputed*timing.Picos(sequences), PerToken: l.perContext, PerCappedToken: 3 * l.perContext}
}

func (l linear) Overhead(int64) time.Duration { return l.overhead }

// oneReplica has steps of exactly 10 ms, so that tests can count them.
func oneReplica() Config {
	return Config{
		Main: Pool{Replicas: 1, KVTokens: 1 << 20, Timing: linear{}}, Router: RoundRobin,
		Batching: VLLM, MaxNumSeqs: 8, MaxNumBatchedTokens: 100, MaxModelLen: 1000,
	}
}

func arrives(at time.Duration, input, output int32, blocks ...int64) Request {
	return Request{Arrival: at, InputTokens: input, OutputTokens: output, Blocks: blocks}
}

func turn(session int32, r Request) Request {
	r.Session = session
	return r
}

// times are in milliseconds.
type times struct {
	status          Status
	due, first, end time.Duration
}

// timeline is a change to oneReplica, and the times that a workload then has, worked out by hand.
type timeline struct {
	name     string
	change   func(*Config)
	workload Workload
	want     []times
}

func checkTimelines(t *testing.T, timelines []timeline) {
	t.Helper()
	for _, tc := range timelines {
		t.Run(tc.name, func(t *testing.T) {
			config := oneReplica()
			tc.change(&config)
			result, err := Run(t.Context(), config, &tc.workload)
			if err != nil {
				t.Fatal(err)
			}
			var got []times
			for _, o := range result.Outcomes {
				got = append(got, times{o.Status, o.Due / ms, o.FirstToken / ms, o.End / ms})
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("status, due, first token and end in ms:\n got %d\nwant %d", got, tc.want)
			}
		})
	}
}

func split(c *Config) { c.Decode, c.Transfer = c.Main, Transfer{PerToken: 1e9, Layers: 10} }

func TestTimelines(t *testing.T) {
	checkTimelines(t, []timeline{
		{"a long prompt is chunked", func(*Config) {},
			Workload{Requests: List{arrives(0, 250, 3)}}, []times{{OK, 0, 30, 50}}},
		{"an arrival joins the next step", func(*Config) {},
			Workload{Requests: List{arrives(0, 10, 9), arrives(25*ms, 10, 1)}}, []times{{OK, 0, 10, 90}, {OK, 25, 40, 40}}},
		{"or the one after, when scheduling is asynchronous", func(c *Config) { c.AsyncScheduling = true },
			Workload{Requests: List{arrives(0, 10, 9), arrives(25*ms, 10, 1)}}, []times{{OK, 0, 10, 90}, {OK, 25, 50, 50}}},
		{"decodes draw on the budget first", func(*Config) {},
			Workload{Requests: List{arrives(0, 10, 9), arrives(5*ms, 100, 1)}}, []times{{OK, 0, 10, 90}, {OK, 5, 30, 30}}},
		{"max_num_seqs queues", func(c *Config) { c.MaxNumSeqs = 1 },
			Workload{Requests: List{arrives(0, 10, 3), arrives(0, 10, 2)}}, []times{{OK, 0, 10, 30}, {OK, 0, 40, 50}}},
		{"the newest is preempted and recomputed", func(c *Config) { c.Main.KVTokens, c.MaxModelLen = 64, 64 },
			// The first needs a third block for its 18th token, when the second has 16 of its 20.
			Workload{Requests: List{arrives(0, 16, 20), arrives(0, 16, 20)}}, []times{{OK, 0, 10, 200}, {OK, 0, 20, 240}}},
		{"too long or empty is rejected", func(*Config) {},
			Workload{Requests: List{arrives(0, 999, 2), arrives(0, 5, 0)}}, []times{{Rejected, 0, 0, 0}, {Rejected, 0, 0, 0}}},
		{"the front end delays every token", func(c *Config) { c.Main.Timing = linear{overhead: 3 * ms} },
			Workload{Requests: List{arrives(0, 10, 2)}}, []times{{OK, 0, 13, 23}}},
		{"a cached prefix is not recomputed", func(c *Config) { c.PrefixCache = true },
			Workload{BlockTokens: 160, Requests: List{arrives(0, 320, 1, 1, 2), arrives(100*ms, 320, 1, 1, 3), arrives(200*ms, 320, 1, 1, 2)}},
			[]times{{OK, 0, 40, 40}, {OK, 100, 120, 120}, {OK, 200, 210, 210}}},
		{"the least recently used prefix is evicted", func(c *Config) { c.PrefixCache, c.Main.KVTokens, c.MaxModelLen = true, 336, 336 },
			Workload{BlockTokens: 160, Requests: List{
				arrives(0, 160, 1, 1), arrives(100*ms, 160, 1, 2), arrives(200*ms, 160, 1, 1),
				arrives(300*ms, 160, 1, 3), arrives(400*ms, 160, 1, 1), arrives(500*ms, 160, 1, 2),
			}},
			[]times{{OK, 0, 20, 20}, {OK, 100, 120, 120}, {OK, 200, 210, 210}, {OK, 300, 320, 320}, {OK, 400, 410, 410}, {OK, 500, 520, 520}}},
		{"shared blocks take memory once", func(c *Config) { c.PrefixCache, c.Main.KVTokens, c.MaxModelLen = true, 128, 128 },
			Workload{BlockTokens: 96, Requests: List{arrives(0, 96, 9, 1), arrives(0, 96, 9, 1)}}, []times{{OK, 0, 10, 90}, {OK, 0, 20, 100}}},
		{"a time-out frees the replica", func(c *Config) { c.MaxNumSeqs = 1 },
			Workload{Timeout: 45 * ms, Requests: List{arrives(0, 10, 50), arrives(30*ms, 10, 1)}}, []times{{TimedOut, 0, 10, 45}, {OK, 30, 60, 60}}},
		{"a closed loop sends as requests end", func(*Config) {},
			Workload{Concurrency: 1, Requests: List{arrives(7*ms, 10, 2), arrives(8*ms, 10, 2)}}, []times{{OK, 0, 10, 20}, {OK, 20, 30, 40}}},
		{"a turn waits for the one before, but is never early", func(*Config) {},
			Workload{ChainTurns: true, ThinkTimes: []time.Duration{0, 10 * ms, 10 * ms}, Requests: List{turn(1, arrives(0, 10, 8)), turn(1, arrives(50*ms, 10, 1)), turn(1, arrives(500*ms, 10, 1))}},
			[]times{{OK, 0, 10, 80}, {OK, 90, 100, 100}, {OK, 500, 510, 510}}},
		{"a transfer overlaps its prefill", split,
			Workload{Requests: List{arrives(0, 50, 3)}}, []times{{OK, 0, 10, 70}}},
		{"a whole prompt runs alone and suspends decodes", func(c *Config) { c.Batching = WholePrompt },
			Workload{Requests: List{arrives(0, 10, 5), arrives(15*ms, 500, 1)}}, []times{{OK, 0, 10, 60}, {OK, 15, 30, 30}}},
	})
}

// scenario draws a small cluster that is often short of memory, and a workload with many simultaneous events.
func scenario(t *rapid.T) (Config, *Workload) {
	pool := func(label string, fewest int) Pool {
		return Pool{
			Replicas: rapid.IntRange(fewest, 3).Draw(t, label),
			Ranks:    rapid.SampledFrom([]int{0, 1, 2, 5}).Draw(t, label+" ranks"),
			KeyLimit: rapid.SampledFrom([]int64{0, 40, 200}).Draw(t, label+" key limit"),
			Window:   40, WindowShare: rapid.SampledFrom([]float64{0, 0, 0.7}).Draw(t, label+" window"),
			StateTokens: rapid.SampledFrom([]int64{0, 0, 20}).Draw(t, label+" state"),
			KVTokens:    rapid.SampledFrom([]int64{400, 700, 1500, 1 << 20}).Draw(t, label+" memory"),
			Timing:      rapid.SampledFrom([]linear{{}, {12_345_678, 4_567_891, 3 * ms}}).Draw(t, label+" timing"),
		}
	}
	c := Config{
		Main: pool("main", 1), Decode: pool("decode", 0),
		Router:              rapid.SampledFrom(Routers()).Draw(t, "router"),
		Transfer:            Transfer{PerToken: rapid.SampledFrom([]timing.Picos{0, 1e9}).Draw(t, "transfer"), Layers: 4, Pull: rapid.Bool().Draw(t, "pull")},
		Batching:            rapid.SampledFrom([]Batching{VLLM, SGLang, TRTLLM, WholePrompt}).Draw(t, "batching"),
		MaxNumSeqs:          rapid.SampledFrom([]int{1, 3, 32}).Draw(t, "sequences"),
		MaxNumBatchedTokens: rapid.SampledFrom([]int{32, 100, 2048}).Draw(t, "budget"),
		AsyncScheduling:     rapid.Bool().Draw(t, "async"),
		PrefixCache:         rapid.Bool().Draw(t, "cache"),
		MatchTokens:         rapid.SampledFrom([]int64{0, 0, 48}).Draw(t, "match"),
		AdmitEvery:          rapid.SampledFrom([]int{0, 0, 7}).Draw(t, "admit every"),
		Speculation:         rapid.SampledFrom([]Speculation{{}, {}, {1, 1}, {1, 1.837}, {3, 2.49}, {3, 4}}).Draw(t, "speculation"),
	}
	if c.Batching == WholePrompt {
		c = withWholePrompts(c)
	}
	if c.Router == MixedPool {
		c.Decode.Replicas = max(c.Decode.Replicas, 1)
	}
	drawOperations(t, &c)
	c.MaxModelLen = int(min(380, c.LongestRequest()))
	w := &Workload{
		BlockTokens: rapid.SampledFrom([]int{0, 10, 16, 64}).Draw(t, "block"),
		Concurrency: rapid.SampledFrom([]int{0, 0, 9}).Draw(t, "concurrency"),
		Timeout:     rapid.SampledFrom([]time.Duration{0, 0, 900 * ms}).Draw(t, "timeout"),
		ChainTurns:  rapid.Bool().Draw(t, "chain"),
	}
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	gap := rapid.SampledFrom([]int{2, 10, 80}).Draw(t, "gap")
	var at time.Duration
	var requests List
	for range rapid.IntRange(1, 120).Draw(t, "requests") {
		at += time.Duration(random.IntN(gap)) * 5 * ms
		r := turn(random.Int32N(30), arrives(at, random.Int32N(300), 1+random.Int32N(100)))
		for id := int64(0); len(r.Blocks)*max(w.BlockTokens, 10) < int(r.InputTokens); r.Blocks = append(r.Blocks, id) {
			id = id*31 + 1 + random.Int64N(8)/7
		}
		requests = append(requests, r)
	}
	w.Requests = requests
	if c.Autoscale != nil { // Autoscalers decide over seconds and minutes.
		stretch := rapid.SampledFrom([]time.Duration{1, 20, 400}).Draw(t, "stretch")
		for i := range slices.Backward(requests) {
			requests[i].Arrival += requests[i/8*8].Arrival * stretch
		}
	}
	if rapid.Bool().Draw(t, "operations") {
		addTurns(w, requests, random)
	}
	return c, w
}

// withWholePrompts drops what that policy lacks.
func withWholePrompts(c Config) Config {
	c.Batching, c.PrefixCache, c.Speculation, c.Main.Ranks, c.Decode.Ranks = WholePrompt, false, Speculation{}, 0, 0
	c.ByPriority, c.Main.Offload = false, Offload{}
	c.MaxModelLen = min(c.MaxModelLen, int(c.LongestRequest()))
	return c
}

func TestJumpingEqualsSingleStepping(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		config, workload := scenario(t)
		jumped, err := Run(context.Background(), config, workload)
		if err != nil {
			t.Fatal(err)
		}
		tokens, endings := make([]int32, workload.Requests.Len()), make([]int, workload.Requests.Len())
		stepped, _ := New(config, workload, Observer{
			Token: func(id int, _ time.Duration) { tokens[id]++ },
			Ended: func(id int, o Outcome) {
				endings[id]++
				if o != jumped.Outcomes[id] {
					t.Fatalf("request %d: stepped %+v, jumped %+v", id, o, jumped.Outcomes[id])
				}
				if want := workload.Requests.At(id).OutputTokens; o.Status == OK && tokens[id] != want {
					t.Fatalf("request %d produced %d of %d tokens", id, tokens[id], want)
				}
			},
		})
		if err := stepped.Advance(context.Background(), Never); err != nil {
			t.Fatal(err)
		}
		if id := slices.IndexFunc(endings, func(n int) bool { return n != 1 }); id >= 0 {
			t.Fatalf("request %d ended %d times", id, endings[id])
		}
		if stepped.Totals() != jumped.Totals {
			t.Fatalf("stepped %+v, jumped %+v", stepped.Totals(), jumped.Totals)
		}
		if config.Batching == TRTLLM && config.Router != MixedPool && jumped.Preemptions > 0 {
			t.Fatalf("%d preemptions, though every output is guaranteed", jumped.Preemptions)
		}
		for _, p := range stepped.replicas {
			leaked := cmp.Or(p.requests, p.load, p.booked, p.prompts, p.uncached)
			switch policy := p.policy.(type) {
			case *continuous:
				leaked = cmp.Or(leaked, policy.memory.blocks-policy.memory.free(0), policy.memory.all.promised, policy.decodes.short, policy.decodes.shortContext, policy.decodes.endSum)
			case *wholePrompt:
				leaked = cmp.Or(leaked, policy.used, int64(policy.started))
			}
			if leaked != 0 {
				t.Fatalf("replica %d still counts %d after the last request", p.index, leaked)
			}
		}
	})
}

func TestReplicasApartEqualReplicasInOrder(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		config, workload := scenario(t)
		config.Router, config.Decode.Replicas, config.Autoscale = RoundRobin, 0, nil
		workload.Concurrency, workload.Timeout, workload.ChainTurns = 0, 0, false
		run := func(watch func(Steps)) (halfway map[int]Outcome, end Result) {
			end.Outcomes = make([]Outcome, workload.Requests.Len())
			s, _ := New(config, workload, Observer{Steps: watch, Ended: func(id int, o Outcome) { end.Outcomes[id] = o }})
			_ = s.Advance(context.Background(), workload.Requests.At(workload.Requests.Len()/2).Arrival)
			halfway = maps.Collect(s.Unfinished)
			_ = s.Advance(context.Background(), Never)
			end.Totals = s.Totals()
			return halfway, end
		}
		apartHalfway, apart := run(nil)
		halfway, inOrder := run(func(Steps) {})
		if !maps.Equal(apartHalfway, halfway) || apart.Totals != inOrder.Totals || !slices.Equal(apart.Outcomes, inOrder.Outcomes) {
			t.Fatalf("apart %+v and %+v, in order %+v and %+v", apartHalfway, apart, halfway, inOrder)
		}
	})
}

// Under the reference's rules requests can be stuck, but the simulation still ends and reports none twice.
func TestReferenceEnds(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		config, workload := scenario(t)
		config = withWholePrompts(config)
		config.Reference, config.Autoscale = true, nil
		ended := map[int]bool{}
		s, _ := New(config, workload, Observer{Ended: func(id int, _ Outcome) {
			if ended[id] {
				t.Fatalf("request %d ended twice", id)
			}
			ended[id] = true
		}})
		if err := s.Advance(context.Background(), 24*time.Hour); err != nil || s.Next() != Never {
			t.Fatalf("still running after a day (error %v)", err)
		}
	})
}

func TestOnlyTheReferenceDeadlocks(t *testing.T) {
	config := oneReplica()
	config.Batching, config.Main.KVTokens, config.MaxNumSeqs, config.MaxNumBatchedTokens = WholePrompt, 1024, 512, 2048
	workload := &Workload{Requests: slices.Repeat(List{arrives(ms, 100, 200)}, 30)}
	for _, reference := range []bool{false, true} {
		config.Reference = reference
		result, _ := Run(t.Context(), config, workload)
		if stuck := slices.ContainsFunc(result.Outcomes, func(o Outcome) bool { return o.Status == Unfinished }); stuck != reference {
			t.Errorf("with reference %v, stuck is %v", reference, stuck)
		}
	}
}

func TestSubmittingLiveEqualsRunningATrace(t *testing.T) {
	config := oneReplica()
	config.AsyncScheduling = true
	requests := List{arrives(3*ms, 150, 20), arrives(47*ms, 30, 5), arrives(900*ms, 10, 2)}
	want, _ := Run(t.Context(), config, &Workload{Requests: requests})
	got := make([]Outcome, len(requests))
	s, _ := New(config, &Workload{}, Observer{Ended: func(id int, o Outcome) { got[id] = o }})
	for _, r := range requests {
		_ = s.Advance(t.Context(), r.Arrival)
		s.Submit(r)
	}
	_ = s.Advance(t.Context(), Never)
	if !slices.Equal(got, want.Outcomes) {
		t.Errorf("got %+v, want %+v", got, want.Outcomes)
	}
}

func TestBacklog(t *testing.T) {
	for gap, growing := range map[time.Duration]bool{5 * ms: true, 50 * ms: false} {
		var requests List
		for i := range 500 {
			requests = append(requests, arrives(time.Duration(i)*gap, 10, 10))
		}
		if result, _ := Run(t.Context(), oneReplica(), &Workload{Requests: requests}); (result.Backlog > 0) != growing {
			t.Errorf("with a request every %v the backlog is %d", gap, result.Backlog)
		}
	}
}

func TestUnfinishedGivesLowerBounds(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		config, workload := scenario(t)
		final, _ := Run(context.Background(), config, workload)
		s, _ := New(config, workload, Observer{})
		_ = s.Advance(context.Background(), workload.Requests.At(workload.Requests.Len()/2).Arrival)
		for id, best := range s.Unfinished {
			o := final.Outcomes[id]
			if o.Status == OK && (best.Due != o.Due || best.FirstToken > o.FirstToken || best.End > o.End || best.End-best.FirstToken > o.End-o.FirstToken) {
				t.Fatalf("request %d could at best have %+v, but had %+v", id, best, o)
			}
		}
	})
}

func TestASwampedClusterStops(t *testing.T) {
	s, _ := New(oneReplica(), &Workload{Requests: List{arrives(0, 10, 10)}}, Observer{})
	s.made = make([]*request, MaxUnfinished)
	if err := s.Advance(t.Context(), Never); !errors.Is(err, ErrSwamped) || !strings.Contains(err.Error(), strconv.Itoa(MaxUnfinished)) {
		t.Errorf("got %v", err)
	}
}

func TestRoutersFindTheCachedReplica(t *testing.T) {
	workload := &Workload{BlockTokens: 64, Requests: List{
		turn(1, arrives(0, 64, 5, 1)), turn(2, arrives(0, 64, 5, 2)), turn(2, arrives(time.Second, 128, 5, 2, 3)),
	}}
	for router, want := range map[Router]int32{RoundRobin: 0, LeastLoaded: 0, SessionAffine: 64, PrefixAware: 64, LLMD: 64, Dynamo: 64} {
		config := oneReplica()
		config.Main.Replicas, config.Router, config.PrefixCache = 2, router, true
		if result, _ := Run(t.Context(), config, workload); result.Outcomes[2].CachedTokens != want {
			t.Errorf("%s: %d tokens were cached, want %d", router, result.Outcomes[2].CachedTokens, want)
		}
	}
}
