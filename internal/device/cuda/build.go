package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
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
	jitLineInfo     = 13
)

type kernel struct {
	owner            *cudaDevice
	name             string
	module, function handle
	params           []device.Param
	variables        func() map[string]string // symbols, by their names in the source
	usage            device.Usage             // without dynamic shared memory or occupancy
	dynamicAllowed   int64
	resident         map[[2]int64]int32 // blocks per multiprocessor, by threads and shared memory
}

func (d *cudaDevice) Target() device.Target { return d.target }

func (d *cudaDevice) Load(binary device.Binary) (device.Kernel, error) {
	k := &kernel{owner: d, name: binary.Source.Kernel, params: binary.Params, resident: map[[2]int64]int32{}}
	k.variables = sync.OnceValue(func() map[string]string { return toolkit.Variables(binary.Image) })
	image := append(slices.Clip(binary.Image), 0) // PTX is a C string
	if err := d.inContext(func() error {
		return k.load(image, binary.Entry, slices.ContainsFunc(binary.Source.Options, givesLines.MatchString))
	}); err != nil {
		return nil, errors.Join(fmt.Errorf("loading %s: %w", binary.Source.File, err), k.Free())
	}
	return k, nil
}

func (k *kernel) Free() error {
	if !k.owner.kernels[k] {
		return nil
	}
	delete(k.owner.kernels, k)
	return k.owner.inContext(func() error { return cu.moduleUnload(k.module).of("cuModuleUnload") })
}

func (k *kernel) load(image []byte, entry string, withLines bool) error {
	log := make([]byte, 16<<10)
	var pinner runtime.Pinner
	pinner.Pin(&log[0])
	defer pinner.Unpin()
	options := []int32{jitErrorLog, jitErrorLogSize}
	values := []uintptr{uintptr(unsafe.Pointer(&log[0])), uintptr(len(log))}
	if withLines { // which bears only on PTX
		options, values = append(options, jitLineInfo), append(values, 1)
	}
	if err := cu.moduleLoad(&k.module, &image[0], uint32(len(options)), &options[0], &values[0]).of("cuModuleLoadDataEx"); err != nil {
		advice := ""
		switch {
		case errors.Is(err, noBinary):
			advice = "it holds no code for this card, which is " + k.owner.target.Arch
		case errors.Is(err, ptxTooNew):
			advice = "a toolkit newer than the driver made this PTX; update the driver, or load a cubin"
		}
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(advice+"\n"+unix.ByteSliceToString(log)))
	}
	k.owner.kernels[k] = true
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
	var err error
	shape := [2]int64{int64(block), shared}
	blocks, known := k.resident[shape] // every launch is checked
	if !known {
		err = k.owner.inContext(func() error {
			return cmp.Or(k.allowShared(shared), cu.funcOccupancy(&blocks, k.function, int32(block), shared).of("cuOccupancyMaxActiveBlocksPerMultiprocessor"))
		})
	}
	if err == nil {
		k.resident[shape] = blocks
	}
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
