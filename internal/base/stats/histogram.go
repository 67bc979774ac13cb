package stats

// Histogram counts small whole numbers, and gives their exact quantiles. The zero value is empty.
type Histogram struct {
	counts []int
}

// Add counts v if it is in [0, limit), and reports whether it did. The limit bounds the histogram's memory.
func (h *Histogram) Add(v int64, limit int) bool {
	if uint64(v) >= uint64(len(h.counts)) {
		return h.growAndAdd(v, limit)
	}
	h.counts[v]++
	return true
}

func (h *Histogram) growAndAdd(v int64, limit int) bool {
	if v < 0 || v >= int64(limit) {
		return false
	}
	h.counts = append(h.counts, make([]int, int(v)+1-len(h.counts))...)
	h.counts[v]++
	return true
}

// AppendQuantiles appends the quantiles qs of the counted values to dst, as Quantiles defines them.
func (h *Histogram) AppendQuantiles(dst []float64, qs ...float64) []float64 {
	total, _ := h.Totals()
	if total == 0 {
		return appendNaNs(dst, len(qs))
	}
	for _, q := range qs {
		below, fraction := position(float64(total), q)
		dst = append(dst, interpolate(h.at(int(below)), h.at(min(int(below)+1, total-1)), fraction))
	}
	return dst
}

// at returns the value at a rank, which must be below the total count.
func (h *Histogram) at(rank int) float64 {
	v := 0
	for ; rank >= h.counts[v]; v++ {
		rank -= h.counts[v]
	}
	return float64(v)
}

// Totals returns how many values were counted, and their sum.
func (h *Histogram) Totals() (count, sum int) {
	for v, n := range h.counts {
		count, sum = count+n, sum+v*n
	}
	return count, sum
}
