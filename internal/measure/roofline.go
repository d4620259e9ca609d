package measure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
)

// A roofline has what is needed to say how near an op is to the least time that its bytes and its
// arithmetic take on the card.
type roofline struct {
	nanos float64
	// bytes and flops are what the case states, or 0.
	bytes, flops float64
	// bandwidth is in bytes per second, and hertz is the card's highest clock.
	bandwidth, hertz float64
	cold             bool
}

func (m *Meter) roofline(c *builtCase, sample *Sample) roofline {
	r := roofline{
		nanos: sample.Metrics[0].Value, bytes: float64(c.Bytes), bandwidth: m.Info.PeakBandwidth, cold: c.Cold,
		hertz: max(m.Info.ClockHertz, 1e6*float64(sample.CoreMHz)), // a gaming card runs above its stated clock
	}
	for _, rate := range c.Rates {
		if rate.Unit == "FLOP" {
			r.flops = *rate.Value
		}
	}
	return r
}

// shares returns the op's roofline figures, from the hardware counters of its launches.
func (r roofline) shares(launches []countedLaunch) counter.Readings {
	values := counter.Readings{}
	if work := r.arithmetic(launches); work.Operations > 0 && r.hertz > 0 {
		values[counter.MathPeak] = 100 * work.Cycles() / r.hertz * 1e9 / r.nanos
		values[work.Kind.Peak()] = work.PerCycle * r.hertz / 1e12
	}
	var moved, cacheUse float64
	for _, l := range launches {
		if _, counted := l.Values[counter.DRAMRead]; !counted || r.bandwidth == 0 {
			return values
		}
		moved += l.Values[counter.DRAMRead] + l.Values[counter.DRAMWritten]
		cacheUse = max(cacheUse, l.Values[counter.L2Busy])
	}
	// Traffic beyond the stated bytes is waste. Much less of it means that a kernel skips some, or finds them in the cache.
	const allMoved = 0.8
	needed := r.bytes
	if needed == 0 || moved < allMoved*needed {
		needed = moved
	}
	share := max(values[counter.MathPeak], 100*needed/r.bandwidth*1e9/r.nanos)
	fromCache := !r.cold && moved < r.bytes/2 && cacheUse > share // whose limit the roofline does not have
	if share > 0 && !fromCache {
		values[counter.Roofline] = share
	}
	return values
}

// arithmetic returns the op's work, in terms of the kind that takes longest.
func (r roofline) arithmetic(launches []countedLaunch) device.Work {
	cycles, perCycle, total := map[counter.Arithmetic]float64{}, map[counter.Arithmetic]float64{}, 0.0
	for _, l := range launches {
		for _, w := range l.Work {
			needed := w.Cycles()
			// With no FLOPs stated, the count has to serve, so it must not include what is surely no such work.
			if r.flops == 0 && !w.Kind.IsTensor() {
				needed *= l.Values[counter.ActiveThreads] / 32
				if w.Kind == counter.FP32 && l.Values[counter.IntegerBusy] > l.Values[counter.FP32Busy] {
					continue // that pipe multiplies integers too
				}
			}
			cycles[w.Kind], perCycle[w.Kind], total = cycles[w.Kind]+needed, w.PerCycle, total+needed
		}
	}
	if total == 0 {
		return device.Work{}
	}
	kind := slices.MaxFunc(slices.Sorted(maps.Keys(cycles)), func(a, b counter.Arithmetic) int { return cmp.Compare(cycles[a], cycles[b]) })
	work := device.Work{Kind: kind, Operations: total * perCycle[kind], PerCycle: perCycle[kind]}
	if r.flops > 0 {
		work.Operations = min(work.Operations, r.flops)
	}
	return work
}
