package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// inspectedTokens is the request that a replica must have room for to count as holding a model.
const inspectedTokens = 8192

func billions(parameters int64) string { return fmt.Sprintf("%.1fB", float64(parameters)/1e9) }

func gib(bytes float64) string { return fmt.Sprintf("%.1f", bytes/catalog.GiB) }

func figure(x float64) string {
	if x == 0 {
		return "-"
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// printGrid aligns the columns from first to last to the right.
func (a *app) printGrid(grid table.Grid, first, last int) {
	for i := range grid.Header {
		grid.Numeric = append(grid.Numeric, first <= i && i <= last)
	}
	fmt.Fprint(a.stdout, grid.Text(0))
}

func weightBytes(m *catalog.Model) float64 {
	return catalog.Deployment{Model: m}.Memory(catalog.Limits{}).WeightBytes
}

func (a *app) modelsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "models",
		Short: "List the built-in models",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			grid := table.Grid{Header: []string{"model", "parameters", "active", "weights_gib", "context", "quantization", "id"}}
			for _, m := range catalog.Models() {
				total, active := m.Parameters()
				grid.Rows = append(grid.Rows, []string{
					m.Name, billions(total), billions(active), gib(weightBytes(m)), strconv.Itoa(m.MaxTokens), string(m.Quantization()), m.Repository,
				})
			}
			a.printGrid(grid, 1, 4)
		},
	}
}

func (a *app) gpusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "gpus",
		Short: "List the built-in GPUs and their public prices",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			grid := table.Grid{Header: strings.Fields("gpu generation memory_gib tb_per_s tflops fp8 fp4 link_gb_per_s server_gpus network_gb_per_s power_w price_per_hour")}
			for _, g := range catalog.GPUs() {
				row := []string{g.Name, string(g.Generation)}
				for _, x := range []float64{
					g.MemoryGiB, g.BandwidthTBps, g.TFLOPS, g.FP8TFLOPS, g.FP4TFLOPS, g.LinkGBps, float64(g.ServerGPUs), g.NetworkGBps, g.PowerW, g.PricePerHour,
				} {
					row = append(row, figure(x))
				}
				grid.Rows = append(grid.Rows, row)
			}
			a.printGrid(grid, 2, len(grid.Header))
			a.sayf("\nPrices are medians of on-demand prices in dollars on %s, from %s.", catalog.PriceDate, catalog.PriceCredit)
		},
	}
}

// addModel lets a parser's rows name a model as the command line does.
func addModel(parser *fleet.Parser, model string) error {
	source, err := catalog.Locate(model, model)
	if err != nil {
		return err
	}
	return parser.AddModel(model, source)
}

// isModel tells a model's name, folder or config from a trace.
func isModel(value string) bool {
	source, err := catalog.Locate(value, value)
	if err != nil {
		// What looks like an id gets the command that downloads it, unless it is a missing file in a real folder.
		_, noFolder := os.Stat(filepath.Dir(value))
		return noFolder != nil && !slices.Contains(strings.Fields(".csv .tsv .txt .log .jsonl .ndjson .parquet .gz .zst"), filepath.Ext(value))
	}
	if source.Config == "" {
		_, missing := os.Stat(value)
		return missing != nil
	}
	if filepath.Ext(source.Config) != ".json" {
		return false
	}
	file, err := os.Open(source.Config)
	if err != nil {
		return false
	}
	defer file.Close()
	const headBytes = 64 << 10
	head, _ := io.ReadAll(io.LimitReader(file, headBytes)) // The trace's reader reports a file that cannot be read.
	return bytes.Contains(head, []byte(`"architectures"`)) || bytes.Contains(head, []byte(`"model_type"`)) && bytes.Contains(head, []byte(`"hidden_size"`))
}

func (a *app) inspectModel(value string) error {
	parser := fleet.NewParser(catalog.GPUs())
	if err := addModel(parser, value); err != nil {
		return err
	}
	c, err := parser.Parse(table.Record{{Name: "model", Value: table.StringValue(value)}, {Name: "gpu", Value: table.StringValue("h100")}})
	if err != nil {
		return err
	}
	m := c.Model.Model
	total, active := m.Parameters()
	sizes := m.CacheSizes()
	a.sayf("%s: a model of type %s, with a context of %s\n", m.Name, m.Architecture, readable.Count(m.MaxTokens, "token"))
	a.sayf("parameters  %s, of which a token uses %s", billions(total), billions(active))
	a.sayf("weights     %s GiB, quantization %s", gib(weightBytes(m)), m.Quantization())
	a.sayf("KV cache    %s a token in 16 bits", readable.Count(int(sizes.TokenBytes), "byte"))
	if sizes.Window > 0 {
		a.sayf("window      %s more for each of the last %s", readable.Count(int(sizes.WindowBytes), "byte"), readable.Count(sizes.Window, "token"))
	}
	if sizes.StateBytes > 0 {
		a.sayf("state       %s a request", readable.Count(int(sizes.StateBytes), "byte"))
	}
	a.sayf("")
	layers := table.Grid{Header: []string{"layers", "mixer", "feed-forward"}}
	for _, g := range m.Groups {
		layers.Rows = append(layers.Rows, []string{strconv.Itoa(g.Layers), describeMixer(g), describeFeedForward(g)})
	}
	a.printGrid(layers, 0, 0)

	a.sayf("\nThe fewest GPUs on which vLLM has room for a request of %s:\n", readable.Count(min(inspectedTokens, m.MaxTokens), "token"))
	fits := table.Grid{Header: []string{"gpu", "layout", "gpus", "weights_gib", "kv_cache_gib", "max_model_len"}}
	for _, gpu := range catalog.GPUs() {
		if c, found := parser.Smallest(value, gpu.Name, inspectedTokens); found {
			memory := c.Memory(c.Main)
			fits.Rows = append(fits.Rows, []string{
				gpu.Name, c.Main.Layout(), strconv.Itoa(c.Main.GPUs()), gib(memory.WeightBytes), gib(memory.CacheBytes), strconv.Itoa(c.MaxModelLen),
			})
		}
	}
	a.printGrid(fits, 2, len(fits.Header))
	return nil
}

func inFormat(text string, p catalog.Precision) string {
	return text + " in " + cmp.Or(string(p.Stored), "16 bits")
}

func describeMixer(g catalog.Group) string {
	x := g.Mixer
	if x.Kind == "" {
		return ""
	}
	text := inFormat(string(x.Kind), g.Weights.Mixer)
	if x.Window > 0 {
		text += fmt.Sprintf(", window %d", x.Window)
	}
	if x.TopK > 0 {
		text += fmt.Sprintf(", top %d", x.TopK)
	}
	return text
}

func describeFeedForward(g catalog.Group) string {
	var parts []string
	if g.FeedForward.Width > 0 {
		parts = append(parts, inFormat("MLP", g.Weights.MLP))
	}
	if f := g.FeedForward; f.Experts > 0 {
		parts = append(parts, inFormat(fmt.Sprintf("%d of %d experts", f.ActiveExperts, f.Experts), g.Weights.Experts))
	}
	return strings.Join(parts, ", ")
}
