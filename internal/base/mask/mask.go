// Package mask removes secrets from a program's output as it streams, so that none reaches a file.
package mask

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"
)

// Replacement stands for a secret.
const Replacement = "***"

// MinLength is the length below which a value is too likely to occur by chance for anything but the
// user's word to make it a secret.
const MinLength = 8

// Writer passes text on with each secret replaced, also where it is split between writes, quoted for a
// URL or JSON, or in base64. It holds back only what may be the start of one. It is not safe for concurrent use.
type Writer struct {
	out     io.Writer
	secrets [][]byte
	pending []byte
	hidden  []bool // for each pending byte
	hiding  bool   // the last byte passed on was a secret's
	found   bool
}

// NewWriter returns a Writer, which must be closed. Empty secrets are ignored.
func NewWriter(out io.Writer, secrets []string) *Writer {
	var forms []string
	for _, secret := range secrets {
		forms = append(forms, Spellings(secret)...)
	}
	slices.Sort(forms)
	w := &Writer{out: out}
	for _, form := range slices.Compact(forms) {
		if form != "" {
			w.secrets = append(w.secrets, []byte(form))
		}
	}
	return w
}

// Spellings returns a secret and, unless it is short, its forms in a URL, in JSON and in base64.
func Spellings(secret string) []string {
	trimmed := strings.TrimSpace(secret)
	if len(trimmed) < MinLength {
		return []string{secret}
	}
	quoted, _ := json.Marshal(trimmed) // text always encodes
	encoded := base64.RawStdEncoding.EncodeToString([]byte(trimmed[:len(trimmed)/3*3]))
	return []string{secret, trimmed, url.QueryEscape(trimmed), string(quoted[1 : len(quoted)-1]), encoded}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	w.hidden = append(w.hidden, make([]bool, len(p))...)
	settled := len(w.pending)
	for _, secret := range w.secrets {
		w.hide(secret)
		for start := max(0, len(w.pending)-len(secret)+1); start < settled; start++ {
			if bytes.HasPrefix(secret, w.pending[start:]) {
				settled = start
			}
		}
	}
	return len(p), w.pass(settled)
}

// hide marks every occurrence, overlapping ones too.
func (w *Writer) hide(secret []byte) {
	for start := 0; ; start++ {
		offset := bytes.Index(w.pending[start:], secret)
		if offset < 0 {
			return
		}
		start += offset
		for i := range secret {
			w.hidden[start+i] = true
		}
		w.found = true
	}
}

// pass writes the first n pending bytes.
func (w *Writer) pass(n int) error {
	text := make([]byte, 0, n)
	for i, hidden := range w.hidden[:n] {
		if !hidden {
			text = append(text, w.pending[i])
		} else if !w.hiding {
			text = append(text, Replacement...)
		}
		w.hiding = hidden
	}
	w.pending = slices.Delete(w.pending, 0, n)
	w.hidden = slices.Delete(w.hidden, 0, n)
	_, err := w.out.Write(text)
	return err
}

// Close writes what was held back. It does not close the underlying writer.
func (w *Writer) Close() error { return w.pass(len(w.pending)) }

// Found reports whether any secret has been replaced.
func (w *Writer) Found() bool { return w.found }
