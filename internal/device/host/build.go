package host

import (
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
)

type kernel struct {
	name string
	bind device.HostFunc
}

func (d *hostDevice) Build(source device.Source) (device.Kernel, error) {
	if source.Language != device.Go {
		return nil, fmt.Errorf("building %s: the host runs only kernels in Go", source.Kernel)
	}
	if source.Func == nil {
		return nil, fmt.Errorf("%w: %s has no Go function", device.ErrNoKernel, source.Kernel)
	}
	return &kernel{name: source.Kernel, bind: source.Func}, nil
}

func (*kernel) Params() ([]device.Param, bool) { return nil, false }

func (*kernel) Usage(int, int64) (device.Usage, error) {
	return device.Usage{MaxBlock: maxBlock, Registers: -1, Shared: -1, Spilled: -1, Occupancy: -1}, nil
}
