package sass

import (
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// CUPTI's stall reasons whose cause lies in an earlier instruction.
const (
	longScoreboard  = "long_scoreboard"
	shortScoreboard = "short_scoreboard"
)

// issuing is the reason of a warp that is not stalled.
const issuing = "selected"

// stalls names the reasons that mean the same whatever the instruction.
var stalls = map[string]record.Stall{
	issuing: record.StallIssue, "not_selected": record.StallIssue, "dispatch_stall": record.StallIssue,
	longScoreboard: record.StallMemory, "drain": record.StallMemory,
	shortScoreboard: record.StallShared, "mio_throttle": record.StallShared,
	"lg_throttle": record.StallQueue, "tex_throttle": record.StallQueue,
	"barrier": record.StallBarrier, "membar": record.StallBarrier, "sleeping": record.StallBarrier,
	"branch_resolving": record.StallBranch, "no_instructions": record.StallBranch,
	"math_pipe_throttle": record.StallMath, "wait": record.StallWait, "imc_miss": record.StallConst,
	"gmma": record.StallTensor, "warpgroup_arrive": record.StallTensor,
}

// stallOf names a reason, given the instruction that is to blame. Many units share the
// scoreboards and one queue, so there the instruction tells more than the reason does.
func stallOf(reason string, cause instruction) record.Stall {
	stall, known := stalls[reason]
	if !known {
		return record.StallOther
	}
	if stall != record.StallShared && reason != longScoreboard {
		return stall
	}
	switch unit := cause.unit(); {
	case unit == special:
		return record.StallSpecial
	case unit == constant:
		return record.StallConst
	case unit == barrier:
		return record.StallBarrier
	case unit == arithmetic && reason == shortScoreboard && !cause.raisesUntilWritten(noScoreboard):
		return record.StallMath
	case (unit == load || unit == store) && reason != longScoreboard:
		return record.StallQueue
	}
	return stall
}

// causes returns the instructions that may have stalled a warp at this one. It is never empty.
func (f *flow) causes(at int, reason string) (causes []int) {
	switch reason {
	case longScoreboard, shortScoreboard:
		causes = f.awaited(at, reason)
	case "wait", "branch_resolving", "sleeping": // the warp has moved on to the next instruction
		causes = f.before[at]
	case "barrier": // a few instructions may run past it first
		causes = f.latest([]int{at}, func(in instruction) bool { return in.opcode() == opBAR })
	case "membar":
		causes = f.latest([]int{at}, func(in instruction) bool { return in.opcode() == opMEMBAR })
	case "drain": // it has exited, and its stores are still on their way
		exit := at
		if at > 0 && f.code[at-1].opcode() == opEXIT {
			exit--
		}
		causes = f.latest([]int{exit}, func(in instruction) bool { return in.unit() == store })
	case "gmma", "warpgroup_arrive": // CUPTI's versions differ in the name
		if f.code[at].unit() != asyncProduct {
			causes = f.latest([]int{at}, func(in instruction) bool { return in.unit() == asyncProduct })
		}
	}
	if len(causes) == 0 {
		return []int{at}
	}
	return causes
}

// awaited returns the instructions whose scoreboards a warp waits for. The long scoreboard is
// that of memory beyond the multiprocessor, and the short one that of all else.
func (f *flow) awaited(at int, reason string) []int {
	var writers, readers []int
	for scoreboard := range uint(scoreboards) {
		if !f.code[at].awaits(scoreboard) {
			continue
		}
		cleared := func(in instruction) bool { return in.awaits(scoreboard) }
		writers = append(writers, f.since(at, cleared, func(in instruction) bool { return in.raisesUntilWritten(scoreboard) })...)
		readers = append(readers, f.since(at, cleared, func(in instruction) bool { return in.raisesUntilRead(scoreboard) })...)
	}
	// DEPBAR itself issues, and the warp then waits at the next instruction.
	for _, i := range append([]int{at}, f.before[at]...) {
		writers = append(writers, f.oldestAwaited(i)...)
	}
	fitsReason := func(i int) bool {
		unit := f.code[i].unit()
		return unit == barrier || (unit == load || unit == store) == (reason == longScoreboard)
	}
	// An operand is read long before a result arrives.
	for _, candidates := range [][]int{lists.Where(writers, fitsReason), lists.Where(readers, fitsReason), writers, readers} {
		if len(candidates) > 0 {
			return lists.FlatMap(candidates, f.committed)
		}
	}
	return nil
}

// oldestAwaited returns what a DEPBAR.LE waits for: the latest instruction on its scoreboard
// that it does not let go on. For any other instruction it returns nothing.
func (f *flow) oldestAwaited(at int) []int {
	scoreboard, pending, ok := f.code[at].awaitsCount()
	if !ok {
		return nil
	}
	found := []int{at}
	for range pending + 1 {
		found = f.latest(found, func(in instruction) bool { return in.raisesUntilWritten(scoreboard) || in.raisesUntilRead(scoreboard) })
	}
	return found
}

// committed returns the asynchronous copies of which an instruction makes a group, or else that instruction.
func (f *flow) committed(at int) []int {
	if commit := f.code[at].opcode(); commit == opLDGDEPBAR || commit == opUTMACMDFLUSH {
		copies := f.since(at, func(in instruction) bool { return in.opcode() == commit }, func(in instruction) bool {
			return in.opcode() == map[opcode]opcode{opLDGDEPBAR: opLDGSTS, opUTMACMDFLUSH: opUTMASTG}[commit]
		})
		if len(copies) > 0 {
			return copies
		}
	}
	return []int{at}
}

// divide shares out samples at one instruction among others, by how often each can have come
// before it, and by how wasteful each is: of two loads, the scattered one arrives last.
func (s *section) divide(at int, among []int, samples float64, give func(i int, samples float64)) {
	weights := lists.Map(among, func(i int) float64 {
		return min(s.runs[i], s.runs[at]) * s.wavefronts[i].factor() * s.sectors[i].factor()
	})
	var total float64
	for _, weight := range weights {
		total += weight
	}
	for k, i := range among {
		give(i, samples*weights[k]/total)
	}
}
