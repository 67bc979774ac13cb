package fleet

import "github.com/studyrunner/studyrunner/pipeline/table"

// Smallest returns the replica of fewest GPUs, a power of two up to 128, that vLLM starts with its defaults and room for
// a request of this many tokens. It fills a server by tensor parallelism before it adds pipeline stages.
func (p *Parser) Smallest(model, gpu string, tokens int) (c Candidate, found bool) {
	const mostGPUs, widestTP = 128, 8
	for gpus := 1; gpus <= mostGPUs; gpus *= 2 {
		for tp := min(gpus, widestTP); tp >= 1; tp /= 2 {
			for _, expertParallel := range []bool{false, true} {
				c, err := p.Parse(table.Record{
					{Name: "model", Value: table.StringValue(model)},
					{Name: "gpu", Value: table.StringValue(gpu)},
					{Name: "tp", Value: table.IntValue(tp)},
					{Name: "pp", Value: table.IntValue(gpus / tp)},
					{Name: "expert_parallel", Value: table.BoolValue(expertParallel)},
				})
				if err != nil || tp > c.Main.GPU.ServerGPUs || c.MaxModelLen < min(tokens, c.Model.MaxTokens) {
					continue
				}
				if _, err := c.Cluster(ShippedTimer); err == nil {
					return c, true
				}
			}
		}
	}
	return Candidate{}, false
}
