package timing

// Alone gives a request's times on an idle replica, in seconds: to its first token, between its
// tokens, and to its last. The prompt is computed in one step. keyLimit is Batch.KeyLimit, and yield
// the tokens that a decode step gives; both may be 0.
func Alone(m Model, input, output, keyLimit int64, yield float64) (first, between, last float64) {
	prompt := Batch{KeyLimit: keyLimit}
	prompt.AddPrefill(input, 0)
	first, steps := m.Prefill(prompt).Seconds()+m.Overhead(input).Seconds(), float64(output-1)
	if reference, ok := m.(Reference); ok {
		// SplitwiseSim looks this figure up by prompt length. It also divides a request's decode time by
		// all its tokens, which in a slowdown comes to a longer baseline.
		step := reference.decodeByPrompt.at(input).Seconds()
		return first, step * float64(output) / max(steps, 1), first + float64(step*steps)
	}
	cost := m.Decode(1)
	context := float64(input) + float64((steps-1)/2)
	// The context is below the limit by room at the first decode, and by one less at each of those that follow.
	room := float64(max(keyLimit-input, 0))
	rising := min(room, max(steps, 1))
	capped := float64(keyLimit) - float64(rising*(room-float64((rising-1)/2))/max(steps, 1))
	between = cost.Base.Seconds() + float64(cost.PerToken.Seconds()*context) + float64(cost.PerCappedToken.Seconds()*capped)
	between /= max(yield, 1)
	return first, between, first + float64(between*steps)
}
