package catalog

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const (
	sizes   = `"num_hidden_layers": 4, "hidden_size": 64, "num_attention_heads": 4, "intermediate_size": 128, "vocab_size": 100, "max_position_embeddings": 8192`
	grouped = `"num_key_value_heads": 2, "model_type": `
	llama   = `"model_type": "llama", "quantization_config": `
)

func small(keys string) []byte { return []byte("{" + sizes + ", " + keys + "}") }

func near(got, want float64) bool { return math.Abs(got-want) <= 0.005*want }

func TestBuiltInModelsHaveThePublishedParameters(t *testing.T) {
	for name, billions := range map[string]float64{
		"llama-2-7b": 6.74, "llama-2-13b": 13.0, "llama2-70b": 69.0, "llama-3.1-405b": 405.9, "codellama-34b": 33.7, "mistral-7b": 7.25,
		"mixtral-8x7b": 46.7, "qwen2.5-72b": 72.7, "qwen3-30b-a3b": 30.5, "bloom-176b": 176.2, "deepseek-r1": 671, "gpt-oss-120b": 116.8,
	} {
		if total, _ := must(FindModel(name)).Parameters(); !near(float64(total)/1e9, billions) {
			t.Errorf("%s has %d parameters, want %g billion", name, total, billions)
		}
	}
	for _, m := range Models() {
		if decoded, err := DecodeModel(must(json.Marshal(m))); err != nil || !reflect.DeepEqual(decoded, m) {
			t.Errorf("%s does not survive JSON: %v", m.Name, err)
		}
		if found := must(FindModel(m.Repository)); found != m {
			t.Errorf("%s finds %s", m.Repository, found.Name)
		}
	}
}

func TestFamilyFollowsTheShape(t *testing.T) {
	family := func(name string) string { return must(FindModel(name)).Family }
	if family("glm-5") != family("glm-5-fp8") || family("kimi-k2") != family("kimi-k2.5") || family("deepseek-v3") == family("deepseek-v3.2") {
		t.Error(family("glm-5"), family("glm-5-fp8"), family("kimi-k2"), family("kimi-k2.5"), family("deepseek-v3"), family("deepseek-v3.2"))
	}
}

func TestParseModel(t *testing.T) {
	first := func(m *Model) Group { return m.Groups[0] }
	for config, want := range map[string]func(*Model) bool{
		`"model_type": "llama", "limit": [0, Infinity]`:                            func(m *Model) bool { return first(m).Mixer.KVHeads == 4 && first(m).Mixer.HeadDim == 16 },
		grouped + `"mistral", "sliding_window": 4096`:                              func(m *Model) bool { return m.CacheSizes().Window == 4096 && m.Uniform() },
		grouped + `"qwen2", "sliding_window": 4096`:                                func(m *Model) bool { return m.CacheSizes().Window == 0 },
		grouped + `"qwen2", "rope_parameters": {"rope_type": "yarn", "factor": 4}`: func(m *Model) bool { return m.MaxTokens == 32768 },
		grouped + `"qwen9_moe", "num_experts": 8, "num_experts_per_tok": 2, "mlp_only_layers": [0]`: func(m *Model) bool {
			return first(m).Layers == 1 && m.Groups[1].FeedForward.Experts == 8
		},
		llama + `{"quant_method": "gptq", "bits": 8, "group_size": -1, "dynamic": {"-:.*mlp.*": {}}}`: func(m *Model) bool {
			return first(m).Weights == Weights{Mixer: Precision{Stored: INT8, WeightOnly: true}}
		},
		llama + `{"quant_method": "gptq", "bits": 4, "group_size": -1, "dynamic": {"+:model[.]layers[.]0[.].*": {"bits": 8}, "-:.*mlp": {}}}`: func(m *Model) bool {
			return first(m).Layers == 1 && first(m).Weights == Weights{Mixer: Precision{Stored: INT8, WeightOnly: true}} && m.Groups[1].Weights.Mixer.Stored == INT4
		},
		llama + `{"quant_method": "auto-round", "bits": 4, "extra_config": {"model.layers.0.mlp": {"bits": 16}, ".*self_attn.*": {"bits": 8}}}`: func(m *Model) bool {
			return first(m).Weights == Weights{Mixer: Precision{Stored: INT8, WeightOnly: true}} && m.Groups[1].Weights.MLP.Stored == INT4
		},
		llama + `{"quant_method": "awq", "bits": 4, "modules_to_not_convert": ["model.layers.0."]}`: func(m *Model) bool {
			return first(m).Layers == 1 && first(m).Weights == Weights{}
		},
		llama + `{"quant_method": "quark", "global_quant_config": {"weight": {"dtype": "fp4"}}, "layer_quant_config": {"*self_attn*": {"weight": {"dtype": "fp8_e4m3"}}}}`: func(m *Model) bool {
			return first(m).Weights.Mixer.Stored == FP8 && first(m).Weights.MLP.Stored == MXFP4
		},
		llama + `{"quant_method": "fp8", "ignore": ["*.self_attn.*"], "quantized_layers": {"layers.0.mlp": {"quant_algo": "NVFP4"}}}`: func(m *Model) bool {
			return first(m).Weights == Weights{Mixer: Precision{Stored: FP8}, MLP: Precision{Stored: NVFP4}}
		},
		llama + `{"quant_method": "fp8", "modules_to_not_convert": ["model.layers.0.mlp.down_proj"]}`: func(m *Model) bool {
			return first(m).Layers == 1 && near(first(m).Weights.MLP.Bytes, 4.0/3)
		},
		llama + `{"quant_algo": "MIXED_PRECISION", "quantized_layers": {"model.layers.0.mlp": {"quant_algo": "NVFP4"}, "model.layers.0.self_attn.qkv_proj": {"quant_algo": "FP8"}}}`: func(m *Model) bool {
			return first(m).Weights == Weights{Mixer: Precision{Stored: FP8, Bytes: 1.25}, MLP: Precision{Stored: NVFP4}} && m.Groups[1].Weights == Weights{}
		},
	} {
		if m, err := ParseModel("m", small(config), nil); err != nil || !want(m) {
			t.Errorf("%s: got %+v, %v", config, m, err)
		}
	}
	for config, want := range map[string]string{
		`"model_type": "jamba"`:                                                      `"jamba" cannot be simulated`,
		grouped + `"qwen9", "ssm_rank": 4`:                                           "what its ssm_rank does",
		grouped + `"minimax_m9", "moe_layer_freq": [0], "sparse_blocks": 4`:          "what its sparse_blocks does",
		`"model_type": "llama", "rope_scaling": {"type": "yarn", "factor": "4"}`:     `factor cannot be "4"`,
		`"model_type": "llama", "num_hidden_layers": 1000000000`:                     "num_hidden_layers must be between 1 and 1024",
		grouped + `"gemma4_text", "num_kv_shared_layers": 2`:                         "num_kv_shared_layers cannot be simulated",
		grouped + `"qwen3", "layer_types": ["a", "a", "a", "a"]`:                     `the layer type "a" cannot`,
		grouped + `"qwen3", "layer_types": ["full_attention"]`:                       "has 1 entries for 4 layers",
		llama + `{"quant_method": "bitsandbytes"}`:                                   `"bitsandbytes" cannot be simulated`,
		llama + `{"quant_method": "gptq", "bits": 3}`:                                `"3-bit int" cannot be simulated`,
		`"model_type": "llama", "quantization": {"bits": 4}`:                         `"4-bit" cannot be simulated`,
		`"model_type": "llama", "architectures": ["LlamaForSequenceClassification"]`: `"LlamaForSequenceClassification" cannot be simulated`,
		`"model_type": "mistral"`:                                                    "num_key_value_heads must be given",
		grouped + `"mixtral"`:                                                        "num_experts must be given",
		`"model_type": "llama", "num_key_value_heads": 8`:                            "num_key_value_heads must be between 1 and 4",
		`"model_type": "llama", "head_dim": "wide"`:                                  `head_dim cannot be "wide"`,
		`"name": "llama"`: "no model_type",
		"\n\n,":           "line 3",
	} {
		if _, err := ParseModel("m", small(config), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}

func TestAHugeConfigIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(path, []byte(strings.Repeat(" ", MaxConfigBytes+1)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadModel(path); err == nil || !strings.Contains(err.Error(), "over 32 MiB") {
		t.Error(err)
	}
}

func TestRefusedLayouts(t *testing.T) {
	with := func(d Deployment, change func(*Deployment)) Deployment {
		change(&d)
		return d
	}
	for want, d := range map[string]Deployment{
		"32 heads":               deploy("llama-3.1-8b", "h100", 3),
		"width of 13824":         deploy("llama-2-13b", "h100", 5),
		"slices of 192":          deploy("qwen3-235b-a22b-fp8", "h100", 8),
		"this model is dense":    with(deploy("llama-3.1-8b", "h100", 2), func(d *Deployment) { d.ExpertParallel = true }),
		"32 layers":              with(deploy("llama-3.1-8b", "h100", 1), func(d *Deployment) { d.PP = 33 }),
		"multi-token prediction": with(deploy("llama-3.1-8b", "h100", 1), func(d *Deployment) { d.SpeculativeMethod = MTP }),
		"combine tp with dp":     with(deploy("deepseek-r1", "h200", 4), func(d *Deployment) { d.Engine, d.DP = TRTLLM, 2 }),
		"only on NVIDIA":         with(deploy("llama-3.1-8b", "mi300x", 1), func(d *Deployment) { d.Engine = TRTLLM }),
	} {
		if err := d.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := with(deploy("qwen3-235b-a22b-fp8", "h100", 8), func(d *Deployment) { d.ExpertParallel = true }).Check(); err != nil {
		t.Error(err)
	}
}

// The figures are from vLLM's logs and from the description of its hybrid manager.
func TestHybridCaches(t *testing.T) {
	memory := func(model string, tp int) Memory {
		d := deploy(model, "h200", tp)
		return d.Memory(defaults(d))
	}
	if m := memory("gemma-3-27b", 1); m.Window != 1024 || !near(m.WindowShare, 6) {
		t.Errorf("10 full and 52 windowed layers should cost 70: %+v", m)
	}
	if m := memory("qwen3-next-80b-a3b", 2); m.MatchTokens != 544 || m.StateTokens != 3*544 {
		t.Errorf("got %+v", m)
	}
	if m := memory("qwen3.5-27b", 1); m.MatchTokens != 784 {
		t.Errorf("got %+v", m)
	}
}

func TestWork(t *testing.T) {
	w := deploy("deepseek-r1", "h200", 8).Work()
	mla := w.Attention[0]
	if mla.BytesPerKey != 61*1152 || mla.DecodeFLOPsPerKey != 61*2*16*1088 || w.ExpertLayers != 58 || w.Experts.Arithmetic != FP8 {
		t.Errorf("got %+v", w)
	}
	if want := 58 * 256 * 3 * 7168 * 2048 / 8.0; w.Experts.Bytes != want || w.Experts.FLOPs != 2*want*8/256 {
		t.Errorf("the experts are %+v", w.Experts)
	}
	if w := deploy("gpt-oss-120b", "h100", 1).Work(); w.Window != 128 || !w.Attention[1].Capped || w.Experts.Stored != MXFP4 || w.Experts.Arithmetic != None {
		t.Errorf("got %+v", w)
	}
}

func FuzzParseModel(f *testing.F) {
	for _, keys := range []string{
		llama + `{"quant_method": "compressed-tensors", "ignore": ["re:.*attn"], "config_groups": {"a": {"weights": {"num_bits": 4, "type": "int", "group_size": 32}}}}`,
		grouped + `"nemotron_h", "hybrid_override_pattern": "M*-", "mamba_num_heads": 2, "mamba_head_dim": 8, "n_groups": 1, "ssm_state_size": 4, "conv_kernel": 4`,
		grouped + `"deepseek_v32", "kv_lora_rank": 8, "qk_nope_head_dim": 8, "v_head_dim": 8, "index_topk": 4, "index_n_heads": 2, "index_head_dim": 4, "n_routed_experts": 4, "num_experts_per_tok": 2`,
		grouped + `"gemma2"`,
	} {
		f.Add(small(keys), []byte{})
	}
	f.Add(small(grouped+`"qwen3"`), []byte(`{"quantization": {"quant_algo": "NVFP4", "kv_cache_quant_algo": "FP8", "exclude_modules": ["model.layers.1*"]}}`))
	f.Add(small(grouped+`"qwen3"`), []byte(`{"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": {"layers.0.mlp": {"quant_algo": "FP8"}}}}`))
	f.Fuzz(func(t *testing.T, configJSON, quantJSON []byte) {
		m, err := ParseModel("m", configJSON, quantJSON)
		if err != nil {
			return
		}
		d := Deployment{Model: m, GPU: GPUs()[0], SpeculativeMethod: EAGLE3}
		if memory := d.Memory(defaults(d)); d.Check() != nil || !(memory.WeightBytes > 0) || memory.KVTokens < 0 || !(d.Work().Dense.PeakFLOPS > 0) {
			t.Errorf("got %+v", memory)
		}
	})
}
