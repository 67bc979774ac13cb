package fit

import (
	"context"
	"fmt"
	"math"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// The columns of a table of steps.
const (
	stepPrefills = iota
	stepPrefillTokens
	stepPrefillContext
	stepDecodes
	stepDecodeContext
	stepMillis
	stepColumns
)

// stepColumn returns a column's name, and its name in the step logs of NVIDIA's aiconfigurator.
func stepColumn(i int) []string {
	return [stepColumns][]string{
		{"prefills", "ctx_requests"}, {"prefill_tokens", "ctx_tokens"}, {"prefill_context", "ctx_kv_tokens"},
		{"decodes", "decode_requests"}, {"decode_context", "decode_kv_tokens"}, {"step_ms", "latency_ms"},
	}[i]
}

func stepColumnNames() (names []string) {
	for i := range stepColumns {
		names = append(names, stepColumn(i)[0])
	}
	return names
}

// maxStepCount bounds each count of a step, so that their products cannot overflow.
const maxStepCount = 1 << 30

func (*Reader) readSteps(_ context.Context, r *Run, p part) error {
	var columns [stepColumns][]float64
	for c := range columns {
		found := p.Only(stepColumn(c)...).Names()
		if len(found) == 0 {
			return fmt.Errorf("steps need the column %s", stepColumn(c)[0])
		}
		var err error
		columns[c], err = figures(p.Table, found[0])
		if err != nil {
			return err
		}
		for i, v := range columns[c] {
			if c == stepMillis && v < 0 {
				return fmt.Errorf("%s is negative in row %d", found[0], p.numbers[i]+1)
			} else if c != stepMillis && (v < 0 || v > maxStepCount || v != math.Trunc(v)) {
				return fmt.Errorf("%s must be a whole number from 0 to %d, and is not in row %d", found[0], maxStepCount, p.numbers[i]+1)
			}
		}
	}

	var batches []timing.Batch
	keyLimit := int64(r.deployments[0].Work().Window)
	for i := range p.Len() {
		count := func(c int) int64 { return int64(columns[c][i]) }
		b, m := decodeBatch(count(stepDecodes), count(stepDecodeContext), keyLimit), decodeStep
		if tokens := count(stepPrefillTokens); tokens > 0 {
			// Only the sums are logged, so the chunks are taken to be alike.
			b.AddPrefill(tokens, count(stepPrefillContext))
			b.Prefills, m = max(1, count(stepPrefills)), prefillStep
			b.AttentionPairs /= b.Prefills
			b.CappedPairs = min(b.CappedPairs, b.AttentionPairs)
		}
		if b.Prefills+b.Decodes > 0 && r.observe(p.observation(i, m, columns[stepMillis][i])) {
			batches = append(batches, b)
		}
	}
	r.binSingly()
	r.isFormula = true
	r.predict = func(_ context.Context, models []timing.Model) ([]float64, error) {
		millis := make([]float64, len(batches))
		for i, b := range batches {
			millis[i] = 1000 * stepTime(models[0], b).Seconds()
		}
		return millis, nil
	}
	return nil
}

// decodeBatch takes the sequences to be equally long.
func decodeBatch(sequences, context, keyLimit int64) timing.Batch {
	return timing.Batch{Decodes: sequences, DecodeContext: context, KeyLimit: keyLimit, CappedDecodeContext: min(context, sequences*keyLimit)}
}

func stepTime(model timing.Model, b timing.Batch) timing.Picos {
	if b.Prefills > 0 {
		return model.Prefill(b)
	}
	return model.Decode(b.Decodes).At(b.DecodeContext, b.CappedDecodeContext)
}
