package fleet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Model is a model as rows carry it.
type Model struct {
	*catalog.Model
	// spec is the cell model_spec, and shape the same without the repository. Both are empty for a built-in model.
	spec, shape string
	// These are kept because every row needs them.
	quantization                 catalog.Format
	parameters, activeParameters int64
	tokenBytes                   float64
}

func newModel(m *catalog.Model, builtIn bool) *Model {
	model := &Model{Model: m, quantization: m.Quantization(), tokenBytes: m.CacheSizes().TokenBytes}
	model.parameters, model.activeParameters = m.Parameters()
	if !builtIn {
		unplaced := *m
		unplaced.Repository = ""
		model.spec, model.shape = jsonText(m), jsonText(unplaced)
	}
	return model
}

// GPU is a datasheet and a price as rows carry them.
type GPU struct {
	catalog.GPU
	// spec is the cell gpu_spec: the name and the figures that differ from the catalogue's, or empty if none do.
	// datasheet is the same without the price and the power.
	spec, datasheet string
}

// Identity tells it from any GPU that would simulate differently.
func (g *GPU) Identity() string { return g.Name + g.datasheet }

func modelBinding() binding {
	return binding{
		Type:     table.String,
		get:      func(s scope) table.Value { return table.StringValue(s.Model.Name) },
		fallback: fixed(table.Value{}),
		set: func(p *Parser, s scope, v table.Value, row table.Record) (err error) {
			s.Model, err = p.model(naming{v.Str, row.Get(modelSpecColumn).Str})
			return err
		},
	}
}

func gpuBinding() binding {
	return binding{
		Type: table.String,
		get:  func(s scope) table.Value { return table.StringValue(s.pool.GPU.Name) },
		fallback: func(s scope) table.Value {
			if s.isDecode() {
				return table.StringValue(s.Main.GPU.Name)
			}
			return table.Value{}
		},
		set: func(p *Parser, s scope, v table.Value, row table.Record) (err error) {
			spec := row.Get(gpuSpecColumn)
			if own := row.Get(decodePrefix + gpuSpecColumn); s.isDecode() && own.Valid {
				spec = own
			}
			s.pool.GPU, err = p.gpu(naming{v.Str, spec.Str})
			return err
		},
	}
}

// AddModel makes a model cell with this text mean the model at a source.
func (p *Parser) AddModel(text string, source catalog.Source) error {
	m, err := source.Load()
	if err == nil {
		p.models[naming{name: text}] = newModel(m, source.Config == "")
	}
	return err
}

// describes reports whether the spec is of the named thing. It is not once a later stage has changed the name.
func (n naming) describes() (bool, error) {
	if n.spec == "" {
		return false, nil
	}
	var described struct{ Name string }
	err := json.Unmarshal([]byte(n.spec), &described)
	return strings.EqualFold(described.Name, n.name), err
}

func (p *Parser) model(n naming) (*Model, error) {
	if known := p.models[n]; known != nil {
		return known, nil
	}
	var m *catalog.Model
	described, err := n.describes()
	if described {
		m, err = catalog.DecodeModel([]byte(n.spec))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", modelSpecColumn, err)
	}
	if !described {
		m, err = catalog.FindModel(n.name)
		if err != nil {
			return nil, err
		}
	}
	p.models[n] = newModel(m, !described)
	return p.models[n], nil
}

// GPU returns one of those that the parser knows.
func (p *Parser) GPU(name string) (*GPU, error) { return p.gpu(naming{name: name}) }

func (p *Parser) gpu(n naming) (*GPU, error) {
	if known := p.gpus[n]; known != nil {
		return known, nil
	}
	found, unknown := catalog.FindGPU(p.known, n.name)
	if unknown != nil {
		found = OwnGPU(n.name)
	}
	described, err := n.describes()
	if described {
		err = cmp.Or(json.Unmarshal([]byte(n.spec), &found), CheckGPU(found))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", gpuSpecColumn, err)
	case unknown != nil && !described:
		return nil, unknown
	}
	builtIn, err := catalog.FindGPU(catalog.GPUs(), found.Name)
	if err != nil {
		builtIn = OwnGPU("")
	}
	unpriced := found
	unpriced.PricePerHour, unpriced.PriceSource, unpriced.PowerW = builtIn.PricePerHour, builtIn.PriceSource, builtIn.PowerW
	p.gpus[n] = &GPU{found, differences(found, builtIn), differences(unpriced, builtIn)}
	return p.gpus[n], nil
}

// differences writes the name and the figures that turn one GPU into another, or "" if they are equal.
func differences(gpu, from catalog.GPU) string {
	if gpu == from {
		return ""
	}
	var ours, theirs map[string]json.RawMessage
	_ = json.Unmarshal([]byte(jsonText(gpu)), &ours)
	_ = json.Unmarshal([]byte(jsonText(from)), &theirs)
	maps.DeleteFunc(ours, func(key string, value json.RawMessage) bool { return key != "name" && slices.Equal(value, theirs[key]) })
	return jsonText(ours)
}

func jsonText[T any](value T) string {
	text, _ := json.Marshal(value) // Plain finite fields cannot fail.
	return string(text)
}

// OwnGPU is a GPU of the user's before its datasheet is read: one of eight in a server, with 200 Gbit/s of network.
func OwnGPU(name string) catalog.GPU {
	return catalog.GPU{Name: name, ServerGPUs: 8, NetworkGBps: nicGBps}
}

// CheckGPU reports a datasheet that lacks a figure that every simulation needs.
func CheckGPU(g catalog.GPU) error {
	if min(g.MemoryGiB, g.BandwidthTBps, g.TFLOPS, g.LinkGBps, g.NetworkGBps, float64(g.ServerGPUs)) < 0.001 {
		return fmt.Errorf("GPU %q needs memory_gib, bandwidth_tb_per_s, tflops and link_gb_per_s", g.Name)
	}
	return nil
}
