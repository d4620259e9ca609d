package host

import (
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
)

type kernel struct {
	name string
	bind device.HostFunc
}

func (*hostDevice) Target() device.Target { return device.Target{} }

func (*hostDevice) Compile(source device.Source, _ device.Target) (device.Binary, error) {
	if source.Func == nil {
		return device.Binary{}, fmt.Errorf("%w: %s has no Go function, and the host runs nothing else", device.ErrNoKernel, source.Kernel)
	}
	return device.Binary{Source: source}, nil
}

func (*hostDevice) Load(binary device.Binary) (device.Kernel, error) {
	return &kernel{name: binary.Source.Kernel, bind: binary.Source.Func}, nil
}

func (*kernel) Free() error { return nil }

func (*kernel) Params() ([]device.Param, bool) { return nil, false }

func (*kernel) Usage(int, int64) (device.Usage, error) {
	return device.Usage{MaxBlock: maxBlock, Registers: -1, Shared: -1, Spilled: -1, Occupancy: -1}, nil
}
