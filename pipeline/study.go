package pipeline

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/internal/study/store"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Study is a checked spec, expanded into instances.
type Study struct {
	*spec.Document
	Path      string
	Instances []*Instance // each after those that it depends on, and otherwise as written

	sets    []string
	schemas *spec.Schemas
	writers map[string]*Instance // by the absolute path that they deliver
}

// Instance is a stage with one combination of its matrix's values.
type Instance struct {
	Name      string // "runs", or "runs[speedup=500]"
	StageName string
	Kind      *Kind
	Matrix    table.Record
	Edges     []Edge
	After     []*Instance

	study     *Study
	stage     Stage      // holds the decoded options
	node      *spec.Node // the options, with parameters and defaults
	scope     *spec.Scope
	bindings  map[string]int // for each matrix axis, the index of this instance's value
	ownMatrix bool

	// What Plan declared:
	ports      map[string]Layout // nil if planning failed
	portNames  []string
	bound      expr.Params
	unkeyed    map[string]bool
	paths      []string
	offline    bool
	redacted   map[string]string
	ambient    map[string]string
	listings   []listing
	deliveries []delivery
	seeded     bool
	distinct   bool
	overwrites bool
	program    string // to look up on PATH
	watched    []string
}

// Edge is an option's reference to a port: of one instance, or of all that a stage gathers.
type Edge struct {
	Option string
	From   []*Instance
	Port   string

	shapes []Shape
}

type listing struct {
	option string
	list   func() ([]Source, error)
	ifAny  bool // the files are not declared in the spec, and there may be none
}

type delivery struct{ option, name, path string }

// IsLive reports whether the instance measures the world.
func (in *Instance) IsLive() bool {
	_, live := in.stage.(Live)
	return live && !in.offline
}

// Upstream returns the instances that must finish before this one starts.
func (in *Instance) Upstream() []*Instance {
	upstream := slices.Clone(in.After)
	for _, edge := range in.Edges {
		upstream = append(upstream, edge.From...)
	}
	return upstream
}

// ancestors returns the given instances and all that they depend on.
func ancestors(instances ...*Instance) map[*Instance]bool {
	found := map[*Instance]bool{}
	for pending := slices.Clone(instances); len(pending) > 0; pending = pending[1:] {
		if in := pending[0]; !found[in] {
			found[in] = true
			pending = append(pending, in.Upstream()...)
		}
	}
	return found
}

// Options returns the options after parameters and defaults, with secrets redacted.
func (in *Instance) Options() map[string]any {
	options, _ := in.node.Value().(map[string]any)
	for option, shown := range in.redacted {
		replaceAt(options, spec.SplitPath(option), shown)
	}
	return options
}

// PathOptions returns the options that are paths, in a form that is the same on every machine.
func (in *Instance) PathOptions() map[string]string {
	paths := map[string]string{}
	for _, option := range in.paths {
		paths[option] = in.study.portablePath(in.pathParts(option))
	}
	return paths
}

// pathParts returns an option that is a path, and the folder that it starts from: "" for the working one.
func (in *Instance) pathParts(option string) (dir, path string) {
	node := in.node.At(option)
	path = strings.ReplaceAll(node.Text(), `\`, "/") // a spec saved on Windows works everywhere
	switch {
	case filepath.IsAbs(path):
		return "", path
	case node.IsDefault():
		return in.node.Base, path
	default:
		return node.Base, path
	}
}

// portablePath gives a path from --set, or an absolute one, as the spec would give it if it lies under
// the spec's folder. Of any other absolute path only the last part is kept.
func (s *Study) portablePath(dir, path string) string {
	if dir != "" {
		return path
	}
	specDir, _ := filepath.Abs(filepath.Dir(s.Path))
	absolute, _ := filepath.Abs(path)
	if relative, err := filepath.Rel(specDir, absolute); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	if filepath.IsAbs(path) {
		return filepath.Base(path)
	}
	return path
}

func (in *Instance) text(option string) string { return in.node.At(option).Text() }

func (in *Instance) errorf(option, format string, args ...any) error {
	subject := in.StageName
	if option != "" {
		subject += ": " + spec.Label(option)
	}
	return spec.Errorf(in.node.PosAt(option), "%s: %s", subject, fmt.Sprintf(format, args...))
}

func (in *Instance) compile(option string, t *table.Table) (*expr.Program, error) {
	program, err := expr.Compile(in.text(option), t, in.bound)
	if err != nil {
		return nil, in.errorf(option, "%v", err)
	}
	return program, nil
}

func (in *Instance) seed() uint64 {
	digest, _ := hex.DecodeString(string(store.Sum(fmt.Appendf(nil, "seed %d stage %s", in.study.Seed, in.Name))))
	return binary.LittleEndian.Uint64(digest)
}

// Find returns a stage's instances, or the one with a name such as "runs[speedup=500]".
// Its error is a spec error.
func (s *Study) Find(name string) ([]*Instance, error) {
	var found []*Instance
	var names []string
	for _, in := range s.Instances {
		if in.StageName == name || in.Name == name {
			found = append(found, in)
		}
		if strings.Contains(name, "[") {
			names = append(names, in.Name)
		} else {
			names = append(names, in.StageName)
		}
	}
	if found == nil {
		return nil, spec.Errorf(spec.Pos{File: s.Path}, "no stage %q%s", name, suggest.Hint(name, slices.Compact(names)))
	}
	return found, nil
}

// FindPort is Find for "stage" or "stage.port".
func (s *Study) FindPort(reference string) ([]*Instance, string, error) {
	matrixEnd := strings.LastIndex(reference, "]") + 1 // matrix values may hold dots
	rest, port := splitReference(reference[matrixEnd:])
	instances, err := s.Find(reference[:matrixEnd] + rest)
	if err != nil {
		return nil, "", err
	}
	if in := instances[0]; !slices.Contains(in.portNames, port) {
		return nil, "", spec.Errorf(spec.Pos{File: s.Path}, "stage %q has no port %q%s", in.StageName, port, suggest.Hint(port, in.portNames))
	}
	return instances, port, nil
}

// Ports returns the names of the instance's ports.
func (in *Instance) Ports() []string { return in.portNames }

// ReadsFiles reports whether the instance declares sources.
func (in *Instance) ReadsFiles() bool {
	return slices.ContainsFunc(in.listings, func(l listing) bool { return !l.ifAny })
}

// IsLocked reports whether a lock records the option's sources.
func (in *Instance) IsLocked(option string) bool {
	return !slices.ContainsFunc(in.listings, func(l listing) bool { return l.option == option && l.ifAny })
}

// MissingSources returns an error for each file that a stage would not find now.
func (s *Study) MissingSources() []error {
	var missing []error
	for _, in := range s.Instances {
		for _, l := range in.listings {
			sources, err := l.list()
			for _, source := range sources {
				if _, statErr := os.Stat(source.Path); statErr != nil {
					err = statErr
				}
			}
			if err != nil && len(in.After) == 0 { // an earlier stage may write it
				missing = append(missing, in.sourceError(l.option, err))
			}
		}
	}
	return missing
}

// sourceError points at the option, but is no spec error: the same spec may run where the file exists.
func (in *Instance) sourceError(option string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot read %s: %w", pathErr.Path, pathErr.Err)
	}
	return fmt.Errorf("%s: %s: %w", in.node.PosAt(option), spec.Label(option), err)
}

// ByStage returns the instances of each stage, in the study's order.
func (s *Study) ByStage() [][]*Instance {
	var stages [][]*Instance
	for _, in := range s.Instances {
		if last := len(stages) - 1; last >= 0 && stages[last][0].StageName == in.StageName {
			stages[last] = append(stages[last], in)
		} else {
			stages = append(stages, []*Instance{in})
		}
	}
	return stages
}

// Reference returns an edge's reference as the spec gives it.
func (in *Instance) Reference(edge Edge) string { return in.text(edge.Option) }

// Sources lists the files that an option names now, in the order of their digests in a manifest that is
// current. It returns none if they cannot be listed.
func (in *Instance) Sources(option string) []Source {
	var sources []Source
	for _, l := range in.listings {
		if l.option == option {
			found, _ := l.list()
			sources = append(sources, found...)
		}
	}
	return sources
}
