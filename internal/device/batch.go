package device

import "time"

// A Batch is work to queue without waiting in between.
type Batch struct {
	Items  []QueueItem
	Detail Detail
	// Serial asks CUPTI's timer for its other method, and means nothing to the rest.
	// Both overstate. The usual one adds code to every block, which costs a kernel of
	// many short blocks some percent. This one adds a fixed 2 µs or so to a launch,
	// and keeps launches from overlapping.
	Serial bool
}

// Detail is how much a batch's caller needs to know of its timing.
type Detail int

const (
	// Untimed lets a back end leave Timing empty.
	Untimed Detail = iota
	// Pooled says that only the sum of the items' times matters, so a timer
	// that is better at that may give each item an equal share.
	Pooled
	// PerStep asks for each item's own span.
	PerStep
)

// A QueueItem is a command in a lane. The items of a lane run in order, and those of
// different lanes may overlap. Lanes are numbered from 0 and are few.
type QueueItem struct {
	Command Command
	Lane    int
}

// A Command is a [Launch], [Copy], [Fill], [External] or [Call].
type Command interface{ check(Info) error }

// A Region is part of a buffer.
type Region struct {
	Buffer       Buffer
	Offset, Size int64
}

// A Launch runs a kernel over Grid blocks of Block threads. Dimensions past Dims are 1.
type Launch struct {
	Kernel      Kernel
	Dims        int
	Grid, Block [3]int
	Args        []Arg
	Cooperative bool   // all blocks are resident at once, so that they can wait for each other
	Cluster     [3]int // blocks in a cluster; zero for none
	AutoBlock   bool   // the runtime chooses the block; Block is all 1, so Grid counts threads
	Offset      [3]int // the first thread's global id
	// Untimed is run once the launch's [Variable] arguments have their content, and before the kernel.
	Untimed []QueueItem
}

// A Copy moves Src to Dst, which are of one size. At most one is in a [HostBuffer].
type Copy struct{ Dst, Src Region }

// A Fill repeats a little-endian word over a region of the device, whose offset
// and size are multiples of four. It is never timed: its span may be zero.
type Fill struct {
	Dst  Region
	Word uint32
}

// An External has another library queue work on a CUDA stream, with the device's
// context current. Only the cuda back end runs it.
type External struct {
	Queue   func(stream uintptr, buffers []uintptr) error
	Buffers []Region
}

// An Arg is a [Region], [Scalar], [Shared], [Constant], [Variable], [PipeArg], [Null], [Struct],
// [Indirect], [TensorMap], [Texture], [Image] or [Sampler].
type Arg interface{ argType() ArgType }

// A Scalar is a value's bytes.
type Scalar []byte

// Shared is a number of bytes of dynamic shared memory. It is a __local
// parameter in OpenCL, and no parameter in CUDA or on the host.
type Shared int64

// A Constant is constant memory. CUDA copies the region to the __constant__
// variable Symbol, untimed, and it is no parameter; elsewhere it is a buffer.
type Constant struct {
	Symbol string
	Region Region
}

// A Variable gives a __constant__ or __device__ variable of a CUDA module its content, untimed,
// and is no parameter.
type Variable struct {
	Symbol  string
	Content Arg  // a [Region], [Scalar] or [Struct]
	Written bool // the region gets what the kernel leaves in the variable
}

// A PipeArg passes a native pipe.
type PipeArg struct{ Pipe Pipe }

func (Region) argType() ArgType   { return ArgType{Kind: ParamBuffer} }
func (s Scalar) argType() ArgType { return ArgType{Kind: ParamScalar, Size: int64(len(s))} }
func (s Shared) argType() ArgType { return ArgType{Kind: ParamShared, Size: int64(s)} }
func (Constant) argType() ArgType { return ArgType{Kind: ParamBuffer, Constant: true} }
func (Variable) argType() ArgType { return ArgType{Kind: ParamBuffer, Constant: true} }
func (PipeArg) argType() ArgType  { return ArgType{Kind: ParamPipe} }

// Timing is what a batch took.
type Timing struct {
	Spans   []Span        // one for each item
	Queuing time.Duration // the host's time in the calls that queued the items
	Caveat  string        // set if this batch was timed by a poorer method than the device's best
	// HasGraphs says that a library launched a CUDA graph, for which Batch.Serial gives no times.
	HasGraphs bool
}

// A Span is a queue item's life in Unix nanoseconds. End minus Start comes from the
// device's own timestamps; their place on the host's clock is only as good as a
// trace needs. Queued and Submitted are zero where the back end does not tell.
type Span struct {
	Queued, Submitted, Start, End int64
}
