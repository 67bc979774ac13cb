package replay

import (
	"slices"
	"strings"
	"sync"
)

const (
	// keptLogBytes is far more than is shown, so that a secret which reaches into that part is whole.
	keptLogBytes  = 64 << 10
	shownLogBytes = 4 << 10
	shownLogLines = 20
)

// logTail keeps the end of a server's output. That may quote any secret, so it stays in memory.
type logTail struct {
	mu   sync.Mutex
	text []byte
}

func (l *logTail) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	if len(l.text) > 2*keptLogBytes {
		l.text = slices.Delete(l.text, 0, len(l.text)-keptLogBytes)
	}
	return len(p), nil
}

func (l *logTail) lastLines(secrets Secrets) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	text := strings.TrimSpace(secrets.Hide(string(l.text)))
	lines := strings.Split(text[max(0, len(text)-shownLogBytes):], "\n")
	return strings.ToValidUTF8(strings.Join(lines[max(0, len(lines)-shownLogLines):], "\n"), "?")
}
