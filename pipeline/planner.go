package pipeline

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/pipeline/expr"
)

// Planner takes a stage's declarations. Its methods name an option by its path in the stage, such as
// "input", "slo/request" or "inputs/0" (see [Option]). They do nothing for an option that is absent.
type Planner struct {
	instance *Instance
	builder  *builder
	errs     *spec.Errors
	referred map[string]bool // by option
}

// Option joins keys and list indices into an option's path; a key may hold any character.
func Option(steps ...string) string { return spec.JoinPath(steps...) }

// Source is a file that a stage reads. Its content and label enter the key; its path does not.
type Source struct {
	Path string
	// Label is whatever in the path affects the result, such as captures or the extension.
	Label string
}

// Has reports whether the option has a value, from the spec or from a default.
func (p *Planner) Has(option string) bool { return p.instance.node.At(option) != nil }

// Written reports whether the spec itself gives the option. The key does not tell a default from the same
// value written out, so a stage that ignores a default must declare it [Planner.Unkeyed].
func (p *Planner) Written(option string) bool {
	node := p.instance.node.At(option)
	return node != nil && !node.IsDefault()
}

// Errorf reports a spec error at the option, or at the stage if option is "".
func (p *Planner) Errorf(option, format string, args ...any) {
	p.errs.Add(p.instance.errorf(option, format, args...))
}

// IsStage reports whether the option names a stage, for options that may also be a path or a keyword.
func (p *Planner) IsStage(option string) bool {
	name, _ := splitReference(p.instance.text(option))
	return p.builder.stages[name] != nil
}

// Input declares that the option refers to a table of one of the shapes, or of any if none is given.
// Shapes that cannot be checked yet are checked before Run.
func (p *Planner) Input(option string, shapes ...Shape) Layout {
	layout := p.Reference(option, shapes...)
	if layout.Files {
		p.Errorf(option, "%q gives files, not a table", p.instance.text(option))
		return Layout{}
	}
	return layout
}

// Reference is Input for an option that may refer to files as well as to a table.
func (p *Planner) Reference(option string, shapes ...Shape) Layout {
	if !p.Has(option) {
		return Layout{}
	}
	reference := p.instance.text(option)
	name, port := splitReference(reference)
	stage := p.builder.stages[name]
	if p.errs.Full() {
		return Layout{}
	}
	if stage == nil {
		p.Errorf(option, "no stage %q%s", name, suggest.Hint(name, p.builder.stageNames()))
		return Layout{}
	}
	sources := stage.instancesFor(p.instance)
	if len(sources) == 0 || sources[0].ports == nil { // that stage's own errors are reported
		return Layout{}
	}
	layout, ok := sources[0].ports[port]
	if !ok {
		p.Errorf(option, "stage %q has no port %q%s", name, port, suggest.Hint(port, sources[0].portNames))
		return Layout{}
	}
	if why := layout.mismatch(shapes); why != "" {
		p.Errorf(option, "%q %s", reference, why)
		return Layout{}
	}
	if !p.referred[option] {
		p.referred[option] = true
		p.instance.Edges = append(p.instance.Edges, Edge{Option: option, From: sources, Port: port, shapes: shapes})
	}
	p.Unkeyed(option)
	if p.instance.Kind.Gathers && len(sources[0].Matrix) > 0 { // the matrix values become columns
		layout.Columns = nil
	}
	return layout
}

// Output declares a port.
func (p *Planner) Output(port string, layout Layout) {
	if _, declared := p.instance.ports[port]; !declared {
		p.instance.portNames = append(p.instance.portNames, port)
	}
	p.instance.ports[port] = layout
}

// Expr declares that the option is an expression over rows of the given layout, and returns it compiled
// if the layout's columns are known. The parameters that it uses enter the key.
func (p *Planner) Expr(option string, over Layout) *expr.Program {
	node := p.instance.node.At(option)
	if node == nil {
		return nil
	}
	if node.Pasted != "" {
		p.Errorf(option, "write params.%s in an expression, not ${%[1]s}", node.Pasted)
		return nil
	}
	uses, err := expr.Parse(node.Text())
	if err != nil {
		p.Errorf(option, "%v", err)
		return nil
	}
	for _, name := range uses.Params {
		value := p.instance.scope.Lookup(name)
		if value == nil {
			p.Errorf(option, "no parameter %q%s", name, suggest.Hint(name, p.instance.scope.Names()))
			return nil
		}
		p.instance.bound[name] = value.Value()
	}
	if over.Columns == nil {
		return nil
	}
	program, err := p.instance.compile(option, over.Columns)
	p.errs.Add(err)
	return program
}

// Path returns the option as a path that the process can open, or "". It leaves the option out of the key.
func (p *Planner) Path(option string) string {
	dir, path := p.PathParts(option)
	if path == "" {
		return ""
	}
	return filepath.Join(dir, path)
}

// PathParts is Path for a glob: dir is literal, and pattern is what the user wrote, with forward slashes.
func (p *Planner) PathParts(option string) (dir, pattern string) {
	if !p.Has(option) {
		return "", ""
	}
	p.Unkeyed(option)
	p.instance.paths = append(p.instance.paths, option)
	return p.instance.pathParts(option)
}

// File declares that the option is the path of a file that the stage reads, and returns the path.
func (p *Planner) File(option string) string {
	path := p.Path(option)
	if path != "" {
		p.Files(option, func() ([]Source, error) { return []Source{{Path: path}}, nil })
	}
	return path
}

// Files declares files that the stage reads. The pipeline calls list when it needs the stage's key, and
// hands the result to Run through [Env.Sources].
func (p *Planner) Files(option string, list func() ([]Source, error)) {
	p.instance.listings = append(p.instance.listings, listing{option: option, list: list})
}

// FilesIfAny is Files for those that the stage reads only if they happen to exist. They are in the key,
// but not in the lock, since another machine may lack them.
func (p *Planner) FilesIfAny(option string, list func() ([]Source, error)) {
	p.instance.listings = append(p.instance.listings, listing{option: option, list: list, ifAny: true})
}

// Folder returns the folder that a relative path in the option starts from. It declares nothing.
func (p *Planner) Folder(option string) string { return p.instance.node.At(option).Base }

// IsOwnOutput reports whether path is the study's lock, or is delivered by a stage that this one does not
// follow. A list function calls it, to keep such files out of a pattern's or a folder's.
func (p *Planner) IsOwnOutput(path string) bool { return p.instance.isOwnOutput(path) }

// Program declares that the stage runs the program of this name on PATH. Its content is in the key, but
// not in the lock.
func (p *Planner) Program(name string) { p.instance.program = name }

// Ambient declares a value that the output depends on but that is no keyed option, such as an environment
// variable that the option names. Only its digest is recorded.
func (p *Planner) Ambient(option, value string) { p.instance.ambient[option] = value }

// Deliver asks for a copy of the stage's file name to be kept at path, which comes from the option.
// The name enters the key. The copy replaces only an earlier one that is unchanged, unless the stage has the
// option overwrite set to true, and never a spec, a lock or a stage's source.
func (p *Planner) Deliver(option, name, path string) {
	p.instance.deliveries = append(p.instance.deliveries, delivery{option, name, path})
	p.instance.ambient[option] += name + "\n"
	if overwrite := p.instance.node.At("overwrite"); overwrite != nil {
		p.instance.overwrites = overwrite.Scalar == true
		p.Unkeyed("overwrite")
	}
}

// Offline declares that this instance of a [Live] stage measures nothing, and so is like any other stage.
func (p *Planner) Offline() { p.instance.offline = true }

// Unkeyed leaves out of the key an option that cannot change the stage's output.
func (p *Planner) Unkeyed(option string) { p.instance.unkeyed[option] = true }

// Redact puts shown in place of an option that may hold a secret, in keys, manifests, locks and reports.
func (p *Planner) Redact(option, shown string) {
	if p.Has(option) {
		p.instance.redacted[option] = shown
	}
}

// Seed returns the stage's own seed, from the study's and the instance's name, which so enters the key.
func (p *Planner) Seed() uint64 {
	p.instance.seeded = true
	return p.instance.seed()
}

// Distinct puts the instance's matrix values in the key, for a stage whose output may vary from run to
// run: then each value of a matrix of trials is a trial, and not a hit on the first. What the stage comes
// after enters the key too, since that may have changed what it finds.
func (p *Planner) Distinct() { p.instance.distinct = true }

func splitReference(reference string) (stage, port string) {
	stage, port, ok := strings.Cut(reference, ".")
	switch {
	case !ok:
		return stage, Main
	case slices.Contains([]string{"csv", "json", "jsonl", "parquet", "yaml", "yml"}, port):
		return reference, Main // a file, even if a stage has its name
	default:
		return stage, port
	}
}
