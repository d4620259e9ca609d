package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/counter"
)

// The thresholds of the rules on hardware counters, in percent unless they say otherwise.
const (
	// A resource can be the limit from boundUse, and nothing else is from peakUse.
	boundUse, peakUse = 60, 80
	// wasteShare of a resource's work is enough to blame the waste.
	wasteShare = 30
	// stallShare of the warps' time is enough to blame what they wait for.
	stallShare   = 50
	lowOccupancy = 34
	idleShare    = 50
	// fewThreads of a warp's 32 are active in a divergent kernel.
	fewThreads = 20
	// A warp that reads or writes 32 words side by side takes 4 sectors, or 5 if it is not
	// aligned. With 16 bytes a thread it takes widestSectors.
	plainSectors, widestSectors = 5, 16
	sectorBytes                 = 32
	// A kernel shorter than this is mostly starting and draining.
	shortKernel = 5 * time.Microsecond
)

// counterRules are in order: the first that holds applies.
var counterRules = []rule{
	launchByCounters, fewBlocks, contendedAtomics, spills, bankConflicts, uncoalesced, divergence,
	barriers, atPeak, imbalance, occupancy, latency, unsure,
}

// A resource is something that a kernel can use up.
type resource struct {
	unit            string
	limit           Limit
	finding, advice string
}

const fewerBytes = "move fewer bytes, by smaller types, reuse or fusing kernels"

var (
	dram   = resource{counter.DRAMBusy, Memory, "memory bandwidth is the limit", fewerBytes}
	l2     = resource{counter.L2Busy, Cache, "the L2 cache's bandwidth is the limit", "reuse data in shared memory or registers"}
	l1     = resource{counter.L1Busy, Cache, "the L1 cache's bandwidth is the limit", "load each value once and reuse it in registers, or load 16 bytes at a time"}
	shared = resource{counter.L1Busy, SharedMemory, "shared memory's bandwidth is the limit", "reuse each value in registers, by computing more results per thread, or load 16 bytes at a time"}
	issue  = resource{counter.IssueBusy, Issue, "issuing instructions is the limit", "run fewer, by unrolling, wider accesses or less index arithmetic"}
	pipes  = []resource{
		{counter.TensorBusy, Tensor, "tensor math is the limit", "only fewer products or a narrower type will help"},
		{counter.FP32Busy, FP32, "FP32 math is the limit", "do less arithmetic, or move it to half precision or the tensor cores"},
		{counter.FP64Busy, FP64, "FP64 math is the limit", "use single precision where it will do, and look for constants that lack their f"},
		{counter.IntegerBusy, Integer, "integer and logic instructions are the limit", "do fewer, by simpler indexing for a start"},
		{counter.SpecialBusy, Special, "special functions and conversions are the limit", "call fewer, or compute some with multiply-adds"},
	}
)

// use is how busy a resource is while the multiprocessors have work. The time that a
// kernel takes to start and to drain would otherwise hide its limit.
func (s subject) use(r resource) float64 {
	if active := s.v[counter.Active]; active >= idleShare && active < 100 {
		return s.v[r.unit] * 100 / active
	}
	return s.v[r.unit]
}

func (s subject) byUse(a, b resource) int { return cmp.Compare(s.use(a), s.use(b)) }

// busiest returns the resource that is nearest to its peak, and its use.
func (s subject) busiest() (resource, float64) {
	candidates := []resource{dram, l1, issue}
	if s.mostlyShared() {
		candidates[1] = shared
	}
	// All that comes from memory passes through L2, which is a limit of its own only beyond that.
	if s.use(dram) < 0.7*s.use(l2) {
		candidates = append(candidates, l2)
	}
	top, pipe := slices.MaxFunc(candidates, s.byUse), slices.MaxFunc(pipes, s.byUse)
	// Math has to be issued and fed, so where it keeps up with those it is the limit.
	if s.use(pipe) >= 0.9*s.use(top) || top == issue && s.use(pipe) >= 0.75*s.use(top) {
		return pipe, max(s.use(pipe), s.use(top))
	}
	return top, s.use(top)
}

func (s subject) sectors() float64 {
	return s.v[counter.LoadSectors] + s.v[counter.StoreSectors] + s.v[counter.LocalSectors]
}

// bypassed is how many more sectors L2 serves than threads ask L1 for. Those are asynchronous
// copies, textures and atomics. A sector may pass through both halves of a large L2.
func (s subject) bypassed() float64 { return max(0, s.v[counter.L2Bytes]/sectorBytes/2-s.sectors()) }

// traffic is all the kernel's sectors of global and local memory.
func (s subject) traffic() float64 { return s.sectors() + s.bypassed() }

// pipelined reports whether most data comes by ways that keep no warp waiting for each load.
func (s subject) pipelined() bool { return s.bypassed() > 3*s.sectors() }

// mostlyShared reports whether shared memory takes more of the L1 unit than global and
// local memory do. A wavefront serves from one to four of their sectors.
func (s subject) mostlyShared() bool { return s.v[counter.Wavefronts] > s.sectors()/2 }

// waiting reports whether no resource is the limit.
func (s subject) waiting() bool {
	_, use := s.busiest()
	return use < boundUse
}

// onMemory reports whether the way to global memory is the limit, by its bandwidth or its latency.
func (s subject) onMemory() bool {
	if top, _ := s.busiest(); !s.waiting() {
		return top == dram || top == l2 || top == l1
	}
	return s.v[counter.StallMemory]+s.v[counter.StallQueue] >= stallShare
}

func launchByCounters(s subject) *Diagnosis {
	_, use := s.busiest()
	if share := s.v[counter.LaunchShare]; share >= launchShare && share > use || s.waiting() && s.nanos < float64(shortKernel) && share >= wasteShare {
		return s.launch()
	}
	return nil
}

func fewBlocks(s subject) *Diagnosis {
	if !s.waiting() && s.v[counter.Blocks] > 0.75 || s.use(dram) >= peakUse {
		return nil
	}
	return fewBlocksByShape(s)
}

func contendedAtomics(s subject) *Diagnosis {
	const finding = "atomics are contended"
	top, use := s.busiest()
	// L2 has an atomic unit in each slice, and one address always goes to the same.
	if busy := s.v[counter.AtomicBusy]; busy >= wasteShare*0.8 && busy > use && busy >= 2*s.v[counter.L2Busy] {
		return s.say(Atomics, finding, "combine values within each warp or block first, or spread them over more addresses",
			"one of L2's atomic units is %s busy, and L2 as a whole %s", cite(counter.AtomicBusy), cite(counter.L2Busy))
	}
	if all := s.v[counter.Wavefronts]; top == shared && use >= boundUse && 2*s.v[counter.AtomicWavefronts] >= all && 100*s.v[counter.Conflicts] >= wasteShare*all {
		return s.say(Atomics, finding+" in shared memory", "combine values within each warp first, or give each warp a copy of its own",
			"they take %s of its %s wavefronts, which keep it %s busy", cite(counter.AtomicWavefronts), cite(counter.Wavefronts), cite(counter.L1Busy))
	}
	return nil
}

func spills(s subject) *Diagnosis {
	local := s.v[counter.LocalSectors]
	if !s.onMemory() || local == 0 || 100*local < wasteShare*s.traffic() {
		return nil
	}
	advice := "allow more registers, keep fewer values alive, and index arrays only by constants"
	format, args := "%s sectors, or %s of its traffic, are local memory", []any{cite(counter.LocalSectors), percent(100 * local / s.traffic())}
	if s.has(counter.Local) {
		format, args = format+", of which each thread has %s beside %s registers", append(args, cite(counter.Local), cite(counter.Registers))
	}
	return s.say(Spills, "registers spill", advice, format, args...)
}

func bankConflicts(s subject) *Diagnosis {
	all, conflicts := s.v[counter.Wavefronts], s.v[counter.Conflicts]
	top, use := s.busiest()
	// The counter includes a few clashes with data that arrives from L2, which no layout avoids.
	if !s.mostlyShared() || 100*conflicts < wasteShare*all || s.use(shared)*conflicts/all < wasteShare*0.8 || top != shared && use >= peakUse {
		return nil
	}
	d := s.say(BankConflicts, "shared memory has bank conflicts", "pad each row by an element or swizzle the index, so that a warp's threads reach different banks",
		"%s of its %s wavefronts are repeats, and it is %s busy", cite(counter.Conflicts), cite(counter.Wavefronts), cite(counter.L1Busy))
	if next := slices.MaxFunc(append([]resource{dram, issue}, pipes...), s.byUse); s.use(next) >= 0.8*s.use(shared) {
		d.Advice += fmt.Sprintf(", but expect little while the %s is %s", counter.Name(next.unit), percent(s.v[next.unit]))
	}
	return d
}

// An access is the counters of loads, or of stores.
type access struct{ name, sectors, perRequest, use, dram string }

var accesses = []access{
	{"loads", counter.LoadSectors, counter.SectorsPerLoad, counter.LoadUse, counter.DRAMRead},
	{"stores", counter.StoreSectors, counter.SectorsPerStore, counter.StoreUse, counter.DRAMWritten},
}

// needed is the share of an access's sectors that would do, from 0 to 1. Where the used
// bytes were not counted, only more sectors than the widest access takes are sure to be waste.
func (s subject) needed(a access) float64 {
	switch perRequest := s.v[a.perRequest]; {
	case perRequest <= plainSectors:
		return 1
	case s.v[a.use] > 0:
		return min(1, s.v[a.use]/100)
	default:
		return min(1, widestSectors/perRequest)
	}
}

func uncoalesced(s subject) *Diagnosis {
	wasted := func(a access) float64 { return s.v[a.sectors] * (1 - s.needed(a)) }
	all := wasted(accesses[0]) + wasted(accesses[1])
	if !s.onMemory() || all == 0 || 100*all < wasteShare*s.traffic() {
		return nil
	}
	a := slices.MaxFunc(accesses, func(a, b access) int { return cmp.Compare(wasted(a), wasted(b)) })
	enough := number(max(1, math.Round(s.v[a.perRequest]*s.needed(a))))
	if s.v[a.use] == 0 {
		enough = "at most " + enough
	}
	d := s.say(Uncoalesced, a.name+" are uncoalesced", "have neighbouring threads access neighbouring addresses, through a tile in shared memory if need be",
		"%s sectors per request where %s would do", cite(a.perRequest), enough)
	if times := s.v[a.dram] / (sectorBytes * s.v[a.sectors] * s.needed(a)); times >= 1.9 && s.v[a.use] > 0 {
		direction := map[string]string{counter.DRAMRead: "come from", counter.DRAMWritten: "go to"}[a.dram]
		d.Evidence += fmt.Sprintf(", and %s times the needed bytes %s memory", number(times), direction)
		d.Units = append(d.Units, a.dram)
	}
	return d
}

func divergence(s subject) *Diagnosis {
	// Idle threads cost nothing where the bytes are the limit.
	if top, _ := s.busiest(); !s.has(counter.ActiveThreads) || s.v[counter.ActiveThreads] >= fewThreads || s.onMemory() || top.limit == Tensor {
		return nil
	}
	finding, advice := "warps diverge", "group the work so that a warp's threads take the same branches and loop equally long"
	if block := s.v[counter.Block]; block > 0 && block/math.Ceil(block/32) < fewThreads {
		finding, advice = "warps are partly empty", "make the block a multiple of 32 threads"
	}
	return s.say(Divergence, finding, advice, "%s of a warp's 32 threads are active in the average instruction", cite(counter.ActiveThreads))
}

func barriers(s subject) *Diagnosis {
	if _, use := s.busiest(); s.v[counter.StallBarrier] < max(stallShare, use) {
		return nil
	}
	return s.say(Barriers, "warps wait at barriers", "share the work between barriers more evenly, or use fewer barriers or smaller blocks",
		"that is %s of their time", cite(counter.StallBarrier))
}

func atPeak(s subject) *Diagnosis {
	top, use := s.busiest()
	if use < boundUse {
		return nil
	}
	d := s.say(top.limit, top.finding, top.advice, "%s of the peak is in use", cite(top.unit))
	if own := s.use(top); own > s.v[top.unit]+5 {
		d.Evidence += fmt.Sprintf(" (%s between the kernel's start and its tail)", percent(min(own, 100)))
	}
	if use < peakUse {
		d.Finding = strings.Replace(d.Finding, "the limit", "the nearest limit", 1)
		if top == dram {
			d.Advice = "keep more bytes in flight, by wider loads or more per thread, and then " + fewerBytes
		}
	}
	if top == dram {
		d.Evidence += fmt.Sprintf(", for %s read and %s written", formatValue(s.v[counter.DRAMRead], counter.DRAMRead), formatValue(s.v[counter.DRAMWritten], counter.DRAMWritten))
		d.Units = append(d.Units, counter.DRAMRead, counter.DRAMWritten)
	}
	return d
}

func imbalance(s subject) *Diagnosis {
	if s.v[counter.Active] >= idleShare || s.nanos < float64(shortKernel) {
		return nil
	}
	return s.say(Imbalance, "a few blocks run long after the rest", "share the work more evenly among the blocks",
		"the average multiprocessor has work for %s of the time", cite(counter.Active))
}

func occupancy(s subject) *Diagnosis {
	if !s.has(counter.MaxOccupancy) || s.v[counter.MaxOccupancy] > residentShare || s.pipelined() {
		return nil
	}
	d := s.lowOccupancy()
	d.Evidence += fmt.Sprintf(", too little to hide the waits (%s of the warps' time is %s)", formatValue(s.v[s.stall()], s.stall()), counter.Name(s.stall()))
	return d
}

// stall returns the unit of what warps wait for most.
func (s subject) stall() string {
	return slices.MaxFunc([]string{counter.StallMemory, counter.StallShared, counter.StallQueue, counter.StallBarrier, counter.StallMath, counter.StallWait},
		func(a, b string) int { return cmp.Compare(s.v[a], s.v[b]) })
}

func latency(s subject) *Diagnosis {
	// A warp at a barrier after loads is waiting for the other warps' loads.
	if s.stall() != counter.StallMemory || s.v[counter.StallMemory]+s.v[counter.StallBarrier] < stallShare {
		return nil
	}
	advice := "keep more bytes in flight, by wider loads or several independent ones per thread"
	if s.pipelined() {
		advice = "keep more bytes in flight, as by more stages of asynchronous copies"
	}
	return s.say(Latency, "memory's latency is the limit", advice,
		"warps wait for loads %s of their time, with memory at only %s of its peak", cite(counter.StallMemory), cite(counter.DRAMBusy))
}

func unsure(s subject) *Diagnosis {
	top, _ := s.busiest()
	return s.say(Unsure, "no rule is sure", "Nsight Compute can show the lines where warps wait",
		"the highest is the %s, at %s, and %s take %s of the warps' time", counter.Name(top.unit), cite(top.unit), counter.Name(s.stall()), cite(s.stall()))
}
