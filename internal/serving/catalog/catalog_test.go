package catalog

import (
	"math"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

func TestBuiltInModelsMatchTheirPublishersConfigs(t *testing.T) {
	for _, file := range []string{
		"llama-2-7b-hf", "llama-2-70b-hf", "llama-3.1-8b-instruct", "llama-3.1-70b-instruct",
		"codellama-34b-instruct-hf", "mixtral-8x7b-v0.1", "qwen3-14b", "qwen3-30b-a3b",
	} {
		read, err := ReadModel(sharedtest.Path(t, "measured/models/"+file+".json"))
		if err != nil {
			t.Fatal(err)
		}
		builtIn, err := FindModel(file)
		read.Name, read.Repository = builtIn.Name, builtIn.Repository
		if err != nil || read != builtIn {
			t.Errorf("%s: read %+v, built in %+v (error %v)", file, read, builtIn, err)
		}
	}
}

func TestWeightsMatchPublishedParameterCounts(t *testing.T) {
	billions := map[string]float64{
		"llama-2-7b": 6.74, "llama-2-13b": 13.0, "llama-2-70b": 69.0, "llama-3.1-8b": 8.03, "llama-3.1-70b": 70.6, "llama-3.1-405b": 405.9,
		"llama-3.3-70b": 70.6, "codellama-34b": 33.7, "mistral-7b": 7.25, "mixtral-8x7b": 46.7, "qwen2.5-7b": 7.62, "qwen2.5-72b": 72.7,
		"qwen3-8b": 8.19, "qwen3-14b": 14.8, "qwen3-32b": 32.8, "qwen3-30b-a3b": 30.5, "bloom-176b": 176.2,
	}
	for _, m := range Models() {
		if got := (Deployment{Model: m, TP: 1}).WeightBytes() / 2e9; !(math.Abs(got/billions[m.Name]-1) < 0.005) {
			t.Errorf("%s has %.2f billion parameters, want %g", m.Name, got, billions[m.Name])
		}
	}
}

func TestParseModel(t *testing.T) {
	const sizes = `"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "intermediate_size": 128, "vocab_size": 100, "max_position_embeddings": 8192`
	const grouped = `"num_key_value_heads": 2, "model_type": `
	for config, want := range map[string]func(Model) bool{
		`"model_type": "llama"`:                                                    func(m Model) bool { return m.KVHeads == 4 && m.HeadDim == 16 },
		grouped + `"mistral", "sliding_window": 4096`:                              func(m Model) bool { return m.SlidingWindow == 4096 },
		grouped + `"qwen2", "sliding_window": 4096`:                                func(m Model) bool { return m.SlidingWindow == 0 },
		grouped + `"qwen3", "quantization_config": {"quant_method": "fp8"}`:        func(m Model) bool { return m.FP8 && m.HeadDim == 128 },
		grouped + `"qwen2", "rope_parameters": {"rope_type": "yarn", "factor": 4}`: func(m Model) bool { return m.MaxTokens == 32768 },
	} {
		if m, err := ParseModel("m", []byte("{"+sizes+", "+config+"}")); err != nil || !want(m) {
			t.Errorf("%s: got %+v, %v", config, m, err)
		}
	}
	for config, want := range map[string]string{
		`"model_type": "deepseek_v2"`:                                                         `"deepseek_v2" cannot be simulated`,
		`"model_type": "llama", "quantization_config": {"quant_method": "awq"}`:               `"awq" cannot be simulated`,
		`"model_type": "qwen3_moe", "mlp_only_layers": [0]`:                                   "mixes dense and expert layers",
		`"model_type": "llama", "quantization": {"bits": 4}`:                                  `"4-bit" cannot be simulated`,
		`"model_type": "llama", "compression_config": {"quant_method": "compressed-tensors"}`: `"compressed-tensors" cannot be simulated`,
		`"model_type": "llama", "architectures": ["LlamaForSequenceClassification"]`:          `"LlamaForSequenceClassification" cannot be simulated`,
		`"model_type": "mistral"`:                                                             "num_key_value_heads must be given",
		grouped + `"mixtral"`:                                                                 "the number of experts must be given",
		`"model_type": "llama", "num_key_value_heads": 8`:                                     "num_key_value_heads must be given, between 1 and 4",
		`"name": "llama"`: "no model_type",
	} {
		if _, err := ParseModel("m", []byte("{"+sizes+", "+config+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}
