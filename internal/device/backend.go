package device

// A Backend finds and opens the devices of one API.
type Backend struct {
	API API
	// Traits are those that all its devices have.
	Traits Traits
	// Runtimes lists what there is to probe, without loading any driver.
	Runtimes func() []Runtime
	// Probe loads a runtime and describes its devices, in the order that Open counts them.
	Probe func(Runtime) ([]Info, error)
	// Open opens a device. Timer forces one of several timers, unless it is empty.
	Open func(r Runtime, index int, timer string) (Device, error)

	// The rest may be nil.

	// Compiler is for a back end that compiles with no device open.
	Compiler Compiler
	// Preload does the slow part of Open that puts nothing on a device.
	Preload func(timer string)
	// Sanitizers returns the tools for a device, or a [MissingError] that says how to get them.
	Sanitizers func(Info) ([]Sanitizer, error)
	// CheckMetrics refuses a name that is not among a device's hardware counters.
	CheckMetrics func(index int, metrics []string) error
}

// A Runtime is a driver that may have devices. Runtimes can clash, so each is loaded in
// a process of its own. It travels between processes as JSON.
type Runtime struct {
	API     API
	Library string // where an API has several: a path, or a file name that was found nowhere
	Family  string // that its devices are likely to have, such as opencl-pocl; empty if unknown
}
