package device

import (
	"os"
	"slices"
	"strings"
	"time"
)

// An API is a way to program a device.
type API string

// The back ends.
const (
	CUDA   API = "cuda"
	OpenCL API = "opencl"
	Host   API = "host"
)

// The values of Info.Timer, as the results' timer key shows them.
const (
	TimerCUPTI  = "cupti"
	TimerEvents = "events"
	TimerOpenCL = "opencl"
	TimerHost   = "host"
)

// Info describes a device. It travels between processes as JSON. A figure that
// the back end cannot tell is zero.
type Info struct {
	ID     string // cuda0, opencl-pocl0, host; back ends leave it to package backends
	API    API
	Family string // the id without its number: cuda, opencl-pocl, host
	Name   string // the model; for a CPU, its core count too
	Vendor string
	Driver string // the driver's or runtime's version
	UUID   string // as NVML writes it, without "GPU-": 8-4-4-4-12 hex digits
	GPU    bool
	Traits Traits

	InstanceUUID string // of the MIG slice, if it is one
	Capability   int    // CUDA's compute capability, as 90 for 9.0

	Units          int      // multiprocessors, or cores
	ThreadsPerUnit int      // resident threads per multiprocessor
	MaxBlock       int      // threads in a block
	MaxBlockDims   [3]int   // threads along each dimension of a block
	MaxGrid        [3]int64 // blocks along each dimension of a grid; 0 is no limit
	MaxShared      int64    // bytes of shared (local) memory per block
	MaxPacket      int      // bytes in a native pipe's packet; 0 without pipes

	Memory       int64 // bytes in all
	MaxAlloc     int64 // bytes in one buffer
	Align        int64 // a kernel's Region starts at a multiple of this many bytes
	SharesMemory bool  // its buffers take the host's memory

	CacheBytes    int64   // the true last-level cache, whatever the runtime claims
	PeakBandwidth float64 // bytes per second
	ClockHertz    float64 // the multiprocessors' stated peak
	PeakFP32      float64 // operations per second

	Target   Target // what to compile for
	Compiles bool   // it can build CUDA C++, and not only PTX

	Timer   string        // known once the device is open
	Tick    time.Duration // the timer's resolution
	Checked bool          // a memory checker is watching: buffers must be separate and exact
	Notes   []string      // what the user should know once, such as why CUPTI is not used
}

// Before reports whether the device is known to be older than a compute capability.
func (i Info) Before(capability int) bool { return i.Capability != 0 && i.Capability < capability }

// WithInfo returns d, described by info. [Capability] still finds what d can do.
func WithInfo(d Device, info Info) Device { return described{d, info} }

type described struct {
	Device
	info Info
}

func (d described) Info() Info { return d.info }

// Capability returns d as one of the optional interfaces, if it is one.
func Capability[T any](d Device) (T, bool) {
	if wrapped, ok := d.(described); ok {
		d = wrapped.Device
	}
	capable, ok := d.(T)
	return capable, ok
}

// UnderSanitizer reports whether NVIDIA's compute-sanitizer started this process.
func UnderSanitizer() bool {
	return slices.ContainsFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NV_SANITIZER_") })
}
