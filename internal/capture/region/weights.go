package region

import "math"

// Weights are left as they are, and so stay short in a trace, while the largest is within these bounds.
// Their sums and products then neither overflow nor vanish.
const leastPlain, mostPlain = 1e-100, 1e100

// weightsOf returns the weight of each request, or zero for one that gets none of the work.
func weightsOf(requests []Request) []float64 {
	weights := make([]float64, len(requests))
	largest := 0.0
	for i, r := range requests {
		if r.Weight > 0 && !math.IsInf(r.Weight, 0) {
			weights[i] = r.Weight
			largest = max(largest, r.Weight)
		}
	}
	for i, weight := range weights {
		switch {
		case largest == 0:
			weights[i] = 1
		case weight > 0 && (largest < leastPlain || largest > mostPlain):
			weights[i] = aboveZero(weight / largest)
		}
	}
	return weights
}

// aboveZero keeps a request in its batch, however small its weight has become.
func aboveZero(weight float64) float64 { return max(weight, math.SmallestNonzeroFloat64) }
