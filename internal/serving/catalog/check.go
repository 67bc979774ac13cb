package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// DecodeModel reads the JSON form of a Model, which may have been edited.
func DecodeModel(text []byte) (*Model, error) {
	m := &Model{}
	if err := json.Unmarshal(text, m); err != nil {
		return nil, err
	}
	if len(m.Groups) == 0 {
		return nil, errors.New("it has no groups of layers; make the configs table again from the model's config.json")
	}
	return m, m.finish()
}

// finish refuses sizes that nothing can be computed from, and names the family.
func (m *Model) finish() error {
	if min(m.Hidden, m.Vocabulary, m.MaxTokens) < 1 || max(m.Hidden, m.Vocabulary, m.MaxTokens) > MaxSize || m.VisionParameters < 0 {
		return fmt.Errorf("its hidden size, vocabulary and context length must be between 1 and %d", MaxSize)
	}
	parameters := 0.0
	for i := range m.Groups {
		g := &m.Groups[i]
		if !g.valid() || m.Layers() > maxLayers {
			return errors.New("the sizes of its layers are missing or out of range")
		}
		for _, x := range g.matrices(m.Hidden) {
			parameters += float64(x.parameters * float64(g.Layers))
		}
	}
	if parameters > maxParameters {
		return fmt.Errorf("its sizes give %.3g parameters, and the limit is %g", parameters, maxParameters)
	}
	if sizes := m.CacheSizes(); sizes.TokenBytes+sizes.WindowBytes == 0 {
		return errors.New("a model without any attention layer cannot be simulated")
	}
	m.nameFamily()
	return nil
}

func (g *Group) valid() bool {
	x, f := &g.Mixer, &g.FeedForward
	known := slices.Contains([]MixerKind{Attention, Latent, Compressed, DeltaNet, Mamba2}, x.Kind)
	mixer := *x == Mixer{} || known && min(x.Heads, x.KVHeads, x.HeadDim) > 0 && (x.Kind != Latent || x.KVRank > 0) && x.recurrent() == (x.Kernel > 0)
	experts := f.Experts == 0 || 0 < f.ActiveExperts && f.ActiveExperts <= f.Experts
	return g.Layers > 0 && mixer && experts && inRange(reflect.ValueOf(*g))
}

// inRange reports whether every number in a struct is from 0 to MaxSize.
func inRange(v reflect.Value) bool {
	switch {
	case v.CanInt():
		return 0 <= v.Int() && v.Int() <= MaxSize
	case v.CanFloat():
		return 0 <= v.Float() && v.Float() <= MaxSize
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			if !inRange(field) {
				return false
			}
		}
	}
	return true
}
