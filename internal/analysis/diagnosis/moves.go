package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/counter"
)

// A Move is a counter that differs between two points.
type Move struct {
	Unit          string
	Before, After float64
}

func (m Move) String() string {
	return fmt.Sprintf("%s %s → %s", counter.Name(m.Unit), formatValue(m.Before, m.Unit), formatValue(m.After, m.Unit))
}

// Moves are a few of them, the most telling first.
type Moves []Move

func (moves Moves) String() string {
	texts := make([]string, len(moves))
	for i, m := range moves {
		texts[i] = m.String()
	}
	return strings.Join(texts, ", ")
}

const (
	maxMoves = 4
	// leastMove is the ratio below which a counter has stayed the same.
	leastMove = 1.1
)

// Compare returns the counters that differ most between two points, among those for which
// steady holds. The evidence of either's diagnosis comes first.
func Compare(before, after Evidence, steady func(unit string) bool) (moves Moves) {
	slower, faster := before, after
	if after.Nanos > before.Nanos {
		slower, faster = after, before
	}
	evidence := slices.Concat(Of(slower).Units, Of(faster).Units)
	size := map[string]float64{}
	for _, unit := range before.Counters.Units() {
		from := before.Counters[unit]
		to, both := after.Counters[unit]
		floor := max(negligible(before.Counters, unit), negligible(after.Counters, unit))
		size[unit] = (max(from, to) + floor) / (min(from, to) + floor)
		if both && size[unit] >= leastMove && steady(unit) {
			moves = append(moves, Move{unit, from, to})
		}
	}
	place := func(m Move) uint { return uint(slices.Index(evidence, m.Unit)) } // what is not there comes last
	slices.SortStableFunc(moves, func(a, b Move) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(size[b.Unit], size[a.Unit]))
	})
	return moves[:min(len(moves), maxMoves)]
}

// negligible is a value of a unit that would make no difference to the kernel. Added to both
// sides, it keeps a rise from 1 to 10 stray bank conflicts from passing for a finding.
func negligible(values counter.Readings, unit string) float64 {
	kernel, base := counter.Split(unit)
	of := func(other string) float64 { return values[strings.TrimPrefix(kernel+":"+other, ":")] }
	switch base {
	case counter.LaunchShare, counter.CopyRate, counter.TimeShare, counter.CopyShare, counter.Roofline, counter.MathPeak:
		return math.Inf(1) // these only restate the time
	case counter.HotSpeedup:
		return 5 // a ratio of two noisy times
	case counter.DRAMRead, counter.DRAMWritten:
		return of(counter.L2Bytes) / 2
	case counter.Conflicts, counter.Wavefronts, counter.AtomicWavefronts, counter.LoadSectors, counter.StoreSectors, counter.LocalSectors, counter.AsyncSectors:
		return of(counter.Instructions) / 10
	}
	if strings.HasPrefix(base, "%") {
		return 50
	}
	return 0
}
