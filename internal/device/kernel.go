package device

// A Kernel is loaded code that the device can launch.
type Kernel interface {
	// Params lists the parameters; ok is false if the back end cannot tell.
	Params() (params []Param, ok bool)
	// Usage tells what a launch with this many threads per block and bytes of
	// dynamic shared memory takes of the device.
	Usage(block int, shared int64) (Usage, error)
	// Free unloads the kernel.
	Free() error
}

// Usage is what a kernel takes of a device. A figure that the back end cannot
// tell is negative.
type Usage struct {
	MaxBlock   int     // the most threads per block that this kernel allows
	FixedBlock [3]int  // the only block that it allows; zero for any
	Registers  int     // per thread
	Shared     int64   // bytes per block, static and dynamic
	Spilled    int64   // bytes of local (private) memory per thread
	Occupancy  float64 // resident threads as a share of the most there can be
	// Stateless says that its program is known to have no variables that outlast a launch.
	Stateless bool `json:"-"`
}
