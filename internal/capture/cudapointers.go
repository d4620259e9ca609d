package capture

import (
	"cmp"
	"slices"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
)

// CUDA's arguments are only bytes, so the recorder takes for a pointer whatever looks like one. That is
// wrong in two ways, and only a replay can tell.

// withOtherReadings adds the other readings of the first launch's pointers, as further tries.
func withOtherReadings(launches []*recorder.Launch) []*recorder.Launch {
	if launches == nil || launches[0].Grid == nil || launches[0].HoldsPointers {
		return launches
	}
	tries := launches[:1:1]
	// A struct that is filled in again may keep the high bytes of an old address above new data, as
	// PyTorch's optimisers do. That reads as a pointer to an odd place within some array.
	for _, isStale := range []func(offset int64) bool{
		func(offset int64) bool { return offset%16 != 0 },
		func(offset int64) bool { return offset != 0 },
	} {
		if fewer, dropped := withoutPointers(tries[len(tries)-1], isStale); dropped {
			tries = append(tries, fewer)
		}
	}
	// Allocations are packed, so the end of a range is often the start of another array.
	if joined := *launches[0]; len(joinNeighbours(&joined, singly(&joined))) < len(singly(&joined)) {
		joined.Joined = true
		tries = append(tries, &joined)
	}
	return append(tries, launches[1:]...)
}

// withoutPointers leaves some of the pointers within structs as the bytes that they are.
func withoutPointers(l *recorder.Launch, isStale func(offset int64) bool) (_ *recorder.Launch, dropped bool) {
	fewer := *l
	fewer.Params = slices.Clone(l.Params)
	for i, given := range l.Params {
		if len(given.Bytes) > 8 {
			fewer.Params[i].Pointers = slices.DeleteFunc(slices.Clone(given.Pointers), func(p recorder.Pointer) bool { return isStale(p.Offset) && p.TensorMap == nil })
			dropped = dropped || len(fewer.Params[i].Pointers) < len(given.Pointers)
		}
	}
	for i, m := range l.Memory {
		if m.Changed && isPointedTo(l, i) && !isPointedTo(&fewer, i) { // then it was a true pointer
			return nil, false
		}
	}
	return &fewer, dropped
}

// singly returns a group for each allocation that is a variable or that an argument leads to.
func singly(l *recorder.Launch) (groups [][]int) {
	for i, m := range l.Memory {
		if m.Variable != "" || isPointedTo(l, i) {
			groups = append(groups, []int{i})
		}
	}
	return groups
}

// joinNeighbours joins the groups, of one allocation each, where one starts at the end of another
// and some pointer is to that very place.
func joinNeighbours(l *recorder.Launch, single [][]int) (groups [][]int) {
	single = slices.SortedFunc(slices.Values(single), func(a, b []int) int { return cmp.Compare(l.Memory[a[0]].Address, l.Memory[b[0]].Address) })
	for i, group := range single {
		if i > 0 && isSeam(l, single[i-1][0], group[0]) {
			groups[len(groups)-1] = append(groups[len(groups)-1], group[0])
		} else {
			groups = append(groups, group)
		}
	}
	return groups
}

func isSeam(l *recorder.Launch, first, second int) bool {
	a, b := l.Memory[first], l.Memory[second]
	isVariable := slices.ContainsFunc(l.Variables, func(v recorder.Variable) bool { return v.Memory == first || v.Memory == second })
	return a.Address+a.Size == b.Address && !isVariable && slices.ContainsFunc(l.Params, func(p recorder.Param) bool {
		return slices.ContainsFunc(p.Pointers, func(p recorder.Pointer) bool { return p.Memory == second && p.Offset == 0 })
	})
}
