package timing

import (
	"fmt"
	"time"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// Table times steps from measurements of one model on one eight-GPU server.
type Table struct {
	// prefill is by the tokens in the step; decode by sequences, each holding measuredContext tokens.
	prefill, decode curve
	// contextMicros is the slope of decode time over context, fitted to the batches of one.
	contextMicros float64
	// decodeByPrompt is decode time by the summed prompt lengths of the batch.
	decodeByPrompt curve
}

const (
	tableGPUs = 8
	// measuredContext is the mean context behind Table.decode: a 512-token prompt and half of 128 output tokens.
	measuredContext = 576
	// mixedPenalty is SplitwiseSim's allowance for running prompts and decodes in one step.
	mixedPenalty = 1.1
)

// FindTable returns the built-in measurements of a deployment.
//
// They are medians of perf_model.csv in SplitwiseSim (MIT licence, copyright 2024 Pratyush Patel), from
// Patel et al., "Splitwise: Efficient Generative LLM Inference Using Phase Splitting", ISCA 2024.
func FindTable(d catalog.Deployment) (Table, error) {
	if d.TP == tableGPUs && d.GPUs() == tableGPUs && d.Weights() == catalog.None && !d.FP8Cache() {
		switch d.Model.Name + " " + d.GPU.Name {
		case "llama-2-70b a100":
			return Table{
				prefill:        curve{128, []float64{65.347240, 66.756509, 93.016481, 160.860031, 282.709530, 708.355045, 1780.966780, 3524.541454, 7553.992662}},
				decodeByPrompt: curve{128, []float64{43.031259, 43.483438, 45.033140, 44.561585, 45.697277, 46.473363, 48.470786, 53.016984, 71.605148}},
				decode:         curve{1, []float64{45.033, 44.559, 45.792, 46.465, 50.435, 53.017, 71.605}},
				contextMicros:  0.364,
			}, nil
		case "llama-2-70b h100":
			return Table{
				prefill:        curve{128, []float64{58.185416, 51.658511, 53.857976, 77.683869, 134.423203, 376.215642, 831.485572, 1551.726161, 2936.329718}},
				decodeByPrompt: curve{128, []float64{29.872660, 28.266553, 30.561747, 29.972993, 31.634893, 31.329116, 32.592329, 38.619351, 50.160846}},
				decode:         curve{1, []float64{30.562, 30.262, 31.786, 32.504, 34.166, 38.619, 50.161}},
				contextMicros:  0.235,
			}, nil
		case "bloom-176b a100":
			return Table{
				prefill:        curve{128, []float64{79.668437, 99.163994, 174.382301, 287.467346, 536.055457, 1332.643015, 3591.468119, 5782.002554, 11251.827955}},
				decodeByPrompt: curve{128, []float64{47.612100, 47.706698, 49.312984, 49.442481, 50.188204, 51.631327, 54.273852, 65.380468, 96.582975}},
				decode:         curve{1, []float64{49.313, 49.991, 51.004, 52.953, 57.341, 65.380, 96.583}},
				contextMicros:  0.405,
			}, nil
		case "bloom-176b h100":
			return Table{
				prefill:        curve{128, []float64{48.284439, 51.179483, 76.141804, 132.216997, 251.964009, 649.598277, 1411.574581, 2521.909306, 4996.450714}},
				decodeByPrompt: curve{128, []float64{35.739242, 36.154480, 36.166175, 36.333880, 36.738943, 37.529899, 39.016442, 45.841567, 63.821342}},
				decode:         curve{1, []float64{36.166, 36.912, 38.058, 38.142, 40.640, 45.842, 63.821}},
				contextMicros:  0.209,
			}, nil
		}
	}
	return Table{}, fmt.Errorf("the measured table has no %s on %s with tp %d; it has llama-2-70b and bloom-176b in 16 bits on a100 and h100 with tp %d",
		d.Model.Name, d.GPU.Name, d.TP, tableGPUs)
}

// Prefill implements Model. The table has no mixed steps: one lasts as long as the reference assumes,
// or its prompts plus what its decodes add to an empty step, whichever is longer.
func (t Table) Prefill(b Batch) Picos {
	assumed := Reference{t}.Prefill(b)
	if b.Decodes == 0 {
		return assumed
	}
	added := t.Decode(b.Decodes).At(b.DecodeContext, 0) - t.Decode(1).Base
	return max(assumed, t.prefill.at(b.PrefillTokens)+added)
}

// Decode implements Model.
func (t Table) Decode(sequences int64) DecodeCost {
	perToken := Seconds(t.contextMicros / 1e6)
	return DecodeCost{Base: t.decode.at(sequences) - perToken*Picos(measuredContext*sequences), PerToken: perToken}
}

// Overhead implements Model. The measurements already include it.
func (Table) Overhead(int64) time.Duration { return 0 }

// Reference reads a Table as SplitwiseSim does. It looks decode time up by the number of sequences
// in a curve that was tabulated by tokens, so batch size and context make almost no difference.
type Reference struct{ Table }

// Prefill implements Model.
func (r Reference) Prefill(b Batch) Picos {
	t := r.prefill.at(b.PrefillTokens + b.Decodes)
	if b.Decodes > 0 {
		return Seconds(t.Seconds() * mixedPenalty)
	}
	return t
}

// Decode implements Model.
func (r Reference) Decode(sequences int64) DecodeCost {
	return DecodeCost{Base: r.decodeByPrompt.at(sequences)}
}

// curve is piecewise linear. Its knots double from first, and its outer segments extend without end.
type curve struct {
	first  int64
	millis []float64
}

func (c curve) at(x int64) Picos {
	i, left := 0, c.first
	for i+2 < len(c.millis) && x > 2*left {
		i, left = i+1, 2*left
	}
	slope := (c.millis[i+1] - c.millis[i]) / float64(left)
	return Seconds((float64(slope*float64(x-left)) + c.millis[i]) / 1e3)
}
