package benchmarks

import (
	"strings"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
)

// failureStatus tells a time-out from other failures by a tool's error text.
func failureStatus(message string) metrics.Status {
	message = strings.ToLower(strings.TrimSpace(message))
	cause := message[strings.LastIndexByte(message, '\n')+1:] // a traceback ends with it
	if strings.Contains(cause, "timeout") || strings.Contains(cause, "timed out") {
		return metrics.Timeout
	}
	return metrics.Failed
}

// errorStatus reads an error that is null, a text or an object.
func errorStatus(raw json.RawMessage) metrics.Status {
	if len(raw) == 0 || string(raw) == "null" {
		return metrics.OK
	}
	return failureStatus(string(raw))
}
