package harness

import (
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Point is one device and one value of each axis of a sweep. An axis's At
// method gives its value.
type Point struct {
	device     device.Info
	at         space.Point
	defines    []string
	cold       bool
	unverified bool
	inTest     bool
}

// An API is a way to program a device.
type API string

// The APIs.
const (
	CUDA   API = "cuda"
	OpenCL API = "opencl"
	Host   API = "host" // Go on the CPU
)

// A Device holds the properties that a launch's shape may depend on. A figure
// that the device does not tell is zero.
type Device struct {
	ID     string // as in the results' names, such as cuda0 or opencl-pocl0
	API    API
	Name   string
	Vendor string
	GPU    bool

	Capability int // CUDA's compute capability, as 90 for 9.0

	Units          int   // multiprocessors, or cores
	ThreadsPerUnit int   // resident threads per multiprocessor
	MaxBlock       int   // threads in a block
	MaxShared      int64 // bytes of shared memory per block
	MaxPacket      int   // bytes in a packet of a [Pipe]; 0 on a device without pipes
	Memory         int64 // bytes
	CacheBytes     int64 // the last-level cache

	PeakBandwidth float64 // of the memory, in bytes per second; 0 if unknown
}

// Device returns the device that the point runs on.
func (p Point) Device() Device {
	d := p.device
	return Device{
		ID: d.ID, API: API(d.API), Name: d.Name, Vendor: d.Vendor, GPU: d.GPU, Capability: d.Capability,
		Units: d.Units, ThreadsPerUnit: d.ThreadsPerUnit, MaxBlock: d.MaxBlock, MaxShared: d.MaxShared,
		MaxPacket: d.MaxPacket, Memory: d.Memory, CacheBytes: d.CacheBytes, PeakBandwidth: d.PeakBandwidth,
	}
}

// Cold reports whether no op will find its data in the cache: see [Cache].
func (p Point) Cold() bool { return p.cold }

// Skipf skips the point and does not return. Skips are summed up by their text,
// so give the reason and leave out the point's values.
func (Point) Skipf(format string, args ...any) {
	workload.Abandon(device.Skipf(format, args...))
}

// Need skips the point unless there is room for buffers of n elements, one for
// each element size given in bytes. The harness makes sure of that anyway, but
// only once the data has been made; call Need first where that takes long.
func (p Point) Need(n int, elementBytes ...int) {
	if err := p.env().Fits(n, elementBytes...); err != nil {
		workload.Abandon(err)
	}
}

func (p Point) env() workload.Env {
	return workload.Env{Device: p.device, Defines: p.defines, Cold: p.cold, Unverified: p.unverified, InTest: p.inTest}
}

// build calls the user's function and resolves its case for the point's device.
func (p Point) build(describe func(Point) Case) (_ workload.Case, err error) {
	defer p.env().Begin().End(&err)
	c := describe(p)
	if c.err != nil {
		return workload.Case{}, c.err
	}
	return p.env().Resolve(p.withReference(c.work))
}
