package workload

import (
	"os"
	"slices"

	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/raw"
)

// The system takes as long to supply the pages of a large array as it takes to fill them. A worker
// can have that done while it waits for its device, if it is told what an earlier one has made.

// worthPreparing is the least size, in bytes, of data that is reported by [Made].
const worthPreparing = 8 << 20

// Made returns the sizes of the large data that [Random] and [Memo] have made since the last call.
func Made() (sizes []int64) {
	store.mutex.Lock()
	defer store.mutex.Unlock()
	sizes, store.made = store.made, nil
	return sizes
}

// PrepareMemory gets memory ready for data of these sizes, as far as the store would keep such data.
func PrepareMemory(sizes []int64) {
	room, page := storeBudget(), os.Getpagesize()
	for _, size := range sizes {
		if room -= size; room < 0 {
			return
		}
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
	if size >= worthPreparing {
		s.made = append(s.made, size)
	}
	i := slices.IndexFunc(s.spare, func(spare []byte) bool { return int64(len(spare)) == size })
	if i < 0 {
		return nil
	}
	spare := s.spare[i]
	s.spare = slices.Delete(s.spare, i, i+1)
	return spare
}
