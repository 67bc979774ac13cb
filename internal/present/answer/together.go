package answer

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// Together sums up fleets that run side by side, or returns "" if the decision's groups are not that.
func Together(d *selection.Decision) string {
	t := d.Together
	if t == nil {
		return ""
	}
	gpus := make([]string, len(t.GPUs))
	for i, use := range t.GPUs {
		gpus[i] = fmt.Sprintf("%d %s", use.Count, use.GPU)
		if use.Budget != nil {
			gpus[i] += fmt.Sprintf(" (of a budget of %d)", *use.Budget)
		}
	}
	taken := english.WordSeries(gpus, "and")
	switch {
	case t.Fleets == 1:
		return "It takes " + taken + "."
	case d.Goals[0] == selection.Goal{Name: fleet.CostColumn}:
		return fmt.Sprintf("Together the %d fleets cost %s per hour, and take %s.", t.Fleets, t.Total.Brief(), taken)
	}
	return fmt.Sprintf("Together the %d fleets take %s.", t.Fleets, taken)
}

// besideFixed compares a winner that autoscales with the best fixed fleet.
func besideFixed(goal selection.Goal, c selection.Choice, hourly Hourly) []string {
	if c.Fixed == nil || goal != (selection.Goal{Name: fleet.CostColumn}) {
		return nil
	}
	fixed := c.Fixed.Values[0]
	saving := 1 - c.Best.Values[0].Number()/fixed.Number()
	if !(saving >= 0) {
		return nil
	}
	return []string{fmt.Sprintf("That cost is the mean over the trace. The cheapest fixed fleet, %s, costs %s, so autoscaling saves %s.",
		c.Fixed.Name, hourly(fixed.Value), readable.Percent(saving))}
}
