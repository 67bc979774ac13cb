package sim

// preempt sends a running request back to the queue, to be recomputed.
func (c *continuous) preempt() {
	c.memory.cache.shrink(0) // Nothing is preempted while a cached block could be evicted instead.
	r := c.takeVictim()
	c.memory.suspend(r, c.config.PrefixCache)
	r.computed, r.preempted, c.full = 0, true, false
	if c.engine.estimatesOutput {
		c.share = shareAfterRetraction(&c.decodes)
		c.queued.push(r)
	} else {
		c.queued.putBack(r)
	}
	c.sim.totals.Preemptions++
}

// takeVictim takes out of the batch the newest prompt, or else a decode. By priority, it takes the least urgent of all.
func (c *continuous) takeVictim() *request {
	if c.config.ByPriority {
		return c.takeLeastUrgent()
	}
	last := len(c.prefilling) - 1
	if last < 0 {
		return c.stopDecoding(c.engine.victim(&c.decodes))
	}
	r := c.prefilling[last]
	c.prefilling = c.prefilling[:last]
	return r
}

func (c *continuous) takeLeastUrgent() (victim *request) {
	for _, r := range c.prefilling {
		if victim == nil || r.yieldsTo(victim) {
			victim = r
		}
	}
	decode := -1
	for i, d := range c.decodes.ending {
		if victim == nil || d.value.yieldsTo(victim) {
			victim, decode = d.value, i
		}
	}
	if decode >= 0 {
		return c.stopDecoding(decode)
	}
	c.prefilling = without(c.prefilling, victim)
	return victim
}

// victim picks the decode to preempt, as an index of ending.
func (e engine) victim(d *decodes) int {
	victim := 0
	for i := range d.ending {
		if e.preemptsBefore(&d.ending[i], &d.ending[victim]) {
			victim = i
		}
	}
	return victim
}

func (e engine) preemptsBefore(a, b *keyed[*request]) bool {
	if e.estimatesOutput {
		if lead := (a.value.output - a.key) - (b.value.output - b.key); lead != 0 {
			return lead < 0
		}
		if a.value.input != b.value.input {
			return a.value.input > b.value.input
		}
	}
	return a.tie > b.tie
}
