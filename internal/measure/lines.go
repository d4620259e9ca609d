package measure

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/hotspot"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// minLineSamples keep a share's standard error under 2.5 points.
const minLineSamples = 400

// lineSampler returns the device's, if the next points are to have their lines sampled.
func (m *Meter) lineSampler() (device.LineSampler, bool) {
	if !m.WithLines || m.noLines || m.options.VerifyOnly || m.options.Counters == nil {
		return nil, false
	}
	return device.Capability[device.LineSampler](m.device)
}

// prefetchWithLines has the build that is sampled compiled beside the one that is timed.
func (m *Meter) prefetchWithLines(source device.Source) {
	if sampler, ok := m.lineSampler(); ok && m.options.Pool != nil {
		if withLines := sampler.WithLines(source); m.kernels[withLines.Key()] == nil {
			m.options.Pool.Prefetch(withLines)
		}
	}
}

// addLines gives a sample the source lines that cost most. It samples a second build, so that
// line information is never in the code that is timed. Only a failing op is an error.
func (m *Meter) addLines(c *builtCase, launches []countedLaunch, sample *Sample) error {
	sampler, ok := m.lineSampler()
	if !ok || launches == nil {
		return nil
	}
	op := &sampledOp{meter: m, builtCase: *c, binaries: map[*workload.Step]device.Binary{}}
	op.kernels = maps.Clone(c.kernels)
	request := device.LineRequest{OpTime: time.Duration(sample.Metrics[0].Value), Load: op.load, Run: op.run}
	request.Warn = func(text string) { sample.warn(true, "%s", text) }
	eviction, err := m.eviction(c)
	if err != nil {
		return err
	}
	if eviction != nil && m.Info.PeakBandwidth > 0 {
		request.BetweenOps = time.Duration(float64(m.evictor.Size) / m.Info.PeakBandwidth * 1e9)
	}
	var steps []hotspot.Step
	for _, launch := range launches {
		step := hotspot.Step{Nanos: launch.Nanos}
		if launch.step.Kind == workload.Launch {
			source := launch.step.Source
			built := m.built(sampler.WithLines(source))
			if built.err != nil {
				sample.warn(true, "no source lines, since the build with line information failed: %v", built.err)
				return nil //nolint:nilerr // the point keeps its sample
			}
			sample.warn(!sampler.SameCode(built.binary, m.built(source).binary), "line information changes the machine code, so the lines are of code that differs from what was timed")
			op.binaries[launch.step] = built.binary
			step.Entry, step.Source = built.binary.Entry, source
			if len(launches) > 1 { // as its counters are named
				step.Name = strings.TrimSuffix(counter.Prefix(cmp.Or(launch.step.Label, launch.step.Name())), ":")
			}
		}
		steps, request.AtomicLoad = append(steps, step), max(request.AtomicLoad, atomicLoad(launch.Values))
	}

	samples, err := sampler.SampleLines(request)
	if op.err != nil {
		return fmt.Errorf("while its source lines were sampled: %w", op.err)
	}
	if errors.Is(err, device.ErrOpNotSampled) {
		sample.warn(true, "no source lines: %v", err)
		return nil
	}
	if err != nil {
		m.noLines = true
		if m.noCounters == "" { // or else that note has told the cause
			sample.Notes = append(sample.Notes, "no source lines: "+err.Error())
		}
		return nil
	}
	switch profile := hotspot.Profile(steps, m.withoutHelpers(samples, steps)); {
	case profile.Samples < minLineSamples:
		sample.warn(true, "no source lines: its kernels are too brief to be sampled, have no line information, or are in a CUDA graph")
	case profile.Ranked() == nil:
		sample.warn(true, "no source lines: its kernels have no line information, which nvcc adds with -lineinfo")
	default:
		sample.Lines = &profile
		if sample.Profile != nil {
			sample.Profile.Lines = sample.Lines
		}
	}
	return nil
}

// withoutHelpers leaves out the kernels that ran only to reset buffers or to empty the cache.
func (m *Meter) withoutHelpers(samples []device.LineSamples, steps []hotspot.Step) []device.LineSamples {
	helpers := map[string]bool{}
	for _, built := range m.kernels {
		helpers[built.binary.Entry] = !slices.ContainsFunc(steps, func(step hotspot.Step) bool { return step.Entry == built.binary.Entry })
	}
	return lists.Where(samples, func(s device.LineSamples) bool { return !helpers[s.Function] })
}

// atomicLoad returns how busy the busiest atomic unit is, where that stands out from the rest of L2.
func atomicLoad(values counter.Readings) float64 {
	if values[counter.AtomicBusy] < 2*values[counter.L2Busy] {
		return 0
	}
	return values[counter.AtomicBusy] / 100
}

// A sampledOp is a case with the kernels that have line information.
type sampledOp struct {
	builtCase
	meter    *Meter
	binaries map[*workload.Step]device.Binary
	err      error
}

func (op *sampledOp) load() bool {
	if op.err != nil {
		return false
	}
	m := op.meter
	for step, binary := range op.binaries {
		key := step.Source.Key()
		if m.sampled[key] == nil {
			if m.sampled[key], op.err = m.device.Load(binary); op.err != nil {
				return false
			}
		}
		op.kernels[step] = m.sampled[key]
	}
	return true
}

// run runs the op untimed, on buffers that are as a timed op finds them.
func (op *sampledOp) run() bool {
	if op.err == nil {
		_, op.err = op.meter.oneOp(&op.builtCase, device.Untimed)
	}
	return op.err == nil
}

// Sampled returns how many kernels have been loaded for sampling. They stay until the device is closed.
func (m *Meter) Sampled() int { return len(m.sampled) }
