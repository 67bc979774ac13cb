package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/studyrunner/studyrunner/internal/base/escape"
)

// warnf writes a line to standard error. Text from specs and data in it cannot steer the terminal.
func (a *app) warnf(format string, args ...any) {
	fmt.Fprintln(a.stderr, escape.Lines(fmt.Sprintf(format, args...)))
}

// sayf is warnf for standard output.
func (a *app) sayf(format string, args ...any) {
	fmt.Fprintln(a.stdout, escape.Lines(fmt.Sprintf(format, args...)))
}

// writeExact gives a file or a pipe the data as it is. A terminal would obey some of it.
func (a *app) writeExact(write func(io.Writer) error) error {
	if terminalWidth(a.stdout) == 0 {
		return write(a.stdout)
	}
	var text strings.Builder
	err := write(&text)
	fmt.Fprint(a.stdout, escape.Lines(text.String()))
	return err
}

// terminalWidth returns w's width in characters, or 0 if it is not a terminal that can redraw.
func terminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return max(0, width)
}
