package opencl

import (
	"fmt"
	"strings"
	"unsafe"
)

// A handle is any OpenCL object: cl_platform_id, cl_mem, cl_event and so on.
type handle uintptr

// Constants of CL/cl.h and CL/cl_ext.h.
const (
	clPlatformVersion = 0x0901
	clPlatformName    = 0x0902

	clDeviceTypeCPU = 1 << 1
	clDeviceTypeGPU = 1 << 2
	clDeviceTypeAll = 0xFFFFFFFF

	clDeviceType                     = 0x1000
	clDeviceMaxComputeUnits          = 0x1002
	clDeviceMaxWorkGroupSize         = 0x1004
	clDeviceMaxWorkItemSizes         = 0x1005
	clDeviceMaxMemAllocSize          = 0x1010
	clDeviceMemBaseAddrAlign         = 0x1019
	clDeviceGlobalMemCacheSize       = 0x101E
	clDeviceGlobalMemSize            = 0x101F
	clDeviceLocalMemSize             = 0x1023
	clDeviceProfilingTimerResolution = 0x1025
	clDeviceAvailable                = 0x1027
	clDeviceCompilerAvailable        = 0x1028
	clDeviceName                     = 0x102B
	clDeviceVendor                   = 0x102C
	clDriverVersion                  = 0x102D
	clDeviceVersion                  = 0x102F
	clDeviceExtensions               = 0x1030
	clDeviceHostUnifiedMemory        = 0x1035
	clDevicePipeMaxPacketSize        = 0x1057
	clDeviceUUID                     = 0x106A
	clDeviceBoardNameAMD             = 0x4038
	clDevicePipeSupport              = 0x1071

	clContextPlatform      = 0x1084
	clQueueProfilingEnable = 1 << 1

	clMemReadWrite           = 1 << 0
	clMemReadOnly            = 1 << 2
	clMemUseHostPtr          = 1 << 3
	clMemAllocHostPtr        = 1 << 4
	clMemHostNoAccess        = 1 << 9
	clMapRead                = 1 << 0
	clMapWrite               = 1 << 1
	clBufferCreateTypeRegion = 0x1220

	clProgramBinarySizes   = 0x1165
	clProgramBinaries      = 0x1166
	clProgramKernelNames   = 0x1168
	clProgramVariableBytes = 0x1185 // CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE
	clProgramBuildLog      = 0x1183

	clKernelNumArgs              = 0x1191
	clKernelArgAddressQualifier  = 0x1196
	clKernelArgAccessQualifier   = 0x1197
	clKernelArgName              = 0x119A
	clKernelArgAccessNone        = 0x11A3
	clKernelArgTypeConst         = 1 << 0
	clKernelArgTypeName          = 0x1198
	clKernelArgTypeQualifier     = 0x1199
	clKernelArgAddressGlobal     = 0x119B
	clKernelArgAddressLocal      = 0x119C
	clKernelArgAddressConstant   = 0x119D
	clKernelArgTypePipe          = 1 << 3
	clKernelWorkGroupSize        = 0x11B0
	clKernelCompileWorkGroupSize = 0x11B1
	clKernelLocalMemSize         = 0x11B2
	clKernelPrivateMemSize       = 0x11B4

	clEventCommandExecutionStatus = 0x11D3
	clComplete                    = 0
	clProfilingCommandQueued      = 0x1280
	clProfilingCommandSubmit      = 0x1281
	clProfilingCommandStart       = 0x1282
	clProfilingCommandEnd         = 0x1283

	clFalse = 0
	clTrue  = 1
)

// api holds one platform's functions, named as in C without the cl, and tagged with
// their places in struct _cl_icd_dispatch of CL/cl_icd.h. A size_t is an int64 here, as only 64-bit
// systems are supported; a slice is passed as the address of its first element.
type api struct {
	getPlatformInfo func(platform handle, name uint32, size int64, value unsafe.Pointer, needed *int64) status `slot:"1"`
	getDeviceIDs    func(platform handle, kind uint64, n uint32, devices []handle, found *uint32) status       `slot:"2"`
	getDeviceInfo   func(dev handle, name uint32, size int64, value unsafe.Pointer, needed *int64) status      `slot:"3"`

	createContext       func(properties []uintptr, n uint32, devices *handle, notify, data uintptr, s *status) handle `slot:"4"`
	releaseContext      func(context handle) status                                                                   `slot:"7"`
	createCommandQueue  func(context, dev handle, properties uint64, s *status) handle                                `slot:"9"`
	releaseCommandQueue func(queue handle) status                                                                     `slot:"11"`
	flush               func(queue handle) status                                                                     `slot:"46"`
	finish              func(queue handle) status                                                                     `slot:"47"`

	createBuffer     func(context handle, flags uint64, size int64, host uintptr, s *status) handle                       `slot:"14"`
	createSubBuffer  func(buffer handle, flags uint64, kind uint32, originAndSize *[2]int64, s *status) handle            `slot:"82"`
	createPipe       func(context handle, flags uint64, packetSize, packets uint32, properties uintptr, s *status) handle `slot:"124"`
	releaseMemObject func(memory handle) status                                                                           `slot:"18"`

	createImage              func(context handle, flags uint64, format *pixelFormat, desc *imageDesc, host uintptr, s *status) handle               `slot:"96"`
	getSupportedImageFormats func(context handle, flags uint64, object, n uint32, formats []pixelFormat, found *uint32) status                      `slot:"19"`
	enqueueCopyImageToBuffer func(queue, image, buffer handle, origin, extent *[3]int64, offset int64, waits uint32, waitFor, event *handle) status `slot:"54"`
	enqueueCopyBufferToImage func(queue, buffer, image handle, offset int64, origin, extent *[3]int64, waits uint32, waitFor, event *handle) status `slot:"55"`
	createSampler            func(context handle, normalized, addressing, filter uint32, s *status) handle                                          `slot:"22"`
	releaseSampler           func(sampler handle) status                                                                                            `slot:"24"`

	createProgramWithSource func(context handle, n uint32, texts **byte, lengths *int64, s *status) handle                         `slot:"26"`
	createProgramWithBinary func(context handle, n uint32, devices *handle, lengths *int64, images **byte, each, s *status) handle `slot:"27"`
	buildProgram            func(program handle, n uint32, devices *handle, options string, notify, data uintptr) status           `slot:"30"`
	getProgramInfo          func(program handle, name uint32, size int64, value unsafe.Pointer, needed *int64) status              `slot:"32"`
	getProgramBuildInfo     func(program, dev handle, name uint32, size int64, value unsafe.Pointer, needed *int64) status         `slot:"33"`
	releaseProgram          func(program handle) status                                                                            `slot:"29"`

	createKernel           func(program handle, name string, s *status) handle                                             `slot:"34"`
	getKernelInfo          func(kernel handle, name uint32, size int64, value unsafe.Pointer, needed *int64) status        `slot:"39"`
	getKernelArgInfo       func(kernel handle, index, name uint32, size int64, value unsafe.Pointer, needed *int64) status `slot:"101"`
	getKernelWorkGroupInfo func(kernel, dev handle, name uint32, size int64, value unsafe.Pointer, needed *int64) status   `slot:"40"`
	setKernelArg           func(kernel handle, index uint32, size int64, value unsafe.Pointer) status                      `slot:"38"`
	releaseKernel          func(kernel handle) status                                                                      `slot:"37"`

	createUserEvent       func(context handle, s *status) handle                                                  `slot:"84"`
	setUserEventStatus    func(event handle, state int32) status                                                  `slot:"85"`
	getEventInfo          func(event handle, name uint32, size int64, value unsafe.Pointer, needed *int64) status `slot:"42"`
	getEventProfilingInfo func(event handle, name uint32, size int64, value *int64, needed *int64) status         `slot:"45"`
	releaseEvent          func(event handle) status                                                               `slot:"44"`

	enqueueReadBuffer     func(queue, buffer handle, blocking uint32, offset, size int64, to []byte, waits uint32, waitFor, event *handle) status                       `slot:"48"`
	enqueueWriteBuffer    func(queue, buffer handle, blocking uint32, offset, size int64, from []byte, waits uint32, waitFor, event *handle) status                     `slot:"49"`
	enqueueCopyBuffer     func(queue, src, dst handle, srcOffset, dstOffset, size int64, waits uint32, waitFor, event *handle) status                                   `slot:"50"`
	enqueueFillBuffer     func(queue, buffer handle, pattern *uint32, patternSize, offset, size int64, waits uint32, waitFor, event *handle) status                     `slot:"102"`
	enqueueMapBuffer      func(queue, buffer handle, blocking uint32, flags uint64, offset, size int64, waits uint32, waitFor, event *handle, s *status) unsafe.Pointer `slot:"56"`
	enqueueUnmapMemObject func(queue, buffer handle, mapped []byte, waits uint32, waitFor, event *handle) status                                                        `slot:"58"`
	enqueueNDRangeKernel  func(queue, kernel handle, dims uint32, offset, global, local *[3]int64, waits uint32, waitFor, event *handle) status                         `slot:"59"`
}

// A version is OpenCL's major number times ten, plus its minor.
type version int

const (
	opencl12 version = 12
	opencl20 version = 20
	opencl30 version = 30
)

// parseVersion reads "OpenCL 3.0 and so on". It gives 0 for anything else.
func parseVersion(text string) version {
	var major, minor int
	if _, err := fmt.Sscanf(text, "OpenCL %d.%d", &major, &minor); err != nil {
		return 0
	}
	return version(10*major + minor)
}

// A query asks one object for its properties, and keeps the first failure.
type query struct {
	call string
	ask  func(name uint32, size int64, value unsafe.Pointer, needed *int64) status
	err  error
}

// queryOf queries an object by one of the clGet...Info functions.
func queryOf(call string, get func(handle, uint32, int64, unsafe.Pointer, *int64) status, object handle) *query {
	return &query{call: call, ask: func(name uint32, size int64, value unsafe.Pointer, needed *int64) status {
		return get(object, name, size, value, needed)
	}}
}

// queryPart is queryOf for the functions that also take a device or an index.
func queryPart[P any](call string, get func(handle, P, uint32, int64, unsafe.Pointer, *int64) status, object handle, part P) *query {
	return &query{call: call, ask: func(name uint32, size int64, value unsafe.Pointer, needed *int64) status {
		return get(object, part, name, size, value, needed)
	}}
}

func (q *query) read(name uint32, size int64, value unsafe.Pointer, needed *int64) {
	if s := q.ask(name, size, value, needed); s != success && q.err == nil {
		q.err = s.of(fmt.Sprintf("%s of %#x", q.call, name))
	}
}

// property reads a value of fixed size.
func property[T any](q *query, name uint32) T {
	var value T
	q.read(name, int64(unsafe.Sizeof(value)), unsafe.Pointer(&value), nil)
	return value
}

// list reads an array of any length.
func list[T any](q *query, name uint32) []T {
	var size int64
	q.read(name, 0, nil, &size)
	values := make([]T, size/int64(unsafe.Sizeof(*new(T))))
	if len(values) > 0 {
		q.read(name, size, unsafe.Pointer(&values[0]), nil)
	}
	return values
}

func (q *query) text(name uint32) string {
	text, _, _ := strings.Cut(string(list[byte](q, name)), "\x00")
	return strings.TrimSpace(text)
}

func (q *query) flag(name uint32) bool { return property[uint32](q, name) != clFalse }
