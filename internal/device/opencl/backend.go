package opencl

import (
	"math"

	"github.com/kernmeter/kernmeter/internal/device"
)

var traits = device.Traits{
	Languages:    []device.Language{device.OpenCLC},
	MemoryParams: true, AlignedRegions: true, Transfers: true, Images: true, GlobalRanges: true,
	HasDriver: true, Exclusive: true, CompilesInDriver: true,
}

// traitsOf adds those that depend on the device.
func traitsOf(info device.Info) device.Traits {
	t := traits
	switch {
	case info.Family == NVIDIA: // each compiler would hold a context, and count as company on the card
		t.Monitored = true
	case info.Family == Oclgrind, info.Family == Apple: // the process that loads a kernel would have to compile it again
	case info.GPU:
		t.MaxCompilers = 4 // each takes some of its memory
	default:
		t.MaxCompilers = math.MaxInt
	}
	return t
}

var errNoRuntime = &device.MissingError{
	Why: "no OpenCL runtime is installed",
	Fix: "install your GPU's, or run `make runtimes` for two that use the CPU (without a clone, see docs/install.md)",
}

// Backend has the devices of every OpenCL runtime. Where none is installed it lists one
// without a library, whose probe says what to install.
var Backend = device.Backend{
	API: device.OpenCL, Traits: traits,
	Runtimes: func() (runtimes []device.Runtime) {
		for _, vendor := range Runtimes() {
			runtimes = append(runtimes, device.Runtime{API: device.OpenCL, Library: vendor.Library, Family: vendor.Family})
		}
		if runtimes == nil {
			return []device.Runtime{{API: device.OpenCL}}
		}
		return runtimes
	},
	Probe: func(r device.Runtime) ([]device.Info, error) {
		if r.Library == "" {
			return nil, errNoRuntime
		}
		return Probe(Vendor{r.Library, r.Family})
	},
	Sanitizers: sanitizers,
	Open: func(r device.Runtime, index int, _ string) (device.Device, error) {
		if r.Library == "" {
			return nil, errNoRuntime
		}
		return Open(Vendor{r.Library, r.Family}, index)
	},
}
