// Package option lets the domain blame one of a stage's options without knowing the pipeline.
package option

import "fmt"

// Error is a mistake in an option that only the data reveals. A stage reports it at that place in the spec.
type Error struct {
	// Path is the option's, such as "baseline/gpu".
	Path string
	Err  error
}

// Errorf returns an [Error].
func Errorf(path, format string, args ...any) error {
	return &Error{path, fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Path, e.Err) }

func (e *Error) Unwrap() error { return e.Err }
