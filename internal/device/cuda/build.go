package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device"
)

// CUfunction_attribute and CUjit_option values.
const (
	funcMaxBlock         = 0
	funcStaticShared     = 1
	funcLocalBytes       = 3
	funcRegisters        = 4
	funcMaxDynamicShared = 8

	jitErrorLog     = 5
	jitErrorLogSize = 6
)

type kernel struct {
	owner            *cudaDevice
	name             string
	module, function handle
	params           []device.Param
	usage            device.Usage // without dynamic shared memory or occupancy
	dynamicAllowed   int64
}

func (d *cudaDevice) Build(source device.Source) (_ device.Kernel, err error) {
	defer func() {
		if errors.Is(err, device.ErrNoKernel) {
			err = fmt.Errorf("%s in %s: %w", source.Kernel, source.File, err)
		}
	}()
	compiled, err := d.compile(source)
	if err != nil {
		return nil, err
	}
	k := &kernel{owner: d, name: source.Kernel}
	var entry string
	if entry, k.params, err = findEntry(compiled.PTX, cmp.Or(compiled.Entry, source.Kernel)); err != nil {
		return nil, err
	}
	image := compiled.CUBIN
	if len(image) == 0 {
		image = append([]byte(compiled.PTX), 0)
	}
	if err := d.inContext(func() error { return k.load(image, entry) }); err != nil {
		return nil, fmt.Errorf("loading %s: %w", source.File, err)
	}
	return k, nil
}

func (d *cudaDevice) compile(source device.Source) (Compiled, error) {
	if source.Language == device.PTX {
		return Compiled{PTX: source.Text}, nil
	}
	if source.Language != device.CUDACpp {
		return Compiled{}, fmt.Errorf("building %s: a CUDA device runs only CUDA C++ and PTX", source.Kernel)
	}
	compiler, err := installedCompiler()
	if err != nil {
		return Compiled{}, device.Skipf("there is no NVRTC to compile CUDA C++; %s", toolkitMend)
	}
	target, err := compiler.target(d.arch)
	if err != nil {
		return Compiled{}, err
	}
	return compiler.Compile(source, target)
}

func (k *kernel) load(image []byte, entry string) error {
	log := make([]byte, 16<<10)
	var pinner runtime.Pinner
	pinner.Pin(&log[0])
	defer pinner.Unpin()
	options := []int32{jitErrorLog, jitErrorLogSize}
	values := []uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log))}
	if err := cu.moduleLoad(&k.module, &image[0], uint32(len(options)), &options[0], &values[0]).of("cuModuleLoadDataEx"); err != nil {
		return explain(err, unix.ByteSliceToString(log))
	}
	k.owner.modules = append(k.owner.modules, k.module)
	err := cu.moduleFunc(&k.function, k.module, entry).of("cuModuleGetFunction")
	if err != nil {
		return err
	}
	attr := func(attribute int32) int {
		var value int32
		err = errors.Join(err, cu.funcAttr(&value, attribute, k.function).of("cuFuncGetAttribute"))
		return int(value)
	}
	k.usage = device.Usage{
		MaxBlock: attr(funcMaxBlock), Registers: attr(funcRegisters),
		Shared: int64(attr(funcStaticShared)), Spilled: int64(attr(funcLocalBytes)),
	}
	k.dynamicAllowed = int64(attr(funcMaxDynamicShared))
	return err
}

func (k *kernel) Params() ([]device.Param, bool) { return k.params, true }

func (k *kernel) Usage(block int, shared int64) (device.Usage, error) {
	usage, info := k.usage, k.owner.info
	usage.Shared += shared
	if block > usage.MaxBlock || usage.Shared > info.MaxShared {
		return usage, nil // it cannot be launched, so none of it is resident
	}
	var blocks int32
	err := k.owner.inContext(func() error {
		if err := k.allowShared(shared); err != nil {
			return err
		}
		return cu.funcOccupancy(&blocks, k.function, int32(block), shared).of("cuOccupancyMaxActiveBlocksPerMultiprocessor")
	})
	usage.Occupancy = float64(int(blocks)*block) / float64(info.ThreadsPerUnit)
	return usage, err
}

// allowShared asks for more than the 48 KiB that a kernel gets unasked.
func (k *kernel) allowShared(bytes int64) error {
	if bytes <= k.dynamicAllowed {
		return nil
	}
	if err := cu.funcSetAttr(k.function, funcMaxDynamicShared, int32(bytes)).of("cuFuncSetAttribute"); err != nil {
		return err
	}
	k.dynamicAllowed = bytes
	return nil
}

// constant returns the address of a __constant__ variable that holds at least size bytes.
func (k *kernel) constant(symbol string, size int64) (handle, error) {
	var address handle
	var capacity int64
	switch r := cu.moduleGlobal(&address, &capacity, k.module, symbol); {
	case r == notFound:
		return 0, fmt.Errorf("the source has no __constant__ variable %q outside any namespace", symbol)
	case r != success:
		return 0, r.of("cuModuleGetGlobal")
	case size > capacity:
		return 0, fmt.Errorf("%d bytes do not fit the __constant__ variable %s of %d", size, symbol, capacity)
	}
	return address, nil
}
