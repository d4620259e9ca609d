package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/counter"
)

// These rules say why the card is idle, or its warps wait.

const (
	// stallShare of the warps' time, in percent, is enough to blame what they wait for.
	stallShare   = 50
	lowOccupancy = 34
	// Multiprocessors that have work for under activeShare of the time, in percent, are worth a word.
	activeShare = 72
	// Starting and draining take up to shortKernel, and under briefKernel they keep memory from its peak.
	shortKernel, briefKernel = 5 * time.Microsecond, 12 * time.Microsecond
)

func launchByCounters(s subject) *Diagnosis {
	_, use := s.busiest()
	if share := s.v[counter.LaunchShare]; share >= launchShare && share > use || s.waiting() && s.nanos < float64(shortKernel) && share >= wasteShare {
		return s.launch()
	}
	return nil
}

func fewBlocks(s subject) *Diagnosis {
	if s.use(dram) >= peakUse {
		return nil
	}
	if d := idleUnits(s); d != nil {
		return d
	}
	// More blocks would only add to the cost of starting pipelines, and of waiting for each other.
	if !s.waiting() || s.pipelined() || s.persistent() && s.stall() == counter.StallBarrier {
		return nil
	}
	return thinGrid(s)
}

// idle says why the multiprocessors lack work for much of the time.
func idle(s subject) *Diagnosis {
	active, blocks := s.v[counter.Active], s.v[counter.Blocks]
	_, use := s.busiest()
	switch idleNanos := s.nanos * (100 - active) / 100; {
	case active >= activeShare || s.v[counter.DRAMBusy] >= boundUse:
		return nil
	case idleNanos <= float64(shortKernel):
		if use >= peakUse {
			return nil
		}
		return s.say(Launch, "the kernel is too short to fill the card", []remedy{moreWork},
			"between starting and draining, the average multiprocessor has work for %s of the time", cite(counter.Active))
	// Blocks of equal length explain it, if the last of them are too few to go round.
	case blocks > 1 && 100*blocks/math.Ceil(blocks) < activeShare+10:
		return s.say(Imbalance, "the last wave of blocks leaves multiprocessors idle", []remedy{smallerBlocks, {advice: "make the grid a multiple of the multiprocessors"}},
			"with %s blocks for each, the average one has work for %s of the time", cite(counter.Blocks), cite(counter.Active))
	}
	return s.say(Imbalance, "a few blocks run long after the rest", []remedy{evenWork},
		"the average multiprocessor has work for %s of the time", cite(counter.Active))
}

func barriers(s subject) *Diagnosis {
	if _, use := s.busiest(); s.v[counter.StallBarrier] < max(stallShare, use) || s.pipelined() {
		return nil
	}
	return s.say(Barriers, "warps wait at barriers", []remedy{fewerBarriers, smallerBlocks}, "that is %s of their time", cite(counter.StallBarrier))
}

func occupancy(s subject) *Diagnosis {
	if !s.fewResident() || s.pipelined() {
		return nil
	}
	d := s.lowOccupancy()
	d.Evidence += fmt.Sprintf(", too little to hide the waits (%s of the warps' time is %s)", s.format(s.stall()), counter.Name(s.stall()))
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
	d := s.say(Latency, "memory's latency is the limit", []remedy{s.moreInFlight()}, "warps wait for loads %s of their time", cite(counter.StallMemory))
	if s.has(counter.DRAMRead) {
		d.Evidence += fmt.Sprintf(", with memory at only %s of its peak", s.format(counter.DRAMBusy))
		d.Units = append(d.Units, counter.DRAMBusy)
	}
	// Of a library's kernel it is not known whether its grid or its resources keep the warps few.
	if !s.has(counter.MaxBlocks) && s.has(counter.Occupancy) && s.v[counter.Occupancy] <= lowOccupancy && !s.pipelined() {
		d.Evidence += " and occupancy at " + s.format(counter.Occupancy)
		d.remedies = append(d.remedies, advise("have more warps resident", "higher occupancy", rises(counter.Occupancy)))
	}
	return d
}

func (s subject) moreInFlight() remedy {
	switch {
	case s.pipelined():
		return moreStages
	case s.v[counter.SectorsPerLoad] >= widestSectors-1:
		return moreLoads
	}
	return widerLoads
}

func fullQueue(s subject) *Diagnosis {
	if s.stall() != counter.StallQueue || s.v[counter.StallQueue]+s.v[counter.StallMemory] < stallShare {
		return nil
	}
	return s.say(Latency, "the queue of memory instructions is full", []remedy{fewerAccesses}, "warps wait for room in it %s of their time", cite(counter.StallQueue))
}

func dependencies(s subject) *Diagnosis {
	if s.stall() != counter.StallWait || !s.has(counter.Occupancy) || s.v[counter.Occupancy] > lowOccupancy || s.use(tensor) >= telling {
		return nil
	}
	return s.say(Dependencies, "instructions wait for earlier results", []remedy{independentWork},
		"that is %s of the warps' time, and at %s occupancy few others can run meanwhile", cite(counter.StallWait), cite(counter.Occupancy))
}

func unsure(s subject) *Diagnosis {
	top, _ := s.busiest()
	advice := remedy{advice: "start with the costliest source lines"}
	if s.slowProducts() {
		advice = fasterProducts
	} else if top == tensor && s.use(tensor) >= telling && s.has(counter.TensorRate) {
		advice = overlapProducts
	}
	return s.say(Unsure, "no one thing is the limit", []remedy{advice},
		"the highest is the %s, at %s, and %s take %s of the warps' time", counter.Name(top.unit), cite(top.unit), counter.Name(s.stall()), cite(s.stall()))
}
