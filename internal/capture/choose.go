package capture

import (
	"cmp"
	"math"
	"slices"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
)

// Times within these factors of the typical one are as good as it is, and near enough to stand in for it.
const (
	alike      = 1.25
	nearEnough = 3
)

// candidates returns a kernel's recorded launches, the most typical first. The others are there in
// case that one cannot be replayed, as when a solver's values are no longer finite.
func candidates(k *recorder.Kernel) []*recorder.Launch {
	if len(k.Recorded) == 0 {
		return nil
	}
	factor := func(l *recorder.Launch) float64 {
		ratio := float64(l.Time) / float64(k.Typical())
		if !(ratio > 0) {
			return math.Inf(1)
		}
		return max(ratio, 1/ratio, alike)
	}
	launches := slices.Clone(k.Recorded)
	slices.Reverse(launches) // among equals the latest is best: the first is often a warm-up, on other data
	slices.SortStableFunc(launches, func(a, b *recorder.Launch) int { return cmp.Compare(factor(a), factor(b)) })
	best := factor(launches[0])
	return slices.DeleteFunc(launches, func(l *recorder.Launch) bool { return factor(l) > max(best, nearEnough) })
}

func dataSize(l *recorder.Launch) (bytes int64) {
	for _, m := range l.Memory {
		bytes += m.Size
	}
	return bytes
}
