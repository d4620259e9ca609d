// Package cuda is the back end for NVIDIA cards. It loads the driver API, and
// NVRTC and CUPTI where they are installed, at run time.
package cuda

import (
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/dl"
)

// A result is a CUresult. The constants in this package are from cuda.h.
type result int32

const (
	success     result = 0
	stubLibrary result = 34
	noDevice    result = 100
	notFound    result = 500
)

// A handle is any of the driver's opaque pointers, or an address on the device.
type handle = uintptr

// cu is the driver, once load has succeeded.
var cu struct {
	init           func(flags uint32) result
	driverVersion  func(version *int32) result
	errorName      func(r result, name **byte) result
	deviceCount    func(count *int32) result
	deviceGet      func(card *int32, ordinal int32) result
	deviceName     func(name *byte, size, card int32) result
	deviceUUID     func(uuid *[16]byte, card int32) result
	deviceMemory   func(bytes *int64, card int32) result
	deviceAttr     func(value *int32, attribute, card int32) result
	contextRetain  func(context *handle, card int32) result
	contextRelease func(card int32) result
	contextSet     func(context handle) result
	contextSync    func() result

	memInfo       func(free, total *int64) result
	memAlloc      func(address *handle, size int64) result
	memFree       func(address handle) result
	hostAlloc     func(memory *unsafe.Pointer, size int64, flags uint32) result
	hostFree      func(memory unsafe.Pointer) result
	hostAddress   func(address *handle, memory unsafe.Pointer, flags uint32) result
	copyToDevice  func(dst handle, src *byte, size int64, stream handle) result
	copyToHost    func(dst *byte, src handle, size int64, stream handle) result
	copyOnDevice  func(dst, src handle, size int64, stream handle) result
	fillWords     func(dst handle, word uint32, words int64, stream handle) result
	moduleLoad    func(module *handle, image *byte, count uint32, options *int32, values *uintptr) result
	moduleUnload  func(module handle) result
	moduleFunc    func(function *handle, module handle, name string) result
	moduleGlobal  func(address *handle, size *int64, module handle, name string) result
	funcAttr      func(value *int32, attribute int32, function handle) result
	funcSetAttr   func(function handle, attribute, value int32) result
	funcOccupancy func(blocks *int32, function handle, block int32, shared int64) result
	launch        func(function handle, gx, gy, gz, bx, by, bz, shared uint32, stream handle, params *unsafe.Pointer, extra handle) result

	streamCreate  func(stream *handle, flags uint32) result
	streamDestroy func(stream handle) result
	streamWait    func(stream, event handle, flags uint32) result
	eventCreate   func(event *handle, flags uint32) result
	eventDestroy  func(event handle) result
	eventRecord   func(event, stream handle) result
	eventElapsed  func(millis *float32, start, end handle) result
	captureBegin  func(stream handle, mode int32) result
	captureEnd    func(stream handle, graph *handle) result
	graphCompile  func(exec *handle, graph handle, flags uint64) result
	graphUpload   func(exec, stream handle) result
	graphLaunch   func(exec, stream handle) result
	graphDestroy  func(graph handle) result
	execDestroy   func(exec handle) result
}

// load starts the driver, and returns the CUDA version that it supports, as 1000 ×
// major + 10 × minor.
var load = sync.OnceValues(func() (int, error) {
	library, err := dl.Open("libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1")
	if err != nil {
		return 0, &device.MissingError{Why: "no NVIDIA driver (" + err.Error() + ")", Fix: "install it if this machine has an NVIDIA card"}
	}
	if err := library.BindAll(map[string]any{
		"cuInit": &cu.init, "cuDriverGetVersion": &cu.driverVersion, "cuGetErrorName": &cu.errorName,
		"cuDeviceGetCount": &cu.deviceCount, "cuDeviceGet": &cu.deviceGet, "cuDeviceGetName": &cu.deviceName,
		"cuDeviceGetUuid": &cu.deviceUUID, "cuDeviceTotalMem_v2": &cu.deviceMemory, "cuDeviceGetAttribute": &cu.deviceAttr,
		"cuDevicePrimaryCtxRetain": &cu.contextRetain, "cuDevicePrimaryCtxRelease_v2": &cu.contextRelease,
		"cuCtxSetCurrent": &cu.contextSet, "cuCtxSynchronize": &cu.contextSync,
		"cuMemGetInfo_v2": &cu.memInfo, "cuMemAlloc_v2": &cu.memAlloc, "cuMemFree_v2": &cu.memFree,
		"cuMemHostAlloc": &cu.hostAlloc, "cuMemFreeHost": &cu.hostFree, "cuMemHostGetDevicePointer_v2": &cu.hostAddress,
		"cuMemcpyHtoDAsync_v2": &cu.copyToDevice, "cuMemcpyDtoHAsync_v2": &cu.copyToHost,
		"cuMemcpyDtoDAsync_v2": &cu.copyOnDevice, "cuMemsetD32Async": &cu.fillWords,
		"cuModuleLoadDataEx": &cu.moduleLoad, "cuModuleUnload": &cu.moduleUnload,
		"cuModuleGetFunction": &cu.moduleFunc, "cuModuleGetGlobal_v2": &cu.moduleGlobal,
		"cuFuncGetAttribute": &cu.funcAttr, "cuFuncSetAttribute": &cu.funcSetAttr,
		"cuOccupancyMaxActiveBlocksPerMultiprocessor": &cu.funcOccupancy, "cuLaunchKernel": &cu.launch,
		"cuStreamCreate": &cu.streamCreate, "cuStreamDestroy_v2": &cu.streamDestroy, "cuStreamWaitEvent": &cu.streamWait,
		"cuEventCreate": &cu.eventCreate, "cuEventDestroy_v2": &cu.eventDestroy,
		"cuEventRecord": &cu.eventRecord, "cuEventElapsedTime": &cu.eventElapsed,
		"cuStreamBeginCapture_v2": &cu.captureBegin, "cuStreamEndCapture": &cu.captureEnd,
		"cuGraphInstantiateWithFlags": &cu.graphCompile, "cuGraphUpload": &cu.graphUpload, "cuGraphLaunch": &cu.graphLaunch,
		"cuGraphDestroy": &cu.graphDestroy, "cuGraphExecDestroy": &cu.execDestroy,
	}); err != nil {
		return 0, fmt.Errorf("the NVIDIA driver is too old; install one for CUDA 12 or later: %w", err)
	}
	switch r := cu.init(0); r {
	case success:
	case noDevice, stubLibrary:
		return 0, &device.MissingError{
			Why: fmt.Sprintf("the NVIDIA driver sees no card (%v)", r),
			Fix: "check nvidia-smi and CUDA_VISIBLE_DEVICES",
		}
	default:
		return 0, r.of("cuInit")
	}
	var version int32
	err = cu.driverVersion(&version).of("cuDriverGetVersion")
	return int(version), err
})

func (r result) Error() string {
	var name *byte
	if cu.errorName(r, &name) != success {
		return fmt.Sprintf("CUDA error %d", int32(r))
	}
	return unix.BytePtrToString(name)
}

// of returns nil for success, and otherwise an error that names what was called.
func (r result) of(call string) error {
	if r == success {
		return nil
	}
	return fmt.Errorf("%s: %w", call, r)
}
