package expr

import (
	"fmt"
	"slices"
	"sync"

	"github.com/expr-lang/expr/ast"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// rowsPerTask is enough work to repay a goroutine and its buffers.
const rowsPerTask = 256 * chunkRows

// Program is a type-checked expression. It is safe for concurrent use.
type Program struct {
	syntax   ast.Node
	params   Params
	root     *node
	inputs   []input
	settings table.Record
	buffers  int
	clauses  func() []*Program
}

// input is a column that a program reads.
type input struct {
	name    string
	typ     table.Type
	allNull bool
}

// Compile type-checks source against the columns of t, which may have no rows.
func Compile(source string, t *table.Table, params Params) (*Program, error) {
	syntax, _, err := parse(source)
	if err != nil {
		return nil, err
	}
	return compile(syntax, inputsOf(t), params)
}

// CompileCondition is Compile for an expression that must be true or false.
func CompileCondition(source string, t *table.Table, params Params) (*Program, error) {
	p, err := Compile(source, t, params)
	if err != nil {
		return nil, err
	}
	return p, p.needCondition()
}

func inputsOf(t *table.Table) []input {
	inputs := make([]input, len(t.Columns()))
	for i, c := range t.Columns() {
		inputs[i] = input{c.Name, c.Type, c.Len() > 0 && c.AllNull()}
	}
	return inputs
}

func compile(syntax ast.Node, available []input, params Params) (*Program, error) {
	c := compiler{available: available, params: params}
	root, err := c.compile(syntax)
	if err != nil {
		return nil, err
	}
	p := &Program{syntax: syntax, params: params, root: root, inputs: c.used, settings: c.settings, buffers: c.buffers}
	p.clauses = sync.OnceValue(func() []*Program { return p.split(syntax, nil) })
	return p, nil
}

// Type returns the type of the expression's values.
func (p *Program) Type() table.Type { return p.root.typ }

// String returns the expression in a standard spelling.
func (p *Program) String() string { return p.syntax.String() }

// Columns returns the names of the columns that the expression reads.
func (p *Program) Columns() []string {
	names := make([]string, len(p.inputs))
	for i, in := range p.inputs {
		names[i] = in.name
	}
	return names
}

func (p *Program) needCondition() error {
	if p.root.typ != table.Bool && !p.root.allNull {
		return fmt.Errorf("%s has type %s, but a condition must be true or false", p, p.root.typ)
	}
	return nil
}

// bind finds the program's columns in t. If their types have changed, it returns a program compiled for them.
func (p *Program) bind(t *table.Table) (*Program, []*table.Column, error) {
	columns := make([]*table.Column, len(p.inputs))
	for i, in := range p.inputs {
		c := t.Column(in.name)
		if c == nil || c.Type != in.typ || in.allNull && !c.AllNull() {
			fresh, err := compile(p.syntax, inputsOf(t), p.params)
			if err != nil {
				return nil, nil, err
			}
			return fresh.bind(t)
		}
		columns[i] = c
	}
	return p, columns, nil
}

// Eval returns the expression's value for each row of t, as a column that the caller names with Renamed.
func (p *Program) Eval(t *table.Table) (*table.Column, error) {
	p, columns, err := p.bind(t)
	if err != nil {
		return nil, err
	}
	if _, ok := columnName(p.syntax); ok {
		return columns[0].Renamed(""), nil
	}
	out := &table.Column{Type: p.root.typ}
	switch out.Type {
	case table.Int:
		out.Ints, out.Null, err = collect[int64](p, columns, t.Len())
	case table.Float:
		out.Floats, out.Null, err = collect[float64](p, columns, t.Len())
	case table.Bool:
		out.Bools, out.Null, err = collect[bool](p, columns, t.Len())
	default:
		return p.build(columns, t.Len())
	}
	return out, err
}

// Test reports for each row of t whether the condition is met. Null is not met.
func (p *Program) Test(t *table.Table) ([]bool, error) {
	p, columns, err := p.bind(t)
	if err != nil {
		return nil, err
	}
	met := table.Slots[bool](t.Len())
	if p.root.typ != table.Bool {
		return met, p.needCondition()
	}
	return met, p.runInParallel(columns, len(met), func(from int, v *vector) {
		copy(met[from:], v.bools)
		for i, null := range v.null {
			met[from+i] = both(met[from+i], !null)
		}
	})
}

func collect[T element](p *Program, columns []*table.Column, rows int) (values []T, null []bool, err error) {
	values = table.Slots[T](rows)
	nulls := newNullMarks(rows)
	err = p.runInParallel(columns, rows, func(from int, v *vector) {
		copy(values[from:], *slots[T](v))
		nulls.copyFrom(from, v)
	})
	return values, nulls.marks, err
}

// nullMarks collects a column's nulls from several goroutines. Its marks stay nil until a row is null.
type nullMarks struct {
	marks    []bool
	allocate func()
}

func newNullMarks(rows int) *nullMarks {
	n := new(nullMarks)
	n.allocate = sync.OnceFunc(func() { n.marks = table.Slots[bool](rows) })
	return n
}

func (n *nullMarks) copyFrom(row int, v *vector) {
	if slices.Contains(v.null, true) {
		n.allocate()
		copy(n.marks[row:], v.null)
	}
}

func tasksOf(rows int) int { return (rows + rowsPerTask - 1) / rowsPerTask }

func rowsOf(task, rows int) (from, to int) {
	return task * rowsPerTask, min((task+1)*rowsPerTask, rows)
}

func (p *Program) runInParallel(columns []*table.Column, rows int, emit func(from int, v *vector)) error {
	return parallel.For(tasksOf(rows), func(task int) error {
		from, to := rowsOf(task, rows)
		return p.run(p.newFrame(columns), from, to, emit)
	})
}

func (p *Program) newFrame(columns []*table.Column) *frame {
	return &frame{columns: columns, buffers: make([]vector, p.buffers)}
}

// run evaluates rows [from, to) a chunk at a time. A vector given to emit is valid only during the call.
func (p *Program) run(f *frame, from, to int, emit func(from int, v *vector)) error {
	for f.from = from; f.from < to && f.err == nil; f.from += chunkRows {
		f.rows, f.textBytes = min(chunkRows, to-f.from), 0
		v := f.eval(p.root)
		if f.err != nil {
			return f.err
		}
		emit(f.from, v)
	}
	return f.err
}

// Clauses returns the parts of a condition that && joins at its top level, in order.
func (p *Program) Clauses() []*Program { return p.clauses() }

func (p *Program) split(n ast.Node, clauses []*Program) []*Program {
	if and, ok := n.(*ast.BinaryNode); ok && (and.Operator == "&&" || and.Operator == "and") {
		return p.split(and.Right, p.split(and.Left, clauses))
	}
	clause, _ := compile(n, p.inputs, p.params) // it compiled as part of the whole
	return append(clauses, clause)
}
