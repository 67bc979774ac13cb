package catalog

import (
	"fmt"
	"strings"
	"testing"
)

func TestManyPatternsInManyLayersAreRefused(t *testing.T) {
	parse := func(layers int) error {
		_, err := ParseModel("m", fmt.Appendf(nil, `{"model_type": "llama", "num_hidden_layers": %d, "hidden_size": 1024, "intermediate_size": 4096,
			"num_attention_heads": 8, "vocab_size": 32000, "max_position_embeddings": 4096,
			"quantization_config": {"quant_method": "fp8", "ignore": [%s"lm_head"]}}`, layers, strings.Repeat(`"re:.*other",`, 400)), nil)
		return err
	}
	if err := parse(2); err != nil {
		t.Error(err)
	}
	if err := parse(1024); err == nil || !strings.Contains(err.Error(), "for each of 1024 layers") {
		t.Errorf("got %v", err)
	}
}
