package fleet

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The columns of a configs table that are not settings.
const (
	NameColumn    = "config"
	IDColumn      = "config_id"
	ServersColumn = "servers"
	GPUsColumn    = "gpus"
	CostColumn    = "cost_per_hour"
	PowerColumn   = "power_w"
	ModelIDColumn = "model_id"
	// PriceSourceColumn says whose prices the cost is from: [OwnPrice], a price list's file name or [catalog.PublicPrice].
	PriceSourceColumn = "price_source"

	modelSpecColumn = "model_spec"
	gpuSpecColumn   = "gpu_spec"
)

// OwnPrice is the source of a price that the study itself gives.
const OwnPrice = "the study"

// derivedColumns follow from the settings.
func derivedColumns() []string {
	return []string{
		ServersColumn, GPUsColumn, CostColumn, PriceSourceColumn, PowerColumn, ModelIDColumn, IDColumn,
		"parameters", "active_parameters", "kv_bytes_per_token", "weights_gib", "kv_cache_gib", "kv_cache_tokens",
		modelSpecColumn, gpuSpecColumn, decodePrefix + gpuSpecColumn,
	}
}

// SizeColumns lists the columns that change with the sizes of the pools alone.
func SizeColumns() []string {
	return append(Columns(PoolSize), ServersColumn, GPUsColumn, CostColumn, PowerColumn)
}

// IsSetting reports whether a spec may give this column.
func IsSetting(name string) bool {
	return slices.ContainsFunc(settings(), func(s Setting) bool { return s.Column == name })
}

// IsColumn reports whether a configs table gives this name a meaning, so that no label may take it.
func IsColumn(name string) bool {
	return name == NameColumn || name == AutoColumn || name == AutoWhereColumn || IsSetting(name) || slices.Contains(derivedColumns(), name)
}

// settingCells leaves out the less common settings where they have their defaults, unless they are among shown.
func (c *Candidate) settingCells(shown ...string) table.Record {
	const usualCells = 32
	row := make(table.Record, 0, usualCells)
	for i := range settings() {
		s := &settings()[i]
		wanted := s.always || s.matters != nil && s.matters(c) || slices.Contains(shown, s.Column) && s.hasValue(c)
		if s.appliesTo(c) && (wanted || !s.isDefault(c)) {
			row = append(row, table.Cell{Name: s.Column, Value: s.get(s.scope(c))})
		}
	}
	return row
}

// PriceSource says whose prices its cost is from. It is empty if one of its GPUs has no price.
func (c *Candidate) PriceSource() string {
	main := c.Main.GPU.PriceSource
	switch {
	case !c.Split() || c.Decode.GPU.PriceSource == main:
		return main
	case main == "" || c.Decode.GPU.PriceSource == "":
		return ""
	}
	return main + " and " + c.Decode.GPU.PriceSource
}

// Cost is the price of its GPUs for an hour. It is infinite, and null in a row, if one of them has no price.
func (c *Candidate) Cost() float64 {
	if c.PriceSource() == "" {
		return math.Inf(1)
	}
	return c.total(func(p Pool) float64 { return p.GPU.PricePerHour })
}

// total is rounded, so that fleets of equal cost tie however their sums were grouped.
func (c *Candidate) total(perGPU func(Pool) float64) float64 {
	sum := 0.0
	for _, pool := range c.Paid() {
		sum += float64(perGPU(pool) * float64(pool.GPUs()))
	}
	return math.Round(sum*1e9) / 1e9
}

// Record is the candidate's row. Parse reads it back, with no other knowledge than the catalogue's.
func (c *Candidate) Record() table.Record { return c.record(nil) }

func (c *Candidate) record(shown []string) table.Record {
	row := c.settingCells()
	id := c.digest(row)
	if slices.ContainsFunc(shown, func(column string) bool { return !row.Get(column).Valid }) {
		row = c.settingCells(shown...)
	}
	row = slices.Insert(row, 0, table.Cell{Name: NameColumn, Value: table.StringValue(c.Name)})
	add := func(name string, v table.Value) {
		if v.Valid {
			row = append(row, table.Cell{Name: name, Value: v})
		}
	}
	row = append(row, c.totals()...)
	add(ModelIDColumn, table.StringValue(c.Model.Repository))
	add(IDColumn, table.StringValue(id))
	add(PriceSourceColumn, table.StringOrNull(c.PriceSource()))
	memory := c.Memory(c.Main)
	add("parameters", table.IntValue(c.Model.parameters))
	add("active_parameters", table.IntValue(c.Model.activeParameters))
	add("kv_bytes_per_token", table.IntValue(int64(c.Model.tokenBytes)))
	add("weights_gib", inGiB(memory.WeightBytes))
	add("kv_cache_gib", inGiB(memory.CacheBytes))
	if c.Model.Uniform() {
		add("kv_cache_tokens", table.IntValue(memory.Tokens()))
	}
	add(modelSpecColumn, table.StringOrNull(c.Model.spec))
	add(gpuSpecColumn, table.StringOrNull(c.Main.GPU.spec))
	if c.Split() {
		add(decodePrefix+gpuSpecColumn, table.StringOrNull(c.Decode.GPU.spec))
	}
	return row
}

// totals are the cells that add up its pools.
func (c *Candidate) totals() table.Record {
	servers, gpus := 0, 0
	for _, pool := range c.Paid() {
		servers, gpus = servers+pool.Replicas, gpus+pool.GPUs()
	}
	cost := table.NullOf(table.Float)
	if c.PriceSource() != "" {
		cost = table.FloatValue(c.Cost())
	}
	return table.Record{
		{Name: ServersColumn, Value: table.IntValue(servers)},
		{Name: GPUsColumn, Value: table.IntValue(gpus)},
		{Name: CostColumn, Value: cost},
		{Name: PowerColumn, Value: table.FloatValue(c.total(func(p Pool) float64 { return p.GPU.PowerW * p.PowerCap }))},
	}
}

// inGiB has two decimals, as engines log it.
func inGiB(bytes float64) table.Value {
	return table.FloatValue(math.Round(100*bytes/catalog.GiB) / 100)
}

// Complete reads a row of any table that names a model and a GPU, and adds the cells that it lacks. A
// cost or power that the row has stands, unless config_id shows that the settings have changed since.
// Then those follow the settings, as does a name that was made from them.
func (p *Parser) Complete(row table.Record) (Candidate, table.Record, error) {
	c, err := p.Parse(row)
	if err != nil {
		return c, nil, err
	}
	fresh, earlier := c.Record(), row.Get(IDColumn)
	row = slices.Clone(row)
	if earlier.Valid && earlier.Str != fresh.Get(IDColumn).Str {
		c.Name = c.renamed(row)
		row.Set(NameColumn, table.StringValue(c.Name))
		for i := range row {
			if slices.Contains(derivedColumns(), row[i].Name) {
				row[i].Value = table.NullOf(row[i].Value.Type)
			}
		}
	}
	ownCost := c.hasOwnCost(row)
	for _, cell := range fresh {
		if cell.Name == ServersColumn || cell.Name == GPUsColumn || !row.Get(cell.Name).Valid {
			row.Set(cell.Name, cell.Value)
		}
	}
	if ownCost {
		row.Set(PriceSourceColumn, table.StringValue(OwnPrice))
	}
	return c, row, nil
}

// madeName matches what Pool.describe writes.
var madeName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` tp\d+ (\S+ )*x\d+`) })

// renamed makes a name again for a row whose settings have changed. One that the user chose stays.
func (c *Candidate) renamed(row table.Record) string {
	if !madeName().MatchString(c.Name) {
		return c.Name
	}
	labels := ""
	for _, cell := range row {
		if word := cell.Value.String() + " "; !IsColumn(cell.Name) && strings.HasPrefix(c.Name, labels+word) {
			labels += word
		}
	}
	return labels + c.describe(slices.Collect(maps.Keys(c.Chosen())))
}

// Refresh completes each row of a configs table whose settings may have been changed. A table that
// no longer describes configs is returned as it is, for whatever runs it to refuse.
func Refresh(t *table.Table) *table.Table {
	if t.Len() == 0 || t.Len() > MaxCandidates {
		return t
	}
	parser := NewParser(catalog.GPUs())
	var rows table.Builder
	for i := range t.Len() {
		_, row, err := parser.Complete(t.Record(i))
		if err != nil || rows.Add(row) != nil {
			return t
		}
	}
	return rows.Table()
}
