package sim

import "math"

// prefixAware searches two rankings together. Their nodes give the fewest requests and the least load in
// each span of replicas, and so a cost that none of those can beat.
type prefixAware struct {
	requests, load *ranking

	// The search in progress.
	request *request
	// uncached is the fewest of its tokens that any replica could have to compute.
	uncached, lowest int64
	best             *replica
}

func newPrefixAware(replicas []*replica) *prefixAware {
	return &prefixAware{requests: newRanking(replicas, byRequests), load: newRanking(replicas, byLoad)}
}

func (t *prefixAware) add(p *replica) {
	t.requests.add(p)
	t.load.add(p)
}

func (t *prefixAware) remove(p *replica) {
	t.requests.remove(p)
	t.load.remove(p)
}

func (t *prefixAware) pick(r *request) *replica {
	t.requests.refresh()
	t.load.refresh()
	t.request, t.uncached, t.lowest, t.best = r, 0, math.MaxInt64, nil
	if r.blocks.Len() == 0 {
		t.uncached = r.input - int64(r.logged)
	}
	t.search(1, t.bound(1))
	return t.best
}

// bound is the least cost of any replica under a node.
func (t *prefixAware) bound(node int) int64 {
	requests := t.requests.nodes[node].key
	if requests == absent {
		return absent
	}
	return (requests + 1) * (t.load.nodes[node].key + 1 + t.uncached)
}

func (t *prefixAware) search(node int, bound int64) {
	leaves := len(t.load.nodes) / 2
	if bound == absent || bound > t.lowest || bound == t.lowest && firstLeaf(node, leaves) > int(t.best.index) {
		return
	}
	if node >= leaves {
		t.consider(t.load.replicas[node-leaves], bound)
		return
	}
	left, right := t.bound(2*node), t.bound(2*node+1)
	if right < left {
		t.search(2*node+1, right)
		t.search(2*node, left)
	} else {
		t.search(2*node, left)
		t.search(2*node+1, right)
	}
}

// firstLeaf is the lowest index of a replica under a node.
func firstLeaf(node, leaves int) int {
	for node < leaves {
		node *= 2
	}
	return node - leaves
}

func (t *prefixAware) consider(p *replica, cost int64) {
	if r := t.request; r.blocks.Len() > 0 {
		cost += (p.requests + 1) * (r.input - p.policy.reuse(r).cached)
	}
	if cost < t.lowest || cost == t.lowest && p.index < t.best.index {
		t.best, t.lowest = p, cost
	}
}

// The weights of llm-d's default scorers.
const llmdPrefixWeight, llmdMemoryWeight, llmdQueueWeight = 3, 2, 2

// llmd visits every replica, since the use of memory changes with each step.
type llmd struct{ replicaSet }

func (t *llmd) pick(r *request) (best *replica) {
	shortest, longest := math.MaxInt, 0
	for _, p := range t.replicas {
		queue := p.policy.backlog()
		shortest, longest = min(shortest, queue), max(longest, queue)
	}
	highest := math.Inf(-1)
	for _, p := range t.replicas {
		score := float64(llmdMemoryWeight * (1 - p.policy.usage()))
		if longest > shortest {
			score += float64(llmdQueueWeight*(longest-p.policy.backlog())) / float64(longest-shortest)
		}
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
