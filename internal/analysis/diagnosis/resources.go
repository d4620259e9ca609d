package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/counter"
)

const (
	// A resource can be the limit from boundUse, in percent, and nothing else is from peakUse.
	boundUse, peakUse = 60, 80
	// telling is the use, in percent, from which a resource that is not the limit shapes the advice.
	telling = 40
	// Below leastActive, in percent, the multiprocessors that have work say little of the card.
	leastActive = 50
	// From nearRoof percent of peak bandwidth, more bytes in flight gain next to nothing.
	nearRoof    = 75
	sectorBytes = 32
)

// A resource is something that a kernel can use up.
type resource struct {
	unit    string
	limit   Limit
	finding string
}

var (
	dram    = resource{counter.DRAMBusy, Memory, "memory bandwidth is the limit"}
	l2      = resource{counter.L2Busy, Cache, "the L2 cache's bandwidth is the limit"}
	l1      = resource{counter.L1Busy, Cache, "the L1 cache's bandwidth is the limit"}
	shared  = resource{counter.L1Busy, SharedMemory, "shared memory's bandwidth is the limit"}
	issue   = resource{counter.IssueBusy, Issue, "issuing instructions is the limit"}
	tensor  = resource{counter.TensorBusy, Tensor, "tensor math is the limit"}
	fp32    = resource{counter.FP32Busy, FP32, "FP32 math is the limit"}
	fp64    = resource{counter.FP64Busy, FP64, "FP64 math is the limit"}
	integer = resource{counter.IntegerBusy, Integer, "the pipe for integers, logic and comparisons is the limit"}
	special = resource{counter.SpecialBusy, Special, "special functions and conversions are the limit"}
	pipes   = []resource{tensor, fp32, fp64, integer, special}
)

// use is how busy a resource is while the multiprocessors have work. The time that a
// kernel takes to start and to drain would otherwise hide its limit.
func (s subject) use(r resource) float64 {
	if active := s.v[counter.Active]; active >= leastActive && active < 100 {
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
	// Math has to be issued and fed, so a busy pipe that keeps up with those is the limit.
	keepsUp := s.use(pipe) >= 0.9*s.use(top) || top == issue && s.use(pipe) >= 0.75*s.use(top)
	if s.use(pipe) >= s.use(top) || keepsUp && s.use(pipe) >= boundUse {
		return pipe, max(s.use(pipe), s.use(top))
	}
	return top, s.use(top)
}

func (s subject) sectors() float64 {
	return s.v[counter.LoadSectors] + s.v[counter.StoreSectors] + s.v[counter.LocalSectors]
}

// bypassed is how many more sectors L2 serves than threads ask L1 for. Those are the tensor memory
// accelerator's, textures and atomics. A sector may pass through both halves of a large L2.
func (s subject) bypassed() float64 { return max(0, s.v[counter.L2Bytes]/sectorBytes/2-s.sectors()) }

// traffic is all the kernel's sectors of global and local memory.
func (s subject) traffic() float64 { return s.sectors() + s.bypassed() }

// pipelined reports whether most data comes by asynchronous copies. Such a kernel hides memory's
// latency by its stages and not by its warps, some of which may be meant to wait.
func (s subject) pipelined() bool {
	if !s.has(counter.AsyncSectors) {
		return s.bypassed() > 3*s.sectors()
	}
	return s.v[counter.AsyncSectors] > s.v[counter.LoadSectors]/2
}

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
	stalled := s.v[counter.StallMemory] + s.v[counter.StallQueue]
	if !s.mostlyShared() && s.use(special) < telling {
		stalled += s.v[counter.StallShared] // global accesses can fill the queue to shared memory too
	}
	return stalled >= stallShare
}

// slowProducts reports whether the kernel spends much time in matrix instructions of which the chip has a faster kind.
func (s subject) slowProducts() bool {
	return s.has(counter.TensorRate) && s.v[counter.TensorRate] < 90 && s.use(tensor) >= telling
}

func atPeak(s subject) *Diagnosis {
	top, use := s.busiest()
	if use < boundUse {
		return nil
	}
	d := s.say(top.limit, top.finding, s.relief(top, use), "%s of the peak is in use", cite(top.unit))
	if own := s.use(top); own > s.v[top.unit]+5 {
		d.Evidence += fmt.Sprintf(" (%s between the kernel's start and its tail)", percent(min(own, 100)))
	}
	switch {
	case top == dram && s.has(counter.DRAMRead):
		d.Evidence += fmt.Sprintf(", for %s read and %s written", s.format(counter.DRAMRead), s.format(counter.DRAMWritten))
		d.Units = append(d.Units, counter.DRAMRead, counter.DRAMWritten)
		if times := s.rereads(); times >= rereadTimes {
			d.Evidence += fmt.Sprintf(", or %s times the bytes that it must move", number(times))
		}
	case s.halfPrecision(top):
		d.Limit, d.Finding = FP16, "half-precision math is the limit"
	case top != dram && s.slowProducts():
		d.Evidence += fmt.Sprintf(", and its products are by mma.sync, which reaches only %s of the tensor cores' rate", s.format(counter.TensorRate))
		d.Units = append(d.Units, counter.TensorRate)
		if top != tensor {
			d.remedies = append(d.remedies, fasterProducts)
		}
	case top == tensor && s.productsWaitAtBarriers():
		d.Evidence += fmt.Sprintf(", and warps spend %s of their time at barriers", s.format(counter.StallBarrier))
		d.Units, d.stalls = append(d.Units, counter.StallBarrier), lineStalls[Barriers]
	}
	if use < peakUse || d.Limit == Tensor && s.productsWait() {
		d.Finding = strings.Replace(d.Finding, "the limit", "the nearest limit", 1)
	}
	return d
}

// halfPrecision reports whether a pipe is busy with half2 arithmetic, which has none of its own.
func (s subject) halfPrecision(r resource) bool {
	return (r == fp32 || r == tensor) && s.has(counter.FP16.Peak())
}

// rereadTimes the bytes of its arrays is more than a kernel moves by chance.
const rereadTimes = 1.5

// rereads is the bytes that memory moves, as a multiple of those that the case states, or 0.
func (s subject) rereads() float64 {
	if s.bytes == 0 || s.has(counter.TimeShare) {
		return 0
	}
	return (s.v[counter.DRAMRead] + s.v[counter.DRAMWritten]) / s.bytes
}

// relief returns what takes load off a busy resource.
func (s subject) relief(r resource, use float64) []remedy {
	onTensorCores := s.use(tensor) >= telling && !s.has(counter.FP16.Peak())
	switch {
	case r == dram && s.rereads() >= rereadTimes:
		return []remedy{readOnce}
	case r == dram && use < peakUse && s.nanos < float64(briefKernel):
		return []remedy{moreWork, fewerBytes}
	case r == dram && use < peakUse && s.v[counter.Roofline] < nearRoof:
		return []remedy{s.moreInFlight(), fewerBytes}
	case r == dram:
		return []remedy{fewerBytes}
	case s.halfPrecision(r):
		return []remedy{halfToTensor}
	case r == tensor:
		return s.tensorRelief()
	case onTensorCores && (r == l2 || r == l1 || r == shared):
		return []remedy{largerTiles}
	case r == l2:
		return []remedy{reuseInBlock}
	case r == l1:
		return []remedy{reuseLoads}
	case r == shared:
		return []remedy{reuseShared}
	case r == fp32:
		return []remedy{lessFP32}
	case r == fp64:
		return []remedy{lessFP64}
	case r == integer:
		return []remedy{fewerIntegers}
	case r == special:
		return []remedy{fewerSpecial}
	case s.use(fp64) >= 10 && s.use(fp32) > s.use(fp64):
		return []remedy{lessFP64, fewerInstructions}
	// Divisions and exact functions each take one special function among dozens of instructions.
	case s.use(special) >= 15 && !onTensorCores:
		return []remedy{cheaperFunctions}
	}
	return []remedy{fewerInstructions}
}

func (s subject) tensorRelief() []remedy {
	// The clock falls by up to a quarter under this load. Beyond that, the pipe is busy with little, or other kernels take the time.
	fewFLOPs := s.has(counter.MathPeak) && !s.has(counter.TimeShare) && s.v[counter.MathPeak] < 0.6*s.v[counter.TensorBusy]
	several := s.v[counter.Kernels] > 1
	switch {
	case s.slowProducts():
		return []remedy{fasterProducts}
	case !s.has(counter.TensorRate):
		return []remedy{fewerProducts, {advice: "on Hopper and later replace any mma.sync by wgmma or tcgen05.mma"}}
	case fewFLOPs && !several:
		return []remedy{fullerProducts}
	}
	var remedies []remedy
	if s.productsWaitAtBarriers() {
		remedies = append(remedies, feedProducts)
	} else if s.productsWait() {
		remedies = append(remedies, overlapProducts)
	}
	if several && (fewFLOPs || s.productsWait()) {
		remedies = append(remedies, fuseWithProducts)
	}
	if remedies == nil {
		return []remedy{fewerProducts} // only a pipe that is kept full leaves nothing else
	}
	return remedies
}

// productsWait reports whether the tensor cores, with their fastest instructions, are idle for much of the kernel.
func (s subject) productsWait() bool {
	return s.has(counter.TensorRate) && !s.slowProducts() && s.v[counter.TensorBusy] < peakUse && s.v[counter.MathPeak] < nearRoof
}

func (s subject) productsWaitAtBarriers() bool {
	return s.productsWait() && s.stall() == counter.StallBarrier && s.v[counter.StallBarrier] >= stallShare/2
}
