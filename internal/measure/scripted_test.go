package measure

import (
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/host"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A scriptedDevice runs Go kernels on the host, but its time is a script's: a kernel takes what
// it passes to spend. It is the meter's clock too, so no test on it depends on the machine's load.
type scriptedDevice struct {
	device.Device
	now    time.Time
	slept  time.Duration
	spent  time.Duration // by the command that is running
	serial bool          // the batch that is running asks for CUPTI's serial method
	// batches counts the timed batches of the warm-up and the sample that have begun.
	batches int
	// onSleep, if set, hears of the time in which the device is left idle.
	onSleep func(time.Duration)
	// onCommand, if set, hears of each command before it runs.
	onCommand func(device.Command)
	// load, if set, makes a new copy of a kernel that is not written in Go.
	load func() device.HostFunc
	// hasGraphs makes every launch a CUDA graph.
	hasGraphs bool
}

// batchOverhead is the host's time to start a batch and wait for it.
const batchOverhead = 20 * time.Microsecond

func newScriptedMeter(t *testing.T, monitor device.Monitor, options Options) (*Meter, *scriptedDevice) {
	t.Helper()
	d := &scriptedDevice{Device: host.Open(), now: time.Unix(1e9, 0)}
	m := New(d, monitor, options)
	m.clock, m.lastEnd, m.Info.CacheBytes = d, d.now, 16<<10
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m, d
}

func (d *scriptedDevice) spend(took time.Duration) { d.spent += took }

func (d *scriptedDevice) Now() time.Time { return d.now }

func (d *scriptedDevice) Sleep(idle time.Duration) {
	d.now, d.slept = d.now.Add(idle), d.slept+idle
	if d.onSleep != nil {
		d.onSleep(idle)
	}
}

func (d *scriptedDevice) Compile(source device.Source, target device.Target) (device.Binary, error) {
	if source.Language != device.Go {
		source.Language, source.Func = device.Go, d.load()
	}
	return d.Device.Compile(source, target)
}

func (d *scriptedDevice) Run(batch device.Batch) (timing device.Timing, _ error) {
	d.now, d.serial = d.now.Add(batchOverhead), batch.Serial
	if batch.Detail == device.Pooled {
		d.batches++
	}
	for _, item := range batch.Items {
		d.spent = 0
		if d.onCommand != nil {
			d.onCommand(item.Command)
		}
		if _, err := d.Device.Run(device.Batch{Items: []device.QueueItem{item}}); err != nil {
			return device.Timing{}, err
		}
		start := d.now
		d.now = d.now.Add(d.spent)
		timing.HasGraphs = d.hasGraphs
		timing.Spans = append(timing.Spans, device.Span{Start: start.UnixNano(), End: d.now.UnixNano()})
	}
	return timing, nil
}

// goLaunch is one block of a Go kernel, which is given the bytes of its arrays.
func goLaunch(kernel func(args [][]byte), arrays ...*workload.Array) workload.Step {
	step := workload.Step{
		Kind: workload.Launch, Kernel: "k", Grid: []int{1}, Block: []int{1},
		Go: func(*workload.Step) (device.HostFunc, error) { return hostFunc(kernel), nil },
	}
	for _, a := range arrays {
		step.Args = append(step.Args, workload.Argument{View: a.Slice(0, a.Len)})
	}
	return step
}

func hostFunc(kernel func(args [][]byte)) device.HostFunc {
	return func(_, _ [3]int, args [][]byte) func(int, int) { return func(int, int) { kernel(args) } }
}

// sampleOf measures a kernel without arrays, whose every launch takes what script returns.
func sampleOf(t *testing.T, m *Meter, method Method, script func() time.Duration) Sample {
	t.Helper()
	d := m.device.(*scriptedDevice)
	d.batches = 0
	step := goLaunch(func([][]byte) { d.spend(script()) })
	c, err := workload.Env{Device: m.Info, Unverified: true}.Resolve(workload.Case{Steps: []workload.Step{step}})
	if err != nil {
		t.Fatal(err)
	}
	sample, err := m.Measure(c, method)
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

// timeOf returns a sample's time for one op.
func timeOf(s Sample) time.Duration { return time.Duration(s.Value(workload.TimeUnit) + 0.5) }

// A monitorFunc is a function as a [device.Monitor].
type monitorFunc func() device.Health

func (f monitorFunc) Health() (device.Health, error) { return f(), nil }
func (monitorFunc) Close() error                     { return nil }
