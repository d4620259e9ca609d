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

// count adds hardware counters to the launches of an op. If they cannot be read, that is no
// fault of the point, which keeps its sample and gets a note. Only a failing op is an error.
func (m *Meter) count(c *builtCase, launches []countedLaunch, sample *Sample) error {
	reader, ok := device.Capability[device.CounterReader](m.device)
	if !ok {
		m.noCounters = "only CUDA devices have them"
	}
	if c.hasGraphs { // the profiler's error would pass for one of the whole device
		sample.warn(true, "no hardware counters, since it launches a CUDA graph; count the same kernels outside one")
	} else if m.noCounters == "" && launches != nil {
		err := m.readCounters(reader, c, time.Duration(sample.Metrics[0].Value), launches)
		_, opFailed := errors.AsType[DriverError](err)
		switch {
		case opFailed:
			return fmt.Errorf("while its counters were read: %w", err)
		case errors.Is(err, errUnmatched), errors.Is(err, device.ErrTooManyKernels):
			sample.warn(true, "no hardware counters: %v", err)
		case err != nil:
			m.noCounters = err.Error()
		}
	}
	if m.noCounters != "" {
		sample.Notes = append(sample.Notes, "no hardware counters, so the diagnosis rests on timings: "+m.noCounters)
	}
	return nil
}

func (m *Meter) readCounters(reader device.CounterReader, c *builtCase, opTime time.Duration, launches []countedLaunch) (err error) {
	ops := 1
	if opTime <= maxDoubledTime {
		ops = 2
	}
	// The kernels of a reset and of an eviction are counted too, in the order in which oneOp runs them.
	eviction, err := m.eviction(c)
	if err != nil {
		return err
	}
	helper := func(step *workload.Step) countedLaunch {
		return countedLaunch{step, device.KernelCounters{Values: counter.Readings{}}}
	}
	var before, after []countedLaunch
	for i := range c.Reset {
		if c.Reset[i].Kind != workload.Copy {
			after = append(after, helper(&c.Reset[i]))
		}
	}
	if m.arena.slots == 1 {
		before, after = after, nil
	}
	for _, item := range eviction {
		if _, isKernel := item.Command.(device.Launch); isKernel {
			before = append(before, helper(&workload.Step{Kind: workload.Launch}))
		}
	}
	all := slices.Concat(before, launches, after)
	session, err := reader.OpenCounters(device.CounterRequest{
		Metrics: m.options.Counters.Metrics, SectorUse: opTime <= maxSectorUseTime, Kernels: ops * countKernels(all, maxExternalKernels),
	})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, session.Close()) }()

	// Opening the session has evicted the op's data from the cache. Until that fills it again,
	// an op writes back less than a timed one does.
	refill := min(int(2*m.Info.CacheBytes/max(c.Footprint(), 1)), int(sampleTime/max(opTime, 1)), maxBatchSteps)
	if err := m.runOps(c, max(c.batchOps(opTime), refill)); err != nil {
		return err
	}
	for done := false; !done; {
		done, err = m.countPass(c, session, ops)
		if err != nil {
			return err
		}
	}
	kernels, err := session.Read()
	if err != nil {
		return err
	}
	err = assign(all, kernels, ops)
	copy(launches, all[len(before):])
	return err
}

// countPass runs some ops as one pass of a session, and reports whether it was the last.
func (m *Meter) countPass(c *builtCase, session device.CounterSession, ops int) (done bool, err error) {
	// The arena must not be refilled within a pass, so use up a rotation that has too few slots left.
	left, err := m.room(c, ops)
	if err != nil {
		return false, err
	}
	if left < ops {
		if err := m.runOps(c, left); err != nil {
			return false, err
		}
		if err := m.fillArena(c); err != nil {
			return false, err
		}
	}
	var opErr error
	done, err = session.Pass(func() { opErr = m.runOps(c, ops) })
	return done, cmp.Or(opErr, err)
}

func (m *Meter) runOps(c *builtCase, ops int) error {
	for range ops {
		if _, err := m.oneOp(c, device.Untimed); err != nil {
			return err
		}
	}
	return nil
}

// countKernels returns how many kernels some steps launch, if each external step launches perExternal.
func countKernels(launches []countedLaunch, perExternal int) (count int) {
	for _, l := range launches {
		if l.step.Kind == workload.External {
			count += perExternal
		} else {
			count++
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
			merged := merge(kernels[:count])
			maps.Copy(l.Values, merged.Values)
			launches[i].Work = merged.Work
			if count > 1 {
				l.Values[counter.Kernels] = float64(count)
			}
			kernels = kernels[count:]
		}
		return nil
	}
	return errUnmatched
}
