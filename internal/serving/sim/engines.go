package sim

// engine is how one engine's continuous batching differs from vLLM's, which is the zero value.
type engine struct {
	// prefillAlone stalls the decodes during any step that has a prompt.
	prefillAlone bool
	// avoidsChunks makes a prompt wait for the next step if it would be cut short by others in this one.
	avoidsChunks bool
	// guaranteesOutput admits a request only if every running request could then finish.
	guaranteesOutput bool
	// estimatesOutput admits a request only if there is room for its output and a share of the others'.
	// When that proves too little, the request with the fewest tokens goes to the back of the queue.
	estimatesOutput bool
}

// engine reports false if the policy is not continuous batching.
func (b Batching) engine() (e engine, continuous bool) {
	switch b {
	case SGLang:
		return engine{prefillAlone: true, estimatesOutput: true}, true
	case TRTLLM:
		return engine{avoidsChunks: true, guaranteesOutput: true}, true
	default:
		return engine{}, b == VLLM
	}
}

// SGLang's defaults for estimating output. Shares are in millionths.
const (
	// estimateTokens is the most that is counted of one request's output.
	estimateTokens                    = 4096
	wholeShare, firstShare, lastShare = 1_000_000, 700_000, 98_000
	shareDecaySteps                   = 600
	// retractionSteps is the steps that the share allows for beyond those taken, after a retraction.
	retractionSteps = 20
)

// outputShare is SGLang's new token ratio: the share of their remaining output that decodes hold back.
type outputShare struct {
	// It had the value initial after that many decode steps, and has fallen since.
	initial, steps int64
}

// heldBack counts the blocks that the decodes keep from new requests, counting at most limit tokens for each.
func (s outputShare) heldBack(d *decodes, limit int64) int64 {
	share := max(s.initial-(d.steps-s.steps)*(firstShare-lastShare)/shareDecaySteps, lastShare)
	return blocksFor(int64(float64(d.remaining(limit)) * float64(share) / wholeShare))
}

// shareAfterRetraction is about the share of their output that the remaining decodes have produced.
func shareAfterRetraction(d *decodes) outputShare {
	var output int64
	for i := range d.ending {
		output += d.ending[i].value.output
	}
	produced := output - d.remaining(MaxTokens) + retractionSteps*d.sequences
	return outputShare{int64(min(float64(produced)/float64(output+1), 1) * wholeShare), d.steps}
}
