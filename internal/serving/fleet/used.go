package fleet

import (
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// A config's cost and power are those of all that it may pay for. In the results of an autoscaled one they are means over the trace.

// usedShare is the part of a config's replicas that a run paid for on average. It is 1 if mean is NaN.
func usedShare(config table.Record, mean float64) float64 {
	most, spare := config.Get("max_replicas").Number(), 0.0
	if v := config.Get("spare_replicas"); v.Valid {
		spare = v.Number()
	}
	if share := (mean + spare) / (most + spare); share > 0 {
		return share
	}
	return 1
}

func scaleCost(config table.Record, factor float64) table.Record {
	if factor == 1 {
		return config
	}
	config = slices.Clone(config)
	for i, cell := range config {
		if (cell.Name == CostColumn || cell.Name == PowerColumn) && cell.Value.Valid {
			config[i].Value = table.FloatValue(math.Round(cell.Value.Number()*factor*1e9) / 1e9)
		}
	}
	return config
}

// AsUsed gives a config's cells the cost and power of a run.
func AsUsed(config table.Record, run *results.Simulation) table.Record {
	return scaleCost(config, usedShare(config, run.MeanReplicas.Or(math.NaN())))
}

// AtFullSize undoes AsUsed, for the cells of a config that a results row has.
func AtFullSize(config table.Record, mean table.Value) table.Record {
	return scaleCost(config, 1/usedShare(config, mean.Number()))
}

// hasOwnCost reports whether a row's cost is another than the candidate's prices give.
func (c *Candidate) hasOwnCost(row table.Record) bool {
	cost, priced := row.Get(CostColumn), c.Cost()*usedShare(row, row.Get(results.MeanReplicasColumn).Number())
	return cost.Valid && !(math.Abs(cost.Number()/priced-1) < 1e-6) && cost.Number() != priced
}

// Rescaled returns a config's row with the candidate's sizes and autoscale in place of its own.
func (c *Candidate) Rescaled(row table.Record) (table.Record, error) {
	row, own := slices.Clone(row), c.settingCells(AutoscaleColumn)
	for _, column := range Columns(PoolSize, Scaling) {
		row = slices.DeleteFunc(row, func(cell table.Cell) bool { return cell.Name == column && !own.Get(column).Valid })
		if v := own.Get(column); v.Valid {
			row.Set(column, v)
		}
	}
	if name := row.Get(NameColumn).String(); !c.Autoscales() && !madeName().MatchString(name) {
		row.Set(NameColumn, table.StringValue(name+" fixed"))
	}
	_, row, err := NewParser(catalog.GPUs()).Complete(row)
	return row, err
}
