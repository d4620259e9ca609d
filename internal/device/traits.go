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

// Builds reports whether the device takes any of these languages.
func (i Info) Builds(languages ...Language) bool {
	return slices.ContainsFunc(i.Traits().Languages, func(l Language) bool { return slices.Contains(languages, l) })
}

// StandIn describes a large card that builds a language, for reading sources where there is none.
func StandIn(language Language) Info {
	info := Info{
		GPU: true, Compiles: true, Units: 128, ThreadsPerUnit: 2048, MaxBlock: 1024, MaxShared: 256 << 10,
		Memory: 1 << 40, MaxAlloc: 1 << 40, Align: 256, CacheBytes: 64 << 20,
	}
	for info.API = range traits {
		if info.Builds(language) {
			break
		}
	}
	return info
}
