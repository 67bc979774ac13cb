package catalog

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Generation is a GPU's architecture.
type Generation string

// The generations.
const (
	Turing       Generation = "turing"
	Ampere       Generation = "ampere"
	Ada          Generation = "ada"
	Hopper       Generation = "hopper"
	Blackwell    Generation = "blackwell"
	BlackwellRTX Generation = "blackwell-rtx"
	CDNA3        Generation = "cdna3"
	CDNA4        Generation = "cdna4"
)

// The built-in prices are medians over providers of on-demand prices, in dollars, on one day.
const (
	PriceDate   = "2026-08-22"
	PriceCredit = "gpurentalprices.com (CC BY 4.0)"
	// PublicPrice is their GPU.PriceSource.
	PublicPrice = "public median of " + PriceDate
)

// GPU is a datasheet and a price.
type GPU struct {
	Name       string     `json:"name"`
	Generation Generation `json:"generation"`
	// MemoryGiB is what CUDA reports, which is less than the advertised size.
	MemoryGiB float64 `json:"memory_gib"`
	// BandwidthTBps is the memory bandwidth in 10^12 bytes a second.
	BandwidthTBps float64 `json:"bandwidth_tb_per_s"`
	// TFLOPS is the dense 16-bit rate: half the headline figure, which assumes sparsity.
	TFLOPS float64 `json:"tflops"`
	// These dense rates are 0 for a GPU that computes such weights in 16 bits.
	FP8TFLOPS float64 `json:"fp8_tflops"`
	FP4TFLOPS float64 `json:"fp4_tflops"`
	INT8TOPS  float64 `json:"int8_tops"`
	// LinkGBps is the link to the other GPUs of a server, both directions added.
	LinkGBps float64 `json:"link_gb_per_s"`
	// ServerGPUs is how many GPUs that link joins.
	ServerGPUs int `json:"server_gpus"`
	// NetworkGBps is each GPU's bandwidth to those beyond the link, in one direction.
	NetworkGBps float64 `json:"network_gb_per_s"`
	// PricePerHour means nothing unless there is a PriceSource, which says whose price it is.
	PricePerHour float64 `json:"price_per_hour"`
	PriceSource  string  `json:"price_source"`
	PowerW       float64 `json:"power_w"`
	// FlashAttention2 says that vLLM runs that kernel here, as on NVIDIA's parts other than Hopper and data-centre
	// Blackwell. It shares KV reads among a group's query heads only in steps of decodes alone.
	FlashAttention2 bool `json:"flash_attention_2"`
	// Like names a GPU whose timing coefficients serve where this one has none.
	Like string `json:"like"`
}

// AMD reports whether the GPU is one of AMD's.
func (g GPU) AMD() bool { return g.Generation == CDNA3 || g.Generation == CDNA4 }

// tflops is the rate of arithmetic in a format, or 0 if the GPU has none.
func (g *GPU) tflops(f Format) float64 {
	switch {
	case f == None:
		return g.TFLOPS
	case f == FP8:
		return g.FP8TFLOPS
	case f == INT8:
		return g.INT8TOPS
	case f == MXFP4, f == NVFP4 && !g.AMD():
		return g.FP4TFLOPS
	}
	return 0
}

// gpuTable holds the makers' datasheet figures. docs/models.md says which are assumptions. A price of 0 is no price.
//
//go:embed gpus.csv
var gpuTable string

var builtInGPUs = sync.OnceValue(func() []GPU {
	var gpus []GPU
	for _, line := range strings.Fields(gpuTable)[1:] {
		cells := strings.Split(line, ",")
		number := func(i int) float64 {
			value, err := strconv.ParseFloat(cells[i], 64)
			if err != nil {
				panic(err)
			}
			return value
		}
		g := GPU{
			Name: cells[0], Generation: Generation(cells[1]), MemoryGiB: number(2), BandwidthTBps: number(3),
			TFLOPS: number(4), FP8TFLOPS: number(5), FP4TFLOPS: number(6), INT8TOPS: number(7),
			LinkGBps: number(8), ServerGPUs: int(number(9)), NetworkGBps: number(10),
			PricePerHour: number(11), PowerW: number(12), Like: cells[13],
		}
		g.FlashAttention2 = g.Generation != Hopper && g.Generation != Blackwell && !g.AMD()
		if g.PricePerHour > 0 {
			g.PriceSource = PublicPrice
		}
		gpus = append(gpus, g)
	}
	return gpus
})

// GPUs lists the built-in GPUs.
func GPUs() []GPU { return slices.Clone(builtInGPUs()) }

// FindGPU returns the GPU of that name, in any case, among gpus. The error suggests no other name, because
// names that differ by one letter are different products.
func FindGPU(gpus []GPU, name string) (GPU, error) {
	if i := slices.IndexFunc(gpus, func(g GPU) bool { return strings.EqualFold(g.Name, name) }); i >= 0 {
		return gpus[i], nil
	}
	names := make([]string, len(gpus))
	for i, g := range gpus {
		names[i] = g.Name
	}
	return GPU{}, fmt.Errorf("unknown GPU %q; expected one of %s", name, strings.Join(names, ", "))
}
