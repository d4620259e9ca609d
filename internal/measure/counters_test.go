package measure

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/host"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// A countingDevice is the host with counters, which only a card has. The first launch of
// a pass counts one instruction, the second two, and so on.
type countingDevice struct {
	device.Device
	arrayBytes int // of the cases that are measured on it
	hasGraphs  bool
	ownBytes   int64 // that they read besides
	refusal    error
	extra      int // kernels that a pass reports beyond those that ran

	opened, passes int
	open, counting bool
	launches       int
	timedWhileOpen bool
	// Of each launch in a pass: its buffer, and the first byte in it.
	buffers []*byte
	found   []byte
}

const fakePasses = 3

func (d *countingDevice) Info() device.Info {
	info := d.Device.Info()
	info.CacheBytes = 64 << 10 // which keeps a cold arena small
	return info
}

func (d *countingDevice) Run(batch device.Batch) (device.Timing, error) {
	d.timedWhileOpen = d.timedWhileOpen || d.open && batch.Detail != device.Untimed
	for _, item := range batch.Items {
		if _, isKernel := item.Command.(device.Launch); isKernel && d.counting {
			d.launches++
		}
	}
	timing, err := d.Device.Run(batch)
	timing.HasGraphs = d.hasGraphs
	return timing, err
}

func (d *countingDevice) OpenCounters(device.CounterRequest) (device.CounterSession, error) {
	if d.opened++; d.refusal != nil {
		return nil, d.refusal
	}
	d.open, d.passes = true, 0
	return fakeSession{d}, nil
}

type fakeSession struct{ *countingDevice }

func (s fakeSession) Pass(run func()) (bool, error) {
	before := s.launches
	s.counting, s.launches = true, 0
	run()
	if s.passes > 0 && s.launches != before {
		return false, errors.New("the passes differ")
	}
	s.counting = false
	s.passes++
	return s.passes == fakePasses, nil
}

func (s fakeSession) Read() (kernels []device.KernelCounters, _ error) {
	for i := range s.launches + s.extra {
		n := float64(i + 1)
		kernels = append(kernels, device.KernelCounters{Values: map[string]float64{counter.Instructions: n, counter.Conflicts: 0}})
	}
	return kernels, nil
}

func (s fakeSession) Close() error {
	s.open = false
	return nil
}

// measureIncrements measures an op whose kernels each add 1 to the first byte of a buffer.
// One named reset is no part of the op, and comes before it.
func measureIncrements(t *testing.T, m *Meter, d *countingDevice, cold bool, kernels ...string) Sample {
	t.Helper()
	want := make([]byte, d.arrayBytes)
	want[0] = byte(len(kernels))
	array := &workload.Array{
		Name: "x", Element: dtype.Uint32, Len: len(want) / 4, Role: workload.InPlace,
		Initial: workload.Data{Bytes: make([]byte, len(want))}, Want: workload.Data{Bytes: want},
	}
	increment := func(_, _ [3]int, args [][]byte) func(int, int) {
		return func(int, int) {
			if d.counting {
				d.buffers, d.found = append(d.buffers, &args[0][0]), append(d.found, args[0][0])
			}
			args[0][0]++
		}
	}
	c := workload.Case{OwnBytes: d.ownBytes}
	for _, name := range kernels {
		steps := &c.Steps
		if name == "reset" {
			steps = &c.Reset
		}
		*steps = append(*steps, workload.Step{
			Kind: workload.Launch, Kernel: name, Grid: []int{1}, Block: []int{1}, Args: []workload.Argument{{View: array.Slice(0, array.Len)}},
			Go: func(*workload.Step) (device.HostFunc, error) { return increment, nil },
		})
	}
	c, err := workload.Env{Device: d.Info(), Cold: cold}.Resolve(c)
	if err != nil {
		t.Fatal(err)
	}
	sample, err := m.Measure(c, "")
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

func newCountingMeter(t *testing.T, monitor device.Monitor, options Options) (*Meter, *countingDevice) {
	t.Helper()
	d := &countingDevice{Device: host.Open(), arrayBytes: 16 << 10}
	m := New(d, monitor, options)
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m, d
}

func TestPassesFindTheBuffersAsATimedOpDoes(t *testing.T) {
	for cold, wantBuffers := range map[bool]int{false: 1, true: 2 * fakePasses} {
		m, d := newCountingMeter(t, nil, Options{Ops: 3, Counters: &CounterOptions{}})
		for range 2 { // the second point finds the arena as the first one's probes left it
			d.buffers, d.found = nil, nil
			sample := measureIncrements(t, m, d, cold, "k")
			if conflicts, ok := sample.Counters[counter.Conflicts]; !ok || conflicts != 0 || sample.Counters[counter.Instructions] != 2 {
				t.Errorf("cold=%t: the counters are %v", cold, sample.Counters)
			}
			if _, ok := sample.Counters[counter.HotSpeedup]; ok != cold {
				t.Errorf("cold=%t: timed hot too: %t", cold, ok)
			}
			if !slices.Equal(d.found, make([]byte, 2*fakePasses)) || len(slices.Compact(d.buffers)) != wantBuffers {
				t.Errorf("cold=%t: the passes found %v in the buffers %v", cold, d.found, d.buffers)
			}
		}
		if d.open || d.timedWhileOpen {
			t.Errorf("cold=%t: left open: %t; timed meanwhile: %t", cold, d.open, d.timedWhileOpen)
		}
	}
}

func TestEachKernelOfASequenceIsCounted(t *testing.T) {
	m, d := newCountingMeter(t, nil, Options{Ops: 3, Counters: &CounterOptions{}})
	got := measureIncrements(t, m, d, false, "scan<int, 4>", "add", "scan<int, 4>").Counters
	if got["scan_int_4:inst/op"] != 4+6 || got["add:inst/op"] != 5 {
		t.Errorf("the counters are %v", got)
	}
	if total := got["scan_int_4:%time"] + got["add:%time"]; total < 99.9 || total > 100.1 {
		t.Errorf("the kernels take %v%% of the op", total)
	}
	d.extra = 1
	sample := measureIncrements(t, m, d, false, "k")
	if _, ok := sample.Counters[counter.Instructions]; ok || !strings.Contains(strings.Join(sample.Warnings, ""), "could not be matched") {
		t.Errorf("with a stray kernel the counters are %v, and the warnings %q", sample.Counters, sample.Warnings)
	}
}

func TestResetsAreNotCounted(t *testing.T) {
	// A pass is reset, op, reset, op when hot, and op, reset, op, reset when cold.
	for cold, want := range map[bool]float64{false: 4, true: 3} {
		for _, bytes := range []int{16 << 10, 4} { // the second is so small that a rotation ends in a refill
			m, d := newCountingMeter(t, nil, Options{Ops: 3, Counters: &CounterOptions{}})
			d.arrayBytes, m.Info.CacheBytes = bytes, 1<<10
			sample := measureIncrements(t, m, d, cold, "reset", "k")
			if sample.Counters[counter.Instructions] != want {
				t.Errorf("cold=%t, %d bytes: got %+v", cold, bytes, sample)
			}
		}
	}
}

func TestDataThatCannotRotateIsEvictedBeforeEachCountedOp(t *testing.T) {
	m, d := newCountingMeter(t, nil, Options{Ops: 3, Counters: &CounterOptions{}})
	d.ownBytes = int64(d.arrayBytes)
	got := measureIncrements(t, m, d, true, "a", "b").Counters
	const perOp = evictionParts + 2
	if got["a:inst/op"] != 2*perOp-1 || got["b:inst/op"] != 2*perOp {
		t.Errorf("the counters are %v", got)
	}
}

func TestAGraphCostsOnlyItsOwnPointTheCounters(t *testing.T) {
	m, d := newCountingMeter(t, nil, Options{Ops: 3, Counters: &CounterOptions{}})
	for _, d.hasGraphs = range []bool{true, false} {
		sample := measureIncrements(t, m, d, false, "k")
		_, counted := sample.Counters[counter.Instructions]
		if warned := strings.Contains(strings.Join(sample.Warnings, ""), "CUDA graph"); counted == d.hasGraphs || warned != d.hasGraphs {
			t.Errorf("with a graph %t: the counters are %v, and the warnings %q", d.hasGraphs, sample.Counters, sample.Warnings)
		}
	}
}

func TestAnotherLibrarysKernelsAreMerged(t *testing.T) {
	var launches []countedLaunch
	for _, kind := range []workload.StepKind{workload.External, workload.Launch} {
		launches = append(launches, countedLaunch{&workload.Step{Kind: kind}, device.KernelCounters{Values: counter.Readings{}}})
	}
	var kernels []device.KernelCounters
	for _, n := range []float64{10, 90, 20, 5} {
		kernels = append(kernels, device.KernelCounters{Nanos: n, Values: counter.Readings{counter.Instructions: n, counter.DRAMBusy: n}})
	}
	err := assign(launches, kernels, 1)
	if got := launches[0].Values; err != nil || got[counter.Instructions] != 120 || got[counter.DRAMBusy] != 90 || launches[1].Values[counter.DRAMBusy] != 5 {
		t.Errorf("got %v, %v", launches, err)
	}
}

func TestTimingsGoOnWithoutCounters(t *testing.T) {
	m, d := newCountingMeter(t, nil, Options{Ops: 3, Counters: &CounterOptions{}})
	d.refusal = errors.New("run as root")
	for range 2 {
		sample := measureIncrements(t, m, d, false, "k")
		if len(sample.Notes) != 1 || !strings.HasSuffix(sample.Notes[0], ": run as root") || sample.Ops != 3 || sample.Counters[counter.Block] != 1 {
			t.Errorf("got %+v", sample)
		}
	}
	if d.opened != 1 {
		t.Errorf("it asked %d times", d.opened)
	}
}

// A cappedCard is always at its power cap, with an energy counter that moves.
type cappedCard struct{ readings float64 }

func (*cappedCard) Health() (device.Health, error) {
	return device.Health{CoreMHz: 1500, Throttle: "power cap"}, nil
}
func (*cappedCard) Close() error { return nil }
func (c *cappedCard) Energy() (float64, error) {
	c.readings++
	return c.readings, nil
}

func TestSustainedThrottlingIsAFinding(t *testing.T) {
	m, d := newCountingMeter(t, &cappedCard{}, Options{Sustain: 20 * time.Millisecond})
	sample := measureIncrements(t, m, d, false, "k")
	figures := map[string]float64{}
	for _, metric := range sample.Metrics {
		figures[metric.Unit] = metric.Value
	}
	// The ops' joules are the watts of the whole sample.
	if seconds := figures["J/op"] * float64(sample.Ops) / figures["W"]; !(seconds >= sustainedTime.Seconds()) || figures["core-MHz"] != 1500 {
		t.Errorf("the figures %v are of %v s", figures, seconds)
	}
	if warnings := strings.Join(sample.Warnings, "\n"); !strings.Contains(warnings, "the clock is held down (power cap)") || strings.Contains(warnings, "throttled") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestWattsComeFromWholeSteps(t *testing.T) {
	// 700 W, by a counter that steps every 100 ms, read from just before one step to just after another.
	var readings []cardReading
	for ms := 95; ms <= 505; ms += 5 {
		r := cardReading{at: time.UnixMilli(int64(ms)), joules: 1e6 + 70*float64(ms/100), Health: device.Health{CoreMHz: 1400}}
		if ms > 300 {
			r.CoreMHz, r.Throttle = 1600, "power cap"
		}
		readings = append(readings, r)
	}
	if s := summarize(readings); s.watts != 700 || s.Health.CoreMHz != 1499 || s.Health.Throttle != "power cap" {
		t.Errorf("got %+v", s)
	}
	if s := summarize(readings[:10]); s.watts != 0 {
		t.Errorf("one step gave %v W", s.watts)
	}
}
