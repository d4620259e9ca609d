package cuda

import (
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/profiler"
)

// openChip starts CUPTI's profiler for a card. The context may be 0.
func openChip(ordinal int, context handle) (*profiler.Chip, error) {
	version, err := load()
	if err != nil {
		return nil, err
	}
	library, err := profiler.Load(version, oldestCapability())
	if err != nil {
		return nil, err
	}
	return library.Card(ordinal, context)
}

// CheckMetrics refuses a name that is no metric of a card. Where counters cannot be read
// at all it refuses none, and [device.CounterReader] says why.
func CheckMetrics(ordinal int, metrics []string) error {
	if chip, err := openChip(ordinal, 0); err == nil {
		return chip.Check(metrics)
	}
	return nil
}

// withProfiler calls use in the card's context, with d.chip open and the timer's records off.
func (d *cudaDevice) withProfiler(use func() error) error {
	return d.inContext(func() error {
		err := d.timer.pause()
		if err == nil && d.chip == nil {
			d.chip, err = openChip(int(d.id), d.context)
		}
		if err != nil {
			return err
		}
		return use()
	})
}

type counterSession struct {
	owner   *cudaDevice
	session *profiler.Session
}

func (d *cudaDevice) OpenCounters(request device.CounterRequest) (device.CounterSession, error) {
	s := &counterSession{owner: d}
	err := d.withProfiler(func() (err error) {
		s.session, err = d.chip.Open(d.context, request)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *counterSession) Pass(run func()) (done bool, err error) {
	err = s.owner.inContext(func() error {
		done, err = s.session.Pass(run)
		return err
	})
	return done, err
}

func (s *counterSession) Read() (kernels []device.KernelCounters, err error) {
	err = s.owner.inContext(func() error {
		kernels, err = s.session.Read()
		return err
	})
	return kernels, err
}

func (s *counterSession) Close() error {
	return s.owner.inContext(s.session.Close)
}
