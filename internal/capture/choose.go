package capture

import (
	"bytes"
	"cmp"
	"math"
	"os"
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

	// On data that is mostly one value, as at a simulation's start, a wrong edit gives the right result.
	varieties := map[*recorder.Launch]float64{}
	for _, l := range launches {
		for memory, m := range l.Memory {
			varieties[l] += variety(l, memory) * float64(m.Size) / float64(dataSize(l))
		}
	}
	const fair = 0.75 // of the best
	best := slices.Max(lists.Map(launches, func(l *recorder.Launch) float64 { return varieties[l] }))
	isVaried := func(l *recorder.Launch) bool { return varieties[l] >= fair*best }
	limit := max(distance(k, launches[0]), nearEnough)
	if i := slices.IndexFunc(launches, isVaried); hasMainShape(k, launches[i]) {
		limit = max(limit, distance(k, launches[i]))
	}
	launches = slices.DeleteFunc(launches, func(l *recorder.Launch) bool { return distance(k, l) > limit })
	return slices.Concat(lists.Where(launches, isVaried), slices.DeleteFunc(slices.Clone(launches), isVaried))
}

// variety returns the share of places at which an allocation is not one value over and over, after a launch.
func variety(l *recorder.Launch, memory int) float64 {
	const places, word, stretch = 257, 8, 64
	file, err := os.Open(l.After(memory))
	if err != nil {
		return 0 // its draft will say why
	}
	defer file.Close()
	varied, data := 0, make([]byte, stretch)
	for i := range int64(places) {
		n, _ := file.ReadAt(data, l.Memory[memory].Size*i/places/word*word) // less, near the end
		if n > word && !bytes.Equal(data[:n-word], data[word:n]) {
			varied++
		}
	}
	return float64(varied) / places
}

func dataSize(l *recorder.Launch) (bytes int64) {
	for _, m := range l.Memory {
		bytes += m.Size
	}
	return bytes
}
