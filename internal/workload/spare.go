package workload

import (
	"os"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/raw"
)

// The system takes as long to supply the pages of a large array as it takes to fill them. A worker
// can have that done while it waits for its device, if it is told what an earlier one has made.

// worthPreparing is the least size, in bytes, of data that is reported by [Made].
const worthPreparing = 1 << 20

// Made returns the sizes of the large data that [Random] and [Memo] have made since the last call, and
// how long it took.
func Made() (sizes []int64, took time.Duration) {
	store.mutex.Lock()
	defer store.mutex.Unlock()
	sizes, took, store.made, store.making = store.made, store.making, nil, 0
	return sizes, took
}

// StoreBudget is how many bytes of data are kept for later points.
func StoreBudget() int64 { return min(memoBudget, hostMemory()/8) }

// PrepareMemory gets memory ready for data of these sizes.
func PrepareMemory(sizes []int64) {
	page := os.Getpagesize()
	for _, size := range sizes {
		spare := raw.Make(size)
		raw.ChunksOf(machine.HugePage, len(spare), func(lo, hi int) { // or two cores would both clear one
			for at := lo; at < hi; at += page {
				spare[at] = 0
			}
		})
		store.mutex.Lock()
		store.spare = append(store.spare, spare)
		store.mutex.Unlock()
	}
}

// allocate returns zeros for new data.
func (s *memoStore) allocate(size int64) []byte {
	if spare := s.takeSpare(size); spare != nil {
		return spare
	}
	return raw.Make(size)
}

func (s *memoStore) takeSpare(size int64) []byte {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	i := slices.IndexFunc(s.spare, func(spare []byte) bool { return int64(len(spare)) == size })
	if i < 0 {
		return nil
	}
	spare := s.spare[i]
	s.spare = slices.Delete(s.spare, i, i+1)
	return spare
}
