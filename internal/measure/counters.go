package measure

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

const (
	// maxExternalKernels is how many kernels another library may launch in one step.
	maxExternalKernels = 32
	// maxSectorUseTime is the longest op that may run with code added to every access.
	maxSectorUseTime = 200 * time.Millisecond
)

var errUnmatched = errors.New("the kernels that ran could not be matched with the op's steps")

// count adds hardware counters to the launches of an op. What keeps it from that is no
// fault of the point, which keeps its sample.
func (m *Meter) count(c *builtCase, launches []countedLaunch, sample *Sample) {
	reader, ok := device.Capability[device.CounterReader](m.device)
	if !ok {
		m.noCounters = "only CUDA devices have them"
	}
	if m.noCounters == "" && launches != nil && m.err == nil {
		opTime := time.Duration(sample.Metrics[0].Value)
		err := m.readCounters(reader, c, opTime, launches)
		if m.err != nil {
			m.err = fmt.Errorf("while its counters were read: %w", m.err)
		} else if errors.Is(err, errUnmatched) || errors.Is(err, device.ErrTooManyKernels) {
			sample.Warnings = append(sample.Warnings, "no hardware counters: "+err.Error())
		} else if err != nil {
			m.noCounters = err.Error()
		}
	}
	if m.noCounters != "" {
		sample.Notes = append(sample.Notes, "no hardware counters, so the diagnosis rests on timings: "+m.noCounters)
	}
}

func (m *Meter) readCounters(reader device.CounterReader, c *builtCase, opTime time.Duration, launches []countedLaunch) (err error) {
	externals := 0
	for _, l := range launches {
		if l.step.Kind == workload.External {
			externals++
		}
	}
	own := len(launches) - externals
	session, err := reader.OpenCounters(device.CounterRequest{
		Metrics: m.options.Counters.Metrics, SectorUse: opTime <= maxSectorUseTime, Kernels: own + externals*maxExternalKernels,
	})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, session.Close()) }()

	launch := func(items []device.QueueItem) { m.run(device.Batch{Items: items}) }
	for range m.batchOps(c, opTime) { // opening the session has used the cache
		m.oneOp(c, launch)
	}
	for done := false; !done && err == nil && m.err == nil; {
		m.oneOp(c, func(items []device.QueueItem) { done, err = session.Pass(func() { launch(items) }) })
	}
	if err != nil || m.err != nil {
		return err
	}
	kernels, err := session.Read()
	if err != nil {
		return err
	}
	// Another library's step may be any number of kernels, but the same number each time.
	perExternal := max((len(kernels)-own)/max(externals, 1), 1)
	if len(kernels) != own+externals*perExternal {
		return errUnmatched
	}
	for _, l := range launches {
		count := 1
		if l.step.Kind == workload.External {
			count = perExternal
		}
		maps.Copy(l.Values, merge(kernels[:count]).Values)
		kernels = kernels[count:]
	}
	return nil
}
