package pipeline

import (
	"bytes"
	"encoding/json"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/internal/study/store"
)

// Recipe is all that an instance's output may depend on, but for the runner's build.
type Recipe struct {
	Settings
	// Identity tells apart instances that ask the same and may still get different answers.
	Identity string                    `json:"identity,omitempty"`
	Inputs   map[string][]InputDigest  `json:"inputs,omitempty"`  // by option
	Sources  map[string][]SourceDigest `json:"sources,omitempty"` // by option
	Program  store.Digest              `json:"program,omitempty"` // of one that is looked up on PATH
	After    store.Digest              `json:"after,omitempty"`   // of the results that a distinct stage comes after
}

// InputDigest identifies what another stage gave.
type InputDigest struct {
	Matrix json.RawMessage `json:"matrix,omitempty"` // only where instances are gathered
	Digest store.Digest    `json:"digest"`
}

// SourceDigest identifies a file that a stage read.
type SourceDigest struct {
	Label  string       `json:"label,omitempty"`
	Digest store.Digest `json:"digest"`
}

// canonical encodes plain values and this package's types, with sorted keys.
func canonical(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // these always encode
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

func (r *Recipe) digest() store.Digest { return store.Sum(canonical(r)) }

func (in *Instance) identity(specTag store.Digest) string {
	var parts []string
	if in.IsLive() { // each has measurements of its own
		parts = append(parts, in.study.Name+string(specTag), in.Name)
	} else if in.distinct {
		parts = append(parts, matrixLabel(in.Matrix))
	}
	if in.Kind.Gathers { // it may label rows with their references
		for _, edge := range in.Edges {
			parts = append(parts, in.Reference(edge))
		}
	}
	return strings.Join(parts, " ")
}

// resolution is a recipe, with the files that went into it.
type resolution struct {
	recipe  Recipe
	sources map[string][]Source
	stamps  map[string]store.Stamp // by path
}

// resolver makes the recipes of one run or survey.
type resolver struct {
	store    *store.Store
	specTag  store.Digest
	programs sync.Map // digests by name
	results  sync.Map // digests by *Manifest
}

func newResolver(study *Study, s *store.Store) *resolver {
	return &resolver{store: s, specTag: s.SpecTag(study.Name, study.Path)}
}

// memoised returns the digest that known has for key, or computes it.
func memoised(known *sync.Map, key any, compute func() store.Digest) store.Digest {
	digest, ok := known.Load(key)
	if !ok {
		digest, _ = known.LoadOrStore(key, compute())
	}
	return digest.(store.Digest)
}

// programDigest is "" for a program that is missing here; it may be on a cluster's nodes.
func (r *resolver) programDigest(name string) store.Digest {
	return memoised(&r.programs, name, func() store.Digest {
		path, _ := exec.LookPath(name)
		digest, _, _ := r.store.DigestFile(path)
		return digest
	})
}

func (r *resolver) afterDigest(after []*Instance, manifestOf func(*Instance) *Manifest) store.Digest {
	var text []byte
	for _, upstream := range after {
		text = append(text, upstream.Name+"\n"...)
		if m := manifestOf(upstream); m != nil {
			text = append(text, memoised(&r.results, m, m.resultDigest)...)
		}
	}
	return store.Sum(text)
}

// resultDigest covers what went into a stage and what came out.
func (m *Manifest) resultDigest() store.Digest {
	text := m.digest()
	for _, port := range m.Ports {
		text += port.Digest
	}
	return store.Sum([]byte(text))
}

// resolve digests the instance's sources, and takes its inputs' digests from their manifests, which may be nil.
func (in *Instance) resolve(with *resolver, manifestOf func(*Instance) *Manifest) (resolution, error) {
	r := resolution{
		recipe:  Recipe{Settings: in.Settings(), Identity: in.identity(with.specTag), Inputs: map[string][]InputDigest{}, Sources: map[string][]SourceDigest{}},
		sources: map[string][]Source{}, stamps: map[string]store.Stamp{},
	}
	if in.program != "" {
		r.recipe.Program = with.programDigest(in.program)
	}
	if in.distinct && len(in.After) > 0 {
		r.recipe.After = with.afterDigest(in.After, manifestOf)
	}
	for _, edge := range in.Edges {
		for _, from := range edge.From {
			var input InputDigest
			if m := manifestOf(from); m != nil {
				input.Digest = m.Port(edge.Port).Digest
			}
			if in.Kind.Gathers && len(from.Matrix) > 0 {
				input.Matrix = encodeMatrix(from.Matrix)
			}
			r.recipe.Inputs[edge.Option] = append(r.recipe.Inputs[edge.Option], input)
		}
	}
	for option, value := range in.ambient {
		r.recipe.Sources[option] = []SourceDigest{{Digest: store.Sum([]byte(value))}}
	}
	for _, l := range in.listings {
		if err := r.addSources(with.store, l); err != nil {
			return r, in.sourceError(l.option, err)
		}
	}
	return r, nil
}

func (r *resolution) addSources(s *store.Store, l listing) error {
	sources, err := l.list()
	if err != nil || l.ifAny && len(sources) == 0 {
		return err
	}
	digests, stamps := make([]SourceDigest, len(sources)), make([]store.Stamp, len(sources))
	err = parallel.For(len(sources), func(i int) (err error) {
		digests[i].Label = sources[i].Label
		digests[i].Digest, stamps[i], err = s.DigestFile(sources[i].Path)
		return err
	})
	for i, source := range sources {
		r.stamps[source.Path] = stamps[i]
	}
	r.sources[l.option] = append(r.sources[l.option], sources...)
	r.recipe.Sources[l.option] = append(r.recipe.Sources[l.option], digests...)
	return err
}

// sweepScope digests the task's key less the varying options.
func (t *task) sweepScope(varying []string) store.Digest {
	varies := func(option string) bool { return slices.Contains(varying, spec.SplitPath(option)[0]) }
	shared := t.recipe
	shared.Options, shared.Inputs, shared.Sources = maps.Clone(shared.Options), maps.Clone(shared.Inputs), maps.Clone(shared.Sources)
	maps.DeleteFunc(shared.Options, func(option string, _ json.RawMessage) bool { return varies(option) })
	maps.DeleteFunc(shared.Inputs, func(option string, _ []InputDigest) bool { return varies(option) })
	maps.DeleteFunc(shared.Sources, func(option string, _ []SourceDigest) bool { return varies(option) })
	scope := string(shared.digest()) + " " + Build()
	if t.IsLive() || t.forced {
		scope += " " + t.run.nonce + " " + t.Name
	}
	return store.Sum([]byte(scope))
}
