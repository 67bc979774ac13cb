package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/format/source"
)

// Limits on a config.
const (
	// MaxConfigBytes leaves room for configs that list the format of every expert.
	MaxConfigBytes = 32 << 20
	// MaxSize bounds each size of a model, so that products of two cannot overflow.
	MaxSize   = 1 << 24
	maxLayers = 1024
	// maxParameters keeps counts of parameters and bytes exact.
	maxParameters = 1e15
)

// ConfigFiles lists the files that ReadModel reads for a config: itself, and NVIDIA's hf_quant_config.json if it lies beside a config.json.
func ConfigFiles(path string) []string {
	sidecar := filepath.Join(filepath.Dir(path), "hf_quant_config.json")
	if _, err := os.Stat(sidecar); err != nil || filepath.Base(path) != "config.json" {
		return []string{path}
	}
	return []string{path, sidecar}
}

// ReadModel reads a HuggingFace config.json under any file name.
func ReadModel(path string) (*Model, error) {
	var texts [2][]byte
	for i, file := range ConfigFiles(path) {
		text, err := readConfig(file)
		if err != nil {
			return nil, err
		}
		texts[i] = text
	}
	m, err := ParseModel(NameOfConfig(path), texts[0], texts[1])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func readConfig(path string) ([]byte, error) {
	file, err := source.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxConfigBytes+1))
	if len(text) > MaxConfigBytes {
		return nil, fmt.Errorf("%s: it is over %d MiB, too large for a model's config", path, MaxConfigBytes>>20)
	}
	return text, err
}

// NameOfConfig names a model after its config file, or after the folder of one called config.json.
func NameOfConfig(path string) string {
	if folder := filepath.Base(filepath.Dir(path)); filepath.Base(path) == "config.json" && strings.Trim(folder, `./\`) != "" {
		return folder
	}
	return strings.TrimSuffix(filepath.Base(path), ".json")
}

// config is the keys of a JSON object. Its readers keep the first error, so that they can be used in expressions.
type config struct {
	keys map[string]json.RawMessage
	// asked holds the keys that were looked for.
	asked map[string]bool
	// err is shared with the objects within.
	err *error
}

// pythonNumbers matches the values that Python writes and JSON does not allow.
var pythonNumbers = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([:,\[]\s*)(?:-?Infinity|NaN)\b`) })

func parseConfig(text []byte) (*config, error) {
	c := &config{asked: map[string]bool{}, err: new(error)}
	err := json.Unmarshal(text, &c.keys)
	if err != nil {
		text = pythonNumbers().ReplaceAll(text, []byte("${1}null"))
		err = json.Unmarshal(text, &c.keys)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("not a HuggingFace config: line %d: %w", 1+source.CountLines(text[:syntax.Offset]), err)
	}
	if err != nil {
		return nil, errors.New("not a HuggingFace config: it is not a JSON object")
	}
	return c, nil
}

func (c *config) failf(format string, args ...any) {
	if *c.err == nil {
		*c.err = fmt.Errorf(format, args...)
	}
}

// lookUp decodes the first of the keys that is there and is not null, and returns that key.
func lookUp[T any](c *config, keys ...string) (value T, found string) {
	for _, key := range keys {
		c.asked[key] = true
		raw := c.keys[key]
		if found != "" || raw == nil || string(raw) == "null" {
			continue
		}
		found = key
		if err := json.Unmarshal(raw, &value); err != nil {
			c.failf("%s cannot be %.40s", key, strings.Join(strings.Fields(string(raw)), " "))
		}
	}
	return value, found
}

func get[T any](c *config, keys ...string) T {
	value, _ := lookUp[T](c, keys...)
	return value
}

// optional returns a size, or 0 if there is none.
func (c *config) optional(keys ...string) int {
	size, key := lookUp[int](c, keys...)
	if size < 0 || size > MaxSize {
		c.failf("%s must be between 0 and %d; it is %d", key, MaxSize, size)
		return 0
	}
	return size
}

// size returns a size that must be there. It is never 0.
func (c *config) size(keys ...string) int { return c.sizeUpTo(MaxSize, keys...) }

func (c *config) sizeUpTo(most int, keys ...string) int {
	size, key := lookUp[int](c, keys...)
	switch {
	case key == "":
		c.failf("%s must be given", strings.Join(keys, " or "))
	case size < 1 || size > most:
		c.failf("%s must be between 1 and %d; it is %d", key, most, size)
	default:
		return size
	}
	return 1
}

// object returns the first of the keys as a config, which is empty if none is there.
func (c *config) object(keys ...string) *config {
	return &config{keys: get[map[string]json.RawMessage](c, keys...), asked: map[string]bool{}, err: c.err}
}

func (c *config) names() []string { return slices.Sorted(maps.Keys(c.keys)) }

// inherit takes the keys that c lacks from another config.
func (c *config) inherit(other map[string]json.RawMessage, keys ...string) {
	for _, key := range keys {
		if c.keys[key] == nil {
			c.keys[key] = other[key]
		}
	}
}

// ParseModel reads a HuggingFace config.json, with the text of its hf_quant_config.json if it has one.
// It refuses, by name, any architecture or quantisation whose costs differ from those that Model describes.
func ParseModel(name string, configJSON, quantJSON []byte) (*Model, error) {
	outer, err := parseConfig(configJSON)
	if err != nil {
		return nil, err
	}
	c := outer
	if text := outer.object("text_config"); len(text.keys) > 0 {
		c = text
		c.inherit(outer.keys, "model_type", "tie_word_embeddings", "quantization_config", "compression_config", "quantization")
	}
	m := &Model{Name: name, Repository: name, Architecture: get[string](c, "model_type")}
	known, err := checkArchitecture(m.Architecture, get[[]string](outer, "architectures"))
	if err != nil {
		return nil, err
	}
	quantization, err := readQuantization(c, quantJSON)
	if err != nil {
		return nil, err
	}
	layers := readLayers(c, m)
	m.VisionParameters = visionParameters(outer.object("vision_config"), m.Hidden)
	m.FP8Cache = quantization.fp8Cache || layers[0].Mixer.Kind == Compressed
	if key := unreadStructure(c); key != "" && !known {
		return nil, fmt.Errorf("model_type %q cannot be simulated: what its %s does to the layers is not known", m.Architecture, key)
	}
	if *c.err != nil {
		return nil, *c.err
	}
	if rules := len(quantization.general); len(layers)*rules > maxLayerRules {
		return nil, fmt.Errorf("its quantisation has %d module patterns for each of %d layers, and the limit is %d in all", rules, len(layers), maxLayerRules)
	}
	for i, layer := range layers {
		layer.Weights = quantization.weights(m, &layer, i)
		m.addLayer(layer)
	}
	return m, m.finish()
}

func (m *Model) addLayer(layer Group) {
	for i := range m.Groups {
		if g := &m.Groups[i]; g.Mixer == layer.Mixer && g.FeedForward == layer.FeedForward && g.Weights == layer.Weights {
			g.Layers++
			return
		}
	}
	m.Groups = append(m.Groups, layer)
}

// knownTypes are the values of model_type whose layers were checked against their keys.
const knownTypes = `deepseek_v2 deepseek_v3 deepseek_v32 deepseek_v4 gemma gemma2 gemma3_text gemma4_text glm glm4 glm4_moe glm4_moe_lite
glm_moe_dsa gpt_oss granite granitemoe granitemoehybrid kimi_k2 kimi_linear llama llama4_text minimax_m2 ministral ministral3 mistral mixtral
nemotron_h olmo2 olmo3 olmoe phi3 qwen2 qwen2_5_vl qwen2_5_vl_text qwen2_moe qwen2_vl qwen2_vl_text qwen3 qwen3_5_moe_text qwen3_5_text
qwen3_moe qwen3_next qwen3_vl_moe_text qwen3_vl_text seed_oss smollm3`

// families start the model_type of releases that are read by their keys alone.
const families = "deepseek gemma glm gpt_oss granite kimi llama minimax ministral mistral mixtral nemotron_h olmo phi3 phi4 qwen"

// checkArchitecture reports whether a model_type is known, as opposed to a new release of a known family.
func checkArchitecture(modelType string, classes []string) (known bool, err error) {
	generates := func(class string) bool {
		return strings.Contains(class, "ForCausalLM") || strings.Contains(class, "ForConditionalGeneration")
	}
	known = slices.Contains(strings.Fields(knownTypes), modelType)
	related := slices.ContainsFunc(strings.Fields(families), func(family string) bool { return strings.HasPrefix(modelType, family) })
	switch {
	case modelType == "":
		return false, errors.New("not a HuggingFace config: it has no model_type")
	case !known && !related:
		return false, fmt.Errorf("model_type %q cannot be simulated; these families can: %s", modelType, strings.ReplaceAll(families, " ", ", "))
	case len(classes) > 0 && !slices.ContainsFunc(classes, generates):
		return false, fmt.Errorf("the architecture %q cannot be simulated; only a causal language model can", classes[0])
	}
	return known, nil
}

// unreadStructure returns a key that speaks of the layers' structure and that nothing read, or "".
func unreadStructure(c *config) string {
	structural := strings.Fields("expert experts moe mamba ssm linear lora window conv kv index hybrid swa sparse compress layer_types block_configs")
	harmless := strings.Fields("loss coef token router norm rope dtype freq renormalize interleave group max")
	for _, key := range c.names() {
		words := append(strings.Split(key, "_"), key)
		has := func(list []string) bool {
			return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(list, word) })
		}
		if !c.asked[key] && isSet(c.keys[key]) && has(structural) && !has(harmless) {
			return key
		}
	}
	return ""
}

func isSet(value json.RawMessage) bool {
	return !slices.Contains([]string{"", "null", "false", "0", "[]", "{}"}, string(value))
}

// visionParameters estimates a vision transformer and a projector that merges four patches.
func visionParameters(c *config, textHidden int) int64 {
	hidden := c.optional("embed_dim", "vt_hidden_size", "hidden_size")
	width := cmp.Or(c.optional("vt_intermediate_size", "intermediate_size"), 4*hidden)
	matrices := 2 + count(get[string](c, "hidden_act") == "silu")
	layers := product(c.optional("vt_num_hidden_layers", "depth", "num_hidden_layers"), hidden, 4*hidden+matrices*width)
	return int64(min(layers+product(4*hidden, 4*hidden+textHidden), maxParameters))
}
