package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

// These rules find work that need not be done. Each holds only where that work costs time.

const (
	// wasteShare of a resource's work, in percent, is enough to blame the waste.
	wasteShare = 30
	// fewThreads of a warp's 32 are active in a divergent kernel.
	fewThreads = 20
	// A warp that reads or writes 32 words side by side takes 4 sectors, or 5 if it is not
	// aligned. With 16 bytes a thread it takes widestSectors.
	plainSectors, widestSectors = 5, 16
)

// unfused holds where a library's call stores more than its arguments and results have together.
func unfused(s subject) *Diagnosis {
	stored := s.v[counter.StoreSectors] * sectorBytes * s.needed(accesses[1])
	if s.v[counter.Kernels] < 2 || s.bytes == 0 || stored < s.bytes || !s.onMemory() {
		return nil
	}
	d := s.say(Memory, "intermediate results pass through memory", []remedy{fuse},
		"its %s kernels store %s, where its arrays have %s", cite(counter.Kernels), quantity.Format(stored, "B"), quantity.Format(s.bytes, "B"))
	d.wholeOp = true
	return d
}

func contendedAtomics(s subject) *Diagnosis {
	const finding = "atomics are contended"
	top, use := s.busiest()
	// L2 has an atomic unit in each slice, and one address always goes to the same.
	if busy := s.v[counter.AtomicBusy]; busy >= wasteShare*0.8 && busy > use && busy >= 2*s.v[counter.L2Busy] {
		return s.say(Atomics, finding, []remedy{fewerGlobalAtomics},
			"one of L2's atomic units is %s busy, and L2 as a whole %s", cite(counter.AtomicBusy), cite(counter.L2Busy))
	}
	if all := s.v[counter.Wavefronts]; top == shared && use >= boundUse && 2*s.v[counter.AtomicWavefronts] >= all && 100*s.v[counter.Conflicts] >= wasteShare*all {
		return s.say(Atomics, finding+" in shared memory", []remedy{fewerSharedAtomics},
			"they take %s of its %s wavefronts, which keep it %s busy", cite(counter.AtomicWavefronts), cite(counter.Wavefronts), cite(counter.L1Busy))
	}
	return nil
}

func spills(s subject) *Diagnosis {
	local := s.v[counter.LocalSectors]
	if !s.onMemory() || local == 0 || 100*local < wasteShare*s.traffic() {
		return nil
	}
	format, args := "%s sectors, or %s of its traffic, are local memory", []any{cite(counter.LocalSectors), percent(100 * local / s.traffic())}
	if s.has(counter.Local) {
		format, args = format+", of which each thread has %s beside %s registers", append(args, cite(counter.Local), cite(counter.Registers))
	}
	return s.say(Spills, "registers spill", []remedy{fewerSpills}, format, args...)
}

// littleReuse holds where the way to the data is full and the pipes are starved, because each byte is
// fetched many times. Reuse then gains far more than mending conflicts or sectors that waste up to half.
func littleReuse(s subject) *Diagnosis {
	const leastTimes, starved = 16, 20 // the pipes' use is in percent
	top, use := s.busiest()
	if use < boundUse || top != l1 && top != l2 && top != shared || s.bytes == 0 || s.use(slices.MaxFunc(pipes, s.byUse)) >= starved {
		return nil
	}
	needed := s.needed(accesses[0])
	times := s.v[counter.LoadSectors] * sectorBytes * needed / s.bytes
	if times < leastTimes || needed < 0.45 || s.v[counter.Conflicts] > s.v[counter.Wavefronts]/2 {
		return nil
	}
	d := s.say(top.limit, "the same data is loaded again and again", []remedy{moreReuse},
		"threads load %s times the bytes of the arrays, and the %s is %s", number(times), counter.Name(top.unit), cite(top.unit))
	d.Units = append([]string{counter.LoadSectors}, d.Units...)
	return d
}

func bankConflicts(s subject) *Diagnosis {
	all, conflicts := s.v[counter.Wavefronts], s.v[counter.Conflicts]
	top, use := s.busiest()
	// The counter includes a few clashes with data that arrives from L2, which no layout avoids.
	if !s.mostlyShared() || 100*conflicts < wasteShare*all || s.use(shared)*conflicts/all < wasteShare*0.8 || top != shared && use >= peakUse {
		return nil
	}
	d := s.say(BankConflicts, "shared memory has bank conflicts", []remedy{fewerConflicts},
		"%s of its %s wavefronts are repeats, and it is %s busy", cite(counter.Conflicts), cite(counter.Wavefronts), cite(counter.L1Busy))
	if next := slices.MaxFunc(append([]resource{dram, issue}, pipes...), s.byUse); s.use(next) >= 0.8*s.use(shared) {
		d.Evidence += fmt.Sprintf(", but expect little while the %s is %s", counter.Name(next.unit), percent(s.v[next.unit]))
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
	d := s.say(Uncoalesced, a.name+" are uncoalesced", []remedy{coalesce(a)},
		"%s sectors per request where %s would do", cite(a.perRequest), enough)
	if times := s.v[a.dram] / (sectorBytes * s.v[a.sectors] * s.needed(a)); times >= 1.9 && s.v[a.use] > 0 {
		direction := map[string]string{counter.DRAMRead: "come from", counter.DRAMWritten: "go to"}[a.dram]
		d.Evidence += fmt.Sprintf(", and %s times the needed bytes %s memory", number(times), direction)
		d.Units = append(d.Units, a.dram)
	}
	return d
}

// thinThreads holds where a block's threads load a value or two each and then combine them, as in a
// reduction or a scan. The combining costs the same however many values a thread has.
func thinThreads(s subject) *Diagnosis {
	const mostBytes, leastWavefronts = 8, 6 // that a thread loads, and that a warp takes of shared memory
	warps := s.v[counter.Warps]
	if warps == 0 || s.v[counter.StallBarrier] < 1 || s.pipelined() {
		return nil
	}
	loaded := s.v[counter.LoadSectors] * sectorBytes / (32 * warps)
	top, use := s.busiest()
	inside := top == shared || top == issue || top == integer || use < boundUse
	if !inside || loaded == 0 || loaded > mostBytes*1.25 || s.v[counter.Wavefronts] < leastWavefronts*warps {
		return nil
	}
	d := s.say(Overhead, "each thread has too little to do", []remedy{morePerThread},
		"it loads %s bytes, and then runs %s instructions, with barriers and exchanges between threads", number(loaded), number(s.v[counter.Instructions]/warps))
	d.Units = []string{counter.Warps, counter.Instructions}
	return d
}

func divergence(s subject) *Diagnosis {
	// Idle threads cost nothing where the bytes are the limit, and one thread starts an asynchronous copy.
	if top, _ := s.busiest(); !s.has(counter.ActiveThreads) || s.v[counter.ActiveThreads] >= fewThreads || s.onMemory() || top == tensor || s.pipelined() {
		return nil
	}
	finding, advice := "warps diverge", sameBranches
	if block := s.v[counter.Block]; block > 0 && block/math.Ceil(block/32) < fewThreads {
		finding, advice = "warps are partly empty", wholeWarps
	}
	return s.say(Divergence, finding, []remedy{advice}, "%s of a warp's 32 threads are active in the average instruction", cite(counter.ActiveThreads))
}
