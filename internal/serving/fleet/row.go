package fleet

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// setting is a column that a spec may give, and the word that introduces its value in a config's name.
type setting struct{ column, word string }

// alwaysNamed is the word of the settings that every name has.
const alwaysNamed = "-"

// settings is in the order in which a grid nests them.
func settings() []setting {
	return []setting{
		{"config", alwaysNamed}, {"model", alwaysNamed}, {"gpu", alwaysNamed}, {"tp", alwaysNamed}, {"power_cap", alwaysNamed},
		{"decode_gpu", alwaysNamed}, {"decode_tp", alwaysNamed}, {"decode_power_cap", alwaysNamed},
		{"quantization", "weights="}, {"kv_cache_dtype", "kv="}, {"batching", ""},
		{"max_num_seqs", "seqs="}, {"max_num_batched_tokens", "tokens="}, {"max_model_len", "len="},
		{"gpu_memory_utilization", "mem="}, {"kv_blocks", "blocks="}, {"prefix_cache", "cache="},
		{"async_scheduling", "async="}, {"router", ""}, {"kv_transfer_gb_per_s", "transfer="},
		{"decode_replicas", alwaysNamed}, {"replicas", alwaysNamed},
	}
}

// SizeColumns lists the columns that change with the sizes of the pools alone.
func SizeColumns() []string {
	return []string{"replicas", "decode_replicas", "servers", "gpus", "cost_per_hour", "power_w"}
}

// describe names a candidate by its hardware and by the other settings that were given for it.
func (c Candidate) describe(given table.Record) string {
	words := []string{c.Model.Name, c.Main.describe()}
	if c.Split() {
		words = append(words, "+", c.Decode.describe())
	}
	for _, setting := range settings() {
		if v := given.Get(setting.column); v.Valid && setting.word != alwaysNamed {
			words = append(words, setting.word+v.String())
		}
	}
	return strings.Join(words, " ")
}

func (p Pool) describe() string {
	if p.PowerCap < 1 {
		return fmt.Sprintf("%s cap=%g tp%d x%d", p.GPU.Name, p.PowerCap, p.TP, p.Replicas)
	}
	return fmt.Sprintf("%s tp%d x%d", p.GPU.Name, p.TP, p.Replicas)
}

// Record is the candidate's row. Parse reads it back, with no other knowledge than the catalogue's.
// The less common settings are left out where they have their defaults.
func (c Candidate) Record() table.Record {
	row := make(table.Record, 0, 24)
	add := func(name string, v table.Value, unusual bool) {
		if unusual {
			row = append(row, table.Cell{Name: name, Value: v})
		}
	}
	addPool := func(prefix string, p Pool) {
		add(prefix+"gpu", table.StringValue(p.GPU.Name), true)
		add(prefix+"tp", table.IntValue(p.TP), true)
		add(prefix+"replicas", table.IntValue(p.Replicas), true)
		add(prefix+"power_cap", table.FloatValue(p.PowerCap), p.PowerCap < 1)
	}
	add("config", table.StringValue(c.Name), true)
	add("model", table.StringValue(c.Model.Name), true)
	addPool("", c.Main)
	if c.Split() {
		addPool("decode_", c.Decode)
	}
	add("max_num_seqs", table.IntValue(c.MaxNumSeqs), true)
	add("max_num_batched_tokens", table.IntValue(c.MaxNumBatchedTokens), true)
	add("max_model_len", table.IntValue(c.MaxModelLen), true)
	add("gpu_memory_utilization", table.FloatValue(c.MemoryUtilization), true)
	add("prefix_cache", table.BoolValue(c.PrefixCache), true)
	add("router", table.StringValue(string(c.Router)), true)
	add("batching", table.StringValue(string(c.Batching)), c.Batching != sim.VLLM)
	add("async_scheduling", table.BoolValue(false), c.Batching == sim.VLLM && !c.AsyncScheduling)
	add("quantization", table.StringValue("fp8"), c.FP8Weights)
	add("kv_cache_dtype", table.StringValue("fp8"), c.FP8KV)
	add("kv_blocks", table.IntValue(c.KVBlocks), c.KVBlocks > 0)
	add("kv_transfer_gb_per_s", table.FloatValue(c.TransferGBps), c.TransferGBps > 0)

	// Rounded, so that fleets of equal cost tie however their sums were grouped.
	total := func(perGPU func(Pool) float64) table.Value {
		sum := float64(perGPU(c.Main)*float64(c.Main.gpus())) + float64(perGPU(c.Decode)*float64(c.Decode.gpus()))
		return table.FloatValue(math.Round(sum*1e9) / 1e9)
	}
	add("servers", table.IntValue(c.Main.Replicas+c.Decode.Replicas), true)
	add("gpus", table.IntValue(c.Main.gpus()+c.Decode.gpus()), true)
	add("cost_per_hour", total(func(p Pool) float64 { return p.GPU.PricePerHour }), true)
	add("power_w", total(func(p Pool) float64 { return p.GPU.PowerW * p.PowerCap }), true)
	add("model_id", table.StringValue(c.Model.Repository), true)

	if !slices.Contains(builtInModels(), c.Model) {
		add("model_spec", jsonValue(c.Model), true)
	}
	if !isBuiltIn(c.Main.GPU) {
		add("gpu_spec", jsonValue(c.Main.Behaviour().GPU), true)
	}
	if c.Split() && !isBuiltIn(c.Decode.GPU) {
		add("decode_gpu_spec", jsonValue(c.Decode.Behaviour().GPU), true)
	}
	return row
}

var builtInModels, builtInGPUs = sync.OnceValue(catalog.Models), sync.OnceValue(catalog.GPUs)

// isBuiltIn reports whether the catalogue has this GPU, at any price and power rating.
func isBuiltIn(gpu catalog.GPU) bool {
	return slices.ContainsFunc(builtInGPUs(), func(g catalog.GPU) bool {
		g.PricePerHour, g.PowerW = gpu.PricePerHour, gpu.PowerW
		return g == gpu
	})
}

// Complete adds to a row of a configs table the cells that it lacks. Those that it has stay as they are.
func (c Candidate) Complete(row table.Record) table.Record {
	row = slices.Clone(row)
	for _, cell := range c.Record() {
		if !row.Get(cell.Name).Valid {
			row.Set(cell.Name, cell.Value)
		}
	}
	return row
}

func (p Pool) gpus() int { return p.TP * p.Replicas }

func jsonValue[T catalog.Model | catalog.GPU](spec T) table.Value {
	text, _ := json.Marshal(spec) // Plain finite fields cannot fail.
	return table.StringValue(string(text))
}
