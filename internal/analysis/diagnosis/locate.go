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
	if d.stalls != nil {
		stalls = d.stalls
	}
	ranked := profile.Ranked(stalls...)
	if !onALine || len(ranked) == 0 {
		return
	}
	// A smaller share for these stalls will do if they are most of a costly line's time.
	line := ranked[0]
	if line.Share < leastLineShare || line.ShareOf(stalls...) < min(leastLineShare, line.Share/2) {
		return
	}
	d.Evidence += fmt.Sprintf("; %s%s takes %s of the warps' time", line.Place, calledFrom(line, profile.Lines), percent(line.Share))
}

// calledFrom names the call that leads to most of a line's time, or nothing if it is not inlined.
func calledFrom(line record.SourceLine, all []record.SourceLine) string {
	var main record.Place
	shares := map[record.Place]float64{}
	for _, l := range lists.Where(all, func(l record.SourceLine) bool { return l.Place == line.Place }) {
		caller := nearestOwnCaller(l)
		shares[caller] += l.Share
		if shares[caller] > shares[main] {
			main = caller
		}
	}
	switch {
	case main.Line == 0:
		return ""
	case len(shares) == 1:
		return fmt.Sprintf(", called from %s,", main)
	case shares[main] > line.Share/2:
		return fmt.Sprintf(", called mostly from %s,", main)
	}
	return fmt.Sprintf(", called partly from %s,", main)
}

// nearestOwnCaller returns the innermost call in the kernel's own file. The outermost may be a whole main loop.
func nearestOwnCaller(l record.SourceLine) record.Place {
	for _, caller := range l.Callers {
		if caller.File == l.Callers[len(l.Callers)-1].File {
			return caller
		}
	}
	return record.Place{}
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
