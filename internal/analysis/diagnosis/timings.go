package diagnosis

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize/english"

	"github.com/kernmeter/kernmeter/internal/counter"
)

// The thresholds of the rules that need no hardware counters, in percent or as ratios.
const (
	launchShare   = 70
	copyShare     = 50
	copyRate      = 60
	residentShare = 50
	// A hot cache that gains this much shows that memory is the limit. One that gains
	// under noGain, and has room to spare, shows that it is not.
	hotGain, noGain = 1.5, 1.1
	roomyCache      = 25
	// A kernel under slowRate of a copy that is bound by memory misses the cache at every
	// access, and so gains missGain. Less than that is noise.
	slowRate, missGain = 2, 3
)

func copying(s subject) *Diagnosis {
	if s.v[counter.CopyShare] < copyShare {
		return nil
	}
	return s.say(Copy, "copies are the limit", []remedy{{advice: "move fewer bytes; a transfer is quickest from pinned memory, and can overlap kernels"}},
		"they take %s of the time", cite(counter.CopyShare))
}

func launching(s subject) *Diagnosis {
	if s.v[counter.LaunchShare] < launchShare {
		return nil
	}
	return s.launch()
}

func (s subject) launch() *Diagnosis {
	advice := moreWork
	if s.manyBlocks() {
		advice = fewerBlocks
	}
	if s.v[counter.LaunchShare] > 100 { // the two are timed apart
		d := s.say(Launch, "launching is the limit", []remedy{advice}, "an empty kernel of the same shape takes as long")
		d.Units = []string{counter.LaunchShare}
		return d
	}
	return s.say(Launch, "launching is the limit", []remedy{advice}, "an empty kernel of the same shape takes %s of the time", cite(counter.LaunchShare))
}

// manyBlocks reports whether a launch costs more for its blocks than for itself.
func (s subject) manyBlocks() bool { return s.v[counter.Blocks] > 4*max(s.v[counter.MaxBlocks], 8) }

func memoryByTimings(s subject) *Diagnosis {
	gain, fits := s.v[counter.HotSpeedup], s.has(counter.CacheShare) && s.v[counter.CacheShare] <= 100
	switch fast := s.v[counter.CopyRate] >= copyRate; {
	case gain >= hotGain && fast:
		return s.say(Memory, "memory is the limit", []remedy{fewerBytes},
			"it reaches %s of the bandwidth of the device's own copy, and is %s times as fast with a hot cache", cite(counter.CopyRate), cite(counter.HotSpeedup))
	case gain >= hotGain && s.nanos < float64(shortKernel):
		return s.say(Latency, "memory's latency is the limit", []remedy{moreWork}, "it is short, and %s times as fast with a hot cache", cite(counter.HotSpeedup))
	case gain >= missGain, gain >= hotGain && (s.v[counter.CopyRate] >= slowRate || !s.has(counter.CopyRate)):
		return s.say(Memory, "memory is the limit", []remedy{{advice: "access it in order, and use the whole of each cache line"}},
			"it is %s times as fast with a hot cache", cite(counter.HotSpeedup))
	case !fast, s.has(counter.HotSpeedup) && gain < noGain && s.v[counter.CacheShare] <= roomyCache:
		return nil
	case fits && !s.has(counter.HotSpeedup): // only a cold point is timed hot as well
		return s.say(Cache, "it runs from the cache", []remedy{{advice: "expect less where its data must come from memory, as with cache=cold"}},
			"its buffers take %s of the cache, and it reaches %s of the bandwidth of a copy in memory", cite(counter.CacheShare), cite(counter.CopyRate))
	}
	return s.say(Memory, "memory is the limit", []remedy{fewerBytes}, "it reaches %s of the bandwidth of the device's own copy", cite(counter.CopyRate))
}

func fewBlocksByShape(s subject) *Diagnosis {
	// A persistent kernel with this much shared memory probably loads it asynchronously.
	const stagedBytes = 32 << 10
	if d := idleUnits(s); d != nil || s.persistent() && s.v[counter.Shared] >= stagedBytes {
		return d
	}
	return thinGrid(s)
}

// persistent reports whether the grid was made to fit the device, with the same few blocks for each unit.
func (s subject) persistent() bool {
	blocks := s.v[counter.Blocks]
	return blocks >= 1 && blocks <= s.v[counter.MaxBlocks] && blocks == math.Round(blocks)
}

func idleUnits(s subject) *Diagnosis {
	blocks := s.v[counter.Blocks]
	if !s.has(counter.Blocks) || blocks > 0.75 {
		return nil
	}
	return s.say(FewBlocks, "there are too few blocks", []remedy{moreBlocks},
		"%s for each compute unit leaves %s of them idle", cite(counter.Blocks), percent(100*(1-blocks)))
}

// thinGrid holds where every unit has blocks, but few threads. Smaller blocks would add none.
func thinGrid(s subject) *Diagnosis {
	blocks, fit := s.v[counter.Blocks], s.v[counter.MaxBlocks]
	if !s.has(counter.Blocks) || blocks >= fit || s.v[counter.MaxOccupancy]*blocks/fit > lowOccupancy {
		return nil
	}
	return s.say(FewBlocks, "there are too few threads to hide the waits", []remedy{moreThreads},
		"the blocks, %s for each compute unit where %s would fit, fill %s of its threads",
		cite(counter.Blocks), cite(counter.MaxBlocks), percent(s.v[counter.MaxOccupancy]*blocks/fit))
}

// fewResident reports whether the grid has blocks that wait for room, though few threads are resident.
func (s subject) fewResident() bool {
	return s.has(counter.MaxOccupancy) && s.v[counter.MaxOccupancy] <= residentShare && s.v[counter.Blocks] >= s.v[counter.MaxBlocks]
}

// occupancyByShape can only suspect, since many kernels are fastest with few warps.
func occupancyByShape(s subject) *Diagnosis {
	if !s.fewResident() {
		return nil
	}
	d := s.lowOccupancy()
	d.Finding = "it is bound inside the kernel, perhaps because " + d.Finding
	d.Evidence += s.spillRemark()
	return d
}

// lowOccupancy names what keeps more blocks from being resident.
func (s subject) lowOccupancy() *Diagnosis {
	// Every CUDA chip has four register files of 16 Ki, which warps take in units of 256.
	warps, registers := math.Ceil(s.v[counter.Block]/32), math.Ceil(s.v[counter.Registers]/8)*8
	const fewestBlockSlots = 16 // of any chip's multiprocessor
	switch fit := s.v[counter.MaxBlocks]; {
	case registers > 0 && 4*math.Floor(16384/(32*registers)) < (fit+1)*warps:
		return s.say(Occupancy, "registers hold occupancy down", []remedy{moreResident("keep fewer values alive, or cap the registers with __launch_bounds__")},
			"%s for each thread allow %s", cite(counter.Registers), cite(counter.MaxOccupancy))
	case s.v[counter.Shared] > 0 && fit < fewestBlockSlots:
		return s.say(Occupancy, "shared memory holds occupancy down", []remedy{moreResident("use less of it, or more threads for each block")},
			"%s for each block of %s threads allow %s", cite(counter.Shared), cite(counter.Block), cite(counter.MaxOccupancy))
	}
	return s.say(Occupancy, "the block's size holds occupancy down", []remedy{moreResident("try blocks of 128 or 256 threads")},
		"blocks of %s threads allow %s", cite(counter.Block), cite(counter.MaxOccupancy))
}

func (s subject) spillRemark() string {
	if s.v[counter.Local] == 0 {
		return ""
	}
	return fmt.Sprintf(", and each thread has %s of local (private) memory, which may be spills", s.format(counter.Local))
}

func insideKernel(s subject) *Diagnosis {
	var facts []string
	var units []any
	for _, fact := range [][2]string{
		{counter.LaunchShare, "launching takes %s of the time"},
		{counter.CopyRate, "it reaches %s of a copy's bandwidth"},
		{counter.HotSpeedup, "a hot cache multiplies its speed by %s"},
	} {
		if s.has(fact[0]) {
			facts, units = append(facts, fact[1]), append(units, cite(fact[0]))
		}
	}
	if facts == nil {
		return s.say(Unsure, "no rule is sure", []remedy{{advice: "hardware counters would tell"}}, "nothing is known but its time")
	}
	d := s.say(Kernel, "it is bound by something inside the kernel",
		[]remedy{{advice: "timings cannot tell arithmetic, barriers, atomics and scattered accesses apart, so time it without each in turn"}},
		english.OxfordWordSeries(facts, "and"), units...)
	d.Evidence += s.spillRemark()
	return d
}
