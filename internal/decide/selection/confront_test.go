package selection_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func fleetRow(name, gpu, source string, cost, e2eMs float64, more ...table.Cell) table.Record {
	return append(table.Record{
		text("config", name), text("config_id", name), text("model", "m"), text("gpu", gpu), text("source", source),
		text("slo_spec", `{"request":"tpot_ms <= 30","attainment":0.95,"confidence":0.9}`),
		{Name: "cost_per_hour", Value: table.FloatValue(cost)}, {Name: "e2e_ms_p50", Value: table.FloatValue(e2eMs)},
	}, more...)
}

func text(name, value string) table.Cell {
	return table.Cell{Name: name, Value: table.StringValue(value)}
}

func predicted(name, gpu, basis string, cost, confidence float64) table.Record {
	return fleetRow(name, gpu, "simulated", cost, 1000, text("error_basis", basis),
		table.Cell{Name: "meets_slo", Value: table.BoolValue(confidence >= 0.9)}, table.Cell{Name: "confidence", Value: table.FloatValue(confidence)})
}

// A fleet that was 80% likely to hold has missed. One that was 99% likely is then (0.99 − 0.8) / (1 − 0.8) = 95% likely.
func TestAMissLowersRelatedPredictions(t *testing.T) {
	for _, c := range []struct {
		name       string
		verdict    string
		measuredMs float64
		winner     string
		standing   selection.Standing
		confidence map[string]float64
	}{
		{"a near miss", "fail", 1100, "x5", selection.Doubted, map[string]float64{"x3": 0, "x4": 0.75, "x5": 0.95, "refitted": 0.95, "other": 0.9}},
		{"a miss by far", "fail", 2000, "refitted", "", map[string]float64{"x3": 0, "x4": 0, "x5": 0, "refitted": 0.95, "other": 0.9}},
		{"an invalid probe", "invalid", 2000, "x4", "", map[string]float64{"x3": 0.8, "x4": 0.95, "x5": 0.99, "refitted": 0.95, "other": 0.9}},
	} {
		rows, err := table.FromRecords(
			predicted("x3", "h100", "measured", 3, 0.8), predicted("x4", "h100", "measured", 4, 0.95), predicted("x5", "h100", "measured", 5, 0.99),
			predicted("refitted", "h100", "calibrated", 6, 0.95), predicted("other", "a100", "measured", 7, 0.9),
			fleetRow("x3", "h100", "measured", 3, c.measuredMs, text("verdict", c.verdict), table.Cell{Name: "meets_slo", Value: table.BoolValue(false)}))
		if err != nil {
			t.Fatal(err)
		}
		chosen, err := selection.Select(t.Context(), rows, selection.Rule{Top: 1, Objectives: []selection.Objective{{Values: rows.Column("cost_per_hour")}}})
		if err != nil {
			t.Fatal(err)
		}
		confidence := map[string]float64{}
		for _, part := range []*table.Table{chosen.Winners, chosen.Rejected} {
			for i := range part.Len() {
				if row := part.Record(i); row.Get("confidence").Valid {
					confidence[row.Get("config").Str] = row.Get("confidence").Number()
				}
			}
		}
		d := chosen.Decide()
		got, want := fmt.Sprint(d.Choices[0].Best.Name, d.Choices[0].Standing, d.Checks[0].Contradicts), fmt.Sprint(c.winner, c.standing, c.verdict == "fail")
		if got != want || !maps.Equal(confidence, c.confidence) {
			t.Errorf("%s gives %s and %v, want %s and %v", c.name, got, confidence, want, c.confidence)
		}
	}
}
