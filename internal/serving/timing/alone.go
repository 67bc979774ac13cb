package timing

// Alone gives a request's times on an idle replica, in seconds: to its first token, between its
// tokens, and to its last. The prompt is computed in one step.
func Alone(m Model, input, output int64) (first, between, last float64) {
	var prompt Batch
	prompt.AddPrefill(input, 0)
	first, steps := m.Prefill(prompt).Seconds()+m.Overhead(input).Seconds(), float64(output-1)
	if reference, ok := m.(Reference); ok {
		// SplitwiseSim looks this figure up by prompt length. It also divides a request's decode time by
		// all its tokens, which in a slowdown comes to a longer baseline.
		step := reference.decodeByPrompt.at(input).Seconds()
		return first, step * float64(output) / max(steps, 1), first + float64(step*steps)
	}
	base, perToken := m.Decode(1)
	between = base.Seconds() + float64(perToken.Seconds()*(float64(input)+float64((steps-1)/2)))
	return first, between, first + float64(between*steps)
}
