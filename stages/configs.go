package stages

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format"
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
	GPUs   map[string]json.RawMessage `json:"gpus"`
	Prices string                     `json:"prices"`
	Where  string                     `json:"where"`

	gpus  []catalog.GPU
	grids []fleet.Grid
	// models holds each model by the text that names it, and used the names of the GPUs in the grids.
	models     map[string]modelOption
	used       map[string]bool
	pricesPath string
}

func (s *configsStage) Plan(p *pipeline.Planner) {
	p.Output(pipeline.Main, pipeline.Layout{Shape: ConfigsShape})
	p.Expr("where", pipeline.Layout{})
	s.planGPUs(p)
	s.models, s.used, s.pricesPath = map[string]modelOption{}, map[string]bool{}, p.File("prices")
	s.planSettings(p, "base", s.Base)

	size := 0.0
	add := func(option string, grid fleet.Grid) {
		s.planSettings(p, option, grid)
		grid = grid.WithCommonGPUs().Over(s.Base.WithCommonGPUs())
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
	s.gpus = catalog.GPUs()
	for _, name := range slices.Sorted(maps.Keys(s.GPUs)) {
		option := pipeline.Option("gpus", name)
		i := slices.IndexFunc(s.gpus, func(g catalog.GPU) bool { return strings.EqualFold(g.Name, name) })
		if i < 0 {
			i, s.gpus = len(s.gpus), append(s.gpus, fleet.OwnGPU(name))
			if !p.Has(option+"/price_per_hour") && !p.Has("prices") || !p.Has(option+"/power_w") {
				_, unknown := catalog.FindGPU(catalog.GPUs(), name)
				p.Errorf(option, "a GPU of your own needs price_per_hour, power_w and a datasheet (%v)", unknown)
				continue
			}
		}
		if p.Has(option + "/price_per_hour") {
			s.gpus[i].PriceSource = fleet.OwnPrice
		}
		if err := json.Unmarshal(s.GPUs[name], &s.gpus[i]); err != nil {
			p.Errorf(option, "%v", err)
		} else if err := fleet.CheckGPU(s.gpus[i]); err != nil {
			p.Errorf(option, "%v", err)
		} else if like := s.gpus[i].Like; like != "" {
			similar, err := catalog.FindGPU(catalog.GPUs(), like)
			s.gpus[i].Like, s.gpus[i].Generation = similar.Name, cmp.Or(s.gpus[i].Generation, similar.Generation)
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
	grid = grid.WithCommonGPUs()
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
				s.models[value] = planModel(p, option, value)
			} else if gpu, err := catalog.FindGPU(s.gpus, value); err != nil {
				p.Errorf(option, "%v", err)
			} else {
				s.used[gpu.Name] = true
			}
		}
	}
}

// modelOption is an option that names a model, and the same text as a path.
type modelOption struct{ value, path string }

func (m modelOption) locate() (catalog.Source, error) { return catalog.Locate(m.value, m.path) }

// planModel declares an option that names a model, and the files that describe it.
func planModel(p *pipeline.Planner, option, value string) modelOption {
	// Asking for an option's path takes its text out of the key, which a built-in's name must stay in.
	if _, builtIn := catalog.BuiltInSource(value); builtIn {
		return modelOption{value: value}
	}
	model := modelOption{value, p.Path(option)}
	source, err := model.locate()
	if err != nil && !strings.Contains(value, "/") { // A folder may yet be written by an earlier stage.
		p.Errorf(option, "%v", err)
		return model
	}
	if source.Repository != source.Name {
		p.Ambient(option, source.Repository)
	}
	p.Files(option, func() ([]pipeline.Source, error) {
		source, err := model.locate()
		if err != nil {
			return nil, err
		}
		var files []pipeline.Source
		for i, path := range catalog.ConfigFiles(source.Config) {
			files = append(files, pipeline.Source{Path: path, Label: []string{source.Name, source.Name + " quantization"}[i]})
		}
		return files, nil
	})
	return model
}

// pricedGPUs lays the price list, if there is one, over the GPUs.
func (s *configsStage) pricedGPUs(ctx context.Context, env *pipeline.Env) ([]catalog.GPU, error) {
	gpus := slices.Clone(s.gpus)
	if s.pricesPath == "" {
		return gpus, nil
	}
	const maxListBytes = 64 << 20
	if info, err := os.Stat(s.pricesPath); err == nil && info.Size() > maxListBytes {
		return nil, env.Errorf("prices", "%s is over the limit of %d MiB for a price list", s.Prices, maxListBytes>>20)
	}
	list, err := format.Load(ctx, []format.Match{{Path: s.pricesPath}}, format.Options{})
	if err != nil {
		return nil, err
	}
	if err := fleet.ApplyPrices(gpus, list.Table, filepath.Base(s.pricesPath)); err != nil {
		return nil, env.Errorf("prices", "%s: %v", s.Prices, err)
	}
	return gpus, nil
}

// notePrices says which of the GPUs in use have a price that is not the user's, or none.
func (s *configsStage) notePrices(env *pipeline.Env, gpus []catalog.GPU) {
	bySource := map[string][]string{}
	for _, g := range gpus {
		if s.used[g.Name] {
			bySource[g.PriceSource] = append(bySource[g.PriceSource], g.Name)
		}
	}
	if names := bySource[catalog.PublicPrice]; names != nil {
		env.Notef("the price of %s is the %s; give yours in gpus or prices", strings.Join(names, ", "), catalog.PublicPrice)
	}
	if names := bySource[""]; names != nil {
		env.Notef("there is no price for %s, so its cost_per_hour is null and it cannot win on cost; give yours in gpus or prices", strings.Join(names, ", "))
	}
}

func (s *configsStage) Run(ctx context.Context, env *pipeline.Env) error {
	gpus, err := s.pricedGPUs(ctx, env)
	if err != nil {
		return err
	}
	parser := fleet.NewParser(gpus)
	for _, value := range slices.Sorted(maps.Keys(s.models)) {
		source, err := s.models[value].locate()
		if err != nil {
			return err
		}
		if err := parser.AddModel(value, source); err != nil {
			return err
		}
	}
	rows, err := s.listed(ctx, env, parser)
	if err == nil {
		rows, err = s.withOpen(ctx, env, parser, rows)
	}
	if err != nil {
		return err
	}
	s.notePrices(env, gpus)
	env.SetTable(pipeline.Main, rows)
	return nil
}

func isOpen(g fleet.Grid) bool { return len(g.Auto()) > 0 }

// listed returns the candidates of the grids without auto settings.
func (s *configsStage) listed(ctx context.Context, env *pipeline.Env, parser *fleet.Parser) (*table.Table, error) {
	all, err := parser.Expand(ctx, slices.DeleteFunc(slices.Clone(s.grids), isOpen))
	if err != nil || all.Len() == 0 {
		return all, err
	}
	where, err := env.Expr("where", all)
	if err != nil || where == nil {
		return all, err
	}
	keep, err := where.Test(all)
	if err != nil {
		return nil, env.Errorf("where", "%v", err)
	}
	kept := all.Filter(keep, true)
	if kept.Len() == 0 && !slices.ContainsFunc(s.grids, isOpen) {
		return nil, env.Errorf("where", "none of the %d candidates meets this; the first %s", all.Len(), where.Explain(all, 0))
	}
	return table.New(slices.DeleteFunc(slices.Clone(kept.Columns()), (*table.Column).AllNull)...), nil
}

// withOpen adds the rows of the other grids, which carry where to the search.
func (s *configsStage) withOpen(ctx context.Context, env *pipeline.Env, parser *fleet.Parser, listed *table.Table) (*table.Table, error) {
	if !slices.ContainsFunc(s.grids, isOpen) {
		return listed, nil
	}
	var rows []table.Record
	for i := range listed.Len() {
		rows = append(rows, listed.Record(i))
	}
	for _, grid := range s.grids {
		if !isOpen(grid) {
			continue
		}
		open, err := parser.ExpandOpen(ctx, grid, metrics.Bind(s.Where, env.Params()))
		if err != nil {
			return nil, err
		}
		rows = append(rows, open...)
	}
	return table.FromRecords(rows...)
}
