// Package cuda is the back end for NVIDIA cards. It loads the driver API, and
// NVRTC and CUPTI where they are installed, at run time.
package cuda

import (
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
	"github.com/kernmeter/kernmeter/internal/device/dl"
)

// A result is a CUresult. The constants in this package are from cuda.h.
type result int32

const (
	success     result = 0
	stubLibrary result = 34
	noDevice    result = 100
	noBinary    result = 209
	ptxTooNew   result = 222
	notFound    result = 500
)

// A handle is any of the driver's opaque pointers, or an address on the device.
type handle = uintptr

// cu is the driver, once load has succeeded.
var cu struct {
	init           func(flags uint32) result                        `c:"cuInit"`
	driverVersion  func(version *int32) result                      `c:"cuDriverGetVersion"`
	errorName      func(r result, name **byte) result               `c:"cuGetErrorName"`
	deviceCount    func(count *int32) result                        `c:"cuDeviceGetCount"`
	deviceGet      func(card *int32, ordinal int32) result          `c:"cuDeviceGet"`
	deviceName     func(name *byte, size, card int32) result        `c:"cuDeviceGetName"`
	deviceUUID     func(uuid *[16]byte, card int32) result          `c:"cuDeviceGetUuid"`
	deviceMemory   func(bytes *int64, card int32) result            `c:"cuDeviceTotalMem_v2"`
	deviceAttr     func(value *int32, attribute, card int32) result `c:"cuDeviceGetAttribute"`
	contextRetain  func(context *handle, card int32) result         `c:"cuDevicePrimaryCtxRetain"`
	contextRelease func(card int32) result                          `c:"cuDevicePrimaryCtxRelease_v2"`
	contextSet     func(context handle) result                      `c:"cuCtxSetCurrent"`
	contextCache   func(config *int32) result                       `c:"cuCtxGetCacheConfig"`
	contextSync    func() result                                    `c:"cuCtxSynchronize"`

	memInfo       func(free, total *int64) result                                                                                          `c:"cuMemGetInfo_v2"`
	memAlloc      func(address *handle, size int64) result                                                                                 `c:"cuMemAlloc_v2"`
	memFree       func(address handle) result                                                                                              `c:"cuMemFree_v2"`
	hostAlloc     func(memory *unsafe.Pointer, size int64, flags uint32) result                                                            `c:"cuMemHostAlloc"`
	hostFree      func(memory unsafe.Pointer) result                                                                                       `c:"cuMemFreeHost"`
	hostAddress   func(address *handle, memory unsafe.Pointer, flags uint32) result                                                        `c:"cuMemHostGetDevicePointer_v2"`
	copyToDevice  func(dst handle, src *byte, size int64, stream handle) result                                                            `c:"cuMemcpyHtoDAsync_v2"`
	copyToHost    func(dst *byte, src handle, size int64, stream handle) result                                                            `c:"cuMemcpyDtoHAsync_v2"`
	copyOnDevice  func(dst, src handle, size int64, stream handle) result                                                                  `c:"cuMemcpyDtoDAsync_v2"`
	fillWords     func(dst handle, word uint32, words int64, stream handle) result                                                         `c:"cuMemsetD32Async"`
	fillBytes     func(dst handle, value uint8, size int64, stream handle) result                                                          `c:"cuMemsetD8Async"`
	moduleLoad    func(module *handle, image *byte, count uint32, options *int32, values *uintptr) result                                  `c:"cuModuleLoadDataEx"`
	moduleUnload  func(module handle) result                                                                                               `c:"cuModuleUnload"`
	moduleFunc    func(function *handle, module handle, name string) result                                                                `c:"cuModuleGetFunction"`
	moduleGlobal  func(address *handle, size *int64, module handle, name string) result                                                    `c:"cuModuleGetGlobal_v2"`
	funcAttr      func(value *int32, attribute int32, function handle) result                                                              `c:"cuFuncGetAttribute"`
	funcSetAttr   func(function handle, attribute, value int32) result                                                                     `c:"cuFuncSetAttribute"`
	funcOccupancy func(blocks *int32, function handle, block int32, shared int64) result                                                   `c:"cuOccupancyMaxActiveBlocksPerMultiprocessor"`
	launch        func(function handle, gx, gy, gz, bx, by, bz, shared uint32, stream handle, params *unsafe.Pointer, extra handle) result `c:"cuLaunchKernel"`

	textureCreate  func(object *handle, resource *textureResource, sampling *textureSampling, view handle) result `c:"cuTexObjectCreate"`
	textureDestroy func(object handle) result                                                                     `c:"cuTexObjectDestroy"`

	streamCreate  func(stream *handle, flags uint32) result             `c:"cuStreamCreate"`
	streamDestroy func(stream handle) result                            `c:"cuStreamDestroy_v2"`
	streamWait    func(stream, event handle, flags uint32) result       `c:"cuStreamWaitEvent"`
	eventCreate   func(event *handle, flags uint32) result              `c:"cuEventCreate"`
	eventDestroy  func(event handle) result                             `c:"cuEventDestroy_v2"`
	eventRecord   func(event, stream handle) result                     `c:"cuEventRecord"`
	eventElapsed  func(millis *float32, start, end handle) result       `c:"cuEventElapsedTime"`
	captureBegin  func(stream handle, mode int32) result                `c:"cuStreamBeginCapture_v2"`
	captureEnd    func(stream handle, graph *handle) result             `c:"cuStreamEndCapture"`
	graphCompile  func(exec *handle, graph handle, flags uint64) result `c:"cuGraphInstantiateWithFlags"`
	graphUpload   func(exec, stream handle) result                      `c:"cuGraphUpload"`
	graphLaunch   func(exec, stream handle) result                      `c:"cuGraphLaunch"`
	graphDestroy  func(graph handle) result                             `c:"cuGraphDestroy"`
	execDestroy   func(exec handle) result                              `c:"cuGraphExecDestroy"`
}

// load starts the driver, and returns the CUDA version that it supports, as 1000 ×
// major + 10 × minor.
var load = sync.OnceValues(func() (int, error) {
	library, err := dl.Open("libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1")
	if err != nil {
		return 0, &device.MissingError{Why: "no NVIDIA driver (" + err.Error() + ")", Fix: "install it if this machine has an NVIDIA card"}
	}
	if err := library.BindAll(&cu); err != nil {
		return 0, fmt.Errorf("the NVIDIA driver is too old; install one for CUDA 12 or later: %w", err)
	}
	_ = library.BindAll(&cu12) // what is missing stays nil
	go toolkit.Locate()        // which takes as long as starting the driver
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
	if err == nil && version < 12000 {
		err = fmt.Errorf("the NVIDIA driver supports only CUDA %d.%d; update it to one for CUDA 12 or later (525 or later)", version/1000, version%1000/10)
	}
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
