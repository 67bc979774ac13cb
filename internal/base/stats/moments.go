package stats

import "math"

// Sum adds values in order.
func Sum[T Number](values []T) float64 {
	sum := 0.0
	for _, v := range values {
		sum += float64(v)
	}
	return sum
}

// Mean returns the arithmetic mean, or NaN of no values.
func Mean[T Number](values []T) float64 { return Sum(values) / float64(len(values)) }

// SquaredDeviations returns the sum of the squared distances of values from their mean.
func SquaredDeviations[T Number](values []T) float64 {
	mean, sum := Mean(values), 0.0
	for _, v := range values {
		d := float64(v) - mean
		sum += float64(d * d)
	}
	return sum
}

// StdDev returns the sample standard deviation (dividing by n − 1), or NaN of fewer than two values.
func StdDev[T Number](values []T) float64 {
	if len(values) < 2 {
		return math.NaN()
	}
	return math.Sqrt(SquaredDeviations(values) / float64(len(values)-1))
}
