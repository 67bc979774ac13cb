package cli

import (
	"cmp"
	"encoding/json"
	"net"
	"slices"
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

It answers /v1/completions, /v1/chat/completions, /v1/models, /health and, with vLLM's names,
/metrics until it is interrupted.
Each token id or word of a prompt is one token, and every reply has max_tokens tokens.
The config's flags are the columns of a configs table, with the same defaults (see 'runner kinds configs').`,
		Example: "  runner serve\n  runner serve --model llama-3.1-70b --gpu h200 --tp 4 --replicas 2 --port 8001",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	host := flags.String("host", "127.0.0.1", "`address` to listen on; the server asks for no key")
	port := flags.Uint16("port", 8000, "`port` to listen on; 0 picks a free one")
	settings := slices.DeleteFunc(slices.Clone(fleet.Settings()), func(s fleet.Setting) bool { return s.Role > fleet.Serving })
	values := make([]*string, len(settings))
	for i, setting := range settings {
		fallback := map[string]string{"model": "llama-3.1-8b", "gpu": "h100"}[setting.Column]
		usage := strings.TrimSuffix(strings.ReplaceAll(setting.Doc, "`", ""), " Required.")
		values[i] = flags.String(strings.ReplaceAll(setting.Column, "_", "-"), fallback, usage)
	}
	profile := flags.String("timing", "", "`file` with a timing profile from fit, in place of the built-in coefficients")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var row table.Record
		for i, setting := range settings {
			row.Set(setting.Column, flagValue(*values[i]))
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
			a.warnf("warning: %s", caveat.Text)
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
	if model := row.Get("model").Str; model != "" {
		if err := addModel(parser, model); err != nil {
			return fleet.Candidate{}, fleet.Cluster{}, err
		}
	}
	candidate, err := parser.Parse(row)
	if err != nil {
		return fleet.Candidate{}, fleet.Cluster{}, err
	}
	timer := fleet.Timer(fleet.ShippedTimer)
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
