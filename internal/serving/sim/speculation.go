package sim

import "math"

// yieldScale is the resolution of Speculation.Yield, and so the steps after which its pattern repeats.
const yieldScale = 1000

// yield spreads a fractional number of tokens a step over whole ones: the first n steps of a replica
// give ⌊n × Yield⌋ tokens to each sequence that is in all of them.
type yield struct {
	// scaled is Yield × yieldScale.
	scaled int64
	// dropped[n] sums what the rounding drops after 0 to n − 1 steps, in the same unit.
	dropped [yieldScale + 1]int64
}

// newYield returns nil for one token a step.
func newYield(s Speculation) *yield {
	if s.Yield <= 1 {
		return nil
	}
	y := &yield{scaled: int64(math.Round(s.Yield * yieldScale))}
	for n := range int64(yieldScale) {
		y.dropped[n+1] = y.dropped[n] + n*y.scaled%yieldScale
	}
	return y
}

// progress converts between the coming decode steps and the tokens that they give a sequence.
// The zero value gives one token a step.
type progress struct {
	yield *yield
	// phase counts the steps so far modulo yieldScale, and carry is the part of a token that they left over.
	phase, carry int64
}

func (p *progress) advance(steps int64) {
	if p.yield != nil {
		p.phase = (p.phase + steps) % yieldScale
		p.carry = p.phase * p.yield.scaled % yieldScale
	}
}

// mean is the tokens a step.
func (p *progress) mean() float64 {
	if p.yield == nil {
		return 1
	}
	return float64(p.yield.scaled) / yieldScale
}

func (p *progress) tokens(steps int64) int64 {
	if p.yield == nil {
		return steps
	}
	return (p.carry + steps*p.yield.scaled) / yieldScale
}

// stepsFor counts the fewest steps that give that many tokens.
func (p *progress) stepsFor(tokens int64) int64 {
	if p.yield == nil {
		return tokens
	}
	return (tokens*yieldScale - p.carry + p.yield.scaled - 1) / p.yield.scaled
}

// summed adds up tokens(0) to tokens(steps − 1).
func (p *progress) summed(steps int64) int64 {
	triangle := steps * (steps - 1) / 2
	if p.yield == nil {
		return triangle
	}
	sums, end := &p.yield.dropped, p.phase+steps
	dropped := end/yieldScale*sums[yieldScale] + sums[end%yieldScale] - sums[p.phase]
	return (steps*p.carry + triangle*p.yield.scaled - dropped) / yieldScale
}
