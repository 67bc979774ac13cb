package sim

import (
	"cmp"
	"slices"
	"time"
)

// Router names the rule that picks a request's replicas when it arrives. Ties go to the first replica.
type Router string

// The routers. On a split cluster, SessionAffine and PrefixAware pick the least loaded decode replica.
const (
	RoundRobin Router = "round_robin"
	// LeastLoaded picks the fewest unfinished requests.
	LeastLoaded Router = "least_loaded"
	// TokenJSQ picks the fewest pending tokens: its length for each prompt, and one for each decode.
	TokenJSQ Router = "token_jsq"
	// SessionAffine keeps a session on the replica that was least loaded at its first turn.
	SessionAffine Router = "session_affine"
	// PrefixAware picks the least product of unfinished requests and tokens to compute, counting this
	// request and only the part of its prompt that the replica has not cached.
	PrefixAware Router = "prefix_aware"
	// LLMD is llm-d's default, which weighs the cached share of the prompt, free KV memory and a short queue.
	LLMD Router = "llm_d"
	// Dynamo is NVIDIA Dynamo's KV router, which picks the fewest tokens to prefill plus tokens of active prompts.
	Dynamo Router = "dynamo"
	// MixedPool is Splitwise's router: when one pool is full, it borrows a replica from the other.
	MixedPool Router = "mixed_pool"
)

// Routers lists them all.
func Routers() []Router {
	return []Router{RoundRobin, LeastLoaded, TokenJSQ, SessionAffine, PrefixAware, LLMD, Dynamo, MixedPool}
}

// router sends requests to the replicas that have been added to it. Each pool has one when route is called.
type router interface {
	// route picks the replicas for a request's prefill and decode.
	route(r *request) (source, target *replica)
	add(p *replica)
	remove(p *replica)
}

// picker chooses among the replicas of one pool.
type picker interface {
	pick(r *request) *replica
	add(p *replica)
	remove(p *replica)
}

func (s *Simulation) newRouter() router {
	if s.config.Router == MixedPool {
		return newMixedPool(s.replicas)
	}
	t := &byPool{main: s.newPicker(false)}
	if s.config.Split() {
		t.decode = s.newPicker(true)
	}
	return t
}

func (s *Simulation) newPicker(decodes bool) picker {
	switch rule := s.config.Router; {
	case rule == RoundRobin:
		return &roundRobin{}
	case rule == TokenJSQ:
		return newRanking(s.replicas, byLoad)
	case rule == SessionAffine && !decodes:
		return &sessionAffine{ranking: newRanking(s.replicas, byRequests)}
	case rule == PrefixAware && !decodes:
		return newPrefixAware(s.replicas)
	case rule == LLMD:
		return newLLMD(s.replicas, s.matchesBlocks())
	case rule == Dynamo:
		return newDynamo(s.replicas, s.matchesBlocks() && !decodes)
	}
	return newRanking(s.replicas, byRequests)
}

// byPool picks in each pool on its own. decode is nil if there is only one.
type byPool struct{ main, decode picker }

func (t *byPool) route(r *request) (source, target *replica) {
	source = t.main.pick(r)
	if t.decode == nil {
		return source, source
	}
	return source, t.decode.pick(r)
}

func (t *byPool) pickerOf(p *replica) picker {
	if p.pool.decodes {
		return t.decode
	}
	return t.main
}

func (t *byPool) add(p *replica)    { t.pickerOf(p).add(p) }
func (t *byPool) remove(p *replica) { t.pickerOf(p).remove(p) }

// replicaSet is in order of index.
type replicaSet struct{ replicas []*replica }

func (s *replicaSet) place(p *replica) int {
	i, _ := slices.BinarySearchFunc(s.replicas, p, func(a, b *replica) int { return cmp.Compare(a.index, b.index) })
	return i
}

func (s *replicaSet) add(p *replica) { s.replicas = slices.Insert(s.replicas, s.place(p), p) }

func (s *replicaSet) remove(p *replica) {
	i := s.place(p)
	s.replicas = slices.Delete(s.replicas, i, i+1)
}

type roundRobin struct {
	replicaSet
	turn int
}

func (t *roundRobin) pick(*request) *replica {
	if t.turn >= len(t.replicas) {
		t.turn = 0
	}
	t.turn++
	return t.replicas[t.turn-1]
}

type sessionAffine struct {
	*ranking
	// homes is by session. One whose replica has stopped serving gets another, even if that has since started again.
	homes []home
}

type home struct {
	replica *replica
	readyAt time.Duration
}

func (t *sessionAffine) pick(r *request) *replica {
	if r.session == 0 {
		return t.least()
	}
	for len(t.homes) <= int(r.session) {
		t.homes = append(t.homes, home{})
	}
	h := &t.homes[r.session]
	if p := h.replica; p == nil || p.state != serving || p.readyAt != h.readyAt {
		p = t.least()
		*h = home{p, p.readyAt}
	}
	return h.replica
}
