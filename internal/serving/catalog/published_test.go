package catalog

import (
	"cmp"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func number(text string) float64 { return must(strconv.ParseFloat(cmp.Or(text, "0"), 64)) }

func checkpoint(t *testing.T, folder string) *Model {
	t.Helper()
	m, err := ReadModel(sharedtest.Path(t, "models/"+folder+"/config.json"))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func deploy(model, gpu string, tp int) Deployment {
	return Deployment{Model: must(FindModel(model)), GPU: must(FindGPU(GPUs(), gpu)), TP: tp}
}

func defaults(d Deployment) Limits {
	return Limits{Sequences: d.DefaultSequences(), Tokens: d.DefaultTokens(), MemoryShare: d.DefaultMemoryShare(d.DefaultTokens())}
}

func TestSizesMatchPublishedFigures(t *testing.T) {
	worst := map[string]float64{}
	for _, row := range sharedtest.Rows(t, "models/expected.csv") {
		m := checkpoint(t, row["model"])
		total, active := m.Parameters()
		sizes := m.CacheSizes()
		weights := Deployment{Model: m}.Memory(Limits{}).WeightBytes - 2*float64(m.VisionParameters)
		for column, c := range map[string]struct{ got, within float64 }{
			"total_params": {float64(total), 0.005}, "active_params": {float64(active), 0.005},
			"kv_bytes_per_token": {sizes.TokenBytes, 0.01}, "window_bytes_per_token": {sizes.WindowBytes, 0.01},
			"state_bytes_per_sequence": {sizes.StateBytes, 0.01}, "window_tokens": {float64(sizes.Window), 0},
			"computed_text_weights_gb": {weights / 1e9, 0.01}, "vision_params": {float64(m.VisionParameters), 0.3},
		} {
			want := number(row[column])
			off := math.Abs(c.got-want) / max(1, want)
			worst[column] = max(worst[column], off)
			if off > c.within {
				t.Errorf("%s: %s is %g, want %g", row["model"], column, c.got, want)
			}
		}
	}
	for _, column := range slices.Sorted(maps.Keys(worst)) {
		t.Logf("%s: at most %.2f%% off", column, 100*worst[column])
	}
}

func TestEveryCheckpointLoadsAndBuiltInsMatchTheirs(t *testing.T) {
	compared := 0
	for _, entry := range must(os.ReadDir(sharedtest.Path(t, "models"))) {
		if !entry.IsDir() {
			continue
		}
		read, id := checkpoint(t, entry.Name()), strings.Replace(entry.Name(), "--", "/", 1)
		if builtIn, err := FindModel(id); err == nil && builtIn.Repository == id {
			compared++
			read.Name, read.Repository = builtIn.Name, builtIn.Repository
			if !reflect.DeepEqual(read, builtIn) {
				t.Errorf("%s: read %+v, built in %+v", id, read, builtIn)
			}
		}
	}
	if compared < 40 {
		t.Errorf("only %d built-in models were compared", compared)
	}
}

// startUp is a start-up log of vLLM.
type startUp struct {
	Deployment
	Limits
	cacheGiB float64
}

// startUps leaves out a server in 32 bits and one with experts on the CPU, which no setting describes.
func startUps(t *testing.T) (logs []startUp) {
	for _, row := range sharedtest.Rows(t, "measured/kv_cache.csv") {
		if row["same_shape_config"] == "" || row["dtype"] == "float32" || strings.Contains(row["note"], "offloaded") {
			continue
		}
		gpu := strings.NewReplacer("-sxm", "", "-", "").Replace(row["gpu"])
		d := Deployment{
			Model: checkpoint(t, row["same_shape_config"]), GPU: must(FindGPU(GPUs(), gpu)),
			TP: int(number(row["tp"])), PP: int(number(row["pp"])), KVCacheDtype: row["kv_cache_dtype"],
		}
		for word, format := range map[string]Format{"fp8": FP8, "w8a8": INT8, "w4a16": INT4} {
			if strings.Contains(row["model"], word) || row["quantization"] == word {
				d.Quantization = format
			}
		}
		if row["quantization"] == "" {
			d.Quantization = None
		}
		if strings.Contains(row["note"], "MTP with") {
			d.SpeculativeMethod, d.SpeculativeTokens = MTP, 3
		}
		limits := defaults(d)
		limits.MemoryShare, limits.Tokens = number(row["gpu_memory_utilization"]), cmp.Or(int(number(row["max_num_batched_tokens"])), limits.Tokens)
		logs = append(logs, startUp{d, limits, number(row["available_kv_gib"])})
	}
	return logs
}

func (s startUp) errorGiB(r reserves) float64 {
	return s.memory(s.Limits, r).CacheBytes/GiB - s.cacheGiB
}

// fitReserves searches a grid for the least error, where a cache too large counts four times.
func fitReserves(logs []startUp) (best reserves) {
	least := math.Inf(1)
	for i := range 6 * 6 * 6 {
		r := logged
		r.communication, r.perLogit, r.perRoutedValue = float64(i%6)*0.5*GiB, float64(8+2*(i/6%6)), float64(2*(i/36))
		loss := 0.0
		for _, s := range logs {
			off := s.errorGiB(r)
			loss += max(4*off, -off)
		}
		if loss < least {
			best, least = r, loss
		}
	}
	return best
}

func TestCacheMatchesStartUpLogs(t *testing.T) {
	logs := startUps(t)
	heldOut := map[string]reserves{}
	for _, s := range logs {
		if _, done := heldOut[s.Model.Family]; !done {
			heldOut[s.Model.Family] = fitReserves(slices.DeleteFunc(slices.Clone(logs), func(o startUp) bool { return o.Model.Family == s.Model.Family }))
		}
	}
	for name, c := range map[string]struct {
		reserves    func(startUp) reserves
		mostTooMuch int
	}{
		"shipped":        {func(startUp) reserves { return logged }, 2},
		"model left out": {func(s startUp) reserves { return heldOut[s.Model.Family] }, 6},
	} {
		var sizes, signed []float64
		tooLarge := 0
		for _, s := range logs {
			off := s.errorGiB(c.reserves(s))
			sizes, signed = append(sizes, math.Abs(off)), append(signed, off)
			tooLarge += count(off > 0.5)
		}
		slices.Sort(sizes)
		median := sizes[len(sizes)/2]
		t.Logf("%s: %d logs of %d models, median %.2f GiB, %d over 0.5 too large: %.2f", name, len(logs), len(heldOut), median, tooLarge, signed)
		if median > 1.2 || tooLarge > c.mostTooMuch {
			t.Errorf("%s: the median error is %.2f GiB, and %d caches are over 0.5 GiB too large", name, median, tooLarge)
		}
	}
}

func TestPublishedBenchmarksStart(t *testing.T) {
	rows, models, failures := sharedtest.Rows(t, "measured/benchmarks.csv"), map[string]*Model{}, map[string]int{}
	failed := 0
	for _, row := range rows {
		if models[row["model"]] == nil {
			models[row["model"]] = checkpoint(t, row["model"])
		}
		whole := func(column string) int { return int(number(row[column])) }
		d := Deployment{
			Model: models[row["model"]], GPU: must(FindGPU(GPUs(), row["gpu"])), Engine: Engine(row["engine"]),
			TP: whole("tp"), PP: whole("pp"), DP: whole("dp"), ExpertParallel: row["expert_parallel"] == "true",
			Quantization: Format(row["quantization"]), KVCacheDtype: row["kv_cache_dtype"],
			SpeculativeMethod: Speculative(row["speculative_method"]), SpeculativeTokens: whole("speculative_tokens"),
		}
		limits := Limits{Sequences: cmp.Or(whole("max_num_seqs"), d.DefaultSequences()), Tokens: cmp.Or(whole("max_num_batched_tokens"), d.DefaultTokens())}
		limits.MemoryShare = cmp.Or(number(row["gpu_memory_utilization"]), d.DefaultMemoryShare(limits.Tokens))
		where := strings.Join([]string{row["source"], row["base"], row["quantization"], row["engine"], row["gpu"], row["tp"], row["pp"], row["dp"]}, " ")
		if err := d.Check(); err != nil {
			failures[where+": "+err.Error()]++
			failed++
		} else if d.Memory(limits).Tokens() < int64(whole("input_tokens")+whole("output_tokens")) {
			failures[where+": no room"]++
			failed++
		}
	}
	for _, failure := range slices.Sorted(maps.Keys(failures)) {
		t.Log(failures[failure], failure)
	}
	t.Logf("%d of %d do not start", failed, len(rows))
	if failed*100 > 2*len(rows) {
		t.Error("that is over 2%")
	}
}
