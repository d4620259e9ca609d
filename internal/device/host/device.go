// Package host is the back end that runs Go kernels on the CPU. It needs
// nothing installed, and is the baseline that other devices have to beat.
//
// A launch's blocks are split into contiguous shares, one for each core, and
// timed by the host's monotonic clock. Lanes do not overlap: the steps of a
// batch run in the order given.
package host

import (
	"errors"

	"github.com/kernmeter/kernmeter/internal/device"
)

type hostDevice struct {
	info    device.Info
	buffers map[*buffer]struct{}
}

// Open returns the CPU as a device.
func Open() device.Device {
	return &hostDevice{info: Probe(), buffers: map[*buffer]struct{}{}}
}

func (d *hostDevice) Info() device.Info { return d.info }

func (d *hostDevice) Close() error {
	var errs []error
	for b := range d.buffers {
		errs = append(errs, b.Free())
	}
	return errors.Join(errs...)
}
