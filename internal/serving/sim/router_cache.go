package sim

import "math"

// prefixAware searches two rankings together. Their nodes give the fewest requests and the least load in
// each span of replicas, and so a cost that none of those can beat.
type prefixAware struct {
	rankings
	requests, load *ranking
	search         cheapest

	request *request
	// uncached is the fewest of its tokens that any replica could have to compute.
	uncached int64
}

func newPrefixAware(replicas []*replica) *prefixAware {
	t := &prefixAware{requests: newRanking(replicas, byRequests), load: newRanking(replicas, byLoad)}
	t.rankings, t.search = rankings{t.requests, t.load}, cheapest{rule: t, replicas: replicas}
	return t
}

func (t *prefixAware) pick(r *request) *replica {
	t.refresh()
	t.request, t.uncached = r, 0
	if r.blocks.Len() == 0 {
		t.uncached = r.input - int64(r.logged)
	}
	return t.search.find()
}

func (t *prefixAware) bound(node int) int64 {
	requests := t.requests.nodes[node].key
	if requests == absent {
		return absent
	}
	return (requests + 1) * (t.load.nodes[node].key + 1 + t.uncached)
}

func (t *prefixAware) cost(p *replica) int64 {
	uncached := t.uncached
	if r := t.request; r.blocks.Len() > 0 {
		uncached = r.input - p.policy.reuse(r).cached
	}
	return (p.requests + 1) * (p.load + 1 + uncached)
}

// The weights of llm-d's default scorers.
const llmdPrefixWeight, llmdMemoryWeight, llmdQueueWeight = 3, 2, 2

// queueRange is the shortest and the longest queue among some replicas.
type queueRange struct{ shortest, longest int64 }

// score is llm-d's for a replica that has none of the prompt.
func (q queueRange) score(usage float64, queue int64) float64 {
	score := float64(llmdMemoryWeight * (1 - usage))
	if q.longest > q.shortest {
		score += float64(llmdQueueWeight*(q.longest-queue)) / float64(q.longest-q.shortest)
	}
	return score
}

// llmd is the rule for prompts that can share blocks. It visits every replica, since any may have the prompt.
type llmd struct{ replicaSet }

func newLLMD(replicas []*replica, matchesBlocks bool) picker {
	// Up to here, a visit to each costs less than keeping rankings.
	const fewReplicas = 16
	if matchesBlocks || len(replicas) <= fewReplicas {
		return &llmd{}
	}
	return newLLMDByLoad(replicas)
}

func (t *llmd) pick(r *request) (best *replica) {
	queues := queueRange{shortest: math.MaxInt64}
	for _, p := range t.replicas {
		queue := byQueue(p)
		queues = queueRange{min(queues.shortest, queue), max(queues.longest, queue)}
	}
	highest := math.Inf(-1)
	for _, p := range t.replicas {
		score := queues.score(p.policy.usage(), byQueue(p))
		if r.blocks.Len() > 0 && score+llmdPrefixWeight > highest {
			found := p.policy.reuse(r)
			score += float64(llmdPrefixWeight*(found.cached+found.offloaded)) / float64(r.input)
		}
		if score > highest {
			best, highest = p, score
		}
	}
	return best
}

// llmdByLoad is the same rule for prompts without blocks. A replica's use of memory only grows during a
// run of steps, so what a ranking last saw of it bounds its score.
type llmdByLoad struct {
	rankings
	usage, shortest, longest *ranking
	search                   cheapest
	queues                   queueRange
}

// The bits of floats that are not negative are in the same order as their values.
func ordinal(x float64) int64 { return int64(math.Float64bits(max(x, 0))) }

// usageSteps is more than the tokens of any cache, so that byQueueThenUsage tells all uses of memory apart.
const usageSteps = 1 << 40

func byQueueThenUsage(p *replica) int64 {
	return byQueue(p)*usageSteps + min(int64(p.policy.usage()*usageSteps), usageSteps-1)
}

func newLLMDByLoad(replicas []*replica) *llmdByLoad {
	t := &llmdByLoad{
		usage:    newRanking(replicas, func(p *replica) int64 { return ordinal(p.policy.usage()) }),
		shortest: newRanking(replicas, byQueueThenUsage),
		longest:  newRanking(replicas, func(p *replica) int64 { return math.MaxInt32 - byQueue(p) }),
	}
	t.rankings, t.search = rankings{t.usage, t.shortest, t.longest}, cheapest{rule: t, replicas: replicas}
	return t
}

func (t *llmdByLoad) add(p *replica) {
	p.stepsRanked = true
	t.rankings.add(p)
}

func (t *llmdByLoad) pick(*request) *replica {
	t.refresh()
	t.queues = queueRange{byQueue(t.shortest.least()), byQueue(t.longest.least())}
	return t.search.find()
}

func (t *llmdByLoad) leastUsage(node int) float64 {
	return math.Float64frombits(uint64(t.usage.nodes[node].key))
}

func (t *llmdByLoad) bound(node int) int64 {
	first := t.shortest.nodes[node]
	if first.key == absent {
		return absent
	}
	// The best replica there is either the first among those with the shortest queue, or has a longer queue.
	queue := first.key / usageSteps
	score := t.queues.score(t.leastUsage(t.search.leaves+int(first.value)), queue)
	if queue < t.queues.longest {
		score = max(score, t.queues.score(t.leastUsage(node), queue+1))
	}
	return -ordinal(score)
}

func (t *llmdByLoad) cost(p *replica) int64 {
	p.changed()
	return -ordinal(t.queues.score(p.policy.usage(), byQueue(p)))
}

// Dynamo counts an offloaded token as three quarters of a cached one.
const dynamoOffloadQuarters = 3

// dynamo is the rule for prompts that can share blocks. For others, the request costs the same everywhere.
type dynamo struct{ replicaSet }

func newDynamo(replicas []*replica, matchesBlocks bool) picker {
	if matchesBlocks {
		return &dynamo{}
	}
	return newRanking(replicas, func(p *replica) int64 { return p.uncached + p.prompts })
}

func (t *dynamo) pick(r *request) (best *replica) {
	lowest := int64(math.MaxInt64)
	for _, p := range t.replicas {
		cost := p.uncached + p.prompts - p.policy.sharedTokens()
		if cost >= lowest {
			continue
		}
		found := p.policy.reuse(r)
		uncached := r.input - found.cached - found.offloaded*dynamoOffloadQuarters/4
		cost += uncached + r.input - found.inUse
		if cost < lowest {
			best, lowest, r.uncached = p, cost, int32(uncached)
		}
	}
	return best
}
