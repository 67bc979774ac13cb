package sim

import "github.com/studyrunner/studyrunner/internal/serving/timing"

// plan is the prompts of the step that is being formed, rank by rank.
type plan struct {
	batch timing.Batch
	// budget is the prompt tokens that each rank may take.
	budget int64
	ranks  []rankWork
	// turn is the rank that gets the next prompt, if it has room.
	turn int32
	// owed counts the blocks that these prompts were admitted with and have not taken yet.
	owed int64
	// wait is the time to bring back their offloaded tokens.
	wait timing.Picos
}

type rankWork struct{ tokens, pairs int64 }

func (p *plan) room(rank int32) int64 { return p.budget - p.ranks[rank].tokens }

func (p *plan) after(rank int32) int32 {
	if int(rank)+1 == len(p.ranks) {
		return 0
	}
	return rank + 1
}

// rankFor picks a rank with room, whatever it has cached. A preempted request prefers the one that it had.
func (p *plan) rankFor(r *request) (rank int32, found bool) {
	if len(p.ranks) == 1 {
		return 0, p.room(0) > 0
	}
	if r.preempted && p.room(r.rank) > 0 {
		return r.rank, true
	}
	rank = p.turn
	for range p.ranks {
		if p.room(rank) > 0 {
			return rank, true
		}
		rank = p.after(rank)
	}
	return 0, false
}

// chunk counts the tokens of a prompt that its rank has room for.
func (p *plan) chunk(r *request) int64 { return min(r.input+r.generated-r.computed, p.room(r.rank)) }

func (p *plan) add(r *request, tokens int64) {
	work, before := &p.ranks[r.rank], p.batch.AttentionPairs
	p.batch.AddPrefill(tokens, r.computed)
	work.tokens += tokens
	work.pairs += p.batch.AttentionPairs - before
}

// findBusiest completes the batch. Ranks wait for each other in every layer, so each sort of work lasts
// as long as on the rank with the most of it.
func (p *plan) findBusiest() {
	if p.batch.Prefills == 1 {
		return
	}
	var most rankWork
	for _, work := range p.ranks {
		most = rankWork{max(most.tokens, work.tokens), max(most.pairs, work.pairs)}
	}
	p.batch.RankTokens = most.tokens
	if most.pairs < p.batch.AttentionPairs {
		p.batch.RankShare = float64(most.pairs) / float64(p.batch.AttentionPairs)
	}
}

// reset empties the plan of these prompts.
func (p *plan) reset(prompts []*request) {
	p.batch, p.owed, p.wait = timing.Batch{KeyLimit: p.batch.KeyLimit}, 0, 0
	for _, r := range prompts {
		p.ranks[r.rank] = rankWork{}
	}
}
