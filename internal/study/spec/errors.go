package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/studyrunner/studyrunner/internal/base/escape"
)

// maxErrors is more than anyone reads, and bounds the time spent on looking for the nearest names.
const maxErrors = 200

// Pos is a place in a file; Line and Column count from 1, and are 0 if unknown.
type Pos struct {
	File         string
	Line, Column int
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, max(1, p.Column))
}

// Error is a mistake in a spec, or in how it was asked to run.
type Error struct {
	Pos     Pos
	Message string
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Message }

// Errorf returns an *Error. Credentials in any URL that it quotes are left out.
func Errorf(pos Pos, format string, args ...any) error {
	return &Error{pos, escape.Credentials(fmt.Sprintf(format, args...))}
}

// Errors collects mistakes, so that all are reported at once. The zero value is ready to use.
type Errors struct{ list []*Error }

// Add records err, unless it is nil.
func (es *Errors) Add(err error) {
	if err == nil || es.Full() {
		return
	}
	specErr, ok := errors.AsType[*Error](err)
	if !ok {
		specErr = &Error{Message: err.Error()}
	}
	if !slices.ContainsFunc(es.list, func(e *Error) bool { return *e == *specErr }) { // a matrix repeats its mistakes
		es.list = append(es.list, specErr)
	}
}

// Full reports whether so many mistakes are recorded that checking should stop.
func (es *Errors) Full() bool { return len(es.list) >= maxErrors }

// Addf records a mistake at pos.
func (es *Errors) Addf(pos Pos, format string, args ...any) { es.Add(Errorf(pos, format, args...)) }

// Absorb adds the mistakes of a later check, except those at a place that already has one or at one of
// the given places: they are most likely its consequences.
func (es *Errors) Absorb(later *Errors, except ...Pos) {
	taken := map[Pos]bool{}
	for _, pos := range except {
		taken[pos] = true
	}
	for _, err := range es.list {
		taken[err.Pos] = true
	}
	for _, err := range later.list {
		if !taken[err.Pos] {
			es.Add(err)
		}
	}
}

// Append adds all of other's mistakes.
func (es *Errors) Append(other *Errors) {
	for _, err := range other.list {
		es.Add(err)
	}
}

// Len returns how many mistakes were recorded.
func (es *Errors) Len() int { return len(es.list) }

// Err returns nil, or a multierror of the different mistakes in order of position, one to a line.
func (es *Errors) Err() error {
	slices.SortFunc(es.list, func(a, b *Error) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), a.Pos.Line-b.Pos.Line, a.Pos.Column-b.Pos.Column, cmp.Compare(a.Message, b.Message))
	})
	all := &multierror.Error{ErrorFormat: oneToALine}
	for _, err := range es.list {
		all = multierror.Append(all, err)
	}
	return all.ErrorOrNil()
}

func oneToALine(errs []error) string {
	var lines []string
	for _, err := range errs {
		lines = append(lines, err.Error())
	}
	if len(errs) >= maxErrors {
		lines = append(lines, "too many errors; there may be more")
	}
	return strings.Join(lines, "\n")
}
