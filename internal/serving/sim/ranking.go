package sim

import (
	"math"
	"math/bits"
	"slices"
)

// absent is the key of a replica that is not in a ranking.
const absent = math.MaxInt64

// ranking finds the replica with the least of some measure, in time logarithmic in their number.
// It catches up with a replica only when it is asked, so many changes cost one update.
type ranking struct {
	measure  func(*replica) int64
	replicas []*replica
	// nodes is a tournament: nodes[1] is the winner, and the second half has each of the cluster's replicas.
	nodes   []keyed[int32]
	members []membership
	stale   []int32
}

type membership struct {
	// tie orders replicas with equal measures.
	tie            int64
	present, stale bool
}

// newRanking starts empty. No measure may be below 0.
func newRanking(replicas []*replica, measure func(*replica) int64) *ranking {
	return &ranking{
		measure: measure, replicas: replicas, members: make([]membership, len(replicas)),
		nodes: slices.Repeat([]keyed[int32]{{key: absent}}, 2*leavesFor(len(replicas))),
	}
}

func byRequests(p *replica) int64 { return p.requests }
func byLoad(p *replica) int64     { return p.load }
func byQueue(p *replica) int64    { return int64(p.policy.backlog()) }
func byBooked(p *replica) int64   { return p.booked }

func (k *ranking) add(p *replica) { k.addWithTie(p, int64(p.index)) }

func (k *ranking) addWithTie(p *replica, tie int64) {
	k.members[p.index].tie, k.members[p.index].present = tie, true
	p.rankings = append(p.rankings, k)
	k.touch(p)
}

func (k *ranking) remove(p *replica) {
	k.members[p.index].present = false
	p.rankings = slices.DeleteFunc(p.rankings, func(other *ranking) bool { return other == k })
	k.touch(p)
}

// touch notes that a replica's measure may have changed.
func (k *ranking) touch(p *replica) {
	if m := &k.members[p.index]; !m.stale {
		m.stale = true
		k.stale = append(k.stale, p.index)
	}
}

func (k *ranking) refresh() {
	nodes := k.nodes
	for _, index := range k.stale {
		m, winner := &k.members[index], keyed[int32]{key: absent}
		m.stale = false
		if m.present {
			winner = keyed[int32]{k.measure(k.replicas[index]), m.tie, index}
		}
		for i := len(nodes)/2 + int(index); nodes[i] != winner; i /= 2 {
			nodes[i] = winner
			if i == 1 {
				break
			}
			winner = nodes[i^nodes[i^1].before(&nodes[i])]
		}
	}
	k.stale = k.stale[:0]
}

// least returns nil if the ranking is empty.
func (k *ranking) least() *replica {
	k.refresh()
	if k.nodes[1].key == absent {
		return nil
	}
	return k.replicas[k.nodes[1].value]
}

// pick makes a ranking the picker of the replica with the least.
func (k *ranking) pick(*request) *replica { return k.least() }

// rankings are of the same replicas.
type rankings []*ranking

func (all rankings) add(p *replica) {
	for _, k := range all {
		k.add(p)
	}
}

func (all rankings) remove(p *replica) {
	for _, k := range all {
		k.remove(p)
	}
}

func (all rankings) refresh() {
	for _, k := range all {
		k.refresh()
	}
}

// boundedRule gives replicas a cost that depends on several rankings.
type boundedRule interface {
	// bound is at most the cost of any replica under a node of the rankings. It is absent if there is none.
	bound(node int) int64
	cost(p *replica) int64
}

// cheapest finds the first replica with the least cost, by branch and bound.
type cheapest struct {
	rule     boundedRule
	replicas []*replica

	leaves int
	lowest int64
	best   *replica
}

func (c *cheapest) find() *replica {
	c.leaves, c.lowest, c.best = leavesFor(len(c.replicas)), absent, nil
	c.search(1, c.rule.bound(1))
	return c.best
}

func (c *cheapest) search(node int, bound int64) {
	if bound == absent || bound > c.lowest || bound == c.lowest && c.firstUnder(node) > int(c.best.index) {
		return
	}
	if node >= c.leaves {
		p := c.replicas[node-c.leaves]
		if cost := c.rule.cost(p); cost < c.lowest || cost == c.lowest && p.index < c.best.index {
			c.best, c.lowest = p, cost
		}
		return
	}
	left, right := c.rule.bound(2*node), c.rule.bound(2*node+1)
	if right < left {
		c.search(2*node+1, right)
		c.search(2*node, left)
	} else {
		c.search(2*node, left)
		c.search(2*node+1, right)
	}
}

// firstUnder is the lowest index of a replica under a node.
func (c *cheapest) firstUnder(node int) int {
	return node<<(bits.Len(uint(c.leaves))-bits.Len(uint(node))) - c.leaves
}
