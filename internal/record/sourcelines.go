package record

import (
	"cmp"
	"slices"
	"strconv"
)

// A LineProfile says on which source lines the warps of one point spent their time. Every share
// is a percentage of all its samples.
type LineProfile struct {
	Name    Name
	Samples int
	Files   []SourceFile
	// Lines has an entry for each line and each chain of calls that leads to it, the largest share first.
	Lines   []SourceLine
	Earlier bool // as in a Sample
}

// A SourceFile identifies the text that a profile's line numbers refer to.
type SourceFile struct {
	Name   string // never an absolute path
	Digest string // empty if the text was not at hand
}

// A Place is a line of a file. The zero Place stands for code without line information.
type Place struct {
	File string
	Line int
}

func (p Place) String() string { return p.File + ":" + strconv.Itoa(p.Line) }

// A SourceLine is what one line of one kernel costs.
type SourceLine struct {
	Kernel string
	Place
	Callers []Place // the calls that it was inlined through, the innermost first
	// Share is the time that the line causes: a wait for a load counts for the load.
	// Raw is the time that warps spent at the line, which is what Nsight Compute shows.
	Share, Raw float64
	Stalls     []StallShare // the parts of Share, the largest first
}

// A StallShare is the part of a line's share that has one reason.
type StallShare struct {
	Stall Stall
	Share float64
}

// A Stall is what a sampled warp was doing. These are part of the result format.
type Stall string

// The stalls. Those that the counters have too are named as in their %stall- units.
const (
	StallMemory  Stall = "memory"  // waiting for global or local memory
	StallShared  Stall = "shared"  // for shared memory, a shuffle, or room in their queue
	StallQueue   Stall = "queue"   // for room in the queue to global and local memory
	StallSpecial Stall = "special" // for a special function or a conversion
	StallConst   Stall = "const"   // for constant memory or a special register
	StallBarrier Stall = "barrier" // at a barrier or a fence, or asleep
	StallMath    Stall = "math"    // for a busy pipe
	StallTensor  Stall = "tensor"  // for an asynchronous matrix product
	StallWait    Stall = "wait"    // for the result of arithmetic
	StallBranch  Stall = "branch"  // for a branch, or for instructions to be fetched
	StallIssue   Stall = "issue"   // issuing, or ready and waiting for its turn
	StallOther   Stall = "other"
)

// Stack returns the line's place and then its callers', or nothing for code without line information.
func (l SourceLine) Stack() []Place {
	if l.Line == 0 {
		return nil
	}
	return append([]Place{l.Place}, l.Callers...)
}

// File returns the file of this name.
func (p LineProfile) File(name string) SourceFile {
	if i := slices.IndexFunc(p.Files, func(f SourceFile) bool { return f.Name == name }); i >= 0 {
		return p.Files[i]
	}
	return SourceFile{Name: name}
}

// ShareOf returns the part of the line's share that has one of these reasons, or with none, all of it.
func (l SourceLine) ShareOf(stalls ...Stall) (share float64) {
	if len(stalls) == 0 {
		return l.Share
	}
	for _, part := range l.Stalls {
		if slices.Contains(stalls, part.Stall) {
			share += part.Share
		}
	}
	return share
}

// Ranked returns each source line once, the costliest first by [SourceLine.ShareOf]. It leaves
// out code without line information. A line keeps its callers only if it has one chain of them.
func (p LineProfile) Ranked(stalls ...Stall) []SourceLine {
	var ranked []SourceLine
	index := map[Place]int{}
	for _, line := range p.Lines {
		i, seen := index[line.Place]
		switch {
		case line.Line == 0:
		case seen:
			ranked[i].Add(line)
			if !slices.Equal(ranked[i].Callers, line.Callers) {
				ranked[i].Callers = nil
			}
		default:
			index[line.Place] = len(ranked)
			ranked = append(ranked, line)
		}
	}
	slices.SortStableFunc(ranked, func(a, b SourceLine) int { return cmp.Compare(b.ShareOf(stalls...), a.ShareOf(stalls...)) })
	return ranked
}

// Top returns the profile with only its costliest few lines, for a person to read.
func (p LineProfile) Top(count int) LineProfile {
	ranked := p.Ranked()
	p.Lines, p.Files = ranked[:min(count, len(ranked))], nil
	return p
}

// Add adds the shares of another line to l's.
func (l *SourceLine) Add(other SourceLine) {
	l.Share += other.Share
	l.Raw += other.Raw
	l.Stalls = slices.Clone(l.Stalls)
	for _, part := range other.Stalls {
		if i := slices.IndexFunc(l.Stalls, func(s StallShare) bool { return s.Stall == part.Stall }); i >= 0 {
			l.Stalls[i].Share += part.Share
		} else {
			l.Stalls = append(l.Stalls, part)
		}
	}
	slices.SortFunc(l.Stalls, func(a, b StallShare) int { return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Stall, b.Stall)) })
}
