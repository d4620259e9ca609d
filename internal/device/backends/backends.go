// Package backends lists the back ends, names their devices and opens them.
package backends

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda"
	"github.com/kernmeter/kernmeter/internal/device/host"
	"github.com/kernmeter/kernmeter/internal/device/nvml"
	"github.com/kernmeter/kernmeter/internal/device/opencl"
)

var all = []device.Backend{cuda.Backend, opencl.Backend, host.Backend}

// A Runtime is a driver of one of the back ends.
type Runtime device.Runtime

func (r Runtime) String() string {
	if r.Library == "" {
		return string(r.API)
	}
	return fmt.Sprintf("%s (%s)", r.API, r.Library)
}

func (r Runtime) backend() device.Backend {
	return all[slices.IndexFunc(all, func(b device.Backend) bool { return b.API == r.API })]
}

// Traits are those that all of r's devices have.
func (r Runtime) Traits() device.Traits { return r.backend().Traits }

// Runtimes lists what there is to probe, without loading any driver.
func Runtimes() (runtimes []Runtime) {
	for _, backend := range all {
		for _, r := range backend.Runtimes() {
			runtimes = append(runtimes, Runtime(r))
		}
	}
	return runtimes
}

// MayHave reports whether -device with these words could match a device of r.
// It answers alike for the runtimes of one family, so that leaving out the others
// changes no id.
func (r Runtime) MayHave(words []string) bool {
	return len(words) == 0 || slices.ContainsFunc(words, func(word string) bool {
		word = strings.TrimRight(word, "0123456789")
		if r.Family == "" { // it may have any name but another back end's
			return !slices.ContainsFunc(all, func(b device.Backend) bool { return b.API != r.API && string(b.API) == word })
		}
		return strings.Contains(r.Family, word)
	})
}

// Probe loads r and describes its devices.
func Probe(r Runtime) ([]device.Info, error) {
	infos, err := r.backend().Probe(device.Runtime(r))
	for i := range infos {
		if infos[i].Family == opencl.NVIDIA {
			cuda.AddCardFacts(&infos[i])
		}
	}
	return infos, err
}

// Preload does the slow part of [Open] that puts nothing on a device. What fails here
// fails there again.
func Preload(r Runtime, timer string) {
	infos, err := Probe(r)
	if err != nil {
		return
	}
	if preload := r.backend().Preload; preload != nil {
		preload(timer)
	}
	if i := slices.IndexFunc(infos, func(info device.Info) bool { return info.Traits.Monitored }); i >= 0 {
		_, _, _ = nvml.Open(infos[i]) // left open, so that the library stays started
	}
}

// Open opens a device. Timer forces one of CUDA's timers, unless it is empty. The
// monitor is nil for a device that has none.
func Open(ref Ref, timer string) (device.Device, device.Monitor, error) {
	if ref.CompileFor != "" {
		dev, err := cuda.OpenAbsent(ref.CompileFor)
		return dev, nil, err
	}
	dev, err := ref.Runtime.backend().Open(device.Runtime(ref.Runtime), ref.Index, timer)
	if err != nil {
		return nil, nil, err
	}
	opened := dev.Info()
	info := ref.Info
	info.Timer, info.Tick, info.Checked, info.Notes = opened.Timer, opened.Tick, opened.Checked, opened.Notes
	var monitor device.Monitor
	if info.Traits.Monitored {
		var notes []string
		if monitor, notes, err = nvml.Open(info); err != nil {
			notes = []string{fmt.Sprintf("clocks and throttling are not watched: %v", err)}
		}
		info.Notes = append(info.Notes, notes...)
	}
	return device.WithInfo(dev, info), monitor, nil
}

// OpenCompiler returns the device's compiler, for a process that only compiles.
func OpenCompiler(ref Ref) (device.Compiler, error) {
	backend := ref.Runtime.backend()
	if backend.Compiler != nil {
		return backend.Compiler, nil
	}
	return backend.Open(device.Runtime(ref.Runtime), ref.Index, "")
}

// CheckMetrics refuses a name that is not among a device's hardware counters, if it has any.
func CheckMetrics(ref Ref, metrics []string) error {
	if check := ref.Runtime.backend().CheckMetrics; check != nil {
		return check(ref.Index, metrics)
	}
	return nil
}

// Sanitizers returns the tools that can check kernels for a device. Its error says how to get them.
func Sanitizers(ref Ref) ([]device.Sanitizer, error) {
	if find := ref.Runtime.backend().Sanitizers; find != nil {
		return find(ref.Info)
	}
	return nil, nil
}

// Simulated returns a simulator that is described as ref's device, so that a sweep has the same
// points on it.
func Simulated(ref Ref, simulator device.Runtime) Ref {
	info := ref.Info
	info.Traits.Monitored, info.Traits.MaxCompilers = false, 0
	return Ref{Runtime: Runtime(simulator), Info: info}
}

// Absent returns a device that only compiles, for an architecture such as sm_90a.
func Absent(arch string) (Ref, error) {
	info, err := cuda.DescribeAbsent(arch)
	return Ref{Runtime: Runtime(cuda.Backend.Runtimes()[0]), Info: info, CompileFor: arch}, err
}

// StandIn describes a large card that builds a language, for reading sources where there is none.
func StandIn(language device.Language) device.Info {
	backend := all[slices.IndexFunc(all, func(b device.Backend) bool { return b.Traits.Builds(language) })]
	return device.Info{
		API: backend.API, Traits: backend.Traits,
		GPU: true, Compiles: true, Units: 128, ThreadsPerUnit: 2048, MaxBlock: 1024, MaxShared: 256 << 10,
		Memory: 1 << 40, MaxAlloc: 1 << 40, Align: 256, CacheBytes: 64 << 20,
	}
}
