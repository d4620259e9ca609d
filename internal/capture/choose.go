package capture

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/lists"
)

// Times within these factors of the typical one are as good as it is, and near enough to stand in for it.
const (
	alike      = 1.25
	nearEnough = 3
)

// coldStart is what a recorded launch may take longer, since it finds the device idle.
const coldStart = 20 * time.Microsecond

// distance returns the factor between a launch's time and the kernel's typical one.
func distance(k *recorder.Kernel, l *recorder.Launch) float64 {
	if l.Time == 0 {
		return math.Inf(1)
	}
	ratio := float64(l.Time+coldStart) / float64(k.Typical()+coldStart)
	return max(ratio, 1/ratio, alike)
}

// hasMainShape reports whether a launch is of a shape that takes most of the kernel's time.
func hasMainShape(k *recorder.Kernel, l *recorder.Launch) bool {
	if len(k.Shapes) == 0 || 2*k.Shapes[0].Total < k.Total {
		return false
	}
	threads := [3]uint64{1, 1, 1}
	for dim, size := range l.Threads {
		threads[dim] = uint64(size)
	}
	for dim, blocks := range l.Grid {
		threads[dim] = uint64(blocks)
	}
	for dim := 0; l.Grid != nil && dim < len(l.Block); dim++ {
		threads[dim] *= uint64(l.Block[dim])
	}
	return threads == k.Shapes[0].Threads
}

// candidates returns a kernel's recorded launches, the most typical first. The others are there in
// case that one cannot be replayed, as when a solver's values are no longer finite.
func candidates(k *recorder.Kernel) []*recorder.Launch {
	launches := slices.DeleteFunc(slices.Clone(k.Recorded), func(l *recorder.Launch) bool { return !hasMainShape(k, l) })
	if len(launches) == 0 {
		launches = slices.Clone(k.Recorded)
	}
	if len(launches) == 0 {
		return nil
	}
	slices.Reverse(launches) // among equals the latest is best: the first is often a warm-up, on other data
	slices.SortStableFunc(launches, func(a, b *recorder.Launch) int { return cmp.Compare(distance(k, a), distance(k, b)) })
	samples := map[*recorder.Launch]sample{}
	var best sample
	for _, l := range launches {
		samples[l] = sampleLaunch(l)
		best.varied = max(best.varied, samples[l].varied)
	}

	// On data that is mostly one value, as at a simulation's start, a wrong edit gives the right result.
	isVaried := func(l *recorder.Launch) bool { return samples[l].varied >= 0.75*best.varied }
	limit := max(distance(k, launches[0]), nearEnough)
	if i := slices.IndexFunc(launches, isVaried); differInDataAlone(launches[i], launches[0]) {
		limit = max(limit, distance(k, launches[i]))
	}
	launches = slices.DeleteFunc(launches, func(l *recorder.Launch) bool { return distance(k, l) > limit })

	// So it does where little is left to change, as at its end.
	for _, l := range lists.Where(launches, isVaried) {
		best.changed = max(best.changed, samples[l].changed)
	}
	rank := func(l *recorder.Launch) int {
		switch {
		case !isVaried(l):
			return 2
		case samples[l].changed < 0.25*best.changed:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(launches, func(a, b *recorder.Launch) int { return rank(a) - rank(b) })
	return launches
}

func differInDataAlone(a, b *recorder.Launch) bool {
	return slices.Equal(slices.Concat(a.Threads, a.Grid, a.Block), slices.Concat(b.Threads, b.Grid, b.Block)) &&
		slices.EqualFunc(a.Params, b.Params, func(p, q recorder.Param) bool { return len(p.Pointers) > 0 || slices.Equal(p.Bytes, q.Bytes) })
}

func dataSize(l *recorder.Launch) (bytes int64) {
	for _, m := range l.Memory {
		bytes += m.Size
	}
	return bytes
}
