package cli

import (
	"encoding/json"
	"io"

	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// jsonEvent is a line of --json output.
type jsonEvent struct {
	Event   pipeline.EventType  `json:"event"`
	Stage   string              `json:"stage,omitempty"`
	Kind    string              `json:"kind,omitempty"`
	Matrix  table.Record        `json:"matrix,omitempty"`
	Done    *int                `json:"done,omitempty"`
	Total   int                 `json:"total,omitempty"`
	Message string              `json:"message,omitempty"`
	Status  pipeline.Status     `json:"status,omitempty"`
	Seconds float64             `json:"seconds,omitempty"`
	Dir     string              `json:"dir,omitempty"`
	Units   *pipeline.UnitCount `json:"units,omitempty"`
	Ports   []pipeline.Port     `json:"ports,omitempty"`
	pipeline.Remarks
	FailedCheck bool   `json:"failed_check,omitempty"`
	Error       string `json:"error,omitempty"`
	ExitCode    *int   `json:"exit_code,omitempty"`
}

// progressSteps is about how many progress events a stage gives, however many units it has.
const progressSteps = 100

func (a *app) writeEvent(e pipeline.Event) {
	line := jsonEvent{Event: e.Type, Stage: e.Instance.Name, Kind: e.Instance.Kind.Name, Matrix: e.Instance.Matrix, Message: e.Message}
	if e.Type == pipeline.Progressed {
		if e.Done < e.Total && e.Done%max(1, e.Total/progressSteps) != 0 {
			return
		}
		line.Done, line.Total = &e.Done, e.Total
	}
	if r := e.Result; r != nil {
		line.Status, line.Message, line.FailedCheck = r.Status, r.Reason, r.FailedCheck()
		if r.Err != nil {
			line.Status, line.Error = pipeline.Failed, r.Err.Error()
		}
		if r.Manifest != nil {
			line.Seconds, line.Dir, line.Ports, line.Remarks = r.Seconds, r.Dir, r.Manifest.Ports, r.Manifest.Remarks
		}
		if r.Units.Total > 0 {
			line.Units = &r.Units
		}
	}
	a.writeJSONLine(line)
}

func (a *app) writeFinalEvent(err error) {
	line := jsonEvent{Event: "done", ExitCode: new(exitCode(err))}
	if err != nil {
		line.Error = err.Error()
	}
	a.writeJSONLine(line)
}

func (a *app) writeJSONLine(line jsonEvent) {
	_ = a.writeExact(func(w io.Writer) error { // a reader that has gone must not stop the run
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(line)
	})
}
