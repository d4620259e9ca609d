package cuda

import (
	"errors"
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A variable lies in its module and cannot be pointed elsewhere, so its content is copied in before
// each launch, and out again if the kernel may write it.
func (d *cudaDevice) prepareVariable(k *kernel, v device.Variable, stream handle) (before, after []command, err error) {
	var content handle
	var size int64
	if region, ok := v.Content.(device.Region); ok {
		size = region.Size
		content, err = d.address(region)
	} else {
		var value []byte
		if value, err = d.encode(v.Content); err == nil {
			size = int64(len(value))
			content, err = d.placeCopy(value)
		}
	}
	variable, lookUpErr := k.variable(v.Symbol, size)
	if err := errors.Join(err, lookUpErr); err != nil {
		return nil, nil, err
	}
	copyTo := func(dst, src handle) []command {
		return []command{{kind: memoryCommand, stream: stream, queue: func() error {
			return cu.copyOnDevice(dst, src, size, stream).of("cuMemcpyDtoDAsync")
		}}}
	}
	if v.Written {
		after = copyTo(content, variable)
	}
	return copyTo(variable, content), after, nil
}

// variable returns the address of one that holds at least size bytes, by its symbol or its name in the source.
func (k *kernel) variable(name string, size int64) (handle, error) {
	var address handle
	var capacity int64
	r := cu.moduleGlobal(&address, &capacity, k.module, name)
	if r == notFound && k.variables()[name] != "" {
		r = cu.moduleGlobal(&address, &capacity, k.module, k.variables()[name])
	}
	switch {
	case r == notFound:
		return 0, fmt.Errorf("the source has no __constant__ or __device__ variable %q; one in a namespace is named with it", name)
	case r != success:
		return 0, r.of("cuModuleGetGlobal")
	case size > capacity:
		return 0, fmt.Errorf("%d bytes do not fit the variable %s of %d", size, name, capacity)
	}
	return address, nil
}
