package measure

import (
	"math"
	"testing"
)

func TestTrimmedMean(t *testing.T) {
	// A launch of 1.3 ticks, with one interruption: the median is 1 and the mean 11.
	var ops []opTime
	for i := range 100 {
		total := 1.0
		if i%10 < 3 {
			total = 2
		}
		ops = append(ops, opTime{total, []float64{total / 4}})
	}
	ops[0] = opTime{1000, []float64{1000}}
	if got := trimmedMean(ops); math.Abs(got.total-1.25) > 1e-9 || math.Abs(got.shares[0]-1.25/4) > 1e-9 {
		t.Errorf("got %v", got)
	}
}
