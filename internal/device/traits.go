package device

import "slices"

// Traits are the ways in which back ends differ for the rest of the program, which
// asks for these and never for the API.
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
	GridGroups     bool // it has cooperative launches and clusters
	Counters       bool // it is a [CounterReader]
	ChoosesTimer   bool // it has several timers, and opening it picks one
}

var traits = map[API]Traits{
	CUDA:   {Languages: []Language{CUDACpp, PTX, Cubin}, Transfers: true, External: true, Addresses: true, GridGroups: true, Counters: true, ChoosesTimer: true},
	OpenCL: {Languages: []Language{OpenCLC}, MemoryParams: true, AlignedRegions: true, Transfers: true},
	Host:   {Languages: []Language{Go}},
}

// Traits returns those of the device's back end. They are not fields of Info, which
// an older release's supervisor may have filled in.
func (i Info) Traits() Traits { return traits[i.API] }

// RunsGo reports whether the device's kernels are Go functions, and not files.
func (i Info) RunsGo() bool { return i.API == Host }

// StandIn describes a device that builds a language, for reading sources where there is none.
func StandIn(language Language) Info {
	for api, t := range traits {
		if slices.Contains(t.Languages, language) {
			return Info{API: api, Compiles: true}
		}
	}
	return Info{}
}
