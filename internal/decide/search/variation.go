package search

// Variation is how a search turns a trace into a lighter or heavier one.
type Variation string

// The variations.
const (
	// ByThreshold keeps a share of the sessions. Samples nest, and the window keeps its length.
	ByThreshold Variation = "threshold"
	// BySpeedup divides arrival times by the load.
	BySpeedup Variation = "speedup"
	// Automatic samples below a load of 1 and speeds up above it, so no probe outlasts the trace.
	Automatic Variation = "auto"
)

// Split returns the sampling threshold and the speed-up that give a load. One of them is 1.
func (v Variation) Split(load float64) (threshold, speedup float64) {
	if v == BySpeedup || load > 1 {
		return 1, load
	}
	return load, 1
}
