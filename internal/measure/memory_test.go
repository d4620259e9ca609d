package measure

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/host"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// A tallyDevice is the host, and adds up what is allocated on it.
type tallyDevice struct {
	device.Device
	device.Sharer
	allocated int64
}

func (d *tallyDevice) Alloc(size int64) (device.Buffer, error) {
	d.allocated += size
	return d.Device.Alloc(size)
}

func (*tallyDevice) AllocPinned(size int64) (device.HostBuffer, error) {
	return new(device.Pageable(raw.Make(size))), nil
}

func newTallyMeter(t *testing.T) (*Meter, *tallyDevice) {
	t.Helper()
	d := &tallyDevice{Device: host.Open()}
	d.Sharer, _ = d.Device.(device.Sharer)
	m := New(d, nil, Options{Ops: 3})
	m.Info.CacheBytes = 64 << 10
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m, d
}

// measureCopy measures a kernel that copies so many bytes, and then calls spoil.
func measureCopy(t *testing.T, m *Meter, size int, cold bool, spoil func(in, out []byte)) error {
	t.Helper()
	data := workload.Data{Bytes: workload.Random(dtype.Uint8, size, 1)}
	in := &workload.Array{Name: "in", Element: dtype.Uint8, Len: size, Role: workload.Input, Initial: data}
	out := &workload.Array{Name: "out", Element: dtype.Uint8, Len: size, Role: workload.Output, Want: data}
	step := goLaunch(func(args [][]byte) {
		copy(args[1], args[0])
		spoil(args[0], args[1])
	}, in, out)
	c, err := workload.Env{Device: m.Info, Cold: cold}.Resolve(workload.Case{Steps: []workload.Step{step}})
	if err != nil {
		t.Fatal(err)
	}
	_, err = m.Measure(c, "")
	return err
}

func TestACPUHoldsLargeArraysOnce(t *testing.T) {
	const size = 8 << 20
	m, d := newTallyMeter(t)
	for _, size := range []int{size, 1024, size} {
		if err := measureCopy(t, m, size, size > 1024, func(_, _ []byte) {}); err != nil {
			t.Fatal(err)
		}
	}
	if most := int64(2*size + 3<<20); d.allocated > most {
		t.Errorf("%s were allocated in all, for two arrays of %s", sizeText(d.allocated), sizeText(size))
	}
	for cause, spoil := range map[string]func(in, out []byte){
		"out[8388607] = ":               func(_, out []byte) { out[size-1]++ },
		"wrote to an input: in[7] = 42": func(in, _ []byte) { in[7] = 42 },
	} {
		if err := measureCopy(t, m, size, true, spoil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
	if len(m.staging) >= size {
		t.Errorf("%s were read back", sizeText(int64(len(m.staging))))
	}
}

// A point's checks leave the cache with clean lines only, and an op that replaces those has nothing to write back.
func TestASmallColdOpDoesNotProfitFromTheLastPointsChecks(t *testing.T) {
	const size, cache = 1024, 1 << 20
	m, d := newScriptedMeter(t, nil, Options{})
	m.Info.GPU, m.Info.Timer, m.Info.CacheBytes = true, device.TimerCUPTI, cache
	var clean int64
	d.onCommand = func(command device.Command) {
		if c, ok := command.(device.Copy); ok {
			clean -= 2 * c.Dst.Size
		}
	}
	data := workload.Data{Bytes: workload.Random(dtype.Uint8, size, 1)}
	in := &workload.Array{Name: "in", Element: dtype.Uint8, Len: size, Role: workload.Input, Initial: data}
	out := &workload.Array{Name: "out", Element: dtype.Uint8, Len: size, Role: workload.Output, Want: data}
	c, err := workload.Env{Device: m.Info, Cold: true}.Resolve(workload.Case{Steps: []workload.Step{goLaunch(func(args [][]byte) {
		clean -= 2 * size
		d.spend(map[bool]time.Duration{true: 1330, false: 1420}[clean > 0])
		copy(args[1], args[0])
	}, in, out)}})
	if err != nil {
		t.Fatal(err)
	}
	for point := range 2 {
		clean = cache
		if sample, err := m.Measure(c, ""); err != nil || timeOf(sample) != 1420 {
			t.Errorf("point %d: got %v, %v", point, timeOf(sample), err)
		}
	}
}

// An array on the host keeps the buffer of a larger one before it.
func TestAPointReusesTheHostsBuffers(t *testing.T) {
	for _, location := range []workload.Location{workload.Pageable, workload.Pinned} {
		m, _ := newTallyMeter(t)
		m.Info.Traits.Transfers = true
		for _, size := range []int{4096, 1024, 1024} {
			data := workload.Data{Bytes: workload.Random(dtype.Uint8, size, 1)}
			in := &workload.Array{Name: "in", Element: dtype.Uint8, Len: size, Role: workload.Input, Initial: data, Location: location}
			out := &workload.Array{Name: "out", Element: dtype.Uint8, Len: size, Role: workload.Output, Want: data}
			upload := workload.Step{Kind: workload.Copy, Args: []workload.Argument{{View: out.Slice(0, size)}, {View: in.Slice(0, size)}}}
			c, err := workload.Env{Device: m.Info}.Resolve(workload.Case{Steps: []workload.Step{upload}})
			if err == nil {
				_, err = m.Measure(c, "")
			}
			if err != nil {
				t.Errorf("%d bytes in location %d: %v", size, location, err)
			}
		}
	}
}

func TestLargeTransfersGoInParts(t *testing.T) {
	m, _ := newTallyMeter(t)
	m.Info.SharesMemory = false
	for _, size := range []int{worthPinning, 3*worthPinning + 77} {
		data, got := workload.Random(dtype.Uint8, size, 2), make([]byte, size)
		region, err := m.uploaded(workload.Data{Bytes: data})
		if err == nil {
			err = m.ReadInto(got, region)
		}
		if err != nil || m.pinned == nil || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back changed, or passed no pinned buffer: %v", size, err)
		}
	}
}

func TestAnOutputThatPassedAtTheLastPointCountsOnlyUnderTheSameRule(t *testing.T) {
	m, _ := newTallyMeter(t)
	const n = worthComparing
	want, reads := workload.Random(dtype.Float32, n, 1), 0
	counted := dtype.Float32
	counted.Read = func(dst []float64, src []byte) {
		if &src[0] == &want[0] {
			reads++
		}
		dtype.Float32.Read(dst, src)
	}
	for i, point := range []struct {
		off               float32
		tolerance         float64
		passes, readsBack bool
	}{{0.5, 1, true, true}, {0.5, 1, true, false}, {0.25, 1, true, true}, {2, 1, false, true}, {0.5, 1, true, true}, {0.5, 0.1, false, true}} {
		out := &workload.Array{
			Name: "out", Element: counted, Len: n, Role: workload.Output, Want: workload.Data{Bytes: want},
			Tolerance: workload.Tolerance{Absolute: point.tolerance}, WorstShare: new(float64),
		}
		c, err := workload.Env{Device: m.Info}.Resolve(workload.Case{Steps: []workload.Step{goLaunch(func(args [][]byte) {
			copy(args[0], want)
			raw.As[float32](args[0])[0] += point.off
		}, out)}})
		if err != nil {
			t.Fatal(err)
		}
		reads = 0
		_, err = m.Measure(c, "")
		if (err == nil) != point.passes || (reads > 0) != point.readsBack || point.passes && math.Abs(*out.WorstShare-float64(point.off)) > 1e-6 {
			t.Errorf("point %d: got %v, after %d comparisons on the host, with a worst share of %v", i, err, reads, *out.WorstShare)
		}
	}
}
