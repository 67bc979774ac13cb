package pipeline

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/internal/study/store"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// axis is one name of a matrix, with its values.
type axis struct {
	name   string
	values []*spec.Node
	cells  []table.Value // the values as a column holds them
}

func readAxes(matrix *spec.Node, stage string, errs *spec.Errors) []axis {
	var axes []axis
	for _, field := range matrix.Entries() {
		a := axis{name: field.Key, values: field.Value.Items}
		seen := map[string]bool{}
		for _, value := range a.values {
			cell := table.ValueOf(value.Value())
			cell.Str = escape.Credentials(cell.Str) // it ends up in folder names and tables
			if seen[cell.String()] {
				errs.Addf(matrix.PosAt(field.Key), "%s: matrix.%s: %q comes twice", stage, a.name, cell.String())
			}
			seen[cell.String()] = true
			a.cells = append(a.cells, cell)
		}
		axes = append(axes, a)
	}
	if countCombinations(axes) > maxInstances {
		errs.Addf(matrix.Pos, "%s: the matrix is over the limit of %d stage instances", stage, maxInstances)
	}
	return sortAxes(axes)
}

func sortAxes(axes []axis) []axis {
	return slices.SortedFunc(slices.Values(axes), func(a, b axis) int { return cmp.Compare(a.name, b.name) })
}

// inherit adds an input's axes. Axes of one name are one axis, so that instances pair up by value.
func inherit(axes, inherited []axis, stage string, pos spec.Pos, errs *spec.Errors) []axis {
	for _, a := range inherited {
		i := slices.IndexFunc(axes, func(have axis) bool { return have.name == a.name })
		if i < 0 {
			axes = sortAxes(append(slices.Clone(axes), a))
		} else if !slices.EqualFunc(axes[i].cells, a.cells, func(x, y table.Value) bool { return x.String() == y.String() }) {
			errs.Addf(pos, "%s: the matrix name %q reaches this stage with two different lists of values", stage, a.name)
		}
	}
	return axes
}

// countCombinations stops counting soon after the limit, so that it cannot overflow.
func countCombinations(axes []axis) int {
	count := 1
	for _, a := range axes {
		count = min(count*len(a.values), maxInstances+1)
	}
	return count
}

// combinations yields the index of a value for each axis; the last axis varies fastest.
func combinations(axes []axis) iter.Seq[map[string]int] {
	return func(yield func(map[string]int) bool) {
		for number := range countCombinations(axes) {
			bindings := make(map[string]int, len(axes))
			for _, a := range slices.Backward(axes) {
				bindings[a.name], number = number%len(a.values), number/len(a.values)
			}
			if !yield(bindings) {
				return
			}
		}
	}
}

// instancesFor returns those of def's instances that the consumer reads.
func (def *stageDef) instancesFor(consumer *Instance) []*Instance {
	if consumer.Kind.Gathers || len(def.instances) == 0 {
		return def.instances
	}
	number := 0
	for _, a := range def.axes {
		number = number*len(a.values) + consumer.bindings[a.name]%len(a.values)
	}
	return def.instances[number : number+1]
}

func valuesAt(axes []axis, bindings map[string]int) map[string]*spec.Node {
	values := make(map[string]*spec.Node, len(axes))
	for _, a := range axes {
		values[a.name] = a.values[bindings[a.name]]
	}
	return values
}

func matrixRecord(axes []axis, bindings map[string]int) table.Record {
	var record table.Record
	for _, a := range axes {
		record.Set(a.name, a.cells[bindings[a.name]])
	}
	return record
}

// encodeMatrix gives the values for a key, with the types that they have as columns.
func encodeMatrix(matrix table.Record) []byte {
	values := map[string]any{}
	for _, cell := range matrix {
		values[cell.Name] = cell.Value
		if cell.Value.Valid && cell.Value.Type == table.Float {
			values[cell.Name] = withItsType(cell.Value.Float)
		}
	}
	return canonical(values)
}

func matrixLabel(matrix table.Record) string {
	pairs := make([]string, len(matrix))
	for i, cell := range matrix {
		pairs[i] = cell.Name + "=" + cell.Value.String()
	}
	return strings.Join(pairs, ",")
}

func instanceName(stage string, matrix table.Record) string {
	if len(matrix) == 0 {
		return stage
	}
	return fmt.Sprintf("%s[%s]", stage, matrixLabel(matrix))
}

// matrixFolder names an instance's folder. A label that is not safe and distinct on every file system,
// whatever its values hold, is made so and ends in its digest.
func matrixFolder(label string) string {
	const maxLength = 100
	safe := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || strings.ContainsRune("=,._-+", r) {
			return r
		}
		return '_'
	}, strings.ToLower(label))
	if safe == label && len(label) <= maxLength && !strings.HasSuffix(label, ".") {
		return label
	}
	return safe[:min(len(safe), maxLength)] + "~" + store.Sum([]byte(label)).Short()
}

// Stack returns the instances' rows in order, with their matrix values as the first columns. If the rows
// already have a column of that name with other values, the matrix's is named matrix_<name>.
func Stack(instances []Gathered) (*table.Table, error) {
	clashes := map[string]bool{}
	for _, instance := range instances {
		for _, cell := range instance.Matrix {
			column := instance.Table.Column(cell.Name)
			for row := 0; column != nil && row < column.Len() && !clashes[cell.Name]; row++ {
				clashes[cell.Name] = column.Value(row).String() != cell.Value.String()
			}
		}
	}
	parts := make([]*table.Table, len(instances))
	for i, instance := range instances {
		var labels []*table.Column
		for _, cell := range instance.Matrix {
			if clashes[cell.Name] {
				cell.Name = "matrix_" + cell.Name
			}
			labels = append(labels, table.Repeat(cell.Name, cell.Value, instance.Table.Len()))
		}
		parts[i] = table.New(append(labels, instance.Table.Columns()...)...)
	}
	return table.Concat(parts...)
}
