// Package device says what a device is. Each back end (cuda, opencl, host)
// implements [Device] and knows no kernel family; package devicetest holds
// them all to the same behaviour.
//
// A Device and everything made from it are used by one goroutine at a time,
// though not always the same one.
package device

// A Device is one opened processor with its queue.
type Device interface {
	Info() Info
	Allocator
	Compiler
	// Target is what to compile for.
	Target() Target
	// Load makes a kernel, which the device keeps until it is freed.
	Load(Binary) (Kernel, error)
	// Run queues a batch back to back and waits for it to end.
	Run(Batch) (Timing, error)
	// Close releases everything that the device still holds.
	Close() error
}

// Allocator hands out a device's memory.
type Allocator interface {
	// Alloc returns size bytes of undefined content, aligned to Info.Align.
	Alloc(size int64) (Buffer, error)
	// Available is how many more bytes can be allocated now.
	Available() (int64, error)
}

// A Pinner is a device that can lock host memory for faster transfers.
type Pinner interface {
	AllocPinned(size int64) (HostBuffer, error)
}

// A Sharer is a device that, unless it is a GPU, works in the host's own memory.
type Sharer interface {
	// Share returns a buffer that is data itself, and must only be read. Data starts on a
	// multiple of Info.Align, and the caller keeps it until the buffer is freed.
	Share(data []byte) (Buffer, error)
	// View calls read with the memory of a region.
	View(r Region, read func([]byte) error) error
}

// A Piper is a device that may have OpenCL 2.0 pipes: see Info.MaxPacket.
type Piper interface {
	NewPipe(packetBytes, packets int) (Pipe, error)
}

// A Buffer is an allocation. A back end accepts its own buffers and [Pageable].
// Buffers are told apart with ==, so their types must be comparable.
type Buffer interface {
	Free() error
}

// A HostBuffer is a buffer in the host's memory. It takes part only in a [Copy]
// whose other end is on the device.
type HostBuffer interface {
	Buffer
	Bytes() []byte
}

// Pageable is ordinary Go memory as one end of a [Copy].
type Pageable []byte

// Bytes returns the memory itself.
func (p *Pageable) Bytes() []byte { return *p }

// Free leaves the memory to the garbage collector.
func (*Pageable) Free() error { return nil }

// HostRegion lets a [Copy] read or write Go's memory.
func HostRegion(data []byte) Region {
	return Region{Buffer: new(Pageable(data)), Size: int64(len(data))}
}

// A Pipe is a native pipe.
type Pipe interface {
	Free() error
}

// A Monitor reads the state of a card. It never changes a setting.
type Monitor interface {
	Health() (Health, error)
	Close() error
}

// Health is what can make a sample misleading.
type Health struct {
	CoreMHz, MemoryMHz int
	Throttle           string // why the clocks are held down; empty if they are not
	Idle               bool   // the card has lowered its clocks for lack of work
	OtherProcesses     int
}
