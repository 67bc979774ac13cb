package replay

import (
	"maps"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Candidate is a config to measure: a row of a configs table, or of results that are to be confirmed.
type Candidate struct {
	// Config has its settings and labels.
	Config table.Record
	// Earlier is the results row that it came in, or nil.
	Earlier *results.Row
	// chosen is what [fleet.Candidate.Chosen] gives or, for a model or GPU that is unknown here, every setting.
	chosen map[string]string
	// cells has the whole row, for placeholders.
	cells table.Record
}

// Candidates reads each row of a table.
func Candidates(t *table.Table) []Candidate {
	parser := fleet.NewParser(catalog.GPUs())
	all := make([]Candidate, t.Len())
	for i := range all {
		c := &all[i]
		c.cells = t.Record(i)
		c.Config = slices.Clone(c.cells)
		if results.Is(t) {
			c.Earlier = new(results.FromRecord(c.cells))
			c.Config = c.Earlier.Config
		}
		c.identify(parser)
	}
	return all
}

func (c *Candidate) identify(parser *fleet.Parser) {
	parsed, completed, err := parser.Complete(c.Config)
	if err == nil {
		c.chosen = parsed.Chosen()
		// Only a configs table is completed: the defaults of a server that the user describes are unknown.
		if c.Config.Get(fleet.IDColumn).Valid {
			c.Config = completed
		}
		return
	}
	c.chosen = map[string]string{}
	for _, cell := range c.Config {
		if fleet.IsSetting(cell.Name) && cell.Value.Valid {
			c.chosen[cell.Name] = cell.Value.String()
		}
	}
}

// Name returns the config's name.
func (c Candidate) Name() string { return c.Config.Get(fleet.NameColumn).String() }

// sameAs compares configs by their ids, or by name if either has none.
func (c Candidate) sameAs(other Candidate) bool {
	ours, theirs := c.Config.Get(fleet.IDColumn), other.Config.Get(fleet.IDColumn)
	if ours.Valid && theirs.Valid {
		return ours.Str == theirs.Str
	}
	return c.Name() == other.Name()
}

// wasStoredAs reports whether a measurement, whose subject has these settings, is of this config.
func (c Candidate) wasStoredAs(version int, stored map[string]string) bool {
	if name, named := stored[fleet.NameColumn]; named && name != c.Name() {
		return false
	}
	stored = maps.Clone(stored)
	delete(stored, fleet.NameColumn)
	if version > 1 {
		return maps.Equal(stored, c.chosen)
	}
	// Format 1 recorded only these settings, with the defaults of its day filled in.
	for _, column := range []string{
		"model", "gpu", "tp", "replicas", "max_num_seqs", "max_num_batched_tokens", "max_model_len",
		"gpu_memory_utilization", "prefix_cache", "router", "quantization", "kv_cache_dtype",
		"power_cap", "decode_gpu", "decode_tp", "decode_replicas", "decode_power_cap",
	} {
		_, chosen := c.chosen[column]
		same := stored[column] == c.Config.Get(column).String() || stored[column] == c.chosen[column]
		if !same && (chosen || !wasDefaultInFormat1(column, stored[column])) {
			return false
		}
	}
	// Nor did it know these, so it is of no config that sets them.
	return !slices.ContainsFunc([]string{"engine", "pp", "dp", "expert_parallel", "speculative_method"}, func(column string) bool {
		_, chosen := c.chosen[column]
		return chosen
	})
}

func wasDefaultInFormat1(column, value string) bool {
	// The default max_model_len followed an estimate of the cache, and so could be anything.
	defaults := map[string]string{"max_num_seqs": "256", "max_num_batched_tokens": "2048", "gpu_memory_utilization": "0.9"}
	return column == "max_model_len" || value == defaults[column]
}

// PredictedLoad returns the load at which a search found the candidate's peak, or 0.
func (c Candidate) PredictedLoad() float64 {
	if c.Earlier == nil || c.Earlier.Peak == nil || c.Earlier.Probe == nil {
		return 0
	}
	return c.Earlier.Probe.Load.Value
}

// predictions returns, under names that start with predicted_, those simulated
// figures that compare with a measurement: the peak rate beside a search, and
// the latencies beside a single probe.
func (c Candidate) predictions(searched bool) table.Record {
	if c.Earlier == nil || c.Earlier.Source != results.Simulated || (c.Earlier.Peak != nil) != searched {
		return nil
	}
	return c.Earlier.Predictions()
}
