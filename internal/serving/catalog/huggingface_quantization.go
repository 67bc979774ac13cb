package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// quantization says which precision each module of a checkpoint has.
type quantization struct {
	// usual is for the modules that no rule names. experts replaces it for routed experts, if it is set.
	usual, experts Precision
	// byLayer holds the rules that name one layer, and general the others. Among those that match, the first added wins.
	byLayer  map[int][]rule
	general  []rule
	added    int
	fp8Cache bool
	err      error
}

// rule gives a precision to the modules that match a glob or a regular expression.
type rule struct {
	order      int
	glob       string
	expression *regexp.Regexp
	precision  Precision
}

// These bound the time that matching takes.
const (
	maxRules        = 500
	maxPatternBytes = 2000
	// maxLayerRules is for the layers times the rules that each of them is matched with.
	maxLayerRules = 64_000
)

func readQuantization(c *config, sidecar []byte) (*quantization, error) {
	q := &quantization{byLayer: map[int][]rule{}}
	settings := c.object("quantization_config", "compression_config", "quantization")
	method := strings.ToLower(get[string](settings, "quant_method"))
	if len(sidecar) > 0 && (method == "" || strings.HasPrefix(method, "modelopt")) {
		file, err := parseConfig(sidecar)
		if err != nil {
			return nil, fmt.Errorf("hf_quant_config.json: %w", err)
		}
		file.err = c.err
		settings, method = file, "modelopt"
	}
	if nested := settings.object("quantization"); len(nested.keys) > 0 {
		settings = nested
	}
	if len(settings.keys) == 0 && method == "" {
		return q, nil
	}
	exclusions := []string{"modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules", "exclude"}
	if method == "fp8" && isSet(settings.keys["quantized_layers"]) {
		// ModelOpt went on from an FP8 checkpoint, so what it ignored is still FP8.
		exclusions = exclusions[:2]
	}
	for _, key := range exclusions {
		for _, pattern := range get[[]string](settings, key) {
			q.add(pattern, Precision{})
		}
	}
	q.readMethod(method, settings)
	if get[string](c, "expert_dtype") == "fp4" && q.usual.Stored == FP8 {
		q.experts = Precision{Stored: MXFP4}
	}
	cacheScheme := get[json.RawMessage](settings, "kv_cache_scheme", "kv_cache_quant_algo")
	var scheme numbers
	q.fp8Cache = string(cacheScheme) == `"FP8"` || json.Unmarshal(cacheScheme, &scheme) == nil && scheme.Bits == 8 && scheme.Type == "float"
	return q, cmp.Or(*c.err, q.err)
}

func (q *quantization) refuse(name string) {
	q.err = cmp.Or(q.err, fmt.Errorf("quantisation %q cannot be simulated; FP8, INT8, INT4 (AWQ, GPTQ), NVFP4 and MXFP4 can", name))
}

func (q *quantization) readMethod(method string, settings *config) {
	switch {
	case method == "fp8", method == "fbgemm_fp8":
		q.usual = Precision{Stored: FP8, Block: side(get[[]int](settings, "weight_block_size"))}
		q.readModelOptModules(settings)
	case method == "mxfp4":
		q.experts = Precision{Stored: MXFP4}
	case slices.Contains([]string{"awq", "awq_marlin", "gptq", "gptq_marlin", "auto-round"}, method):
		q.readIntegers(settings)
	case strings.HasPrefix(method, "modelopt"), method == "" && isSet(settings.keys["quant_algo"]):
		q.readModelOpt(settings)
	case isSet(settings.keys["config_groups"]):
		q.readGroups(settings)
	case method == "quark":
		q.usual = q.quark(settings.object("global_quant_config"))
		modules := settings.object("layer_quant_config")
		for _, name := range modules.names() {
			q.add(name, q.quark(modules.object(name)))
		}
	default:
		q.refuse(cmp.Or(method, fmt.Sprintf("%d-bit", get[int](settings, "bits"))))
	}
}

// readIntegers reads AWQ, GPTQ and AutoRound. The last two may give some modules other bits.
func (q *quantization) readIntegers(settings *config) {
	bits, group := get[int](settings, "bits", "w_bit"), get[int](settings, "group_size", "q_group_size")
	precisionOf := func(module *config) Precision {
		const scaleAndZeroBytes = 2.5
		n := numbers{Type: "int", Bits: cmp.Or(get[int](module, "bits"), bits), Group: cmp.Or(get[int](module, "group_size"), group)}
		if n.Bits >= 16 {
			return Precision{}
		}
		p := q.precision(n, scaleAndZeroBytes)
		p.WeightOnly = true
		return p
	}
	q.usual = precisionOf(settings)
	override := func(pattern string, module *config) {
		if p := precisionOf(module); p != q.usual {
			q.add(pattern, p)
		}
	}
	dynamic := settings.object("dynamic")
	// The descending order puts the exclusions first.
	for _, key := range slices.Backward(dynamic.names()) {
		if expression, excluded := strings.CutPrefix(key, "-:"); excluded {
			q.add("re:"+expression, Precision{})
		} else {
			override("re:"+strings.TrimPrefix(key, "+:"), dynamic.object(key))
		}
	}
	extra := settings.object("extra_config")
	for _, name := range extra.names() {
		if strings.ContainsAny(name, `*\`) {
			override("re:.*"+name, extra.object(name))
		} else {
			override(name, extra.object(name))
		}
	}
}

func (q *quantization) quark(scheme *config) Precision {
	p := q.named(get[string](scheme.object("weight"), "dtype"))
	p.WeightOnly = !isSet(scheme.keys["input_tensors"])
	return p
}

// side is that of a block of weights with one scale, or 0.
func side(block []int) int {
	if len(block) == 0 {
		return 0
	}
	return max(0, block[0])
}

// named reads a format as NVIDIA's ModelOpt and AMD's Quark name it.
func (q *quantization) named(algorithm string) Precision {
	switch name := strings.ToUpper(algorithm); {
	case strings.HasPrefix(name, "FP8"), name == "MXFP8":
		return Precision{Stored: FP8}
	case strings.Contains(name, "NVFP4"):
		return Precision{Stored: NVFP4, WeightOnly: strings.HasPrefix(name, "W4A16")}
	case strings.Contains(name, "MXFP4"), name == "FP4":
		return Precision{Stored: MXFP4}
	case strings.HasSuffix(name, "_AWQ"):
		return Precision{Stored: INT4, WeightOnly: true}
	case strings.HasPrefix(name, "W8A8"), name == "INT8":
		return Precision{Stored: INT8}
	}
	q.refuse(algorithm)
	return Precision{}
}

func (q *quantization) readModelOpt(settings *config) {
	switch algorithm := get[string](settings, "quant_algo"); {
	case algorithm != "MIXED_PRECISION":
		q.usual = q.named(algorithm)
	case isSet(settings.keys["quantized_layers"]):
		q.readModelOptModules(settings)
	default:
		q.refuse("MIXED_PRECISION without quantized_layers")
	}
}

func (q *quantization) readModelOptModules(settings *config) {
	modules := settings.object("quantized_layers")
	for _, name := range modules.names() {
		q.add(name, q.named(get[string](modules.object(name), "quant_algo")))
	}
}

// numbers is a scheme of compressed-tensors.
type numbers struct {
	Bits  int    `json:"num_bits"`
	Type  string `json:"type"`
	Group int    `json:"group_size"`
	Block any    `json:"block_structure"`
}

func (q *quantization) precision(n numbers, scaleBytes float64) Precision {
	const mxGroup = 32
	switch {
	case n.Type == "float" && n.Bits == 8:
		p := Precision{Stored: FP8}
		if n.Block != nil {
			p.Block = scaleValues
		}
		return p
	case n.Type == "float" && n.Bits == 4 && n.Group == mxGroup:
		return Precision{Stored: MXFP4}
	case n.Type == "float" && n.Bits == 4:
		return Precision{Stored: NVFP4}
	case n.Type == "int" && (n.Bits == 4 || n.Bits == 8):
		p := Precision{Stored: Format("int" + strconv.Itoa(n.Bits)), Bytes: float64(n.Bits) / 8}
		if n.Group > 0 {
			p.Bytes += scaleBytes / float64(n.Group)
		}
		return p
	}
	q.refuse(fmt.Sprintf("%d-bit %s", n.Bits, n.Type))
	return Precision{}
}

func (q *quantization) readGroups(settings *config) {
	groups := get[map[string]struct {
		Targets     []string `json:"targets"`
		Weights     numbers  `json:"weights"`
		Activations *numbers `json:"input_activations"`
	}](settings, "config_groups")
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		group := groups[name]
		p := q.precision(group.Weights, 2)
		p.WeightOnly = group.Activations == nil
		if len(group.Targets) == 0 || slices.Contains(group.Targets, "Linear") {
			q.usual = p
			continue
		}
		for _, target := range group.Targets {
			q.add(target, p)
		}
	}
}

// add makes a rule of a module's name, a glob, or a regular expression after "re:".
func (q *quantization) add(pattern string, p Precision) {
	if q.err != nil {
		return
	}
	q.added++
	r := rule{order: q.added, precision: p}
	layer := -1
	expression, isExpression := strings.CutPrefix(pattern, "re:")
	switch {
	case len(pattern) > maxPatternBytes:
		q.err = fmt.Errorf("a module pattern of its quantisation is over %d bytes", maxPatternBytes)
	case isExpression:
		var err error
		r.expression, err = regexp.Compile("^(?:" + expression + ")")
		if err != nil {
			q.err = fmt.Errorf("the module pattern %q of its quantisation cannot be read: %w", pattern, err)
		}
	default:
		name, relevant := decoderModule(pattern)
		if !relevant {
			return
		}
		r.glob, layer = "*."+name+".*", layerOf(name)
	}
	if layer >= 0 {
		q.byLayer[layer] = append(q.byLayer[layer], r)
	} else {
		q.general = append(q.general, r)
	}
	if max(len(q.general), len(q.byLayer[layer])) > maxRules {
		q.err = fmt.Errorf("its quantisation has over %d module patterns for a layer", maxRules)
	}
}

// decoderModule respells a pattern as moduleName does. A layer's first expert stands for all of them, so patterns for
// the others are irrelevant, like those for encoders and draft layers.
func decoderModule(pattern string) (name string, relevant bool) {
	words := strings.Split(strings.Trim(pattern, "."), ".")
	for len(words) > 1 && slices.Contains([]string{"model", "language_model", "backbone"}, words[0]) {
		words = words[1:]
	}
	for i, word := range words {
		if expert, err := strconv.Atoi(word); err == nil && i > 0 && words[i-1] == "experts" && expert > 0 {
			return "", false
		}
		switch word {
		case "w1":
			words[i] = "gate_proj"
		case "w2":
			words[i] = "down_proj"
		case "w3":
			words[i] = "up_proj"
		case "gate_up_proj":
			words[i] = "[gu]*_proj"
		case "qkv_proj":
			words[i] = "[qkv]_proj"
		case "in_proj_qkvz":
			words[i] = "in_proj_qkv"
		}
	}
	other := func(prefix string) bool { return strings.HasPrefix(words[0], prefix) }
	return strings.Join(words, "."), !slices.ContainsFunc([]string{"vis", "audio", "mtp"}, other)
}

// layerOf returns the one layer that a pattern names, or -1.
func layerOf(name string) int {
	rest, inLayers := strings.CutPrefix(name, "layers.")
	number, _, _ := strings.Cut(rest, ".")
	layer, err := strconv.Atoi(number)
	if !inLayers || err != nil {
		return -1
	}
	return layer
}

func (r *rule) matches(module string) bool {
	if r.expression == nil {
		matched, _ := path.Match(r.glob, ".model."+module+".") // A malformed glob names no module.
		return matched
	}
	return slices.ContainsFunc([]string{"model.", "model.language_model.", "language_model.model.", "backbone."},
		func(prefix string) bool { return r.expression.MatchString(prefix + module) })
}

// moduleName is a matrix's name within its layer in the checkpoints of a model_type.
func moduleName(modelType string, g *Group, x matrix) string {
	is := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(modelType, prefix) })
	}
	routed := g.FeedForward.Experts > 0
	block := "mlp"
	switch {
	case is("nemotron"):
		block = "mixer"
	case x.part == mixerPart && g.Mixer.Kind == Mamba2:
		block = "mamba"
	case x.part == mixerPart && g.Mixer.Kind == DeltaNet && !is("kimi"):
		block = "linear_attn"
	case x.part == mixerPart && g.Mixer.Kind == Compressed:
		block = "attn"
	case x.part == mixerPart:
		block = "self_attn"
	case g.Mixer.Kind == Compressed:
		block = "ffn"
	case is("llama4"):
		block = "feed_forward"
	case is("gemma") && x.part == expertPart:
		block = "moe"
	case routed && is("mixtral", "minimax", "granite", "kimi_linear"):
		block = "block_sparse_moe"
	}
	switch {
	case x.part == expertPart:
		block += ".experts.0"
	case x.part == mlpPart && routed && is("qwen", "llama4"):
		block += ".shared_expert"
	case x.part == mlpPart && is("granitemoe"):
		block = "shared_mlp"
	case x.part == mlpPart && routed && !is("gemma"):
		block += ".shared_experts"
	}
	return block + "." + x.name
}

func (q *quantization) precisionOf(module string, layer int, p part) Precision {
	first := rule{order: math.MaxInt, precision: q.usual}
	if p == expertPart {
		first.precision = cmp.Or(q.experts, q.usual)
	}
	for _, rules := range [][]rule{q.byLayer[layer], q.general} {
		for i := range rules {
			if rules[i].order < first.order && rules[i].matches(module) {
				first = rules[i]
			}
		}
	}
	return first.precision
}

// weights gives each part of a layer the precision of its largest quantised module, and the mean size of all its modules.
func (q *quantization) weights(m *Model, g *Group, layer int) Weights {
	var parts [routerPart]struct {
		Precision
		largest, parameters, quantized, totalBytes float64
	}
	for _, x := range g.matrices(m.Hidden) {
		if x.part == routerPart {
			continue
		}
		p := q.precisionOf("layers."+strconv.Itoa(layer)+"."+moduleName(m.Architecture, g, x), layer, x.part)
		sum := &parts[x.part]
		sum.parameters += x.parameters
		sum.totalBytes += float64(x.parameters * p.bytes())
		if p.Stored == "" {
			continue
		}
		sum.quantized += x.parameters
		if x.parameters > sum.largest {
			sum.Precision, sum.largest = p, x.parameters
		}
	}
	for i := range parts {
		sum := &parts[i]
		if sum.quantized == 0 {
			continue
		}
		sum.WeightOnly = sum.WeightOnly || 2*sum.quantized < sum.parameters
		sum.Bytes = sum.totalBytes / sum.parameters
		if sum.Bytes == sum.Stored.bytes() {
			sum.Bytes = 0
		}
	}
	return Weights{Mixer: parts[mixerPart].Precision, MLP: parts[mlpPart].Precision, Experts: parts[expertPart].Precision}
}
