package measure

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// maxExternalKernels is how many kernels another library may launch in one step.
	maxExternalKernels = 32
	// maxSectorUseTime is the longest op that may run with code added to every access.
	maxSectorUseTime = 200 * time.Millisecond
	// Starting a pass leaves the cache with dirty lines of the profiler's, which the next op
	// writes back. So a pass runs two ops and keeps the second, unless one takes this long.
	maxDoubledTime = 10 * time.Millisecond
)

var errUnmatched = errors.New("the kernels that ran could not be matched with the op's steps")

// count adds hardware counters to the launches of an op. What keeps it from that is no
// fault of the point, which keeps its sample.
func (m *Meter) count(c *builtCase, launches []countedLaunch, sample *Sample) {
	reader, ok := device.Capability[device.CounterReader](m.Device)
	if !ok {
		m.noCounters = "only CUDA devices have them"
	}
	if m.noCounters == "" && launches != nil && m.Err == nil {
		opTime := time.Duration(sample.Metrics[0].Value)
		switch err := m.readCounters(reader, c, opTime, launches); {
		case m.Err != nil:
			m.Err = fmt.Errorf("while its counters were read: %w", m.Err)
		case errors.Is(err, errUnmatched), errors.Is(err, device.ErrTooManyKernels):
			sample.warn(true, "no hardware counters: %v", err)
		case err != nil:
			m.noCounters = err.Error()
		}
	}
	if m.noCounters != "" {
		sample.Notes = append(sample.Notes, "no hardware counters, so the diagnosis rests on timings: "+m.noCounters)
	}
}

func (m *Meter) readCounters(reader device.CounterReader, c *builtCase, opTime time.Duration, launches []countedLaunch) (err error) {
	ops := 1
	if opTime <= maxDoubledTime {
		ops = 2
	}
	// The kernels of a reset are counted too, in the order in which oneOp runs them.
	var resets []countedLaunch
	for i := range c.Reset {
		if c.Reset[i].Kind != workload.Copy {
			resets = append(resets, countedLaunch{&c.Reset[i], device.KernelCounters{Values: counter.Readings{}}})
		}
	}
	if m.Arena.Slots == 1 {
		launches = slices.Concat(resets, launches)
	} else {
		launches = slices.Concat(launches, resets)
	}
	session, err := reader.OpenCounters(device.CounterRequest{
		Metrics: m.options.Counters.Metrics, SectorUse: opTime <= maxSectorUseTime, Kernels: ops * countKernels(launches, maxExternalKernels),
	})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, session.Close()) }()

	runOps := func(n int) {
		for range n {
			m.oneOp(c, func(items []device.QueueItem) { m.Run(device.Batch{Items: items}) })
		}
	}
	// Opening the session has used the cache. Until the op's own data fills it again, less is written back.
	refill := min(int(2*m.Info.CacheBytes/max(c.Footprint(), 1)), int(sampleTime/max(opTime, 1)), maxBatchSteps)
	runOps(max(m.batchOps(c, opTime), refill))
	for done := false; !done && err == nil && m.Err == nil; {
		if m.Room(c.LoadedCase, ops) < ops { // a refill must not come within a pass
			runOps(1)
			m.Room(c.LoadedCase, ops)
		}
		done, err = session.Pass(func() { runOps(ops) })
	}
	if err != nil || m.Err != nil {
		return err
	}
	kernels, err := session.Read()
	if err != nil {
		return err
	}
	return assign(launches, kernels, ops)
}

// countKernels returns how many kernels some steps launch, given that of another library's.
func countKernels(launches []countedLaunch, perExternal int) (count int) {
	for _, l := range launches {
		if count++; l.step.Kind == workload.External {
			count += perExternal - 1
		}
	}
	return count
}

// assign gives an op's launches the counters of the last of several ops. Another library's
// step may be any number of kernels, but the same number each time.
func assign(launches []countedLaunch, kernels []device.KernelCounters, ops int) error {
	for perExternal := 1; perExternal <= maxExternalKernels; perExternal++ {
		if ops*countKernels(launches, perExternal) != len(kernels) {
			continue
		}
		kernels = kernels[len(kernels)-len(kernels)/ops:]
		for i, l := range launches {
			count := countKernels(launches[i:i+1], perExternal)
			maps.Copy(l.Values, merge(kernels[:count]).Values)
			kernels = kernels[count:]
		}
		return nil
	}
	return errUnmatched
}
