// Package settings reads a YAML file of settings as rows, so that it can be joined to results.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Format names these files.
const Format = "yaml"

// Limits on a file. Real ones have a few kilobytes and tens of keys.
const (
	MaxFileBytes = 1 << 20
	MaxKeys      = 1024 // in one mapping, and in the whole table
	maxWeight    = 16 << 20
	maxCells     = 1_000_000
)

// Detect recognises a file by its extension.
func Detect(path string) bool {
	name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".zst")
	return slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(name))
}

// Read returns a row for each document that is a mapping, or for each mapping
// of a list, or for each model of a MuxServe cluster. The columns are in
// alphabetical order. Nested keys are joined by _, and a list becomes JSON text.
func Read(path string) (*table.Table, error) {
	text, err := source.ReadAll(path)
	if err != nil {
		return nil, err
	}
	if len(text) > MaxFileBytes {
		return nil, source.Errorf(path, 0, "is past the limit of %d MiB for a YAML file", MaxFileBytes>>20)
	}
	r := reader{weights: map[*yaml.Node]int{}, names: map[string]bool{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, source.Errorf(path, 0, "%w", err)
		}
		if err := r.addDocument(&document); err != nil {
			return nil, source.Errorf(path, document.Line, "%w", err)
		}
	}
	t := r.rows.Table()
	if t.Len() == 0 {
		return nil, source.Errorf(path, 0, "holds no settings")
	}
	return t, nil
}

type reader struct {
	rows    table.Builder
	names   map[string]bool
	weights map[*yaml.Node]int // about the bytes that a node takes with its aliases written out
	total   int                // the weight of the documents so far
	cells   int
}

// prepare bounds a node, and marks keys and dates as text so that they stay as written.
func (r *reader) prepare(n *yaml.Node) (weight int, err error) {
	if n.Kind == yaml.AliasNode {
		return r.weights[n.Alias], nil // 0 in a cycle, which decoding refuses
	}
	if n.Kind == yaml.MappingNode && len(n.Content) > 2*MaxKeys {
		return 0, fmt.Errorf("a mapping has more keys than the limit of %d", MaxKeys)
	}
	weight = len(n.Value) + 16
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode
		if tag := child.ShortTag(); tag == "!!timestamp" || isKey && tag != "!!merge" {
			child.Tag = "!!str"
		}
		w, err := r.prepare(child)
		if err != nil {
			return 0, err
		}
		weight += w
		if r.total+weight > maxWeight {
			return 0, fmt.Errorf("aliases expand the file past the limit of %d MiB", maxWeight>>20)
		}
	}
	r.weights[n] = weight
	return weight, nil
}

func (r *reader) addDocument(document *yaml.Node) error {
	weight, err := r.prepare(document)
	if err != nil {
		return err
	}
	r.total += weight
	var root any
	if err := document.Decode(&root); err != nil || root == nil {
		return err
	}
	items, shared := []any{root}, map[string]any(nil)
	switch root := root.(type) {
	case []any:
		items = root
	case map[string]any:
		if models, ok := root["models"].([]any); ok && root["cluster"] != nil {
			delete(root, "models")
			items, shared = models, root
		}
	}
	for _, item := range items {
		mapping, ok := item.(map[string]any)
		if !ok {
			return errors.New("settings must be a mapping, or a list of mappings")
		}
		cells := map[string]table.Value{}
		if err := errors.Join(r.flatten(cells, "", mapping), r.flatten(cells, "", shared)); err != nil {
			return err
		}
		var row table.Record
		for _, name := range slices.Sorted(maps.Keys(cells)) {
			row = append(row, table.Cell{Name: name, Value: cells[name]})
		}
		r.cells += len(r.names)
		if r.cells > maxCells {
			return fmt.Errorf("the table has more cells than the limit of %d", maxCells)
		}
		if err := r.rows.Add(row); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) flatten(cells map[string]table.Value, prefix string, mapping map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(mapping)) {
		name := prefix + key
		if nested, ok := mapping[key].(map[string]any); ok {
			if err := r.flatten(cells, name+"_", nested); err != nil {
				return err
			}
			continue
		}
		if _, taken := cells[name]; taken || name == "" {
			return fmt.Errorf("a key is empty, or two give the column %q", name)
		}
		r.names[name] = true
		if len(r.names) > MaxKeys {
			return fmt.Errorf("the file has more keys than the limit of %d", MaxKeys)
		}
		cells[name] = table.ValueOf(mapping[key])
	}
	return nil
}
