package sass

import (
	"slices"

	"github.com/kernmeter/kernmeter/internal/record"
)

// An Access is what one instruction has asked of memory, over all its runs.
type Access struct {
	Function   string
	Offset     uint64
	Wavefronts Work // of shared memory
	Sectors    Work // of global memory
}

// Work is what an instruction took, and what it would have taken without conflicts or scattered addresses.
type Work struct{ Taken, Needed float64 }

func (w *Work) add(other Work) { w.Taken, w.Needed = w.Taken+other.Taken, w.Needed+other.Needed }

func (w Work) wasted() float64 { return max(w.Taken-w.Needed, 0) }

// factor is how many times its due an instruction takes.
func (w Work) factor() float64 {
	if w.Needed == 0 {
		return 1
	}
	return 1 + w.wasted()/w.Needed
}

// A charge is some samples that are blamed on an instruction.
type charge struct {
	at      int
	stall   record.Stall
	samples float64
}

// chargeWaste moves the stalls of a shared pipe to the instructions that clog it. Warps take turns
// there, so an access with bank conflicts delays every other as much as itself. The part of the
// stalls that moves is the part of the pipe's work that is waste.
func chargeWaste(charges []charge, work []Work, stall record.Stall) []charge {
	var taken, wasted float64
	weights := make([]float64, len(work))
	for i, w := range work {
		weights[i] = w.wasted()
		taken, wasted = taken+w.Taken, wasted+w.wasted()
	}
	if wasted == 0 {
		return charges
	}
	return move(charges, wasted/taken, weights, stall, func(at int) bool { return work[at].Taken > 0 })
}

// chargeAtomics moves waits for memory to the atomics, for the part of the time in which those hold it up.
func (f *flow) chargeAtomics(charges []charge, load float64) []charge {
	if load == 0 || !slices.ContainsFunc(f.code, instruction.isAtomic) {
		return charges
	}
	weights := make([]float64, len(f.code))
	for i, in := range f.code {
		if in.isAtomic() {
			weights[i] = f.runs[i]
		}
	}
	for _, stall := range []record.Stall{record.StallMemory, record.StallQueue} {
		charges = move(charges, min(load, 1), weights, stall, func(int) bool { return true })
	}
	return charges
}

// move takes a part of one stall from some instructions, and shares it out by weights, which are not all 0.
func move(charges []charge, part float64, weights []float64, stall record.Stall, from func(at int) bool) []charge {
	var moved, total float64
	for i, c := range charges {
		if c.stall == stall && from(c.at) {
			moved += part * c.samples
			charges[i].samples -= part * c.samples
		}
	}
	for _, weight := range weights {
		total += weight
	}
	for at, weight := range weights {
		if weight > 0 {
			charges = append(charges, charge{at, stall, moved * weight / total})
		}
	}
	return charges
}
