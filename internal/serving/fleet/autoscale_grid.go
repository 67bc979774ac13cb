package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// readAutoscaleAxis reads a policy, a mapping or a list of those. A mapping with lists stands for all their combinations.
func readAutoscaleAxis(data []byte) (Axis, error) {
	entries := []json.RawMessage{data}
	if bytes.HasPrefix(data, []byte("[")) {
		if err := json.Unmarshal(data, &entries); err != nil {
			return Axis{}, err
		}
	}
	var axis Axis
	for _, entry := range entries {
		fields := map[string]json.RawMessage{"policy": entry}
		if bytes.HasPrefix(entry, []byte("{")) {
			clear(fields)
			if err := json.Unmarshal(entry, &fields); err != nil {
				return Axis{}, err
			}
		}
		policies, err := expandAutoscale(fields)
		if err != nil {
			return Axis{}, err
		}
		axis.cells = append(axis.cells, policies...)
	}
	return axis, nil
}

func expandAutoscale(fields map[string]json.RawMessage) ([]table.Record, error) {
	policy := sim.HPA
	if fields["schedule"] != nil {
		policy = sim.Scheduled
	}
	rows := []table.Record{{{Name: AutoscaleColumn, Value: table.StringValue(string(policy))}}}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		i := slices.IndexFunc(settings(), func(s Setting) bool { return s.Key == key })
		if i < 0 {
			return nil, fmt.Errorf("autoscale has no setting %q", key)
		}
		values, err := readAutoscaleValues(key, fields[key])
		if err != nil {
			return nil, err
		}
		if len(rows)*values.Len() > MaxCandidates {
			return nil, fmt.Errorf("autoscale makes more than %d candidates, which is the limit", MaxCandidates)
		}
		if values.Len() == 0 {
			return nil, fmt.Errorf("the range of %s is empty, since from is above to", key)
		}
		var longer []table.Record
		for _, row := range rows {
			for k := range values.Len() {
				next := slices.Clone(row)
				if v := values.At(k); v.Str == "auto" {
					next.Set(autoColumn, table.StringValue(strings.TrimPrefix(row.Get(autoColumn).Str+","+key, ",")))
				} else {
					next.Set(settings()[i].Column, v)
				}
				longer = append(longer, next)
			}
		}
		rows = longer
	}
	return rows, nil
}

func readAutoscaleValues(key string, data []byte) (values Axis, err error) {
	if key != "schedule" || !bytes.HasPrefix(data, []byte("[")) {
		err = json.Unmarshal(data, &values)
		return values, err
	}
	var given []struct {
		FromS    float64 `json:"from_s"`
		Replicas int     `json:"replicas"`
	}
	err = json.Unmarshal(data, &given)
	steps := make([]sim.ScheduleStep, len(given))
	for i, step := range given {
		steps[i] = sim.ScheduleStep{From: metrics.FromSeconds(step.FromS), Replicas: step.Replicas}
	}
	return Axis{values: []table.Value{table.StringValue(ScheduleText(steps))}}, err
}
