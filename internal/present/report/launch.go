package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// launch says how to serve a candidate with vLLM.
type launch struct {
	Commands []command
	Notes    []string
}

// command starts one replica of a pool. Text is for a POSIX shell.
type command struct{ Intro, Text string }

// poolPrefixes returns what the columns of each of a candidate's pools start with.
func poolPrefixes(r row) []string {
	if r.number("decode_replicas") > 0 {
		return []string{"", "decode_"}
	}
	return []string{""}
}

// describePool words one pool, as in "2 replicas of 4 × H100", or returns "" if the row does not say.
func describePool(r row, prefix string) string {
	replicas, tp, gpu := r.number(prefix+"replicas"), r.number(prefix+"tp"), strings.ToUpper(r.text(prefix+"gpu"))
	if !(replicas >= 1 && tp >= 1) || gpu == "" {
		return ""
	}
	noun := "replica"
	if len(poolPrefixes(r)) > 1 {
		noun = cmp.Or(strings.TrimSuffix(prefix, "_"), "prefill") + " replica"
	}
	return fmt.Sprintf("%s of %s\u00a0×\u00a0%s", readable.Count(int(replicas), noun), readable.Number(tp), gpu)
}

// describeFleet words a candidate's model and hardware, or returns "" if the row does not say.
func describeFleet(r row) string {
	pools := mapped(poolPrefixes(r), func(prefix string) string { return describePool(r, prefix) })
	if r.text("model") == "" || slices.Contains(pools, "") {
		return ""
	}
	return r.text("model") + " on " + strings.Join(pools, " and ")
}

// launchOf returns nil for a row that names no model, or none of vLLM's settings.
func launchOf(r row) *launch {
	model := cmp.Or(r.get("model_id").String(), r.get("model").String())
	if model == "" || len(vllmFlags(r, "")) == 0 {
		return nil
	}
	if strings.HasPrefix(model, "-") {
		model = "./" + model // or vLLM would take it for a flag
	}
	l, prefixes := &launch{}, poolPrefixes(r)
	for _, prefix := range prefixes {
		lines := append([]string{"vllm serve " + shellQuote(model)}, vllmFlags(r, prefix)...)
		if len(prefixes) > 1 {
			lines = append(lines, "--kv-transfer-config "+shellQuote(`{"kv_connector":"NixlConnector","kv_role":"kv_both"}`))
		}
		intro := "These are the settings that the results record:"
		if pool := describePool(r, prefix); pool != "" {
			intro = "Start " + pool + ":"
		}
		l.Commands = append(l.Commands, command{intro, strings.Join(lines, " \\\n  ")})
		if limit := r.number(prefix + "power_cap"); limit < 1 {
			l.Notes = append(l.Notes, fmt.Sprintf("Cap the GPUs of %s at %s of their rated power.", describePool(r, prefix), readable.Percent(limit)))
		}
	}
	if router := r.text("router"); len(prefixes) > 1 {
		l.Notes = append(l.Notes, "A proxy must send each request to a prefill replica and then to a decode replica; the study assumed "+cmp.Or(router, "its own")+" routing.")
	} else if router != "" && r.number("replicas") > 1 {
		l.Notes = append(l.Notes, "Put a load balancer in front; the study assumed "+router+" routing.")
	}
	if batching := r.text("batching"); batching != "" && batching != "vllm" {
		l.Notes = append(l.Notes, "The study assumed "+batching+" batching, which vLLM does not have: expect other latencies.")
	}
	return l
}

// vllmFlags returns a line of shell for each setting of a pool that the row has.
func vllmFlags(r row, prefix string) []string {
	return mapped(fleet.Arguments(r.table.Record(r.index), prefix != ""), func(words []string) string {
		return strings.Join(mapped(words, shellQuote), " ")
	})
}

// shellQuote makes text one inert word of a POSIX shell.
func shellQuote(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@"
	text = inert(text)
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
