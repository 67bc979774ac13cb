package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Limits on a spec.
const (
	maxFileBytes    = 4 << 20
	maxWeight       = 16 << 20 // bytes, once aliases and parameters are written out
	maxDepth        = 64
	maxMergedFields = 1_000_000
	maxKeys         = 10_000 // in one mapping
)

// Text copied from a web page has no-break spaces, which look like spaces but which YAML takes for letters.
const (
	noBreakSpace      = "\u00a0"
	noBreakSpaceFault = "there is a no-break space (U+00A0) here; type an ordinary space in its place"
)

// converter turns yaml.v3's tree into ours.
type converter struct {
	file, base   string
	anchors      map[*yaml.Node]*Node // nil while the anchored value is being converted
	errs         *Errors
	mergedFields int
}

// parse returns nil if the text is not usable YAML. Relative paths in it start from base.
func parse(data []byte, file, base string, errs *Errors) *Node {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var document, second yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return (&Node{Pos: Pos{file, 1, 1}, Base: base}).sealed()
	}
	if err == nil {
		err = decoder.Decode(&second)
		if err == nil && second.Content[0].Tag != "!!null" {
			errs.Addf(Pos{file, second.Line, second.Column}, "a second YAML document starts here; a spec is one document")
			return nil
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		errs.Add(syntaxError(err, data, file))
		return nil
	}
	c := converter{file: file, base: base, anchors: map[*yaml.Node]*Node{}, errs: errs}
	root := c.convert(document.Content[0], 1)
	if err := root.withinLimits(); err != nil {
		errs.Add(err)
		return nil
	}
	return root
}

// syntaxError finds the line in yaml.v3's message, which is all that it offers.
func syntaxError(err error, data []byte, file string) error {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if _, scanErr := fmt.Sscanf(message, "line %d:", &line); scanErr == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	lines := strings.Split(string(data), "\n")
	for i := line - 1; i >= 0 && i < min(line+1, len(lines)); i++ { // it may name the line before
		switch text := lines[i]; {
		case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
			return Errorf(Pos{file, i + 1, 1}, "not valid YAML: indent with spaces, not tabs")
		case strings.Contains(text, noBreakSpace):
			return Errorf(Pos{file, i + 1, strings.Index(text, noBreakSpace) + 1}, "not valid YAML: %s", noBreakSpaceFault)
		case strings.Contains(text, "${") && strings.Contains(message, "expected ','"):
			return Errorf(Pos{file, i + 1, strings.Index(text, "${") + 1}, `not valid YAML: inside [ ] or { }, put a parameter in quotes, as in "${name}"`)
		}
	}
	return Errorf(Pos{file, line, 1}, "not valid YAML: %s", message)
}

func (n *Node) withinLimits() error {
	if n.weight > maxWeight {
		return Errorf(n.Pos, "aliases and parameters expand this past the limit of %d MiB", maxWeight>>20)
	}
	if n.depth > maxDepth {
		return Errorf(n.Pos, "nesting is deeper than the limit of %d levels", maxDepth)
	}
	return nil
}

func (c *converter) pos(y *yaml.Node) Pos { return Pos{c.file, y.Line, y.Column} }

func (c *converter) convert(y *yaml.Node, depth int) *Node {
	n := &Node{Pos: c.pos(y), Base: c.base}
	if y.Kind == yaml.AliasNode {
		anchored, started := c.anchors[y.Alias]
		switch {
		case anchored != nil:
			return anchored
		case started:
			c.errs.Addf(n.Pos, "alias *%s is inside the value that it names", y.Value)
			return n.sealed()
		}
		y = y.Alias
	}
	if y.Anchor != "" {
		c.anchors[y] = nil
		defer func() { c.anchors[y] = n }()
	}
	switch {
	case depth > maxDepth: // far enough for withinLimits to refuse it
	case y.Kind == yaml.SequenceNode:
		n.Form = List
		for _, item := range y.Content {
			n.Items = append(n.Items, c.convert(item, depth+1))
		}
	case y.Kind == yaml.MappingNode:
		n.Form = Mapping
		n.Fields = c.fields(y, depth)
	case y.Style == 0 && strings.Trim(y.Value, noBreakSpace) != y.Value:
		c.errs.Addf(n.Pos, noBreakSpaceFault)
	default:
		n.Scalar = c.scalar(y)
	}
	return n.sealed()
}

func (c *converter) fields(y *yaml.Node, depth int) []Field {
	var fields []Field
	var merged []*Node
	seen := map[string]Pos{}
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, value := y.Content[i], c.convert(y.Content[i+1], depth+1)
		first, repeated := seen[key.Value]
		switch {
		case key.Tag == "!!merge" && value.Form == List:
			merged = append(merged, value.Items...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case key.Kind != yaml.ScalarNode:
			c.errs.Addf(c.pos(key), "a key must be plain text")
		case key.Style == 0 && strings.Contains(key.Value, noBreakSpace):
			c.errs.Addf(c.pos(key), noBreakSpaceFault)
		case repeated:
			c.errs.Addf(c.pos(key), "key %q is already given on line %d", key.Value, first.Line)
		default:
			seen[key.Value] = c.pos(key)
			fields = append(fields, Field{key.Value, c.pos(key), value})
		}
	}
	for _, source := range merged {
		c.mergedFields += len(source.Fields)
		if c.mergedFields > maxMergedFields {
			c.errs.Addf(Pos{c.file, 1, 1}, "<< merges more than the limit of %d keys", maxMergedFields)
			break
		}
		if source.Form != Mapping {
			c.errs.Addf(source.Pos, "<< merges only mappings")
		}
		for _, field := range source.Fields {
			if _, overridden := seen[field.Key]; !overridden {
				seen[field.Key] = field.Pos
				fields = append(fields, field)
			}
		}
	}
	if len(fields) > maxKeys {
		c.errs.Addf(c.pos(y), "this mapping is over the limit of %d keys", maxKeys)
		return nil
	}
	return fields
}

// scalar keeps dates as text, and reads 010 as ten, where YAML 1.1 says eight.
func (c *converter) scalar(y *yaml.Node) any {
	switch y.ShortTag() {
	case "!!null":
		return nil
	case "!!bool":
		return strings.EqualFold(y.Value, "true")
	case "!!int", "!!float":
		if integer, err := strconv.ParseInt(strings.ReplaceAll(y.Value, "_", ""), 10, 64); err == nil {
			return integer
		}
		var number float64
		if err := y.Decode(&number); err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
			c.errs.Addf(c.pos(y), "%s is not a finite number", y.Value)
			return int64(0)
		}
		return number
	default:
		return y.Value
	}
}
