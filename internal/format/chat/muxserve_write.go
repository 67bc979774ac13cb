package chat

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	promptIDsColumn = "prompt_ids"
	// windowColumn, if a trace has it, is the time over which its requests were observed.
	windowColumn = "window_s"
	// originalModelColumn, if a trace has it, is a model's name before it became llm-N.
	originalModelColumn = "original_model"
)

// A demand is what MuxServe needs to know of a trace besides its requests.
type demand struct {
	trace                 *table.Table
	durationS             float64
	meanInput, meanOutput float64
	models                []modelRate // in order of appearance
}

type modelRate struct {
	name, original string
	rate           float64
}

// newDemand divides every model's requests by the same duration, so that the
// rates add up to the trace's and a model seen once has one.
func newDemand(t *table.Table) (*demand, error) {
	if t.Len() == 0 {
		return nil, errors.New("there are no requests to write")
	}
	t, err := workload.InArrivalOrder(t)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"input_tokens", "output_tokens"} {
		if _, err := complete(t, name, table.Int); err != nil {
			return nil, err
		}
	}
	models, err := complete(t, "model", table.String)
	if err != nil {
		return nil, err
	}
	d := &demand{
		trace: t, durationS: workload.Duration(t),
		meanInput: stats.Mean(t.Column("input_tokens").Ints), meanOutput: stats.Mean(t.Column("output_tokens").Ints),
	}
	if t.Column(windowColumn) != nil {
		window, err := complete(t, windowColumn, table.Float, table.Int)
		if err != nil {
			return nil, err
		}
		d.durationS = max(d.durationS, slices.Max(window.AsFloats()))
	}
	if d.durationS <= 0 || math.IsInf(d.durationS, 0) {
		return nil, errors.New("the requests span no time, and so have no rate")
	}
	index := map[string]int{}
	for row := range t.Len() {
		name := models.Str(row)
		if _, ok := index[name]; !ok {
			index[name] = len(d.models)
			d.models = append(d.models, modelRate{name: name, original: t.Record(row).Get(originalModelColumn).Str})
		}
		d.models[index[name]].rate++
	}
	for i := range d.models {
		d.models[i].rate /= d.durationS
	}
	return d, nil
}

// complete returns a column that has a value in every row.
func complete(t *table.Table, name string, types ...table.Type) (*table.Column, error) {
	c, err := t.Need(name, types...)
	if err != nil {
		return nil, fmt.Errorf("for MuxServe: %w", err)
	}
	if row := slices.Index(c.Null, true); row >= 0 {
		return nil, fmt.Errorf("MuxServe needs %s in every row, but row %d has none", name, row+1)
	}
	return c, nil
}

// WorkloadWriter checks a trace, and returns a function that writes it as a MuxServe workload.
func WorkloadWriter(t *table.Table) (func(io.Writer) error, error) {
	d, err := newDemand(t)
	if err != nil {
		return nil, err
	}
	if t.Column(promptIDsColumn) == nil {
		return nil, errors.New("MuxServe runs each prompt's token ids; load the conversations with `token_ids: true`")
	}
	ids, err := complete(d.trace, promptIDsColumn, table.IntList)
	if err != nil {
		return nil, err
	}
	for row, length := range d.trace.Column("input_tokens").Ints {
		if n := len(ids.List(row)); int64(n) != length {
			return nil, fmt.Errorf("row %d has %d prompt_ids, but its input_tokens is %d", row+1, n, length)
		}
	}
	return d.writeWorkload, nil
}

// writeWorkload gives a request exactly the keys of MuxServe's Request, as any other fails its load.
func (d *demand) writeWorkload(w io.Writer) error {
	out := bufio.NewWriter(w) // it keeps the first error for Flush
	var text []byte
	// list writes n elements, each from values that are spelled as JSON.
	list := func(n int, separator, format string, values func(i int) []table.Value) {
		literals := strings.Split(format, "?")
		for i := range n {
			text = text[:0]
			if i > 0 {
				text = append(text, separator...)
			}
			for j, v := range values(i) {
				text = v.AppendJSON(append(text, literals[j]...))
			}
			_, _ = out.Write(append(text, literals[len(literals)-1]...))
		}
	}
	t := d.trace
	arrivals, models, ids := t.Column("arrival_s"), t.Column("model"), t.Column(promptIDsColumn)
	inputs, outputs := t.Column("input_tokens"), t.Column("output_tokens")

	_, _ = out.WriteString(`{"info":{"rates":[`)
	list(len(d.models), ",", "[?,?]", func(i int) []table.Value {
		return []table.Value{table.StringValue(d.models[i].name), table.FloatValue(d.models[i].rate)}
	})
	fmt.Fprintf(out, `],"start":0,"duration":%s,"num_requests":%d,"distribution":"chatlmsys","use_share_gpt":false,"prompt_len":%s,"output_len":%s},`+"\n"+`"arrivals":[`,
		decimal(d.durationS), t.Len(), decimal(d.meanInput), decimal(d.meanOutput))
	list(t.Len(), ",", "?", func(i int) []table.Value { return []table.Value{arrivals.Value(i)} })
	_, _ = out.WriteString("],\n\"requests\":[\n")
	const request = `{"model_name":?,"data":[?,?,?],"slo":null,"idx":?,"time_stamp":{},"submit_time":null,"prefill_end_time":null,` +
		`"decode_submit_time":null,"end_time":null,"is_prefill":true,"output":null,"output_idx":0,"output_tokens":null}`
	list(t.Len(), ",\n", request, func(i int) []table.Value {
		return []table.Value{models.Value(i), ids.Value(i), inputs.Value(i), outputs.Value(i), table.IntValue(i)}
	})
	_, _ = out.WriteString("\n]}\n")
	return out.Flush()
}

// A decimal is written without an exponent, since PyYAML reads 1e-05 as text.
type decimal float64

func (d decimal) String() string { return strconv.FormatFloat(float64(d), 'f', -1, 64) }

func (d decimal) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: d.String()}, nil
}

// Cluster is what MuxServe's placement needs beyond a trace.
type Cluster struct {
	Nodes       int `json:"nodes"`
	GPUsPerNode int `json:"gpus_per_node"`
	// Checkpoints gives paths by a model's name or its original one, and Checkpoint that of the other models.
	Checkpoints map[string]string `json:"checkpoints"`
	Checkpoint  string            `json:"checkpoint"`
}

type clusterFile struct {
	Cluster struct {
		Nodes       int `yaml:"nnodes"`
		GPUsPerNode int `yaml:"ngpus_per_node"`
	} `yaml:"cluster"`
	Models     []clusterModel `yaml:"models"`
	MeanOutput decimal        `yaml:"avg_output_len"`
	MeanInput  decimal        `yaml:"avg_prompt_len"`
}

type clusterModel struct {
	Name       string  `yaml:"name"`
	Checkpoint string  `yaml:"model"`
	Rate       decimal `yaml:"rate"`
}

// ClusterWriter checks a trace, and returns a function that writes the cluster and its models for MuxServe.
func ClusterWriter(t *table.Table, c Cluster) (write func(io.Writer) error, warnings []string, err error) {
	d, err := newDemand(t)
	if err != nil {
		return nil, nil, err
	}
	file := clusterFile{MeanInput: decimal(d.meanInput), MeanOutput: decimal(d.meanOutput)}
	file.Cluster.Nodes, file.Cluster.GPUsPerNode = c.Nodes, c.GPUsPerNode
	unused := maps.Clone(c.Checkpoints)
	for _, m := range d.models {
		path := cmp.Or(c.Checkpoints[m.name], c.Checkpoints[m.original], c.Checkpoint)
		if path == "" {
			return nil, nil, fmt.Errorf("the model %q has no checkpoint; add it to checkpoints, or set checkpoint", m.name)
		}
		size, inBillions := strings.CutSuffix(path[strings.LastIndexByte(path, '-')+1:], "b")
		if _, err := strconv.Atoi(size); err != nil || !inBillions {
			warnings = append(warnings, fmt.Sprintf("MuxServe takes a model's size from an ending such as -13b, which %q lacks", path))
		}
		delete(unused, m.name)
		delete(unused, m.original)
		file.Models = append(file.Models, clusterModel{m.name, path, decimal(m.rate)})
	}
	for name := range unused {
		warnings = append(warnings, fmt.Sprintf("checkpoints names %q, which has no requests", name))
	}
	slices.Sort(warnings)
	return func(w io.Writer) error {
		encoder := yaml.NewEncoder(w)
		encoder.SetIndent(2)
		return errors.Join(encoder.Encode(file), encoder.Close())
	}, slices.Compact(warnings), nil
}
