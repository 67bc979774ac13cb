package sim

import (
	"math"
	"slices"
)

// Router names the rule that picks a request's replicas when it arrives. Ties go to the first replica.
type Router string

// The routers. On a split cluster, the session and prefix routers pick the least loaded decode replica.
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
	// MixedPool is Splitwise's router: when one pool is full, it borrows a replica from the other.
	MixedPool Router = "mixed_pool"
)

// Routers lists them all.
func Routers() []Router {
	return []Router{RoundRobin, LeastLoaded, TokenJSQ, SessionAffine, PrefixAware, MixedPool}
}

// mixedPoolQueueTokens is the load beyond which MixedPool looks elsewhere for a prefill replica.
const mixedPoolQueueTokens = 8192

type router struct {
	rule Router
	// mixed holds borrowed replicas; the first mainSize replicas belong in main.
	main, decode, mixed []*replica
	mainSize            int
	turn                int
	homes               map[int32]*replica
}

func newRouter(rule Router, main, decode []*replica) router {
	return router{rule: rule, main: slices.Clone(main), decode: slices.Clone(decode), mainSize: len(main), homes: map[int32]*replica{}}
}

// route picks the replicas for a request's prefill and decode.
func (t *router) route(r *request) (source, target *replica) {
	switch t.rule {
	case MixedPool:
		return t.routeMixed(r)
	case RoundRobin:
		source = t.main[t.turn%len(t.main)]
		if len(t.decode) > 0 {
			target = t.decode[t.turn%len(t.decode)]
		}
		t.turn++
	case TokenJSQ:
		source, target = least(t.main, byLoad), least(t.decode, byLoad)
	case PrefixAware:
		source = t.cheapestFor(r)
		target = least(t.decode, byRequests)
	case SessionAffine:
		source = t.homes[r.session]
		if source == nil {
			source = least(t.main, byRequests)
			if r.session != 0 {
				t.homes[r.session] = source
			}
		}
		target = least(t.decode, byRequests)
	default:
		source, target = least(t.main, byRequests), least(t.decode, byRequests)
	}
	if target == nil {
		return source, source
	}
	return source, target
}

func byRequests(p *replica) int64 { return p.requests }
func byLoad(p *replica) int64     { return p.load }
func byBooked(p *replica) int64   { return p.booked }

// least returns nil for an empty pool. No measure is below 0.
func least(pool []*replica, measure func(*replica) int64) (best *replica) {
	lowest := int64(math.MaxInt64)
	for _, p := range pool {
		if m := measure(p); m < lowest {
			best, lowest = p, m
			if m == 0 {
				break
			}
		}
	}
	return best
}

// cheapestFor is the PrefixAware rule. It looks in no cache whose replica would lose with the whole prompt cached.
func (t *router) cheapestFor(r *request) *replica {
	lowest := int64(math.MaxInt64)
	return least(t.main, func(p *replica) int64 {
		cost := (p.requests + 1) * (p.load + 1)
		if cost < lowest {
			cost += (p.requests + 1) * (r.input - p.policy.cachedTokens(r))
		}
		lowest = min(lowest, cost)
		return cost
	})
}

func (t *router) routeMixed(r *request) (source, target *replica) {
	forPrefill := func(pool []*replica) *replica {
		if p := least(pool, byLoad); p != nil && (p.load+r.input <= mixedPoolQueueTokens || p.policy.waiting() == 0) {
			return p
		}
		return nil
	}
	forDecode := func(pool []*replica) *replica {
		if p := least(pool, byBooked); p != nil && p.booked+r.input+r.output <= p.capacity {
			return p
		}
		return nil
	}
	source = forPrefill(t.main)
	if source == nil {
		source = forPrefill(t.mixed)
	}
	target = forDecode(t.decode)
	if target == nil {
		target = forDecode(t.mixed)
	}
	if source == nil {
		source = t.borrow(&t.decode, least(t.decode, byLoad))
	}
	if target == nil {
		target = t.borrow(&t.main, least(t.main, byBooked))
	}
	if source != nil && target != nil {
		return source, target
	}
	source = nil
	for _, pool := range [][]*replica{t.main, t.mixed, t.decode} {
		if p := least(pool, byLoad); p != nil && (source == nil || p.load < source.load) {
			source = p
		}
	}
	return source, source
}

func (t *router) borrow(pool *[]*replica, p *replica) *replica {
	if p != nil {
		p.borrowed = true
		move(p, pool, &t.mixed)
	}
	return p
}

// giveBack returns a borrowed replica to its own pool.
func (t *router) giveBack(p *replica) {
	p.borrowed = false
	if int(p.index) < t.mainSize {
		move(p, &t.mixed, &t.main)
	} else {
		move(p, &t.mixed, &t.decode)
	}
}

func move(p *replica, from, to *[]*replica) {
	i := slices.Index(*from, p)
	*from, *to = slices.Delete(*from, i, i+1), append(*to, p)
}
