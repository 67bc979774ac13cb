package table

import (
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// nest reassembles one node of a nested column from the levels of the leaves below it.
type nest struct {
	node     *parquet.Column
	children []*nest
	leaves   []*leafCursor // all those below; the first one's levels tell the node's shape
}

type leafCursor struct {
	*leaf
	next int
}

func (f *ParquetFile) readNest(node *parquet.Column) (*nest, error) {
	n := &nest{node: node}
	if node.Leaf() {
		l, err := f.readLeaf(node)
		n.leaves = []*leafCursor{{leaf: l}}
		return n, err
	}
	for _, column := range node.Columns() {
		child, err := f.readNest(column)
		if err != nil {
			return nil, err
		}
		n.children, n.leaves = append(n.children, child), append(n.leaves, child.leaves...)
	}
	return n, nil
}

func (f *ParquetFile) readNested(field *parquet.Column) (*Column, error) {
	root, err := f.readNest(field)
	if err != nil {
		return nil, err
	}
	if lists := root.intLists(); lists != nil {
		return lists, nil
	}
	for _, l := range root.leaves {
		l.values = l.readable()
	}
	texts, null := make([]string, f.file.NumRows()), make([]bool, f.file.NumRows())
	var text []byte
	for row := range texts {
		text = root.appendField(text[:0], (*nest).appendValue)
		texts[row], null[row] = string(text), string(text) == "null"
	}
	return NewStrings("", texts).WithNulls(null), nil
}

// list returns the repeated node of a list and its element, which in older files are the same node.
func (n *nest) list() (repeated, element *nest) {
	if len(n.children) != 1 || !n.children[0].node.Repeated() {
		return nil, nil
	}
	if _, ok := logicalType(n.node).(*format.ListType); !ok {
		return nil, nil
	}
	repeated = n.children[0]
	if len(repeated.children) == 1 && repeated.node.Name() != "array" {
		return repeated, repeated.children[0]
	}
	return repeated, repeated
}

// intLists returns the column as an IntList if it is a list of integers with no null element.
func (n *nest) intLists() *Column {
	repeated, element := n.list()
	if n.node.Leaf() {
		repeated, element = n, n
	}
	if element == nil || !element.node.Leaf() || element.node.MaxRepetitionLevel() != 1 {
		return nil
	}
	l := element.leaves[0]
	if _, decimal := logicalType(l.node).(*format.DecimalType); decimal || l.values.Type != Int || timeUnit(l.node) != 0 {
		return nil
	}
	present, inList := byte(l.node.MaxDefinitionLevel()), byte(repeated.node.MaxDefinitionLevel())
	for _, level := range l.definitions {
		if level >= inList && level < present {
			return nil
		}
	}
	lists := NewIntLists("", l.values.Ints[:0], nil) // compacts the slots in place
	for i, level := range l.definitions {
		if l.repetitions[i] == 0 {
			lists.Offsets, lists.Null = append(lists.Offsets, len(lists.Ints)), append(lists.Null, level < inList-1)
		}
		if level == present {
			lists.Ints = append(lists.Ints, l.values.Ints[i])
		}
	}
	lists.Offsets = append(lists.Offsets, len(lists.Ints))
	return lists
}

// appendField appends the node's next occurrence as JSON: null, one item, or an array of items.
func (n *nest) appendField(dst []byte, appendItem func(*nest, []byte) []byte) []byte {
	first := n.leaves[0]
	if !n.node.Required() && int(first.definitions[first.next]) < n.node.MaxDefinitionLevel() {
		for _, l := range n.leaves {
			l.next++
		}
		if n.node.Repeated() {
			return append(dst, "[]"...)
		}
		return append(dst, "null"...)
	}
	if !n.node.Repeated() {
		return appendItem(n, dst)
	}
	dst = appendItem(n, append(dst, '['))
	for first.next < len(first.repetitions) && int(first.repetitions[first.next]) == n.node.MaxRepetitionLevel() {
		dst = appendItem(n, append(dst, ','))
	}
	return append(dst, ']')
}

func (n *nest) appendValue(dst []byte) []byte {
	if n.node.Leaf() {
		l := n.leaves[0]
		l.next++
		return l.values.Value(l.next - 1).AppendJSON(dst)
	}
	if repeated, element := n.list(); repeated != element {
		return repeated.appendField(dst, func(_ *nest, dst []byte) []byte { return element.appendField(dst, (*nest).appendValue) })
	} else if repeated != nil {
		return repeated.appendField(dst, (*nest).appendValue)
	}
	if _, isMap := logicalType(n.node).(*format.MapType); isMap && len(n.children) == 1 && len(n.children[0].children) == 2 {
		start := len(dst)
		dst = n.children[0].appendField(dst, (*nest).appendEntry)
		dst[start], dst[len(dst)-1] = '{', '}' // in place of the array's brackets
		return dst
	}
	dst = append(dst, '{')
	for i, child := range n.children {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = child.appendField(append(StringValue(child.node.Name()).AppendJSON(dst), ':'), (*nest).appendValue)
	}
	return append(dst, '}')
}

// appendEntry appends a map's key, as text, and its value.
func (n *nest) appendEntry(dst []byte) []byte {
	start := len(dst)
	dst = n.children[0].appendField(dst, (*nest).appendValue)
	if dst[start] != '"' {
		dst = StringValue(string(dst[start:])).AppendJSON(dst[:start])
	}
	return n.children[1].appendField(append(dst, ':'), (*nest).appendValue)
}
