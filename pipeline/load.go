package pipeline

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/schemas"
)

// Limits on a study once its matrices are expanded.
const (
	maxInstances   = 20_000
	maxStudyWeight = 256 << 20 // bytes of options and edges
	edgeWeight     = 64
)

// frameKeys are the keys of a stage that belong to the pipeline, not to its kind.
var frameKeys = []string{"kind", "matrix", "after"}

// Load reads, checks and expands the spec at path. Each of sets is name=value, and overrides a parameter.
// It writes nothing and reads no data. Its error holds every [spec.Error] that it found.
func Load(path string, kinds []Kind, sets ...string) (*Study, error) {
	return LoadText(path, nil, kinds, sets...)
}

// LoadText is Load for a spec that need not be stored: unless text is nil, it stands for the file at path.
func LoadText(path string, text []byte, kinds []Kind, sets ...string) (*Study, error) {
	b := &builder{kinds: map[string]*Kind{}, stages: map[string]*stageDef{}}
	for i := range kinds {
		b.kinds[kinds[i].Name] = &kinds[i]
	}
	b.schemas = Schemas(kinds)
	doc := spec.Read(path, text, sets, b.schemas, &b.errs)
	if doc == nil {
		return nil, b.errs.Err()
	}
	b.study = &Study{Document: doc, Path: path, sets: sets, schemas: b.schemas}
	for _, field := range doc.Stages {
		b.stages[field.Key] = b.declare(field)
	}
	for _, field := range doc.Stages {
		b.expand(b.stages[field.Key], nil)
	}
	b.checkDeliveries()
	if err := b.errs.Err(); err != nil {
		return nil, err
	}
	return b.study, nil
}

// Schemas returns the schemas of a study and of the kinds, each under the name <kind>.json.
func Schemas(kinds []Kind) *spec.Schemas {
	return spec.NewSchemas(func(file string) ([]byte, error) {
		for _, kind := range kinds {
			if kind.Name+".json" == file && kind.Schema != nil {
				return kind.Schema, nil
			}
		}
		return schemas.Files.ReadFile(file)
	})
}

type builder struct {
	kinds   map[string]*Kind
	schemas *spec.Schemas
	study   *Study
	stages  map[string]*stageDef
	errs    spec.Errors
	weight  int
}

// stageDef is a stage as written, on its way to becoming instances.
type stageDef struct {
	name    string
	kind    *Kind // nil if the stage cannot be planned
	options *spec.Node
	after   *spec.Node
	own     []axis
	axes    []axis // own and inherited, sorted by name

	started, finished bool
	instances         []*Instance
}

func (b *builder) stageNames() []string { return slices.Collect(maps.Keys(b.stages)) }

// declare checks the keys that every stage has.
func (b *builder) declare(field spec.Field) *stageDef {
	def := &stageDef{name: field.Key}
	node := *field.Value
	node.Pos = field.Pos
	if node.Form != spec.Mapping {
		b.errs.Addf(field.Pos, "%s: a stage must be a mapping with a kind", def.name)
		return def
	}
	def.options = node.Without(frameKeys...)

	var errs, schemaErrs spec.Errors
	frame := b.study.Params.Substitute(node.Without(def.options.Keys()...), &errs)
	frame = b.schemas.Apply("frame.json#/$defs/stage", frame, def.name, &schemaErrs)
	errs.Absorb(&schemaErrs)
	name := frame.Get("kind").Text()
	if errs.Len() == 0 && b.kinds[name] == nil {
		errs.Addf(frame.PosAt("kind"), "%s: unknown kind %q%s", def.name, name, suggest.Hint(name, slices.Collect(maps.Keys(b.kinds))))
	}
	if errs.Len() == 0 {
		def.own = readAxes(frame.Get("matrix"), def.name, &errs)
	}
	if errs.Len() == 0 {
		def.kind, def.after = b.kinds[name], frame.Get("after")
	}
	b.errs.Append(&errs)
	return def
}

// references returns the values in def's options that name stages, for any of its own matrix values.
func (b *builder) references(def *stageDef) []*spec.Node {
	var found []*spec.Node
	seen := map[*stageDef]bool{}
	var ignored spec.Errors // planning the instances reports them
	for _, option := range def.kind.Inputs {
		written := def.options.Get(option)
		if written == nil {
			continue
		}
		for bindings := range combinations(def.own) {
			references := b.study.Params.With(valuesAt(def.own, bindings)).Substitute(written, &ignored)
			b.weight += references.Weight()
			if b.weight > maxStudyWeight {
				break
			}
			for _, reference := range references.Leaves() {
				if stage := b.named(reference); stage != nil && !seen[stage] {
					seen[stage] = true
					found = append(found, reference)
				}
			}
		}
	}
	return found
}

func (b *builder) named(reference *spec.Node) *stageDef {
	name, _ := splitReference(reference.Text())
	return b.stages[name]
}

// expand makes def's instances, after those of the stages that it refers to. path is how it was reached.
func (b *builder) expand(def *stageDef, path []string) {
	if def.started || def.kind == nil || b.errs.Full() {
		return
	}
	def.started = true
	defer func() { def.finished = true }()
	path = append(path, def.name)

	def.axes = def.own
	references := b.references(def)
	for i, reference := range slices.Concat(references, def.after.Leaves()) {
		upstream, ordersOnly := b.named(reference), i >= len(references)
		if b.errs.Full() {
			return
		}
		if upstream == nil {
			b.errs.Addf(reference.Pos, "%s: after: no stage %q%s", def.name, reference.Text(), suggest.Hint(reference.Text(), b.stageNames()))
			continue
		}
		if upstream.started && !upstream.finished {
			cycle := slices.Concat(path[slices.Index(path, upstream.name):], []string{upstream.name})
			b.errs.Addf(reference.Pos, "%s: the stages form a cycle: %s", def.name, strings.Join(cycle, " → "))
			continue
		}
		b.expand(upstream, path)
		if !ordersOnly && !def.kind.Gathers {
			def.axes = inherit(def.axes, upstream.axes, def.name, reference.Pos, &b.errs)
		}
	}

	if len(b.study.Instances)+countCombinations(def.axes) > maxInstances {
		b.errs.Addf(def.options.Pos, "%s: the study expands past the limit of %d stage instances", def.name, maxInstances)
		def.axes = nil
		return
	}
	for bindings := range combinations(def.axes) {
		if b.weight > maxStudyWeight {
			b.errs.Addf(def.options.Pos, "%s: the study's options and references expand past the limit of %d MiB", def.name, maxStudyWeight>>20)
			def.instances = nil
			return
		}
		def.instances = append(def.instances, b.instantiate(def, bindings))
	}
	b.study.Instances = append(b.study.Instances, def.instances...)
}

func (b *builder) instantiate(def *stageDef, bindings map[string]int) *Instance {
	in := &Instance{
		StageName: def.name, Kind: def.kind, Matrix: matrixRecord(def.axes, bindings), stage: def.kind.New(),
		study: b.study, bindings: bindings, ownMatrix: len(def.own) > 0,
		scope: b.study.Params.With(valuesAt(def.axes, bindings)),
		ports: map[string]Layout{}, bound: expr.Params{}, unkeyed: map[string]bool{}, redacted: map[string]string{}, ambient: map[string]string{},
	}
	in.Name = instanceName(def.name, in.Matrix)
	for _, reference := range def.after.Leaves() {
		if upstream := b.named(reference); upstream != nil {
			in.After = append(in.After, upstream.instances...)
		}
	}

	var errs, schemaErrs, planErrs spec.Errors
	in.node = b.schemas.Apply(def.kind.Name+".json", in.scope.Substitute(def.options, &errs), def.name, &schemaErrs)
	errs.Absorb(&schemaErrs)
	b.plan(in, &planErrs)
	b.weight += in.node.Weight() + edgeWeight*len(in.Upstream())
	if errs.Len() > 0 {
		// Planning still finds independent mistakes, such as a wrong reference, but its layouts may be off.
		errs.Absorb(&planErrs, in.node.Pos)
		in.ports = nil
	} else {
		errs.Append(&planErrs)
	}
	b.errs.Append(&errs)
	return in
}

func (b *builder) plan(in *Instance, errs *spec.Errors) {
	defer func() { // Plan may count on options that passed their schema
		if r := recover(); r != nil {
			errs.Add(in.errorf("", "kind %s could not plan the stage: %v", in.Kind.Name, r))
			in.ports = nil
		}
	}()
	encoded, _ := json.Marshal(in.node.Value()) // a spec's values always encode
	if err := json.Unmarshal(encoded, in.stage); err != nil {
		errs.Add(in.decodeError(err))
	}
	in.stage.Plan(&Planner{instance: in, builder: b, errs: errs, referred: map[string]bool{}})
}

// decodeError explains a value that its schema allows but the kind cannot hold, such as an integer of 1e30.
func (in *Instance) decodeError(err error) error {
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return in.errorf(strings.ReplaceAll(typeErr.Field, ".", "/"), "cannot take the %s", typeErr.Value)
	}
	return in.errorf("", "%v", err)
}
