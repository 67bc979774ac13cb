package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// detail is an outcome in probe_details.jsonl.
type detail struct {
	ArrivalS   *float64        `json:"arrival_s"`
	Evaluation json.RawMessage `json:"evaluation"`
}

func probeOf(number int, threshold float64, details []detail) (Probe, error) {
	probe := Probe{Label: table.Record{{Name: "probe", Value: table.IntValue(number)}}, Threshold: threshold}
	for i, d := range details {
		switch text := string(d.Evaluation); {
		case d.ArrivalS == nil:
			probe.Skipped++
		case text == "true" || text == "false":
			probe.Outcomes = append(probe.Outcomes, Outcome{*d.ArrivalS, text == "true"})
		default:
			return probe, fmt.Errorf("the evaluation of outcome %d must be true or false", i+1)
		}
	}
	return probe, checkThreshold(threshold)
}

func checkThreshold(threshold float64) error {
	if !(threshold >= 0 && threshold <= 1) {
		return errors.New("a probe needs a threshold from 0 to 1")
	}
	return nil
}

// ReadDetails reads a probe_details.jsonl file: a line per probe, with its threshold and outcomes.
func ReadDetails(ctx context.Context, path string) ([]Probe, error) {
	var probes []Probe
	for record, err := range jsonscan.Records(ctx, path) {
		if err != nil {
			return nil, err
		}
		line := struct {
			Threshold float64  `json:"threshold"`
			Outcomes  []detail `json:"outcomes"`
		}{Threshold: math.NaN()}
		if err := record.Decode(&line); err != nil {
			return nil, err
		}
		if line.Outcomes == nil {
			return nil, record.Errorf("a probe needs a list of outcomes")
		}
		probe, err := probeOf(len(probes)+1, line.Threshold, line.Outcomes)
		if err != nil {
			return nil, record.Errorf("%v", err)
		}
		probes = append(probes, probe)
	}
	return probes, nil
}

// FromTable reads probes from probe_details.jsonl as a plain table, or from a
// table of outcomes. It leaves out, and counts, those that were stopped early.
func FromTable(t *table.Table) (probes []Probe, partial int, err error) {
	if t.Column("outcomes") == nil {
		return fromOutcomes(t)
	}
	thresholds, err := workload.Numbers(t, "threshold")
	if err != nil {
		return nil, 0, err
	}
	for row, threshold := range thresholds {
		var details []detail
		if err := json.Unmarshal([]byte(t.Column("outcomes").Value(row).String()), &details); err != nil {
			return nil, 0, fmt.Errorf("row %d: outcomes must be a list of objects with arrival_s and evaluation: %w", row+1, err)
		}
		probe, err := probeOf(row+1, threshold, details)
		if err != nil {
			return nil, 0, fmt.Errorf("row %d: %w", row+1, err)
		}
		for _, cell := range t.Without("outcomes", "threshold").Record(row) {
			probe.Label.Set(cell.Name, cell.Value)
		}
		probes = append(probes, probe)
	}
	return probes, 0, nil
}

func fromOutcomes(t *table.Table) (probes []Probe, partial int, err error) {
	arrivals, err := t.Need(workload.Arrival, table.Int, table.Float)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: the input must be probe_details.jsonl, or the requests port of a replay", err)
	}
	name := "met_slo"
	if t.Column(name) == nil && t.Column("evaluation") != nil {
		name = "evaluation"
	}
	met, err := t.Need(name, table.Bool)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: give the replay an slo.request, or derive the column", err)
	}
	keys := t.Only("config", "probe", "load", "threshold")
	groups, err := relational.GroupRows(t, keys.Names())
	if err != nil || t.Len() == 0 {
		return nil, 0, err
	}
	rows, starts := groups.Members()
	for g, first := range groups.First {
		if c := t.Column("partial"); c != nil && c.Value(int(first)).Bool {
			partial++
			continue
		}
		probe := Probe{Label: keys.Without("threshold").Record(int(first)), Threshold: 1}
		if c := t.Column("threshold"); c != nil {
			probe.Threshold = c.Value(int(first)).Number()
		}
		if err := checkThreshold(probe.Threshold); err != nil {
			return nil, 0, fmt.Errorf("row %d: %w", first+1, err)
		}
		for _, member := range rows[starts[g]:starts[g+1]] {
			if row := int(member); arrivals.IsNull(row) {
				probe.Skipped++
			} else {
				probe.Outcomes = append(probe.Outcomes, Outcome{arrivals.Number(row), met.Value(row).Bool})
			}
		}
		probes = append(probes, probe)
	}
	return probes, partial, nil
}
