package measure

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// timings are the times of the ops of one sample, in nanoseconds.
type timings struct {
	ops        []opTime
	batchMeans []float64
	queuing    []opTime // the host's time per op, for each batch
	caveat     string
}

type opTime struct {
	total  float64
	shares []float64 // in the order of Case.Labels
}

// add records a batch, given the spans of each of its ops.
func (s *timings) add(c workload.Case, ops [][]device.Span, timing device.Timing) {
	labels := c.Labels()
	times := lists.Map(ops, func(spans []device.Span) opTime {
		t := opTime{shares: make([]float64, len(labels))}
		for i, span := range spans {
			took := float64(span.End - span.Start)
			t.total += took
			if label := slices.Index(labels, c.Steps[i].Label); label >= 0 {
				t.shares[label] += took
			}
		}
		if c.Elapsed {
			t.total = float64(elapsed(spans))
		}
		return t
	})
	s.ops = append(s.ops, times...)
	s.batchMeans = append(s.batchMeans, trimmedMean(times).total)
	s.queuing = append(s.queuing, opTime{total: float64(timing.Queuing) / float64(len(ops))})
	s.caveat = cmp.Or(s.caveat, timing.Caveat)
}

// elapsed is the time from the first start to the last end. A fill may have no span.
func elapsed(spans []device.Span) int64 {
	var start, end int64 = math.MaxInt64, 0
	for _, span := range spans {
		if span != (device.Span{}) {
			start, end = min(start, span.Start), max(end, span.End)
		}
	}
	return max(end-start, 0)
}

// trimmedMean sorts ops and averages all but the quickest and slowest tenth. A
// median would snap to the timer's tick, and a plain mean follow one interruption.
// The shares come from the same ops as the total, so they add up to it.
func trimmedMean(ops []opTime) opTime {
	slices.SortFunc(ops, func(a, b opTime) int { return cmp.Compare(a.total, b.total) })
	trim := len(ops) / 10
	if len(ops) >= minBatches {
		trim = max(trim, 1)
	}
	kept := ops[trim : len(ops)-trim]
	mean := opTime{shares: make([]float64, len(kept[0].shares))}
	for _, op := range kept {
		mean.total += op.total / float64(len(kept))
		for i, share := range op.shares {
			mean.shares[i] += share / float64(len(kept))
		}
	}
	return mean
}

func meanAndError(values []float64) (mean, standardError float64) {
	var squares float64
	n := float64(len(values))
	for _, v := range values {
		mean += v / n
	}
	for _, v := range values {
		squares += (v - mean) * (v - mean)
	}
	return mean, math.Sqrt(squares / (n - 1) / n)
}

// report turns timings into a sample, with what the user should know of it.
func (m *Meter) report(c *builtCase, s *timings, health device.Health) (Sample, error) {
	mean := trimmedMean(s.ops)
	if mean.total <= 0 {
		return Sample{}, errors.New("the device's timer shows no time at all for this launch; give it more work")
	}
	c.quickest = time.Duration(s.ops[0].total)
	sample := Sample{Ops: len(s.ops), Method: c.method, CoreMHz: health.CoreMHz, Throttled: health.Throttle != ""}
	add, warn := sample.add, sample.warn

	seconds := mean.total / 1e9
	bandwidth := float64(c.Bytes) / seconds
	add(mean.total, workload.TimeUnit)
	add(bandwidth/1e6, workload.BandwidthUnit)
	if peak := m.Info.PeakBandwidth; c.Cold && peak > 0 && !c.Has((*workload.Array).OnHost) {
		add(100*bandwidth/peak, workload.PeakUnit)
		warn(bandwidth > peak, "a cold result is above the device's peak bandwidth: the kernel moves fewer bytes than stated, or reuses them")
	}
	for _, rate := range c.Rates {
		add(*rate.Value/seconds, rate.Unit+workload.RateSuffix)
	}
	for i, label := range c.Labels() {
		add(mean.shares[i], label+workload.LabelSuffix)
	}
	if c.HostTime {
		add(trimmedMean(s.queuing).total, workload.HostTimeUnit)
	}

	warn(s.caveat != "", "%s", s.caveat)
	warn(time.Duration(mean.total) < 10*m.Info.Tick, "within ten ticks of the timer's resolution of %v", m.Info.Tick)
	warn(c.Cold && m.Info.CacheBytes == 0, "the cache's size is unknown, so cold assumes %s", sizeText(assumedCache))
	warn(m.Info.Checked, "timed under a memory checker, and never cold")
	warn(health.OtherProcesses > 0, "another process was using the card")
	if health.CoreMHz > 0 {
		sample.Clocks = fmt.Sprintf("core %d MHz, memory %d MHz", health.CoreMHz, health.MemoryMHz)
		if sample.Throttled {
			sample.Clocks += ", throttled (" + health.Throttle + ")"
		}
	}
	return sample, nil
}
