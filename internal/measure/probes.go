package measure

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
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

// probe gathers the figures by which a diagnosis says what limits c, whose sample is
// taken. It runs more ops, and so comes after everything that is timed or verified.
func (m *Meter) probe(c *builtCase, sample *Sample) (counter.Readings, error) {
	nanos, values := sample.Metrics[0].Value, counter.Readings{}
	launches, err := m.probeSteps(c, nanos, values)
	if err != nil {
		return nil, err
	}
	if m.options.Counters != nil {
		if err := m.count(c, launches, sample); err != nil {
			return nil, err
		}
	}
	if err := m.addLines(c, launches, sample); err != nil {
		return nil, err
	}
	addKernels(values, launches)
	for _, launch := range launches {
		if launch.step.Kind != workload.Launch {
			continue
		}
		emptyNanos, err := m.timeBuiltin("nothing", launch.step.Shape)
		if err != nil {
			return nil, err
		}
		values[counter.LaunchShare] += 100 * emptyNanos / nanos
	}
	if _, copies := values[counter.CopyShare]; !copies {
		maps.Copy(values, m.roofline(c, sample).shares(launches))
	}
	return values, m.probeMemory(c, nanos, values)
}

// probeSteps returns the kernels of an op that takes nanos, each with its time and its use of the
// device's resources. It adds the share of the op's copies to values.
func (m *Meter) probeSteps(c *builtCase, nanos float64, values counter.Readings) (launches []countedLaunch, _ error) {
	stepNanos := []float64{nanos}
	if len(c.Steps) > 1 {
		timing, err := m.oneOp(c, device.PerStep)
		if err != nil {
			return nil, err
		}
		stepNanos = lists.Map(timing.Spans, func(s device.Span) float64 { return float64(max(s.End-s.Start, 1)) })
	}
	var total float64
	for _, took := range stepNanos {
		total += took
	}
	for i := range c.Steps {
		step, share := &c.Steps[i], 100*stepNanos[i]/total
		if step.Kind == workload.Copy {
			values[counter.CopyShare] += share
			continue
		}
		usage, err := m.usage(c, step)
		if err != nil {
			return nil, err
		}
		if len(c.Steps) > 1 {
			usage[counter.TimeShare] = share
		}
		launches = append(launches, countedLaunch{step, device.KernelCounters{Nanos: stepNanos[i], Values: usage}})
	}
	return launches, nil
}

// probeMemory adds to values how an op that takes nanos compares with the cache's size, with
// itself on a hot cache, and with the device's own copy.
func (m *Meter) probeMemory(c *builtCase, nanos float64, values counter.Readings) error {
	footprint := c.Footprint()
	if footprint == 0 || c.Has((*workload.Array).OnHost) {
		return nil
	}
	if m.Info.CacheBytes > 0 {
		values[counter.CacheShare] = 100 * float64(footprint) / float64(m.Info.CacheBytes)
	}
	if c.Cold && m.arena.slots > 1 && footprint <= m.Info.CacheBytes {
		speedup, err := m.hotSpeedup(c, time.Duration(nanos))
		if err != nil {
			return err
		}
		values[counter.HotSpeedup] = speedup
	}
	if c.Bytes == 0 {
		return nil
	}
	if m.copyRate == 0 {
		rate, err := m.copyBandwidth()
		if err != nil {
			return err
		}
		m.copyRate = rate
	}
	if m.copyRate > 0 {
		values[counter.CopyRate] = 100 * float64(c.Bytes) / nanos * 1e9 / m.copyRate
	}
	return nil
}

// oneOp runs an op on buffers, and with a cache, that are as a timed op finds them.
func (m *Meter) oneOp(c *builtCase, detail device.Detail) (device.Timing, error) {
	slot, err := m.nextSlot(c)
	if err != nil {
		return device.Timing{}, err
	}
	if m.arena.slots == 1 {
		if err := m.do(m.arena.reset(c, slot)...); err != nil {
			return device.Timing{}, err
		}
	}
	eviction, err := m.eviction(c)
	if err != nil {
		return device.Timing{}, err
	}
	op := m.arena.bind(c, c.Steps, slot)
	before := placeEviction(c, op, eviction)
	timing, err := m.run(device.Batch{Items: slices.Concat(before, op), Detail: detail})
	if err != nil {
		return device.Timing{}, err
	}
	if detail != device.Untimed {
		timing.Spans = timing.Spans[len(before):]
	}
	return timing, m.leaveSlot(c, slot)
}

func (c *builtCase) launchUsage(step *workload.Step) (device.Usage, error) {
	return c.kernels[step].Usage(step.Shape.Block[0]*step.Shape.Block[1]*step.Shape.Block[2], step.Shared())
}

// usage returns what is known of a step without running it.
func (m *Meter) usage(c *builtCase, step *workload.Step) (counter.Readings, error) {
	values := counter.Readings{}
	if step.Kind != workload.Launch {
		return values, nil
	}
	block, grid := step.Shape.Block[0]*step.Shape.Block[1]*step.Shape.Block[2], step.Shape.Grid
	usage, err := c.launchUsage(step)
	if err != nil {
		return nil, err
	}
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
	return values, nil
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
		merged.Work = append(merged.Work, run.Work...)
		for unit, value := range run.Values {
			if counter.Adds(unit) {
				merged.Values[unit] += value
			}
		}
	}
	return merged
}

// timeCommand returns how many nanoseconds a command takes.
func (m *Meter) timeCommand(command device.Command) (float64, error) {
	timing, err := m.run(device.Batch{Items: slices.Repeat([]device.QueueItem{{Command: command}}, minOps), Detail: device.Pooled})
	if err != nil {
		return 0, err
	}
	return trimmedMean(lists.Map(timing.Spans, func(s device.Span) opTime { return opTime{total: float64(s.End - s.Start)} })).total, nil
}

// timeBuiltin times a launch of one of the harness's own kernels.
func (m *Meter) timeBuiltin(name string, launch device.Launch) (_ float64, err error) {
	launch.Kernel, err = m.builtinKernel(name)
	if err != nil {
		return 0, err
	}
	return m.timeCommand(launch)
}

// hotSpeedup times a cold case on one slot. It compares the quickest ops, since whatever
// else runs only ever adds time.
func (m *Meter) hotSpeedup(c *builtCase, took time.Duration) (float64, error) {
	hot, err := m.quickestHot(c, took)
	if err != nil {
		return 0, err
	}
	gain := float64(c.quickest) / hot
	if gain <= recheckedGain {
		return gain, nil
	}
	if err := m.layOut(c); err != nil {
		return 0, err
	}
	cold, err := m.quickestOp(c, took)
	return min(gain, cold/hot), err
}

// quickestHot is [Meter.quickestOp] on the arena's first slot alone. The arena must be filled again after it.
func (m *Meter) quickestHot(c *builtCase, took time.Duration) (float64, error) {
	defer func(cold rotation) { m.arena.rotation, c.keepsCache = cold, false }(m.arena.rotation)
	m.arena.rotation, c.keepsCache = rotation{slots: 1, seeds: 1}, true
	m.arena.invalidate()
	if _, err := m.batch(c, 1, &timings{}); err != nil { // brings the slot into the cache
		return 0, err
	}
	return m.quickestOp(c, took)
}

// quickestOp runs a few batches of ops that take about so long, and returns the nanoseconds of the quickest op.
func (m *Meter) quickestOp(c *builtCase, took time.Duration) (float64, error) {
	var s timings
	for start := m.clock.Now(); len(s.batchMeans) < minBatches && (s.ops == nil || m.since(start) < slowTime); {
		if _, err := m.batch(c, c.batchOps(took), &s); err != nil {
			return 0, err
		}
	}
	return max(1, slices.Min(lists.Map(s.ops, func(op opTime) float64 { return op.total }))), nil
}

// copyBandwidth measures the device's own copy of more than its cache holds, in bytes per
// second. It returns 0 if there is no room for that.
func (m *Meter) copyBandwidth() (_ float64, err error) {
	half := roundUp(min(m.coldBytes(), m.Info.MaxAlloc/2)/2, 4096)
	available, err := m.device.Available()
	if err != nil || available < 4*half {
		return 0, err
	}
	both, err := m.alloc(2 * half)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, both.Buffer.Free()) }()
	dst, src := within(both, half, half), within(both, 0, half)
	if err := m.do(fill(src, firstPoison)...); err != nil {
		return 0, err
	}
	nanos, err := m.timeCommand(device.Copy{Dst: dst, Src: src})
	if err != nil {
		return 0, err
	}
	if !m.Info.GPU && !m.Info.RunsGo() && !m.Info.Checked { // a CPU runtime's own copy may use only one core
		const block, bytesPerThread = 64, 64
		byKernel, err := m.timeBuiltin("copy", device.Launch{
			Dims: 1, Grid: [3]int{int(half / (block * bytesPerThread)), 1, 1}, Block: [3]int{block, 1, 1}, Args: []device.Arg{dst, src},
		})
		if err != nil {
			return 0, err
		}
		nanos = min(nanos, byKernel)
	}
	if nanos == 0 {
		return 0, nil
	}
	return float64(2*half) / nanos * 1e9, nil
}
