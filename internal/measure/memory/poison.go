package memory

import (
	"slices"

	"github.com/kernmeter/kernmeter/internal/workload"
)

// FirstPoison fills outputs for the first verification. The guard bands of every slot
// are made from it too, except during the checked launches.
const FirstPoison uint32 = 0xDEADBEEF

// morePoisons follow those of an output's own type, for a kernel that takes it for another.
var morePoisons = []uint32{0xFFFFFFFF, 0, 0x7FFFFFFF, 0x80000000, 0x7F7FFFFF}

// PoisonOf returns an output's poison of this number. Number 0 is the first poison, and so
// are those past the last.
func PoisonOf(a *workload.Array, number int) uint32 {
	if all := PoisonsOf(a); number >= 1 && number <= len(all) {
		return all[number-1]
	}
	return FirstPoison
}

// PoisonsOf returns the poisons of an output's own type, and then those of the others.
func PoisonsOf(a *workload.Array) []uint32 {
	own := a.Element.Poisons()
	return slices.Concat(own, slices.DeleteFunc(slices.Clone(morePoisons), func(word uint32) bool { return slices.Contains(own, word) }))
}

// GuardWord differs from array to array, or a kernel that runs off the end of them
// all could copy one guard band onto another unseen. As floats the words are of like
// size, so that adding one changes another. Sign and order turn with the seed.
func GuardWord(array int, seed uint32) uint32 {
	scale := (uint32(array) ^ seed>>30) % 4
	return seed&(1<<31) | (0x48+scale)<<24 | (uint32(array+1)*0x9E3779B1^seed)>>8
}

// IsInput reports whether an op must leave the array unchanged.
func IsInput(a *workload.Array) bool { return a.Role == workload.Input }
