package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
)

// GPU is a datasheet and a price.
type GPU struct {
	Name string `json:"name"`
	// MemoryGiB is what CUDA reports, which is less than the advertised size.
	MemoryGiB float64 `json:"memory_gib"`
	// BandwidthTBps is the memory bandwidth in 10^12 bytes a second.
	BandwidthTBps float64 `json:"bandwidth_tb_per_s"`
	// TFLOPS is the dense 16-bit rate: half the headline figure, which assumes sparsity.
	TFLOPS float64 `json:"tflops"`
	// FP8TFLOPS is the dense 8-bit rate, or 0 for a GPU that computes FP8 weights in 16 bits.
	FP8TFLOPS float64 `json:"fp8_tflops"`
	// LinkGBps is the link to the other GPUs of a server, both directions added.
	LinkGBps     float64 `json:"link_gb_per_s"`
	PricePerHour float64 `json:"price_per_hour"`
	PowerW       float64 `json:"power_w"`
	// FlashAttention2 says that vLLM runs that kernel here, as on all but the Hopper and data-centre
	// Blackwell parts. It shares KV reads among a group's query heads only in steps of decodes alone.
	FlashAttention2 bool `json:"flash_attention_2"`
	// Like names a GPU whose timing coefficients serve where this one has none.
	Like string `json:"like"`
}

// GPUs lists the built-in GPUs, from NVIDIA's datasheets (SXM parts where there is a choice).
// Prices are round placeholders in dollars, for a study to replace with its own.
func GPUs() []GPU {
	return []GPU{
		{Name: "a100", MemoryGiB: 79.2, BandwidthTBps: 2.039, TFLOPS: 312, LinkGBps: 600, PricePerHour: 1.8, PowerW: 400, FlashAttention2: true},
		{Name: "b200", MemoryGiB: 178.3, BandwidthTBps: 7.7, TFLOPS: 2250, FP8TFLOPS: 4500, LinkGBps: 1800, PricePerHour: 6, PowerW: 1000},
		{Name: "h100", MemoryGiB: 79.6, BandwidthTBps: 3.35, TFLOPS: 989, FP8TFLOPS: 1979, LinkGBps: 900, PricePerHour: 3, PowerW: 700},
		{Name: "h200", MemoryGiB: 139.8, BandwidthTBps: 4.8, TFLOPS: 989, FP8TFLOPS: 1979, LinkGBps: 900, PricePerHour: 4, PowerW: 700, Like: "h100"},
		{Name: "l40s", MemoryGiB: 44.4, BandwidthTBps: 0.864, TFLOPS: 362, FP8TFLOPS: 733, LinkGBps: 64, PricePerHour: 1, PowerW: 350, FlashAttention2: true},
		{Name: "rtx4090", MemoryGiB: 23.5, BandwidthTBps: 1.008, TFLOPS: 165, FP8TFLOPS: 330, LinkGBps: 64, PricePerHour: 0.5, PowerW: 450, FlashAttention2: true},
		{Name: "rtxpro6000", MemoryGiB: 95, BandwidthTBps: 1.597, TFLOPS: 500, FP8TFLOPS: 1000, LinkGBps: 128, PricePerHour: 2, PowerW: 600, FlashAttention2: true},
	}
}

// FindGPU returns the GPU of that name, in any case, among gpus.
func FindGPU(gpus []GPU, name string) (GPU, error) {
	if i := slices.IndexFunc(gpus, func(g GPU) bool { return strings.EqualFold(g.Name, name) }); i >= 0 {
		return gpus[i], nil
	}
	names := make([]string, len(gpus))
	for i, g := range gpus {
		names[i] = g.Name
	}
	return GPU{}, fmt.Errorf("unknown GPU %q%s", name, suggest.Hint(name, names))
}
