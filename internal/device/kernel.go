package device

// A Language is what a [Source] is written in.
type Language int

// The languages. Each back end builds its own only.
const (
	CUDACpp Language = iota + 1
	PTX
	OpenCLC
	Go
)

// A Source is one kernel's code.
type Source struct {
	Language Language
	File     string            // as compile errors should name it
	Text     string            // the file's content
	Headers  map[string]string // what it may #include, by slash-separated path from File's folder
	Options  []string          // for the compiler, one option each, such as -DTILE=16
	Kernel   string            // the entry point; in CUDA C++ perhaps a template instance
	Func     HostFunc          // for Go, in place of File and Text
}

// A HostFunc binds a Go kernel to one launch's arguments, outside the timed
// part. Each of args is a buffer's or a scalar's bytes. The result runs the
// blocks from first up to end, numbered with x varying fastest; it is called
// from several goroutines at once.
type HostFunc func(grid, block [3]int, args [][]byte) func(first, end int)

// A Kernel is built code that the device can launch.
type Kernel interface {
	// Params lists the parameters; ok is false if the back end cannot tell.
	Params() (params []Param, ok bool)
	// Usage tells what a launch with this many threads a block and bytes of
	// dynamic shared memory takes of the device.
	Usage(block int, shared int64) (Usage, error)
}

// A Param is one parameter of a kernel.
type Param struct {
	Kind ParamKind
	Size int    // bytes of a scalar; 0 if unknown
	Type string // for messages; may be empty
}

// A ParamKind is what a parameter accepts.
type ParamKind int

// The kinds of parameter.
const (
	ParamScalar ParamKind = iota + 1
	ParamBuffer           // a Region or a Constant
	ParamWord             // eight bytes that may be a pointer or a scalar: all that PTX tells
	ParamShared
	ParamPipe
)

// Usage is what a kernel takes of a device. A figure that the back end cannot
// tell is negative.
type Usage struct {
	MaxBlock  int     // the most threads a block that this kernel allows
	Registers int     // a thread
	Shared    int64   // bytes a block, static and dynamic
	Spilled   int64   // bytes a thread of local (private) memory
	Occupancy float64 // resident threads as a share of the most there can be
}
