package workload

import (
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Repeat plays a trace several times over, one mean gap apart. Each pass stands for more users like the first
// one's, so it has sessions and blocks of its own. The trace must be in order of arrival, and have a Duration.
func Repeat(t *table.Table, passes int) *table.Table {
	n, once := t.Len(), t.Column(Arrival).AsFloats()
	period := Duration(t) * float64(n) / float64(n-1)
	rows, pass, arrivals := make([]int32, n*passes), make([]int64, n*passes), make([]float64, n*passes)
	for i := range rows {
		rows[i], pass[i] = int32(i%n), int64(i/n)
		arrivals[i] = once[i%n] + float64(period*float64(i/n))
	}
	return separate(t.Take(rows), pass).With(table.NewFloats(Arrival, arrivals))
}
