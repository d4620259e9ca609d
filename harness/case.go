package harness

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A Case is the work that one point times: one op. It starts as a [Launch], a
// [Copy] or an [External], and [Sequence] joins several. Each method returns a
// changed copy. A mistake is kept, and fails the point before anything is launched.
type Case struct {
	work workload.Case
	err  error
}

func caseOf(s workload.Step) Case { return Case{work: workload.Case{Steps: []workload.Step{s}}} }

// Launch returns a case that launches a kernel once. It needs [Case.Block], and
// [Case.Threads] or [Case.Grid].
//
// Each device takes its own kind of file from sources: CUDA takes .cu or .cuh, and
// else .ptx, .cubin or .fatbin; OpenCL takes .cl; host takes [Case.Host]. A device
// with none is skipped. Of several files, the one that declares the kernel is taken,
// or a wrapper that sets its macros and includes it; [Case.File] overrides that.
// In CUDA C++ the name may be qualified, a template's instance such as
// "reduce<float, 256>", or one overload such as "scale(float *, int)"; OpenCL then
// looks for the bare name. docs/sources.md has the rules in full.
func Launch(sources fs.FS, kernel string) Case {
	return caseOf(workload.Step{Kind: workload.Launch, Sources: sources, Kernel: kernel})
}

// Copy returns a case that copies src to dst with the driver's own call. One of
// them may be in the host's memory: see [Array.Pageable] and [Array.Pinned].
func Copy(dst, src Memory) Case {
	return caseOf(workload.Step{Kind: workload.Copy}).setArgs(dst, src)
}

// A Launcher queues work through another CUDA library, such as cuBLAS.
type Launcher interface {
	// Launch queues one op on a CUstream, without waiting for it. Buffers are the
	// device addresses of the case's arguments, and differ from call to call. The
	// device's primary context is current.
	Launch(stream uintptr, buffers []uintptr) error
}

// External returns a case that times and verifies what l queues, on the buffers
// given to [Case.Args]. Devices other than CUDA's are skipped.
func External(l Launcher) Case {
	return caseOf(workload.Step{Kind: workload.External, Launcher: l})
}

// Sequence returns a case whose op is the given cases in order, and whose time is
// the sum of theirs. They share a buffer by being given the same [Array]. State
// bytes, rates and the like on the result, not on the parts.
func Sequence(cases ...Case) Case {
	var all Case
	for _, c := range cases {
		all.work.Steps = append(all.work.Steps, c.work.Steps...)
		all.work.Reset = append(all.work.Reset, c.work.Reset...)
		all.err = cmp.Or(all.err, c.err)
		if w := c.work; w.BytesStated || w.Rates != nil || w.Readings != nil || w.Elapsed || w.HostTime || w.Reference != nil {
			all = all.failf("Sequence: call Bytes, FLOPs, Rate, Report, Elapsed, HostTime and Reference on the sequence, not on a part")
		}
	}
	return all
}

func (c Case) failf(format string, args ...any) Case {
	c.err = cmp.Or(c.err, fmt.Errorf(format, args...))
	return c
}

// edit changes every step.
func (c Case) edit(change func(*workload.Step)) Case {
	c.work.Steps = slices.Clone(c.work.Steps)
	for i := range c.work.Steps {
		change(&c.work.Steps[i])
	}
	return c
}

// editLaunch changes a case that is one launch.
func (c Case) editLaunch(method string, change func(*workload.Step)) Case {
	if len(c.work.Steps) != 1 || c.work.Steps[0].Kind != workload.Launch {
		return c.failf("%s applies to one Launch", method)
	}
	return c.edit(change)
}

// Threads sets how many threads there are in one to three dimensions. The grid is
// rounded up to whole blocks, so the kernel must ignore the threads past these.
func (c Case) Threads(sizes ...int) Case {
	return c.editLaunch("Threads", func(s *workload.Step) { s.Threads, s.Grid = sizes, nil })
}

// Grid sets how many blocks there are in one to three dimensions, in place of [Case.Threads].
func (c Case) Grid(sizes ...int) Case {
	return c.editLaunch("Grid", func(s *workload.Step) { s.Threads, s.Grid = nil, sizes })
}

// Block sets a block's (work-group's) threads in one to three dimensions.
func (c Case) Block(sizes ...int) Case {
	return c.editLaunch("Block", func(s *workload.Step) { s.Block = sizes })
}

// Cluster groups the blocks into clusters of this many, in one to three dimensions.
// [Case.Threads] is then rounded up to whole clusters. A kernel that declares
// __cluster_dims__ needs no call. Devices without clusters are skipped.
func (c Case) Cluster(sizes ...int) Case {
	if len(sizes) == 0 {
		return c.failf("Cluster needs one to three sizes")
	}
	return c.editLaunch("Cluster", func(s *workload.Step) { s.Cluster = sizes })
}

// Cooperative launches the kernel so that its whole grid can synchronise. A grid that
// cannot be resident at once is skipped, and so are devices other than CUDA's.
func (c Case) Cooperative() Case {
	return c.editLaunch("Cooperative", func(s *workload.Step) { s.Cooperative = true })
}

// Args sets the kernel's arguments, in order. Each is one of:
//
//   - an [Array] or a part of one, or nil for a null pointer;
//   - a [Number] of the parameter's own width (int32 for a C int), a bool or a complex number;
//   - a Go array for a vector ([4]float32 for a float4), or a struct, passed by value. Fields
//     named _ are padding. In CUDA a field may be an [Array], a [Memory], a
//     [TensorMap] or a [Texture];
//   - a pointer to such a struct, or a slice of [Memory], for a kernel that reads the
//     struct or a table of pointers from the device's memory;
//   - a [TensorMap] or a [Texture], or the result of [Shared], [Constant] or [Pipe].
func (c Case) Args(args ...any) Case {
	if len(c.work.Steps) != 1 || c.work.Steps[0].Kind == workload.Copy {
		return c.failf("Args applies to one Launch or External")
	}
	return c.setArgs(args...)
}

func (c Case) setArgs(values ...any) Case {
	args := make([]workload.Argument, len(values))
	for i, value := range values {
		var err error
		if args[i], err = argOf(value); err != nil {
			return c.failf("%s: argument %d: %w", c.work.Steps[0].Name(), i+1, err)
		}
	}
	return c.edit(func(s *workload.Step) { s.Args = args })
}

// File names the file among the sources that each launch builds, where several declare
// its kernel. Give one for each language: File("v2/gemm.cu", "v2/gemm.cl").
func (c Case) File(names ...string) Case {
	return c.edit(func(s *workload.Step) { s.Files = names })
}

// Options adds options for the compiler of each launch, as on its command line:
// "-DTILE=16 -Iinclude". Every compiler takes -D, -U, -I and -include, and a -I folder
// is looked for among the sources first; for other options, ask [Point.Device] for
// the API. In CUDA, --compiler=nvcc or --compiler=nvrtc chooses the compiler.
func (c Case) Options(options ...string) Case {
	return c.edit(func(s *workload.Step) { s.Options = slices.Concat(s.Options, options) })
}

// Host gives the kernel in Go, for the host device. Its first parameter is a
// [Blocks], and the rest match Args, with a slice for each buffer and none for
// [Shared]. A struct that holds arrays comes as one parameter for each field:
//
//	func(b harness.Blocks, a float32, x, y []float32, n int32)
//
// It is called from several goroutines at once, each with its own blocks.
func (c Case) Host(kernel any) Case {
	return c.editLaunch("Host", func(s *workload.Step) {
		if s.Go = nil; kernel != nil {
			s.Go = func(s *workload.Step) (device.HostFunc, error) { return hostFunc(kernel, s) }
		}
	})
}

// Label names the steps of a case that is part of a [Sequence]. Their share of
// the time is reported as <name>-ns/op.
func (c Case) Label(name string) Case {
	return c.edit(func(s *workload.Step) { s.Label = name })
}

// Lane moves the steps of a case that is part of a [Sequence] to another queue
// (stream), from 0 to 15. Steps in different lanes may overlap, so they may share
// no elements but those of an [In], and the sequence is timed as by [Case.Elapsed].
func (c Case) Lane(lane int) Case {
	return c.edit(func(s *workload.Step) { s.Lane = lane })
}

// Reset has another case run, untimed, before each op: to zero a counter, say. An
// [InOut] needs none, since the harness restores it.
func (c Case) Reset(reset Case) Case {
	c.work.Reset = slices.Concat(c.work.Reset, reset.work.Reset, reset.Lane(0).work.Steps)
	c.err = cmp.Or(c.err, reset.err)
	return c
}

// Bytes states how many bytes one op reads plus writes, for MB/s; 0 reports none.
// By default each step moves each buffer that it is given once, and an [InOut] twice.
func (c Case) Bytes(n int) Case {
	if n < 0 {
		return c.failf("Bytes(%d): the count is negative", n)
	}
	c.work.Bytes, c.work.BytesStated = int64(n), true
	return c
}

// FLOPs states one op's floating-point operations, for FLOP/s and the roofline.
func (c Case) FLOPs(n int) Case { return c.Rate("FLOP", float64(n)) }

// Rate states how many of something one op does, to be reported as <unit>/s.
func (c Case) Rate(unit string, count float64) Case {
	c.work.Rates = append(slices.Clip(c.work.Rates), workload.UserMetric{Value: &count, Unit: unit})
	return c
}

// Report adds a figure to the result as it is. It is read once the timed ops' outputs are
// verified, so an [Array.Check] can take it from those. Unless it is finite and
// above 0 it is left out. A unit that benchstat would pool with another of the result,
// such as ns/op or sec/op, is refused, here as in [Case.Rate] and [Case.Label].
func (c Case) Report(unit string, figure *float64) Case {
	if figure == nil {
		return c.failf("Report(%q): the figure is nil", unit)
	}
	c.work.Readings = append(slices.Clip(c.work.Readings), workload.UserMetric{Value: figure, Unit: unit})
	return c
}

// Elapsed times an op from its first start to its last end, with the gaps between
// its steps.
func (c Case) Elapsed() Case {
	c.work.Elapsed = true
	return c
}

// HostTime also reports host-ns/op: the time that the host takes to queue an op.
func (c Case) HostTime() Case {
	c.work.HostTime = true
	return c
}
