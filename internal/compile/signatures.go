package compile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/source"
)

// Signatures asks devices' compilers for kernels' parameters, in a process that has no device
// open. What they build goes into the cache, where a worker finds it. The function that it returns
// gives nil if a compiler does not tell.
//
// The compilers' processes end with the context, or when stop is called. They must not share a
// device with a measurement.
func Signatures(ctx context.Context, devices []backends.Ref, options Options) (of func(device.Info, device.Source) ([]device.Param, error), stop func()) {
	binaries, stop := Binaries(ctx, devices, options)
	return binaries.Params, stop
}

// A BinaryFunc compiles a source for a device.
type BinaryFunc func(device.Info, device.Source) (device.Binary, error)

// Params returns only the kernel's parameters.
func (compile BinaryFunc) Params(on device.Info, src device.Source) ([]device.Param, error) {
	binary, err := compile(on, src)
	return binary.Params, err
}

// Binaries is [Signatures], with all that the compilers make.
func Binaries(ctx context.Context, devices []backends.Ref, options Options) (of BinaryFunc, stop func()) {
	pools := lists.Map(devices, func(ref backends.Ref) *Pool { return newPool(ref, options) })
	closeAll := func() {
		for _, pool := range pools {
			pool.Close()
		}
	}
	stopWaiting := context.AfterFunc(ctx, closeAll)
	of = func(on device.Info, src device.Source) (device.Binary, error) {
		i := slices.IndexFunc(devices, func(ref backends.Ref) bool { return ref.Info.Family == on.Family && ref.Info.Target == on.Target })
		if i < 0 {
			return device.Binary{}, device.Skipf("there is no compiler for it")
		}
		return pools[i].throughCache(src, pools[i].inHelper)
	}
	return of, func() {
		stopWaiting()
		closeAll()
	}
}

// describeFor is the architecture that [Describe] compiles CUDA for: the newest that every toolkit knows.
const describeFor = "sm_90a"

// Describe compiles a source with whatever compiler there is for its language, which for CUDA
// needs no card. If there is none, the error is a [device.MissingError].
func Describe(src device.Source) (device.Binary, error) {
	var missing error
	for _, ref := range compilersOf(src.Language) {
		p := newPool(ref, Options{Timeout: 5 * time.Minute})
		p.withText = true
		binary, err := p.inHelper(src)
		p.Close()
		if skip, ok := errors.AsType[*device.SkipError](err); ok {
			missing = cmp.Or[error](missing, &device.MissingError{Why: "nothing here compiles " + src.File, Fix: skip.Reason})
			continue
		}
		if binary.Source = src; err != nil {
			return binary, source.Advise(src, err)
		}
		return binary, nil
	}
	return device.Binary{}, missing
}

func compilersOf(language device.Language) (refs []backends.Ref) {
	if absent, err := backends.Absent(describeFor); err == nil && absent.Info.Traits.Builds(language) {
		return []backends.Ref{absent}
	}
	for _, runtime := range backends.Runtimes() {
		if runtime.Traits().Builds(language) {
			refs = append(refs, backends.Ref{Runtime: runtime})
		}
	}
	return refs
}
