package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// leastLineShare of the samples, in percent, makes a line worth naming.
const leastLineShare = 10

var (
	accessStalls  = []record.Stall{record.StallMemory, record.StallQueue}
	runningStalls = []record.Stall{record.StallIssue, record.StallMath, record.StallWait}

	// lineStalls are the stalls by which the line behind a limit shows. A limit that is not here lies
	// on no line, and one with no stalls on the costliest.
	lineStalls = map[Limit][]record.Stall{
		Memory: accessStalls, Cache: accessStalls, Uncoalesced: accessStalls, Spills: accessStalls, Latency: accessStalls,
		SharedMemory: {record.StallShared}, BankConflicts: {record.StallShared}, Barriers: {record.StallBarrier},
		Atomics: {record.StallMemory, record.StallQueue, record.StallShared},
		FP16:    runningStalls, FP32: runningStalls, FP64: runningStalls, Integer: runningStalls, Issue: runningStalls,
		Divergence: runningStalls, Dependencies: runningStalls,
		Special: {record.StallSpecial, record.StallShared, record.StallMath},
		Tensor:  {record.StallTensor, record.StallMath, record.StallWait},
		Unsure:  nil,
	}
)

// locate adds to a diagnosis the kernel and the source line that it is about.
func (s subject) locate(d *Diagnosis, profile record.LineProfile) {
	if s.kernel != "" {
		d.Finding = fmt.Sprintf("in %s, which takes %s of the op, %s", s.kernel, s.format(counter.TimeShare), d.Finding)
		for i, unit := range d.Units {
			d.Units[i] = s.kernel + ":" + unit
		}
	} else if kernels := s.v[counter.Kernels]; kernels > 1 {
		d.Finding = fmt.Sprintf("in the longest of its %.0f kernels, %s", kernels, d.Finding)
	}
	profile.Lines = s.ownLines(profile.Lines)
	stalls, onALine := lineStalls[d.Limit]
	ranked := profile.Ranked(stalls...)
	if !onALine || len(ranked) == 0 || ranked[0].ShareOf(stalls...) < leastLineShare {
		return
	}
	line := ranked[0]
	place := line.String()
	if len(line.Callers) > 0 {
		place += ", called from " + line.Callers[len(line.Callers)-1].String() + ","
	}
	d.Evidence += fmt.Sprintf("; %s takes %s of the warps' time", place, percent(line.Share))
}

// ownLines returns the subject's lines among those of an op's kernels. Where it goes by a label or
// has no name, it is the kernel with the most samples.
func (s subject) ownLines(lines []record.SourceLine) []record.SourceLine {
	kernels := lists.GroupBy(lines, func(l record.SourceLine) string { return l.Kernel })
	if len(kernels) == 0 {
		return nil
	}
	if i := slices.IndexFunc(kernels, func(own []record.SourceLine) bool { return counter.Prefix(own[0].Kernel) == s.kernel+":" }); i >= 0 {
		return kernels[i]
	}
	total := func(own []record.SourceLine) (share float64) {
		for _, line := range own {
			share += line.Raw
		}
		return share
	}
	return slices.MaxFunc(kernels, func(a, b []record.SourceLine) int { return cmp.Compare(total(a), total(b)) })
}
