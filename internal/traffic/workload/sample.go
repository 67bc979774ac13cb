package workload

import (
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Sampler draws nested samples of whole sessions from a table. It is safe for concurrent use.
type Sampler struct {
	trace  *table.Table
	scores []float64
}

// NewSampler gives each row a score in [0, 1): a hash of the seed and the text of its session or, without one, of
// its id or, without that, of its row number. Every stage that samples by threshold uses seed 0 unless told
// otherwise, so they all agree on what a threshold keeps.
func NewSampler(t *table.Table, seed uint64) *Sampler {
	sessions, ids := t.Column(Session), t.Column(ID)
	scores := make([]float64, t.Len())
	var text []byte
	for row := range scores {
		text = append(text[:0], 's')
		if sessions != nil {
			text = sessions.Value(row).AppendText(text)
		}
		if len(text) == 1 {
			text[0] = 'r' // request 7 is not part of session 7
			if ids != nil && !ids.IsNull(row) {
				text = ids.Value(row).AppendText(text)
			} else {
				text = table.IntValue(row).AppendText(text)
			}
		}
		scores[row] = float64(hash(seed, text)>>11) / (1 << 53)
	}
	return &Sampler{t, scores}
}

// At returns the rows whose score is below threshold, with their arrival times unchanged.
func (s *Sampler) At(threshold float64) *table.Table {
	keep := make([]bool, len(s.scores))
	for row, score := range s.scores {
		keep[row] = score < threshold
	}
	return s.trace.Filter(keep, true)
}

// hash is FNV-1a with SplitMix64's finaliser. Stored measurements name their samples by threshold, so it must
// never change.
func hash(seed uint64, text []byte) uint64 {
	h := 0xcbf29ce484222325 ^ detmath.Mix(seed)
	for _, b := range text {
		h = (h ^ uint64(b)) * 0x100000001b3
	}
	return detmath.Mix(h)
}

// SampleRows returns n rows chosen at random, in their order, or all the rows if there are no more.
func SampleRows(t *table.Table, n int, seed uint64) *table.Table {
	if n >= t.Len() {
		return t
	}
	rows := newRandom(seed, "rows").shuffled(t.Len(), n)
	slices.Sort(rows)
	return t.Take(rows)
}
