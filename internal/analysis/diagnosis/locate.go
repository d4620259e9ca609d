package diagnosis

import (
	"fmt"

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
		profile.Lines = lists.Where(profile.Lines, func(l record.SourceLine) bool { return counter.Prefix(l.Kernel) == s.kernel+":" })
	} else if kernels := s.v[counter.Kernels]; kernels > 1 {
		d.Finding = fmt.Sprintf("in the longest of its %.0f kernels, %s", kernels, d.Finding)
		return // which of the lines are that one's is not known
	}
	stalls, onALine := lineStalls[d.Limit]
	ranked := profile.Ranked(stalls...)
	if !onALine || ranked == nil || ranked[0].ShareOf(stalls...) < leastLineShare {
		return
	}
	line := ranked[0]
	place := line.Place.String()
	if line.Callers != nil {
		place += ", called from " + line.Callers[len(line.Callers)-1].String() + ","
	}
	d.Evidence += fmt.Sprintf("; %s takes %s of the warps' time", place, percent(line.Share))
}
