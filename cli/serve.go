package cli

import (
	"cmp"
	"encoding/json"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/studyrunner/studyrunner/internal/live/serve"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Play a simulated config as an OpenAI-compatible server",
		Long: `Play a simulated config as an OpenAI-compatible server, in real time and with no GPU.

It answers /v1/completions, /v1/chat/completions, /v1/models and /health until it is interrupted.
Each token id or word of a prompt is one token, and every reply has max_tokens tokens.
The config's flags are the columns of a configs table, with the same defaults (see 'runner kinds configs').`,
		Example: "  runner serve\n  runner serve --model llama-3.1-70b --gpu h200 --tp 4 --replicas 2 --port 8001",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	host := flags.String("host", "127.0.0.1", "`address` to listen on; the server asks for no key")
	port := flags.Uint16("port", 8000, "`port` to listen on; 0 picks a free one")
	settings := []struct{ column, fallback, usage string }{
		{"model", "llama-3.1-8b", "a catalogue `name`, or the path of a HuggingFace config"},
		{"gpu", "h100", "a catalogue `name`"},
		{"tp", "", "`GPUs` per replica"},
		{"replicas", "", "`number` of replicas, or of prefill replicas"},
		{"router", "", "`policy` that picks a replica"},
		{"batching", "", "`policy`: vllm or whole_prompt"},
		{"max_num_seqs", "", "most `requests` in a batch"},
		{"max_num_batched_tokens", "", "most `tokens` in a step"},
		{"max_model_len", "", "most `tokens` in a prompt and its reply"},
		{"gpu_memory_utilization", "", "`share` of GPU memory to use"},
		{"kv_blocks", "", "size of the KV cache, in `blocks`"},
		{"prefix_cache", "", "`true|false`"},
		{"async_scheduling", "", "`true|false`"},
		{"quantization", "", "`none|fp8`"},
		{"kv_cache_dtype", "", "`auto|fp8`"},
		{"power_cap", "", "`share` of rated power"},
		{"decode_gpu", "", "`name` of the decode pool's GPU"},
		{"decode_tp", "", "`GPUs` per decode replica"},
		{"decode_replicas", "", "`number` of decode replicas"},
		{"decode_power_cap", "", "`share` of rated power in the decode pool"},
	}
	values := make([]*string, len(settings))
	for i, setting := range settings {
		values[i] = flags.String(strings.ReplaceAll(setting.column, "_", "-"), setting.fallback, setting.usage)
	}
	profile := flags.String("timing", "", "`file` with a timing profile from fit, in place of the built-in coefficients")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var row table.Record
		for i, setting := range settings {
			row.Set(setting.column, flagValue(*values[i]))
		}
		candidate, cluster, err := clusterOf(row, *profile)
		if err != nil {
			return usageError{err}
		}
		server, err := serve.New(cluster.Config, candidate.Model.Name)
		if err != nil {
			return err
		}
		listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", net.JoinHostPort(cmp.Or(*host, "127.0.0.1"), strconv.Itoa(int(*port))))
		if err != nil {
			return err
		}
		for _, caveat := range cluster.Caveats {
			a.warnf("warning: %s", caveat)
		}
		a.sayf("Serving a simulation of %s at http://%s", candidate.Name, listener.Addr())
		return server.Run(cmd.Context(), listener)
	}
	return cmd
}

// flagValue reads a number or a boolean as such, and anything else as text. An empty flag is null.
func flagValue(text string) table.Value {
	var v table.Value
	if text == "" || !json.Valid([]byte(text)) || v.UnmarshalJSON([]byte(text)) != nil {
		return table.StringOrNull(text)
	}
	return v
}

func clusterOf(row table.Record, profilePath string) (fleet.Candidate, fleet.Cluster, error) {
	parser := fleet.NewParser(catalog.GPUs())
	if path := row.Get("model").Str; strings.ContainsAny(path, `/\`) || strings.HasSuffix(path, ".json") {
		model, err := catalog.ReadModel(path)
		if err != nil {
			return fleet.Candidate{}, fleet.Cluster{}, err
		}
		parser.AddModel(path, model)
	}
	candidate, err := parser.Parse(row)
	if err != nil {
		return fleet.Candidate{}, fleet.Cluster{}, err
	}
	timer := fleet.ShippedTimer
	if profilePath != "" {
		profile, err := timing.ReadProfile(profilePath)
		if err != nil {
			return fleet.Candidate{}, fleet.Cluster{}, err
		}
		timer = profile.Time
	}
	cluster, err := candidate.Cluster(timer)
	return candidate, cluster, err
}
