// Package counter names the figures that -counters adds to a result line. They say what
// a point did, and not how long it took, so any of them may be 0.
//
// The units are part of the result format: docs/counters.md lists them.
package counter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// What timing a few probes shows of a whole op, on any device.
const (
	LaunchShare = "%launch"
	CopyShare   = "%copying"
	CopyRate    = "%copy-rate"
	CacheShare  = "%cache-size"
	HotSpeedup  = "hot-speedup"
)

// How near a whole op is to what the card allows. [Arithmetic.Peak] is a third unit.
const (
	Roofline = "%roofline"
	MathPeak = "%math-peak"
)

// What a kernel's launch takes of the device, where the back end tells.
const (
	TimeShare    = "%time"
	Block        = "threads/block"
	Blocks       = "blocks/unit"
	MaxBlocks    = "max-blocks/unit"
	MaxOccupancy = "%max-occupancy"
	Registers    = "regs/thread"
	Shared       = "shared-B/block"
	Local        = "local-B/thread"
)

// A kernel's hardware counters.
const (
	DRAMRead    = "dram-read-B/op"
	DRAMWritten = "dram-write-B/op"
	DRAMBusy    = "%dram"
	L2Bytes     = "l2-B/op"
	L2Hits      = "%l2-hit"
	L2Busy      = "%l2"
	L1Busy      = "%l1"

	LoadSectors     = "load-sectors/op"
	StoreSectors    = "store-sectors/op"
	LocalSectors    = "local-sectors/op"
	AsyncSectors    = "async-sectors/op"
	SectorsPerLoad  = "sectors/load"
	SectorsPerStore = "sectors/store"
	LoadUse         = "%load-use"
	StoreUse        = "%store-use"

	Wavefronts       = "shared-wavefronts/op"
	Conflicts        = "bank-conflicts/op"
	AtomicWavefronts = "atomic-wavefronts/op"
	AtomicBusy       = "%atomic"

	Kernels       = "kernels/op"
	Warps         = "warps/op"
	Active        = "%active"
	Occupancy     = "%occupancy"
	Instructions  = "inst/op"
	ActiveThreads = "threads/inst"
	IssueBusy     = "%issue"
	FP32Busy      = "%fp32"
	FP64Busy      = "%fp64"
	IntegerBusy   = "%int"
	SpecialBusy   = "%special"
	TensorBusy    = "%tensor"
	TensorRate    = "%tensor-rate"

	StallMemory  = "%stall-memory"
	StallShared  = "%stall-shared"
	StallQueue   = "%stall-queue"
	StallBarrier = "%stall-barrier"
	StallMath    = "%stall-math"
	StallWait    = "%stall-wait"
)

type namedUnit struct{ unit, name string }

// table gives each unit in words, in the order of a result line.
var table = slices.Concat(
	[]namedUnit{{Roofline, "share of the roofline"}, {MathPeak, "share of peak arithmetic"}},
	peakUnits(), figures)

func peakUnits() (units []namedUnit) {
	for _, kind := range Arithmetics {
		units = append(units, namedUnit{kind.Peak(), "peak TFLOP/s of " + kind.String()})
	}
	return units
}

var figures = []namedUnit{
	{LaunchShare, "launch cost"},
	{CopyShare, "time in copies"},
	{CopyRate, "bandwidth against a copy's"},
	{CacheShare, "buffers against the cache's size"},
	{HotSpeedup, "speed-up from a hot cache"},
	{TimeShare, "share of the op's time"},
	{Block, "threads per block"},
	{Blocks, "blocks per compute unit"},
	{MaxBlocks, "blocks that fit a compute unit"},
	{MaxOccupancy, "possible occupancy"},
	{Registers, "registers per thread"},
	{Shared, "shared memory per block"},
	{Local, "local memory per thread"},
	{DRAMRead, "bytes read from memory"},
	{DRAMWritten, "bytes written to memory"},
	{DRAMBusy, "use of memory bandwidth"},
	{L2Bytes, "L2 traffic"},
	{L2Hits, "L2 hit rate"},
	{L2Busy, "use of L2 bandwidth"},
	{L1Busy, "use of L1 and shared memory bandwidth"},
	{LoadSectors, "sectors loaded"},
	{StoreSectors, "sectors stored"},
	{LocalSectors, "sectors of local memory"},
	{AsyncSectors, "sectors loaded asynchronously"},
	{SectorsPerLoad, "sectors per load"},
	{SectorsPerStore, "sectors per store"},
	{LoadUse, "used part of a loaded sector"},
	{StoreUse, "used part of a stored sector"},
	{Wavefronts, "shared memory wavefronts"},
	{Conflicts, "bank conflicts"},
	{AtomicWavefronts, "wavefronts of shared atomics"},
	{AtomicBusy, "use of the busiest atomic unit"},
	{Kernels, "kernels"},
	{Warps, "warps"},
	{Active, "time that multiprocessors have work"},
	{Occupancy, "achieved occupancy"},
	{Instructions, "instructions"},
	{ActiveThreads, "active threads per instruction"},
	{IssueBusy, "use of issue slots"},
	{FP32Busy, "use of the FP32 pipe"},
	{FP64Busy, "use of the FP64 pipe"},
	{IntegerBusy, "use of the integer pipe"},
	{SpecialBusy, "use of the special function pipe"},
	{TensorBusy, "use of the tensor pipe"},
	{TensorRate, "rate of its matrix instructions against the fastest"},
	{StallMemory, "stalls on global memory"},
	{StallShared, "stalls on shared memory"},
	{StallQueue, "stalls on a full memory queue"},
	{StallBarrier, "stalls at barriers"},
	{StallMath, "stalls on a busy pipe"},
	{StallWait, "stalls on an earlier result"},
}

var position = func() map[string]int {
	position := map[string]int{}
	for i, row := range table {
		position[row.unit] = i
	}
	return position
}()

// Readings are counters by unit. One that was not read is absent.
type Readings map[string]float64

// Units returns the units in the order of a result line: those of the op, and then each
// kernel's, with the metrics that the user named last.
func (v Readings) Units() []string {
	rank := func(unit string) int {
		if i, ok := position[unit]; ok {
			return i
		}
		return len(table)
	}
	units := make([]string, 0, len(v))
	for unit := range v {
		units = append(units, unit)
	}
	slices.SortFunc(units, func(a, b string) int {
		kernelA, baseA := Split(a)
		kernelB, baseB := Split(b)
		return cmp.Or(strings.Compare(kernelA, kernelB), rank(baseA)-rank(baseB), strings.Compare(baseA, baseB))
	})
	return units
}

// Metric matches the name of one of CUPTI's metrics, which is its own unit.
var Metric = regexp.MustCompile(`^[\w.]{1,200}$`)

// Is reports whether a unit is a counter's. All of CUPTI's names have two underscores.
func Is(unit string) bool {
	_, base := Split(unit)
	_, ours := position[base]
	return ours || strings.Contains(base, "__") && Metric.MatchString(base)
}

// Name returns a unit in words, or as it is if it has none.
func Name(unit string) string {
	kernel, base := Split(unit)
	if i, ok := position[base]; ok {
		base = table[i].name
	}
	if kernel != "" {
		return base + " in " + kernel
	}
	return base
}

var notInPrefix = regexp.MustCompile(`[^\pL\pN_]+`)

// Prefix returns what a kernel's units start with in an op of several kernels.
func Prefix(kernel string) string {
	const longest = 60
	name := []rune(strings.Trim(notInPrefix.ReplaceAllString(kernel, "_"), "_"))
	return string(name[:min(len(name), longest)]) + ":"
}

// Split takes a unit such as "scan:%dram" apart. The kernel is "" if there is no prefix.
func Split(unit string) (kernel, base string) {
	if kernel, base, ok := strings.Cut(unit, ":"); ok {
		return kernel, base
	}
	return "", unit
}

// Adds reports whether a unit is a count, which adds up over launches.
func Adds(unit string) bool {
	return unit == TimeShare || strings.HasSuffix(unit, "/op") || strings.HasSuffix(unit, ".sum")
}
