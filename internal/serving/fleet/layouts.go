package fleet

import (
	"slices"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Layout is how a replica spreads the model over its GPUs.
type Layout struct {
	TP, PP, DP     int
	ExpertParallel bool
}

func layoutColumns() []string { return []string{"tp", "pp", "dp", "expert_parallel"} }

// GPUs counts those of a replica.
func (l Layout) GPUs() int { return l.TP * l.PP * l.DP }

func (p Pool) layout() Layout { return Layout{p.TP, p.PP, p.DP, p.ExpertParallel} }

func (p *Pool) setLayout(l Layout) {
	p.TP, p.PP, p.DP, p.ExpertParallel = l.TP, l.PP, l.DP, l.ExpertParallel
}

func (l Layout) set(row *table.Record, prefix string) {
	values := []table.Value{table.IntValue(l.TP), table.IntValue(l.PP), table.IntValue(l.DP), table.BoolValue(l.ExpertParallel)}
	for i, column := range layoutColumns() {
		row.Set(prefix+column, values[i])
	}
}

// An auto layout has at most a server's GPUs, or widestMultiple times the fewest that hold the model if that is more.
const usualServerGPUs, widestMultiple = 8, 4

// autoLayouts lists the layouts worth trying for a pool, from the fewest GPUs up. given has the settings that are not auto.
// If none starts, it returns the one with the most GPUs, whose row will say why.
func (s *Space) autoLayouts(prefix string, given Pool) []Layout {
	experts, _ := s.base.Model.Experts()
	values := func(column string, own, most int) (powers []int) {
		if !s.isAuto(prefix + column) {
			return []int{own}
		}
		for n := 1; n <= most; n *= 2 {
			powers = append(powers, n)
		}
		return powers
	}
	const mostStages, mostRanks = 8, 32
	var all []Layout
	for _, dp := range values("dp", given.DP, max(1, min(experts, mostRanks))) {
		for _, pp := range values("pp", given.PP, mostStages) {
			for _, tp := range slices.Backward(values("tp", given.TP, min(given.GPU.ServerGPUs, usualServerGPUs))) {
				if pp > 1 && dp > 1 && (s.isAuto(prefix+"pp") || s.isAuto(prefix+"dp")) {
					continue
				}
				l := Layout{tp, pp, dp, given.ExpertParallel}
				if !s.isAuto(prefix + "expert_parallel") {
					all = append(all, l)
					continue
				}
				if dp == 1 || experts == 0 {
					all = append(all, Layout{tp, pp, dp, false})
				}
				if experts > 0 && tp*dp > 1 {
					all = append(all, Layout{tp, pp, dp, true})
				}
			}
		}
	}
	if len(all) == 1 {
		return all
	}
	slices.SortStableFunc(all, func(a, b Layout) int { return a.GPUs() - b.GPUs() })
	var starting []Layout
	for _, l := range all {
		if len(starting) > 0 && l.GPUs() > max(usualServerGPUs, widestMultiple*starting[0].GPUs()) {
			break
		}
		if s.starts(given, l) {
			starting = append(starting, l)
		}
	}
	if starting == nil {
		return all[len(all)-1:]
	}
	return starting
}

// starts reports whether a replica has room for a cache under the batch limits that leave the most.
func (s *Space) starts(pool Pool, l Layout) bool {
	row := s.tuned(s.Leanest())
	row = slices.DeleteFunc(row, func(c table.Cell) bool { return c.Name == routerColumn })
	row.Set(decodeReplicasColumn, table.IntValue(0))
	row.Set("gpu", table.StringValue(pool.GPU.Name))
	row.Set(gpuSpecColumn, table.StringOrNull(pool.GPU.spec))
	l.set(&row, "")
	c, err := s.parser.Parse(row)
	if err != nil || c.Deployment(c.Main).Check() != nil {
		return false
	}
	_, err = c.Cluster(ShippedTimer)
	return err == nil
}
