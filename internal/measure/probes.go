package measure

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/measure/memory"
	"github.com/kernmeter/kernmeter/internal/profile"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// maxKernels is how many of an op's kernels get figures of their own: those that take longest.
const maxKernels = 8

// recheckedGain is the speed-up from a hot cache that is worth timing the cold case again for.
const recheckedGain = 1.2

// A countedLaunch is one run of a kernel in an op, with its figures.
type countedLaunch struct {
	step *workload.Step
	device.KernelCounters
}

// explain gathers the figures by which a diagnosis says what limits c, whose sample is
// taken. It runs more ops, and so comes after everything that is timed or verified.
func (m *Meter) explain(c *builtCase, sample *Sample) counter.Readings {
	nanos, values := sample.Metrics[0].Value, counter.Readings{}
	stepNanos := []float64{nanos}
	if len(c.Steps) > 1 {
		m.oneOp(c, func(items []device.QueueItem) {
			spans := m.Run(device.Batch{Items: items, Detail: device.PerStep}).Spans
			stepNanos = lists.Map(spans, func(s device.Span) float64 { return float64(max(s.End-s.Start, 1)) })
		})
	}
	var total float64
	for _, took := range stepNanos {
		total += took
	}
	var launches []countedLaunch
	var empty []device.QueueItem // kernels that do nothing, in the same shapes
	for i := range c.Steps {
		step := &c.Steps[i]
		if step.Kind == workload.Copy {
			values[counter.CopyShare] += 100 * stepNanos[i] / total
			continue
		}
		launch := countedLaunch{step, device.KernelCounters{Nanos: stepNanos[i], Values: m.usage(c, step)}}
		if len(c.Steps) > 1 {
			launch.Values[counter.TimeShare] = 100 * stepNanos[i] / total
		}
		if launches = append(launches, launch); step.Kind == workload.Launch {
			shape := step.Shape
			shape.Kernel = m.builtinKernel("nothing")
			empty = append(empty, device.QueueItem{Command: shape})
		}
	}
	if m.options.Counters != nil {
		m.count(c, launches, sample)
	}
	addKernels(values, launches)

	for _, item := range empty {
		values[counter.LaunchShare] += 100 * m.timeProbe(item) / nanos
	}
	if footprint := c.Footprint(); footprint > 0 && !c.Has((*workload.Array).OnHost) {
		if m.Info.CacheBytes > 0 {
			values[counter.CacheShare] = 100 * float64(footprint) / float64(m.Info.CacheBytes)
		}
		if c.Cold && m.Arena.Slots > 1 && footprint <= m.Info.CacheBytes {
			values[counter.HotSpeedup] = m.hotSpeedup(c, time.Duration(nanos))
		}
		if c.Bytes > 0 && m.copyBandwidth() > 0 {
			values[counter.CopyRate] = 100 * float64(c.Bytes) / nanos * 1e9 / m.copyRate
		}
	}
	return values
}

// oneOp has run launch an op on buffers that are as a timed op finds them.
func (m *Meter) oneOp(c *builtCase, run func([]device.QueueItem)) {
	m.Room(c.LoadedCase, 1)
	slot := m.Arena.Advance()
	if m.Arena.Slots == 1 {
		m.Do(m.Reset(c.LoadedCase, slot)...)
	}
	run(m.Bind(c.LoadedCase, c.Steps, slot))
	if m.Arena.Slots > 1 {
		m.Do(m.Reset(c.LoadedCase, slot)...)
	}
}

func (m *Meter) launchUsage(c *builtCase, step *workload.Step) device.Usage {
	usage, err := c.Kernels[step].Usage(step.Shape.Block[0]*step.Shape.Block[1]*step.Shape.Block[2], step.Shared())
	m.OK(err)
	return usage
}

// usage returns what is known of a step without running it.
func (m *Meter) usage(c *builtCase, step *workload.Step) counter.Readings {
	values := counter.Readings{}
	if step.Kind != workload.Launch {
		return values
	}
	block, grid := step.Shape.Block[0]*step.Shape.Block[1]*step.Shape.Block[2], step.Shape.Grid
	usage := m.launchUsage(c, step)
	for unit, value := range map[string]float64{
		counter.Block:     float64(block),
		counter.Blocks:    float64(grid[0]) * float64(grid[1]) * float64(grid[2]) / float64(max(m.Info.Units, 1)),
		counter.Registers: float64(usage.Registers), counter.Shared: float64(usage.Shared), counter.Local: float64(usage.Spilled),
		counter.MaxOccupancy: 100 * usage.Occupancy,
	} {
		if value >= 0 {
			values[unit] = value
		}
	}
	if usage.Occupancy >= 0 && m.Info.ThreadsPerUnit > 0 {
		values[counter.MaxBlocks] = math.Round(usage.Occupancy * float64(m.Info.ThreadsPerUnit) / float64(block))
	}
	return values
}

// addKernels adds each kernel's figures to an op's, under its name if there are several.
func addKernels(values counter.Readings, launches []countedLaunch) {
	byPrefix := map[string][]device.KernelCounters{}
	for _, l := range launches {
		prefix := counter.Prefix(cmp.Or(l.step.Label, l.step.Name()))
		byPrefix[prefix] = append(byPrefix[prefix], l.KernelCounters)
	}
	kernels := map[string]device.KernelCounters{}
	for prefix, runs := range byPrefix {
		kernels[prefix] = merge(runs)
	}
	longest := slices.SortedFunc(maps.Keys(kernels), func(a, b string) int { return cmp.Compare(kernels[b].Nanos, kernels[a].Nanos) })
	for _, prefix := range longest[:min(len(longest), maxKernels)] {
		for unit, value := range kernels[prefix].Values {
			if len(kernels) > 1 {
				unit = prefix + unit
			}
			values[unit] = value
		}
	}
}

// merge makes one of several launches. Counts add up, and all else is that of the longest.
func merge(runs []device.KernelCounters) device.KernelCounters {
	longest := slices.MaxFunc(runs, func(a, b device.KernelCounters) int { return cmp.Compare(a.Nanos, b.Nanos) })
	merged := device.KernelCounters{Values: maps.Clone(longest.Values)}
	maps.DeleteFunc(merged.Values, func(unit string, _ float64) bool { return counter.Adds(unit) })
	for _, run := range runs {
		merged.Nanos += run.Nanos
		for unit, value := range run.Values {
			if counter.Adds(unit) {
				merged.Values[unit] += value
			}
		}
	}
	return merged
}

func (m *Meter) timeProbe(item device.QueueItem) float64 {
	timing := m.Run(device.Batch{Items: slices.Repeat([]device.QueueItem{item}, minOps), Detail: device.Pooled})
	return trimmedMean(lists.Map(timing.Spans, func(s device.Span) opTime { return opTime{total: float64(s.End - s.Start)} })).total
}

// hotSpeedup times a cold case on one slot. It compares the quickest ops, since whatever
// else runs only ever adds time.
func (m *Meter) hotSpeedup(c *builtCase, took time.Duration) float64 {
	quickest := func() float64 {
		var s timings
		for start := time.Now(); len(s.batchMeans) < minBatches && (s.ops == nil || time.Since(start) < slowTime); {
			m.batch(c, m.batchOps(c, took), &s)
		}
		return max(1, slices.Min(lists.Map(s.ops, func(op opTime) float64 { return op.total })))
	}
	cold := m.Arena.Rotation
	m.Arena.Rotation = memory.Rotation{Slots: 1, Seeds: 1}
	m.batch(c, 1, &timings{})
	hot := quickest()
	m.Arena.Rotation = cold
	gain := float64(c.quickest) / hot
	if m.Arena.Invalidate(); gain > recheckedGain {
		m.LayOut(c.LoadedCase)
		gain = min(gain, quickest()/hot)
	}
	return gain
}

// copyBandwidth is that of the device's own copy, of more than its cache holds. It is 0
// while there is no room for that.
func (m *Meter) copyBandwidth() float64 {
	if m.copyRate > 0 || m.Err != nil {
		return m.copyRate
	}
	half := memory.RoundUp(min(m.ColdBytes(), m.Info.MaxAlloc/2)/2, 4096)
	if free, err := m.Device.Available(); err != nil || free < 4*half {
		return 0
	}
	both := m.Alloc(2 * half)
	m.Do(memory.Fill(memory.Within(both, 0, half), memory.FirstPoison)...)
	dst, src := memory.Within(both, half, half), memory.Within(both, 0, half)
	nanos := m.timeProbe(memory.CopyItem(dst, src))
	if !m.Info.GPU && !m.Info.RunsGo() && !m.Info.Checked {
		const block, bytesPerThread = 64, 64
		nanos = min(nanos, m.timeProbe(device.QueueItem{Command: device.Launch{
			Kernel: m.builtinKernel("copy"), Dims: 1, Grid: [3]int{int(half / (block * bytesPerThread)), 1, 1}, Block: [3]int{block, 1, 1},
			Args: []device.Arg{dst, src},
		}}))
	}
	if both.Buffer != nil && m.OK(both.Buffer.Free()) && nanos > 0 {
		m.copyRate = float64(2*half) / nanos * 1e9
	}
	return m.copyRate
}

// profile ends the point's profile.
func (m *Meter) profile(c *builtCase) *profile.Timeline {
	t := m.Tracer
	m.Tracer = nil // the probes that follow are no part of the point
	point := &profile.Timeline{
		Host: t.Phases, Ops: t.TimedOps, Device: slices.Concat(t.SetUp["upload"], t.SetUp["download"], t.Timed),
		Bytes: c.Bytes, Cold: c.Cold,
	}
	for i := range c.Steps {
		if l := &c.Steps[i]; l.Kind == workload.Launch {
			point.Kernels = append(point.Kernels, profile.KernelUsage{
				Name: l.Source.Kernel, Options: l.Source.Options, Block: l.Shape.Block[:l.Shape.Dims], Usage: m.launchUsage(c, l),
			})
		}
	}
	return point
}
