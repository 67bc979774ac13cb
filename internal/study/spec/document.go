package spec

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
)

// Version is the newest spec format that this runner reads.
const Version = 1

const maxFiles = 100

// Document is a spec with its includes merged and its parameters settled.
type Document struct {
	Name        string
	Description string
	Seed        int64
	Lock        LockPolicy
	Params      *Scope
	Stages      []Field // as written, included ones first; parameters are not yet put in
	Files       []File  // the spec, then what it includes
}

// File is the text of a spec or of a fragment.
type File struct {
	Path string
	Text []byte
}

type reader struct {
	schemas  *Schemas
	errs     *Errors
	doc      *Document
	text     []byte // stands in for the first file
	params   map[string]*Node
	stagePos map[string]Pos
	finished map[string]bool // by absolute path; false while the file's includes are being read
}

// Read reads the spec at path, or text in its place if that is not nil. Each of sets is name=value, and overrides a declared parameter.
// It returns nil if the mistakes, which go to errs, leave nothing worth checking further.
func Read(path string, text []byte, sets []string, schemas *Schemas, errs *Errors) *Document {
	r := reader{
		schemas: schemas, errs: errs, doc: &Document{}, text: text,
		params: map[string]*Node{}, stagePos: map[string]Pos{}, finished: map[string]bool{},
	}
	root := r.readFile(path, Pos{File: path}, "frame.json")
	if root == nil {
		return nil
	}
	for _, set := range sets {
		r.override(set)
	}
	r.doc.Params = settle(r.params, errs)
	r.readHeader(root, path)
	if len(r.doc.Stages) == 0 && errs.Len() == 0 {
		errs.Addf(root.Pos, "the study has no stages")
	}
	return r.doc
}

// readFile merges a file after what it includes, so that its own parameters win.
func (r *reader) readFile(path string, from Pos, schema string) *Node {
	absolute, _ := filepath.Abs(path)
	if finished, seen := r.finished[absolute]; seen {
		if !finished {
			r.errs.Addf(from, "%s includes itself", path)
		}
		return nil
	}
	r.finished[absolute] = false
	defer func() { r.finished[absolute] = true }()
	if len(r.finished) > maxFiles {
		r.errs.Addf(from, "a study is over the limit of %d files", maxFiles)
		return nil
	}
	data := r.text
	var err error
	if data == nil || len(r.doc.Files) > 0 {
		data, err = readLimited(path)
	}
	if err != nil {
		r.errs.Addf(from, "cannot read %s: %v", path, err)
		return nil
	}
	r.doc.Files = append(r.doc.Files, File{path, data})
	root := parse(data, path, filepath.Dir(path), r.errs)
	if root == nil {
		return nil
	}
	if version := root.Get("version"); version != nil {
		if number, ok := version.Scalar.(int64); ok && number > Version {
			r.errs.Addf(version.Pos, "spec version %d is newer than this runner, which reads version %d; upgrade the runner", number, Version)
			return nil
		}
	}
	root = r.schemas.Apply(schema, root, "", r.errs)
	r.merge(root)
	return root
}

func (r *reader) merge(root *Node) {
	for _, fragment := range root.Get("include").Leaves() {
		path := filepath.FromSlash(strings.ReplaceAll(fragment.Text(), `\`, "/"))
		if !filepath.IsAbs(path) {
			path = filepath.Join(fragment.Base, path)
		}
		r.readFile(path, fragment.Pos, "frame.json#/$defs/fragment")
	}
	for _, param := range root.Get("params").Entries() {
		r.params[param.Key] = param.Value
	}
	for _, stage := range root.Get("stages").Entries() {
		// Each stage gets a folder, and some file systems ignore letter case.
		folded := strings.ToLower(stage.Key)
		if first, taken := r.stagePos[folded]; taken {
			r.errs.Addf(stage.Pos, "stage %q has the name of the stage at %s", stage.Key, first)
			continue
		}
		r.stagePos[folded] = stage.Pos
		r.doc.Stages = append(r.doc.Stages, stage)
	}
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB for a spec", maxFileBytes>>20)
	}
	return data, withoutPath(err)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// override reads the value as YAML, unless the parameter is text: then 007 and "a: b" stay as typed.
func (r *reader) override(set string) {
	name, text, ok := strings.Cut(set, "=")
	pos := Pos{File: "--set"}
	declared := r.params[name]
	if !ok {
		r.errs.Addf(pos, "write name=value, not %q", set)
		return
	}
	if declared == nil {
		r.errs.Addf(pos, "the study has no parameter %q%s", name, suggest.Hint(name, (&Scope{values: r.params}).Names()))
		return
	}
	if was, isText := declared.Scalar.(string); isText && !strings.HasPrefix(was, "${") {
		r.params[name] = (&Node{Scalar: strings.ReplaceAll(text, "${", "$${")}).sealed()
	} else if value := parse([]byte(text), "--set "+name, "", r.errs); value != nil {
		r.params[name] = value
	}
}

// settle puts parameters into the parameters that use them.
func settle(params map[string]*Node, errs *Errors) *Scope {
	scope := &Scope{values: params}
	settled := map[string]bool{}
	var using []string
	scope.settle = func(name string) {
		switch {
		case settled[name]:
		case slices.Contains(using, name):
			errs.Addf(params[name].Pos, "parameter %q uses itself: %s", name, strings.Join(append(using, name), " → "))
		case len(using) >= maxDepth:
			errs.Addf(params[name].Pos, "parameters use each other deeper than the limit of %d levels", maxDepth)
		default:
			using = append(using, name)
			params[name] = scope.Substitute(params[name], errs)
			using, settled[name] = using[:len(using)-1], true
		}
	}
	total := 0
	for _, name := range scope.Names() {
		total += scope.Lookup(name).weight
		if total > maxWeight {
			errs.Addf(params[name].Pos, "the parameters expand past the limit of %d MiB", maxWeight>>20)
			return &Scope{}
		}
	}
	scope.settle = nil
	return scope
}

func (r *reader) readHeader(root *Node, path string) {
	r.doc.Name = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	r.doc.Description = root.Get("description").Text()
	r.doc.Lock = readLockPolicy(root.Get("lock"))
	if name := root.Get("name"); name != nil {
		r.doc.Name = r.doc.Params.Substitute(name, r.errs).Text()
	}
	if !filepath.IsLocal(r.doc.Name) || strings.ContainsAny(r.doc.Name, `/\`) || r.doc.Name[0] == '.' {
		r.errs.Addf(root.PosAt("name"), "name: %q cannot be a folder's name", r.doc.Name)
	}
	if seed := root.Get("seed"); seed != nil {
		var isInteger bool
		r.doc.Seed, isInteger = r.doc.Params.Substitute(seed, r.errs).Scalar.(int64)
		if !isInteger {
			r.errs.Addf(seed.Pos, "seed: must be an integer")
		}
	}
}
