package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxPrice is the schema's limit on price_per_hour.
const maxPrice = 1e6

// skyPilotName gives our name for one of SkyPilot's accelerators. Its A100 is the 40 GB part.
func skyPilotName(name string) string {
	ours := map[string]string{"a100": "a100-40gb", "a100-80gb": "a100", "a100-80gb-sxm": "a100", "h100-sxm": "h100", "h100-mega": "h100", "h200-sxm": "h200"}
	return cmp.Or(ours[strings.ToLower(name)], name)
}

// ApplyPrices gives each GPU its lowest price in a list, unless it has the study's own. The list has the columns gpu and
// price_per_hour, or is SkyPilot's catalogue, whose prices are for whole instances. Rows of other GPUs are ignored.
func ApplyPrices(gpus []catalog.GPU, list *table.Table, source string) error {
	column := func(name string) *table.Column {
		i := slices.IndexFunc(list.Columns(), func(c *table.Column) bool { return strings.EqualFold(strings.TrimSpace(c.Name), name) })
		if i < 0 {
			return nil
		}
		return list.Columns()[i]
	}
	names, prices := cmp.Or(column("AcceleratorName"), column("gpu")), cmp.Or(column("price_per_hour"), column("Price"))
	counts := column("AcceleratorCount")
	if names == nil || prices == nil {
		return errors.New("a price list needs the columns gpu and price_per_hour, or SkyPilot's AcceleratorName, AcceleratorCount and Price")
	}
	matched := false
	for row := range list.Len() {
		name, count := strings.TrimSpace(names.Value(row).String()), 1.0
		if counts != nil {
			name, count = skyPilotName(name), counts.Value(row).Number()
		}
		i := slices.IndexFunc(gpus, func(g catalog.GPU) bool { return strings.EqualFold(g.Name, name) })
		text := strings.TrimSpace(prices.Value(row).String())
		if i < 0 || text == "" || !(count >= 1) {
			continue
		}
		price, err := strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
		if err != nil || !(price >= 0 && price <= maxPrice) {
			return fmt.Errorf("row %d: the price of %s must be a number from 0 to %.0f, not %q", row+1, name, maxPrice, text)
		}
		if price == 0 && counts != nil { // SkyPilot's mark for an instance that is not sold on demand
			continue
		}
		matched = true
		g := &gpus[i]
		if g.PriceSource != OwnPrice && (g.PriceSource != source || price/count < g.PricePerHour) {
			g.PricePerHour, g.PriceSource = price/count, source
		}
	}
	if !matched {
		return errors.New("it has no price for any GPU that `runner gpus` lists or that gpus defines")
	}
	return nil
}
