package measure

import (
	"errors"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/device"
)

// A samplingDevice has counters too. Its kernels get 1,000 samples each, on a line of their own.
type samplingDevice struct {
	*countingDevice
	kernels  []string
	refusal  error
	sessions int
	loads    int // during sampling
}

func (d *samplingDevice) Compile(source device.Source, _ device.Target) (device.Binary, error) {
	return device.Binary{Source: source, Entry: source.Kernel}, nil
}

func (d *samplingDevice) Load(binary device.Binary) (device.Kernel, error) {
	if d.open {
		d.loads++
	}
	return d.countingDevice.Load(binary)
}

func (d *samplingDevice) WithLines(source device.Source) device.Source { return source }

func (d *samplingDevice) SameCode(_, _ device.Binary) bool { return true }

func (d *samplingDevice) SampleLines(request device.LineRequest) (samples []device.LineSamples, _ error) {
	if d.sessions++; d.refusal != nil {
		return nil, d.refusal
	}
	d.open, d.counting, d.found = true, true, nil
	for ok, ops := request.Load(), 0; ok && ops < 3; ops++ {
		ok = request.Run()
	}
	d.open, d.counting = false, false
	for i, kernel := range d.kernels {
		stack := []device.Frame{{File: &device.LineFile{Path: "/absent/k.cu"}, Line: i + 1}}
		samples = append(samples, device.LineSamples{Function: kernel, Stack: stack, Raw: 1000, Blamed: map[string]float64{"memory": 1000}})
	}
	return samples, nil
}

func newSamplingMeter(t *testing.T, options Options) (*Meter, *samplingDevice) {
	t.Helper()
	m, counting := newCountingMeter(t, nil, options)
	d := &samplingDevice{countingDevice: counting, kernels: []string{"reset", "k"}}
	m.device, m.WithLines = d, true
	return m, d
}

func TestLinesAreSampledOnceAndOnlyOfTheOp(t *testing.T) {
	for _, cold := range []bool{false, true} {
		m, d := newSamplingMeter(t, Options{Ops: 3, Counters: &CounterOptions{}})
		lines := measureIncrements(t, m, d.countingDevice, cold, "reset", "k").Lines
		if lines == nil || len(lines.Lines) != 1 || lines.Lines[0].Line != 2 || lines.Lines[0].Share != 100 || d.timedWhileOpen {
			t.Errorf("cold=%t: got %+v; timed meanwhile: %t", cold, lines, d.timedWhileOpen)
		}
		if len(d.found) < 2 || strings.Trim(string(d.found), "\x00\x01") != "" { // each op on data that was restored and reset
			t.Errorf("cold=%t: the launches found %v", cold, d.found)
		}
		if d.loads != 1 || m.Sampled() != 1 {
			t.Errorf("cold=%t: %d kernels were loaded during sampling, and %d are kept", cold, d.loads, m.Sampled())
		}
		m.WithLines = false
		if again := measureIncrements(t, m, d.countingDevice, cold, "reset", "k").Lines; again != nil || d.sessions != 1 {
			t.Errorf("cold=%t: a later round has %v, after %d sessions", cold, again, d.sessions)
		}
	}
	m, d := newSamplingMeter(t, Options{Ops: 3})
	if measureIncrements(t, m, d.countingDevice, false, "k"); d.sessions != 0 {
		t.Error("lines were sampled without -counters")
	}
}

func TestCountersWorkWhereSamplingDoesNot(t *testing.T) {
	m, d := newSamplingMeter(t, Options{Ops: 3, Counters: &CounterOptions{}})
	d.refusal = errors.New("this card cannot")
	var notes []string
	for range 2 {
		sample := measureIncrements(t, m, d.countingDevice, false, "k")
		if notes = append(notes, sample.Notes...); sample.Counters[counter.Instructions] == 0 || sample.Lines != nil {
			t.Errorf("got the counters %v and the lines %v", sample.Counters, sample.Lines)
		}
	}
	if strings.Join(notes, "\n") != "no source lines: this card cannot" || d.sessions != 1 {
		t.Errorf("got the notes %q after %d tries", notes, d.sessions)
	}
}
