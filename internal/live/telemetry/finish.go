package telemetry

import (
	"cmp"
	"fmt"
	"slices"
)

// joinPieces counts what lies between the pieces of each series.
func (t *tally) joinPieces() error {
	for _, s := range t.ordered {
		if s.spacing == 0 {
			var ends []sample
			for _, p := range s.pieces {
				ends = append(ends, p.first)
			}
			s.spacing = usualSpacing(inOrder(ends))
		}
		if err := t.extend(s.extent(), s.spacing); err != nil {
			return err
		}
		for i := 1; i < len(s.pieces); i++ {
			if before, after := s.pieces[i-1].last, s.pieces[i].first; before.at < after.at {
				t.addIncrease(s, before, after)
			}
		}
	}
	return nil
}

// addBirths counts the first values of series that began in the range. An old server that was merely not
// scraped before shows itself by a count that it could not have reached since the sample before.
func (t *tally) addBirths() {
	starts, replicaStarts, isOld := map[metric]millis{}, map[string]millis{}, map[string]bool{}
	scalars := slices.DeleteFunc(slices.Clone(t.ordered), func(s *series) bool { return s.key.isBucket })
	for _, s := range scalars {
		first := s.pieces[0].first
		starts[s.key.metric] = min(first.at, cmp.Or(starts[s.key.metric], latest))
		replicaStarts[s.replica] = min(first.at, cmp.Or(replicaStarts[s.replica], latest))
	}
	replicaCounted := map[string]bool{} // one that starts at 0 has nothing to add
	for _, s := range scalars {
		const surge, slack = 2, 10
		first := s.pieces[0].first
		replicaCounted[s.replica] = replicaCounted[s.replica] || first.value > 0
		if countsRequests(s.key.metric) && first.value > float64(surge*s.peak*float64(max(s.spacing, t.grid.step)))+slack {
			isOld[s.replica] = true
		}
	}
	for _, s := range scalars {
		first, start := s.pieces[0].first, starts[s.key.metric]
		if t.isQueried {
			start = t.from
		}
		over := span{max(start, first.at-max(s.spacing, t.grid.step)), first.at}
		isLate := over.length() > s.spacing/2 && replicaCounted[s.replica]
		if isLate && (!isOld[s.replica] || replicaStarts[s.replica] <= over.from && s.key.name == cachedTokens) {
			t.count(s, first.value, over)
		}
	}
}

func countsRequests(m metric) bool {
	return slices.ContainsFunc(engines(), func(e engine) bool { return e.name == m.engine && slices.Contains(e.requests, m.name) })
}

// checkOnePool refuses a model that has both prefill and decode replicas, since each request passes one of each.
// A prefill replica shows itself by replies of one token.
func (t *tally) checkOnePool() error {
	const enoughRequests, nearlyOne = 20, 1.1
	type server struct{ model, replica string }
	totals := map[server]map[string]float64{}
	var servers []server
	for _, s := range t.ordered {
		at := server{s.key.model, s.replica}
		if totals[at] == nil {
			totals[at], servers = map[string]float64{}, append(servers, at)
		}
		totals[at][s.key.name] += s.total
	}
	prefills, decodes := map[string]string{}, map[string]string{} // a replica of each model
	for _, at := range servers {
		var requests, tokens float64
		for _, e := range engines() {
			for _, name := range e.requests {
				requests = max(requests, totals[at][name])
			}
			for _, source := range e.means[outputTokens] {
				tokens = max(tokens, totals[at][source.sum])
			}
		}
		switch {
		case requests < enoughRequests || tokens == 0:
			continue
		case tokens < nearlyOne*requests:
			prefills[at.model] = at.replica
		default:
			decodes[at.model] = at.replica
		}
		if prefills[at.model] != "" && decodes[at.model] != "" {
			return fmt.Errorf("the server {%s} gives one token a request, as a prefill replica does, so each request would count twice: "+
				"choose the decode replicas, such as {%s}, in selector", prefills[at.model], decodes[at.model])
		}
	}
	return nil
}

// addTotals makes one interval of series that were each sampled once: all since their server started.
func (t *tally) addTotals() {
	t.grid, t.span = grid{0, 1}, span{0, 1}
	for _, s := range t.ordered {
		t.count(s, s.pieces[0].first.value, t.span)
	}
}

// cover works out for how long each counter is known, counting a replica once however many series it has.
func (t *tally) cover() {
	for key, c := range t.counters {
		byReplica := map[string][]span{}
		for _, s := range c.series {
			byReplica[s.replica] = append(byReplica[s.replica], s.known...)
		}
		c.covered = t.newAmounts(key.metric)
		c.increases = cmp.Or(c.increases, t.newAmounts(key.metric))
		for _, s := range c.series {
			for _, known := range union(byReplica[s.replica]) {
				c.covered.spread(float64(known.length()), known)
			}
			delete(byReplica, s.replica)
		}
	}
}
