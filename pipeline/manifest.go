package pipeline

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/internal/study/store"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Manifest says what went into a stage and what came out. It holds no time.
type Manifest struct {
	Recipe
	Build string `json:"build"`
	Ports []Port `json:"ports"`
	Files []File `json:"files"`
	Remarks
	FailedCheck string `json:"failed_check,omitempty"`
}

// Port describes a table, or a set of files.
type Port struct {
	Name    string        `json:"name"`
	Digest  store.Digest  `json:"digest"` // of a table's values, or of the files' names and bytes
	IsTable bool          `json:"table"`
	Rows    int           `json:"rows"`
	Subset  *storedSubset `json:"subset,omitempty"` // set if the table has no file of its own
}

// File is an artefact: a port's table, one of a port's files, or a file beside the ports.
type File struct {
	Name   string       `json:"name"`
	Port   string       `json:"port,omitempty"`
	Object store.Digest `json:"digest"`
}

// Remarks are what a stage had to say.
type Remarks struct {
	Notes    []string `json:"notes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Answers  []Answer `json:"answers,omitempty"`
}

// Answer is a result in words, with a small table or none.
type Answer struct {
	Text  string      `json:"text"`
	Table *table.Grid `json:"table,omitempty"`
}

// entry is what the store files under a recipe.
type entry struct {
	Manifest
	Seconds float64     `json:"seconds"`
	Preview *table.Grid `json:"preview,omitempty"`
	// Watched has the state of each path of [Planner.Watch].
	Watched []store.Digest `json:"watched,omitempty"`
	// Receipts is false in an entry from a runner that did not record where it delivered files.
	Receipts bool `json:"receipts,omitempty"`
}

// Port returns the named port, or the zero Port.
func (m *Manifest) Port(name string) Port { return findPort(m.Ports, name) }

func findPort(ports []Port, name string) Port {
	if i := slices.IndexFunc(ports, func(p Port) bool { return p.Name == name }); i >= 0 {
		return ports[i]
	}
	return Port{}
}

func (m *Manifest) object(name string) store.Digest {
	if i := slices.IndexFunc(m.Files, func(f File) bool { return f.Name == name }); i >= 0 {
		return m.Files[i].Object
	}
	return ""
}

// tableObject returns a table port's Parquet object, which is the first of its files, or "" for a subset.
func (m *Manifest) tableObject(port string) store.Digest {
	if i := slices.IndexFunc(m.Files, func(f File) bool { return f.Port == port }); i >= 0 {
		return m.Files[i].Object
	}
	return ""
}

// objects returns all that the result needs of the store.
func (m *Manifest) objects() []store.Digest {
	var objects []store.Digest
	for _, file := range m.Files {
		objects = append(objects, file.Object)
	}
	for _, port := range m.Ports {
		if port.Subset != nil {
			objects = append(objects, port.Subset.Whole, port.Subset.Mask)
		}
	}
	return objects
}

func (m *Manifest) intact(s *store.Store) bool {
	return !slices.ContainsFunc(m.objects(), func(object store.Digest) bool { return !s.Intact(object) })
}

// readEntry returns nil if the store has nothing readable for the recipe.
func readEntry(s *store.Store, recipe store.Digest) *entry { return decodeEntry(s.Entry(recipe)) }

func decodeEntry(data []byte) *entry {
	var e entry
	if json.Unmarshal(data, &e) != nil {
		return nil
	}
	return &e
}

// gather returns a port's content from the store. A table that is in memory need not be read.
func (m *Manifest) gather(s *store.Store, name string, inMemory *table.Table) (Gathered, error) {
	port := m.Port(name)
	g := Gathered{Digest: string(port.Digest), Table: inMemory}
	switch {
	case port.Name == "":
		var names []string
		for _, p := range m.Ports {
			names = append(names, p.Name)
		}
		return g, fmt.Errorf("its stored result has no port %q%s", name, suggest.Hint(name, names))
	case !port.IsTable:
		for _, file := range m.Files {
			if file.Port == name {
				g.Files = append(g.Files, InputFile{file.Name, s.Path(file.Object)})
			}
		}
	case inMemory == nil:
		var err error
		if port.Subset != nil {
			g.Table, err = port.Subset.read(s)
		} else {
			g.Table, err = readTable(s, m.tableObject(name))
		}
		if err != nil {
			return g, fmt.Errorf("its stored table is missing or damaged (%w); run it again", err)
		}
	}
	return g, nil
}

func readTable(s *store.Store, object store.Digest) (*table.Table, error) {
	digest, stamp, err := s.DigestFile(s.Path(object))
	if err != nil {
		return nil, err
	}
	if digest != object {
		return nil, fmt.Errorf("%s has changed", s.Path(object))
	}
	file, err := os.Open(s.Path(object))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := table.ReadParquet(file, stamp.Size)
	if err != nil { // damage below the file system, which no stamp shows
		s.Discard(object)
	}
	return rows, err
}
