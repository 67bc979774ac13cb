package sim

// mixedPoolQueueTokens is the load beyond which MixedPool looks elsewhere for a prefill replica.
const mixedPoolQueueTokens = 8192

// mixedPool is the MixedPool router. mixed holds the replicas that it has borrowed.
type mixedPool struct {
	main, decode, mixed group
	// moves counts the replicas that have joined a group. A tie goes to the one that has been there longest.
	moves int64
}

type group struct{ load, booked *ranking }

func newMixedPool(replicas []*replica) *mixedPool {
	newGroup := func() group { return group{newRanking(replicas, byLoad), newRanking(replicas, byBooked)} }
	return &mixedPool{main: newGroup(), decode: newGroup(), mixed: newGroup()}
}

func (t *mixedPool) groupOf(p *replica) group {
	switch {
	case p.borrower != nil:
		return t.mixed
	case p.pool.decodes:
		return t.decode
	}
	return t.main
}

func (t *mixedPool) add(p *replica) {
	g := t.groupOf(p)
	t.moves++
	g.load.addWithTie(p, t.moves)
	g.booked.addWithTie(p, t.moves)
}

func (t *mixedPool) remove(p *replica) {
	g := t.groupOf(p)
	g.load.remove(p)
	g.booked.remove(p)
}

func (g group) forPrefill(r *request) *replica {
	if p := g.load.least(); p != nil && (p.load+r.input <= mixedPoolQueueTokens || p.policy.waiting() == 0) {
		return p
	}
	return nil
}

func (g group) forDecode(r *request) *replica {
	if p := g.booked.least(); p != nil && p.booked+r.input+r.output <= p.capacity {
		return p
	}
	return nil
}

func (t *mixedPool) route(r *request) (source, target *replica) {
	source = t.main.forPrefill(r)
	if source == nil {
		source = t.mixed.forPrefill(r)
	}
	target = t.decode.forDecode(r)
	if target == nil {
		target = t.mixed.forDecode(r)
	}
	if source == nil {
		source = t.borrow(t.decode.load.least())
	}
	if target == nil {
		target = t.borrow(t.main.booked.least())
	}
	if source != nil && target != nil {
		return source, target
	}
	source = nil
	for _, g := range []group{t.main, t.mixed, t.decode} {
		if p := g.load.least(); p != nil && (source == nil || p.load < source.load) {
			source = p
		}
	}
	return source, source
}

func (t *mixedPool) borrow(p *replica) *replica {
	if p != nil {
		t.remove(p)
		p.borrower = t
		t.add(p)
	}
	return p
}

// giveBack returns a borrowed replica to its own pool.
func (t *mixedPool) giveBack(p *replica) {
	t.remove(p)
	p.borrower = nil
	t.add(p)
}
