package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Columns that a row may have to say where a server finds its weights.
const (
	// CheckpointColumn replaces model_id.
	CheckpointColumn = "checkpoint"
	// DraftCheckpointColumn names an EAGLE head.
	DraftCheckpointColumn = "draft_checkpoint"
)

// Arguments make an engine serve one replica of a pool. They say nothing of addresses or hosts.
type Arguments struct {
	Engine     catalog.Engine
	Checkpoint string
	// Flags has each flag, with its value if it takes one.
	Flags [][]string
	// Options are the settings that TensorRT-LLM takes only from a file.
	Options Options
	// Gaps are the settings that these arguments do not give as they were simulated.
	Gaps []Gap
}

// Gap says in a sentence what is missing for the setting in a column.
type Gap struct {
	Column, Text string
	// Lacks names the column, if any, without which the arguments have a placeholder and start no server.
	Lacks string
}

// Options is a tree of settings.
type Options map[string]any

// Set takes a path such as kv_cache_config.dtype.
func (o Options) Set(path string, value any) {
	section, rest, nested := strings.Cut(path, ".")
	if !nested {
		o[path] = value
		return
	}
	if o[section] == nil {
		o[section] = Options{}
	}
	o[section].(Options).Set(rest, value)
}

// Text is a line of JSON, and so of YAML. It is empty if there are no options.
func (o Options) Text() string {
	if len(o) == 0 {
		return ""
	}
	return jsonText(o)
}

// Program is the command that takes the arguments. It is nil for an engine that is unknown here.
func (a Arguments) Program() []string {
	return map[catalog.Engine][]string{
		catalog.VLLM:   {"vllm", "serve"},
		catalog.SGLang: {"python3", "-m", "sglang.launch_server"},
		catalog.TRTLLM: {"trtllm-serve", "serve"},
	}[a.Engine]
}

// Model gives the words that name the checkpoint.
func (a Arguments) Model() []string {
	if a.Engine == catalog.SGLang {
		return []string{"--model-path", a.Checkpoint}
	}
	return []string{a.Checkpoint}
}

// FlagsWith gives the Flags and, if there are Options, the flag that reads them from this file.
func (a Arguments) FlagsWith(optionsFile string) [][]string {
	if len(a.Options) == 0 {
		return a.Flags
	}
	return append(slices.Clip(a.Flags), []string{"--extra_llm_api_options", optionsFile})
}

// ArgumentsOf follows the settings that a row has, and leaves the rest to the engine. decode picks the pool.
// The row need not parse: it may be of a server that the user described, whose cells are passed on as they are.
func ArgumentsOf(row table.Record, decode bool) Arguments {
	b := &builder{row: row, decode: decode}
	b.Engine = catalog.Engine(cmp.Or(row.Get("engine").Str, string(catalog.VLLM)))
	b.Checkpoint = notAFlag(cmp.Or(row.Get(CheckpointColumn).String(), row.Get(ModelIDColumn).String(), row.Get("model").String()))
	b.Options = Options{}
	if c, err := NewParser(catalog.GPUs()).Parse(row); err == nil {
		b.candidate = &c
	}
	for _, s := range settings() {
		write := s.flags.of(b.Engine)
		if write == nil || s.Role == Hardware && s.decode != decode {
			continue
		}
		v := row.Get(s.Column)
		if s.decode && s.Column != decodePrefix+"power_cap" {
			v = b.ofPool(strings.TrimPrefix(s.Column, decodePrefix))
		}
		if v.String() != "" {
			b.column = s.Column
			write(b, v)
		}
	}
	if b.Engine == catalog.TRTLLM {
		b.add("--enable_chunked_prefill") // as it is simulated
	}
	if b.split() {
		b.connectPools()
	}
	return b.Arguments
}

// HasFlags reports whether [ArgumentsOf] reads the setting.
func (s *Setting) HasFlags() bool { return s.flags.vllm != nil }

// builder collects the arguments of one pool.
type builder struct {
	Arguments
	row    table.Record
	decode bool
	// candidate is nil if the row does not parse.
	candidate *Candidate
	// column is the setting at hand.
	column string
	// offloader is the vLLM connector for the CPU cache of a prefill replica, if it has one.
	offloader Options
}

func (b *builder) split() bool { return b.row.Get(decodePrefix+"replicas").Number() > 0 }

// ofPool gives a cell of the pool. What the decode pool leaves out is as in the main pool.
func (b *builder) ofPool(column string) table.Value {
	if own := b.row.Get(decodePrefix + column); b.decode && own.Valid {
		return own
	}
	return b.row.Get(column)
}

// size gives the pool's tp, pp or dp.
func (b *builder) size(column string) int { return count(b.ofPool(column)) }

// count reads a whole number that is 1 unless it is more.
func count(v table.Value) int {
	if n := v.Number(); n > 1 {
		return int(n)
	}
	return 1
}

func (b *builder) add(flag string) { b.Flags = append(b.Flags, []string{flag}) }

func (b *builder) addValue(flag string, value any) {
	text := fmt.Sprint(value)
	if strings.HasPrefix(text, "-") { // or it would be taken for another flag
		b.add(flag + "=" + text)
		return
	}
	b.Flags = append(b.Flags, []string{flag, text})
}

func (b *builder) gapf(format string, args ...any) {
	b.Gaps = append(b.Gaps, Gap{Column: b.column, Text: fmt.Sprintf(format, args...)})
}

func (b *builder) lacksf(column, format string, args ...any) {
	b.Gaps = append(b.Gaps, Gap{Column: b.column, Text: fmt.Sprintf(format, args...), Lacks: column})
}

func notAFlag(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

// connectPools has the decode pool fetch the KV cache from the prefill pool, through NIXL.
func (b *builder) connectPools() {
	role, mode := "kv_producer", "prefill"
	if b.decode {
		role, mode = "kv_consumer", "decode"
	}
	switch b.Engine {
	case catalog.VLLM:
		connector := Options{"kv_connector": "NixlConnector", "kv_role": role}
		if b.offloader != nil {
			both := Options{"connectors": []Options{connector, b.offloader}}
			connector = Options{"kv_connector": "MultiConnector", "kv_role": role, "kv_connector_extra_config": both}
		}
		b.addValue("--kv-transfer-config", connector.Text())
	case catalog.SGLang:
		b.addValue("--disaggregation-mode", mode)
		b.addValue("--disaggregation-transfer-backend", "nixl")
	case catalog.TRTLLM:
		b.Options.Set("cache_transceiver_config.backend", "NIXL")
	}
}
