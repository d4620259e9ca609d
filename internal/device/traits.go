package device

import "slices"

// Traits are the ways in which back ends differ for the rest of the program, which
// asks for these and never for the API. Each back end gives its devices theirs.
type Traits struct {
	// Languages are those that the back end builds, the preferred one first.
	Languages []Language
	// MemoryParams says that [Shared] and [Constant] arguments are parameters of the kernel.
	MemoryParams bool
	// AlignedRegions says that a kernel's [Region] must start at a multiple of Info.Align.
	AlignedRegions bool
	Transfers      bool // it copies to and from a [HostBuffer] as a measurable transfer
	External       bool // it runs an [External]
	Addresses      bool // a value can hold addresses: a [Struct], an [Indirect], a [TensorMap] or a [Texture]
	Images         bool // it takes an [Image] and a [Sampler]
	GridGroups     bool // it has cooperative launches and clusters
	GlobalRanges   bool // a launch may have an offset, and leave its block to the runtime
	Counters       bool // it is a [CounterReader]
	ChoosesTimer   bool // it has several timers, and opening it picks one
	Monitored      bool // it is an NVIDIA card, which NVML may be able to watch

	// HasDriver says that probing loads a library, which may crash or hang.
	HasDriver bool
	// Exclusive says that one of its runtimes may hide another in the same process.
	Exclusive bool
	// CompilesInDriver says that compiling needs the device to be open.
	CompilesInDriver bool
	// MaxCompilers is how many other processes may compile for the device while it is measured.
	MaxCompilers int
}

// Builds reports whether the back end takes any of these languages.
func (t Traits) Builds(languages ...Language) bool {
	return slices.ContainsFunc(t.Languages, func(l Language) bool { return slices.Contains(languages, l) })
}

// RunsGo reports whether the device's kernels are Go functions, and not files.
func (i Info) RunsGo() bool { return i.Traits.Builds(Go) }
