package harness

import (
	"cmp"
	"slices"
	"sync"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/space"
)

// A Point is one device and one value of each axis of a sweep. An axis's At
// method gives its value.
type Point struct {
	device     device.Info
	values     map[string]any
	replaced   space.Overrides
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

	Units          int   // multiprocessors, or cores
	ThreadsPerUnit int   // resident threads a multiprocessor
	MaxBlock       int   // threads in a block
	MaxShared      int64 // bytes of shared memory a block
	MaxPacket      int   // bytes in a packet of a [Pipe]; 0 on a device without pipes
	Memory         int64 // bytes
	CacheBytes     int64 // the last-level cache
}

// Device returns the device that the point runs on.
func (p Point) Device() Device {
	d := p.device
	return Device{
		ID: d.ID, API: API(d.API), Name: d.Name, Vendor: d.Vendor, GPU: d.GPU,
		Units: d.Units, ThreadsPerUnit: d.ThreadsPerUnit, MaxBlock: d.MaxBlock, MaxShared: d.MaxShared,
		MaxPacket: d.MaxPacket, Memory: d.Memory, CacheBytes: d.CacheBytes,
	}
}

// Skipf skips the point and does not return. Skips are summed up by their text,
// so give the reason and leave out the point's values.
func (Point) Skipf(format string, args ...any) {
	panic(abandon{device.Skipf(format, args...)})
}

// memoryAtStart is read before any point holds memory, since a point may use
// what earlier ones give back.
var memoryAtStart = sync.OnceValue(machine.AvailableMemory)

// Need skips the point unless there is room for buffers of n elements, one for
// each element size given in bytes. The harness makes sure of that anyway, but
// only once the data has been made; call Need first where that takes long.
func (p Point) Need(n int, elementBytes ...int) {
	var total int64
	for _, each := range elementBytes {
		if int64(n) > p.device.MaxAlloc/int64(max(each, 1)) {
			panic(abandon{measure.TooLargeError(p.device)})
		}
		total += int64(n) * int64(each)
	}
	// The device holds each buffer, and beside it its input or reference.
	onDevice, onHost := 2*total, total
	if p.device.SharesMemory {
		onHost += onDevice
	}
	if onDevice > p.device.Memory {
		panic(abandon{measure.NoRoomError("this device's", p.device.Memory)})
	}
	if onHost > memoryAtStart() {
		panic(abandon{measure.NoRoomError("the host's", machine.TotalMemory())})
	}
}

// abandon is the panic that leaves a user's function with a skip or a mistake.
type abandon struct{ err error }

// build calls the user's function and resolves its case for the point's device.
func (p Point) build(describe func(Point) Case) (resolved measure.Case, err error) {
	memoryAtStart()
	giveBack := memos.lend(p)
	defer func() { err = cmp.Or(giveBack(), err) }()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abandon:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	r := resolver{point: p, options: slices.Clone(p.defines), buffers: map[*array]*measure.Buffer{}}
	return r.resolve(describe(p))
}
