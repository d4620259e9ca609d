package harness

import (
	"cmp"
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"slices"

	"github.com/kernmeter/kernmeter/internal/measure"
)

// A Case is the work that one point times: one op. It starts as a [Launch], a
// [Copy] or an [External], and [Sequence] joins several. Each method returns a
// changed copy. A mistake is kept, and fails the point before anything is launched.
type Case struct {
	steps    []step
	reset    []step
	bytes    *int64
	counts   []measure.Metric
	readings []func() measure.Metric
	elapsed  bool
	hostTime bool
	err      error
}

// A step is a launch, a copy (from args[1] to args[0]) or another library's work.
type step struct {
	kind     stepKind
	sources  fs.FS
	kernel   string
	launcher Launcher
	host     any
	options  []string
	threads  []int
	grid     []int
	block    []int
	args     []any
	label    string
	lane     int
}

type stepKind int

const (
	launchStep stepKind = iota
	copyStep
	externalStep
)

// Launch returns a case that launches a kernel once. It needs [Case.Block], and
// [Case.Threads] or [Case.Grid].
//
// Each device takes its own kind of file from sources: CUDA takes .cu, or .ptx
// where there is no .cu or no NVRTC to compile it; OpenCL takes .cl; host takes
// [Case.Host]. A device with none is skipped. Of several files, the one that
// declares the kernel is taken, and it may include the others and any header.
// In CUDA C++ the name may be qualified, or a template's instance such as
// "reduce<float, 256>"; OpenCL then looks for the bare name.
func Launch(sources fs.FS, kernel string) Case {
	return Case{steps: []step{{kind: launchStep, sources: sources, kernel: kernel}}}
}

// Copy returns a case that copies src to dst with the driver's own call. One of
// them may be in the host's memory: see [Array.Pageable] and [Array.Pinned].
func Copy(dst, src Memory) Case {
	return Case{steps: []step{{kind: copyStep, args: []any{dst, src}}}}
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
	return Case{steps: []step{{kind: externalStep, launcher: l}}}
}

// Sequence returns a case whose op is the given cases in order, and whose time is
// the sum of theirs. They share a buffer by being given the same [Array]. State
// bytes, rates and the like on the result, not on the parts.
func Sequence(cases ...Case) Case {
	var all Case
	for _, c := range cases {
		all.steps = append(all.steps, c.steps...)
		all.reset = append(all.reset, c.reset...)
		all.err = cmp.Or(all.err, c.err)
		if c.bytes != nil || c.counts != nil || c.readings != nil || c.elapsed || c.hostTime {
			all = all.failf("Sequence: call Bytes, FLOPs, Rate, Report, Elapsed and HostTime on the sequence, not on a part")
		}
	}
	return all
}

func (c Case) failf(format string, args ...any) Case {
	c.err = cmp.Or(c.err, fmt.Errorf(format, args...))
	return c
}

// edit changes every step.
func (c Case) edit(change func(*step)) Case {
	c.steps = slices.Clone(c.steps)
	for i := range c.steps {
		change(&c.steps[i])
	}
	return c
}

// editLaunch changes a case that is one launch.
func (c Case) editLaunch(method string, change func(*step)) Case {
	if len(c.steps) != 1 || c.steps[0].kind != launchStep {
		return c.failf("%s applies to one Launch", method)
	}
	return c.edit(change)
}

// Threads sets how many threads there are along one to three sides. The grid is
// rounded up to whole blocks, so the kernel must ignore the threads past these.
func (c Case) Threads(sides ...int) Case {
	return c.editLaunch("Threads", func(s *step) { s.threads, s.grid = sides, nil })
}

// Grid sets how many blocks there are along one to three sides, in place of [Case.Threads].
func (c Case) Grid(sides ...int) Case {
	return c.editLaunch("Grid", func(s *step) { s.threads, s.grid = nil, sides })
}

// Block sets a block's (work-group's) threads along one to three sides.
func (c Case) Block(sides ...int) Case {
	return c.editLaunch("Block", func(s *step) { s.block = sides })
}

// Args sets the kernel's arguments, in order. Each is an [Array] or a part of
// one, a [Number] of the parameter's own width (int32 for a C int), or the result
// of [Shared], [Constant] or [Pipe].
func (c Case) Args(args ...any) Case {
	if len(c.steps) != 1 || c.steps[0].kind == copyStep {
		return c.failf("Args applies to one Launch or External")
	}
	return c.edit(func(s *step) { s.args = args })
}

// Options adds options for the compiler of each launch, such as "-DTILE=16". Both
// compilers take -D and -I, and a -I folder is looked for among the sources first; for
// other options, ask [Point.Device] for the API.
func (c Case) Options(options ...string) Case {
	return c.edit(func(s *step) { s.options = slices.Concat(s.options, options) })
}

// Host gives the kernel in Go, for the host device. Its first parameter is a
// [Blocks], and the rest match Args, with a slice for each buffer and none for
// [Shared]:
//
//	func(b harness.Blocks, a float32, x, y []float32, n int32)
//
// It is called from several goroutines at once, each with its own blocks.
func (c Case) Host(kernel any) Case {
	return c.editLaunch("Host", func(s *step) { s.host = kernel })
}

// Label names the steps of a case that is part of a [Sequence]. Their share of
// the time is reported as <name>-ns/op.
func (c Case) Label(name string) Case {
	return c.checkUnit("Label", name).edit(func(s *step) { s.label = name })
}

// maxLanes bounds the queues that a case can make a device open.
const maxLanes = 16

// Lane moves the steps of a case that is part of a [Sequence] to another queue
// (stream), from 0 to 15. Steps in different lanes may overlap, so they may share
// no elements but those of an [In], and the sequence is timed as by [Case.Elapsed].
func (c Case) Lane(lane int) Case {
	if lane < 0 || lane >= maxLanes {
		return c.failf("Lane(%d): lanes are 0 to %d", lane, maxLanes-1)
	}
	return c.edit(func(s *step) { s.lane = lane })
}

// Reset has another case run, untimed, before each op: to zero a counter, say. An
// [InOut] needs none, since the harness restores it.
func (c Case) Reset(reset Case) Case {
	c.reset = slices.Concat(c.reset, reset.reset, reset.Lane(0).steps)
	c.err = cmp.Or(c.err, reset.err)
	return c
}

// Bytes states how many bytes one op reads plus writes, for MB/s; 0 reports none.
// By default each step moves each buffer that it is given once, and an [InOut] twice.
func (c Case) Bytes(n int) Case {
	if n < 0 {
		return c.failf("Bytes(%d): the count is negative", n)
	}
	bytes := int64(n)
	c.bytes = &bytes
	return c
}

// FLOPs states one op's floating-point operations, for FLOP/s and the roofline.
func (c Case) FLOPs(n int) Case { return c.Rate("FLOP", float64(n)) }

// Rate states how many of something one op does, to be reported as <unit>/s.
func (c Case) Rate(unit string, count float64) Case {
	if !(count > 0) || math.IsInf(count, 0) {
		return c.failf("the count of %s is %v; it must be above 0", unit, count)
	}
	c.counts = append(slices.Clip(c.counts), measure.Metric{Value: count, Unit: unit})
	return c.checkUnit("Rate", unit)
}

// Report adds a figure to the result as it is. It is read after verification, so
// an [Array.Check] can take it from the kernel's output. Unless it is finite and
// above 0 it is left out.
func (c Case) Report(unit string, figure *float64) Case {
	c.readings = append(slices.Clip(c.readings), func() measure.Metric { return measure.Metric{Value: *figure, Unit: unit} })
	return c.checkUnit("Report", unit)
}

// Elapsed times an op from its first start to its last end, with the gaps between
// its steps.
func (c Case) Elapsed() Case {
	c.elapsed = true
	return c
}

// HostTime also reports host-ns/op: the time that the host takes to queue an op.
func (c Case) HostTime() Case {
	c.hostTime = true
	return c
}

var unitWord = regexp.MustCompile(`^[\pL%][\pL\pN%/_-]*$`)

func (c Case) checkUnit(method, unit string) Case {
	if !unitWord.MatchString(unit) {
		return c.failf("%s(%q): a unit is one word of letters, digits and %%/_-", method, unit)
	}
	return c
}
