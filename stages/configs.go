package stages

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type configsStage struct {
	Grid *fleet.Grid  `json:"grid"`
	List []fleet.Grid `json:"list"`
	Base fleet.Grid   `json:"base"`
	// GPUs holds only the figures that were given, to be laid over a built-in datasheet.
	GPUs map[string]json.RawMessage `json:"gpus"`

	gpus  []catalog.GPU
	grids []fleet.Grid
	// modelFiles maps each model that was written as a path to its file.
	modelFiles map[string]string
	// priced and unpriced hold the GPUs whose price the spec gives, and those in use whose price it does not.
	priced, unpriced map[string]bool
}

func (s *configsStage) Plan(p *pipeline.Planner) {
	p.Output(pipeline.Main, pipeline.Layout{Shape: ConfigsShape})
	p.Expr("where", pipeline.Layout{})
	s.planGPUs(p)
	s.modelFiles = map[string]string{}
	s.planSettings(p, "base", s.Base)

	size := 0.0
	add := func(option string, grid fleet.Grid) {
		s.planSettings(p, option, grid)
		grid = grid.Over(s.Base)
		for _, required := range []string{"model", "gpu"} {
			if _, given := grid.Axes[required]; !given {
				p.Errorf(option, "%s is missing", required)
			}
		}
		s.grids, size = append(s.grids, grid), size+grid.Size()
	}
	if s.Grid != nil {
		add("grid", *s.Grid)
	}
	for i, grid := range s.List {
		add(pipeline.Option("list", strconv.Itoa(i)), grid)
	}
	if len(s.grids) == 0 {
		p.Errorf("", "give a grid, a list or both")
	} else if size > fleet.MaxCandidates {
		p.Errorf("", "this is %.0f candidates, and the limit is %d", size, fleet.MaxCandidates)
	}
}

func (s *configsStage) planGPUs(p *pipeline.Planner) {
	s.gpus, s.priced, s.unpriced = catalog.GPUs(), map[string]bool{}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(s.GPUs)) {
		option := pipeline.Option("gpus", name)
		i := slices.IndexFunc(s.gpus, func(g catalog.GPU) bool { return strings.EqualFold(g.Name, name) })
		if i < 0 {
			i, s.gpus = len(s.gpus), append(s.gpus, catalog.GPU{Name: name})
			if !p.Has(option+"/price_per_hour") || !p.Has(option+"/power_w") {
				_, unknown := catalog.FindGPU(catalog.GPUs(), name)
				p.Errorf(option, "a GPU of your own needs price_per_hour, power_w and a datasheet (%v)", unknown)
				continue
			}
		}
		s.priced[s.gpus[i].Name] = p.Has(option + "/price_per_hour")
		if err := json.Unmarshal(s.GPUs[name], &s.gpus[i]); err != nil {
			p.Errorf(option, "%v", err)
		} else if err := fleet.CheckGPU(s.gpus[i]); err != nil {
			p.Errorf(option, "%v", err)
		} else if like := s.gpus[i].Like; like != "" {
			similar, err := catalog.FindGPU(catalog.GPUs(), like)
			s.gpus[i].Like = similar.Name
			if err != nil {
				p.Errorf(option+"/like", "%v", err)
			}
		}
	}
}

// planSettings checks what the schema cannot: ranges, labels, and the names of models and GPUs.
func (s *configsStage) planSettings(p *pipeline.Planner, at string, grid fleet.Grid) {
	for label := range grid.Labels {
		if fleet.IsColumn(label) {
			p.Errorf(at+"/"+pipeline.Option("labels", label), "%s is a column of the configs table, so it cannot be a label", label)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(grid.Axes)) {
		axis := grid.Axes[name]
		if axis.Len() == 0 {
			p.Errorf(at+"/"+name, "the range is empty, since from is above to")
		}
		if name != "model" && name != "gpu" && name != "decode_gpu" {
			continue
		}
		for i := range axis.Len() {
			option, value := at+"/"+name, axis.At(i).Str
			if axis.Listed {
				option += "/" + strconv.Itoa(i)
			}
			if name == "model" {
				if path := planModel(p, option, value); path != "" {
					s.modelFiles[value] = path
				}
			} else if gpu, err := catalog.FindGPU(s.gpus, value); err != nil {
				p.Errorf(option, "%v", err)
			} else if !s.priced[gpu.Name] {
				s.unpriced[gpu.Name] = true
			}
		}
	}
}

// planModel declares an option that names a model. It returns the config.json that the value is the
// path or the folder of, or "" for a built-in model.
func planModel(p *pipeline.Planner, option, value string) (path string) {
	model, unknown := catalog.FindModel(value)
	publisher, _, nested := strings.Cut(strings.ToLower(value), "/")
	if unknown == nil && (!nested || strings.HasPrefix(strings.ToLower(model.Repository), publisher+"/")) {
		return ""
	}
	path = p.Path(option)
	info, err := os.Stat(path)
	if err != nil && !nested && filepath.Ext(value) != ".json" {
		p.Errorf(option, "%v (or give the path of a HuggingFace config.json)", unknown)
		return ""
	}
	if err == nil && info.IsDir() {
		path = filepath.Join(path, "config.json")
	}
	p.Files(option, func() ([]pipeline.Source, error) {
		return []pipeline.Source{{Path: path, Label: catalog.NameOfConfig(path)}}, nil
	})
	return path
}

func (s *configsStage) Run(ctx context.Context, env *pipeline.Env) error {
	parser := fleet.NewParser(s.gpus)
	for _, value := range slices.Sorted(maps.Keys(s.modelFiles)) {
		model, err := catalog.ReadModel(s.modelFiles[value])
		if err != nil {
			return err
		}
		parser.AddModel(value, model)
	}
	all, err := parser.Expand(ctx, s.grids)
	if err != nil {
		return err
	}
	where, err := env.Expr("where", all)
	if err != nil {
		return err
	}
	kept := all
	if where != nil {
		keep, err := where.Test(all)
		if err != nil {
			return env.Errorf("where", "%v", err)
		}
		kept = all.Filter(keep, true)
		if kept.Len() == 0 {
			return env.Errorf("where", "none of the %d candidates meets this; the first %s", all.Len(), where.Explain(all, 0))
		}
		kept = table.New(slices.DeleteFunc(slices.Clone(kept.Columns()), (*table.Column).AllNull)...)
	}
	if len(s.unpriced) > 0 {
		env.Notef("the built-in price of %s is a placeholder; give yours in gpus", strings.Join(slices.Sorted(maps.Keys(s.unpriced)), ", "))
	}
	env.SetTable(pipeline.Main, kept)
	return nil
}
