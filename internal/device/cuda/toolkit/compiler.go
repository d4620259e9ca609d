package toolkit

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/kernelfile"
)

// A Compiler compiles CUDA C++, and takes PTX as it is.
type Compiler struct{}

// CanCompile reports whether there is a compiler of CUDA C++ for a target.
func CanCompile(target device.Target) bool {
	_, err := openNVRTC(target.Driver)
	return err == nil
}

// Compile makes machine code, or PTX for a virtual architecture.
func (Compiler) Compile(source device.Source, target device.Target) (binary device.Binary, err error) {
	ptx := source.Text
	switch source.Language {
	case device.PTX:
	case device.CUDACpp:
		var compiler *nvrtc
		if compiler, err = openNVRTC(target.Driver); err != nil {
			return binary, device.Skipf("there is no NVRTC to compile CUDA C++; %s", Fix)
		}
		ptx, binary, err = compiler.build(source, target.Arch)
	default:
		err = fmt.Errorf("building %s: a CUDA device runs only CUDA C++ and PTX", source.Kernel)
	}
	if err == nil && source.Kernel != "" {
		binary.Entry, binary.Params, err = findEntry(ptx, cmp.Or(binary.Entry, source.Kernel))
	}
	if errors.Is(err, device.ErrNoKernel) {
		err = device.NoKernel(source.Kernel, source.File, kernelfile.Kernels(source))
	}
	if binary.Source = source; len(binary.Image) == 0 {
		binary.Image = []byte(ptx)
	}
	return binary, err
}
