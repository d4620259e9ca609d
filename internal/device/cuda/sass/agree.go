package sass

import (
	"maps"
	"math"
	"slices"
)

// Counts are samples, by the checksum of their cubin.
type Counts map[uint64][]Count

// Agreeing adds up the two runs of one op that are most alike. Of three, that leaves out one that was biased.
func Agreeing(runs []Counts) Counts {
	best, least := runs, math.Inf(1)
	for i, a := range runs {
		for _, b := range runs[:i] {
			if d := distance(a.shares(), b.shares()); d < least {
				best, least = []Counts{b, a}, d
			}
		}
	}
	sum := Counts{}
	for _, run := range best {
		for checksum, counts := range run {
			sum[checksum] = append(sum[checksum], counts...)
		}
	}
	return sum
}

// shares sums up stretches of code, since a single instruction's samples are mostly noise.
func (c Counts) shares() map[Count]float64 {
	const stretch = 16 * instructionBytes
	shares, total := map[Count]float64{}, 0.0
	for _, count := range slices.Concat(slices.Collect(maps.Values(c))...) {
		shares[Count{count.Function, count.Offset / stretch, count.Reason, 0}] += float64(count.Samples)
		total += float64(count.Samples)
	}
	for key := range shares {
		shares[key] /= max(total, 1)
	}
	return shares
}

// distance is the share that two runs do not have in common.
func distance(a, b map[Count]float64) float64 {
	common := 0.0
	for key, share := range a {
		common += min(share, b[key])
	}
	return 1 - common
}
