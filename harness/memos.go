package harness

import (
	"errors"
	"fmt"
	"hash/maphash"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/measure"
	"github.com/kernmeter/kernmeter/internal/raw"
)

// memoBudget bounds what is kept for later points.
const memoBudget = 4 << 30

var memos memoStore

// A memoStore keeps data from point to point. It gives each slice an identity, by
// which the device knows what it already holds.
type memoStore struct {
	mutex  sync.Mutex
	held   []*memo // least recently used first
	lastID uint64
	point  *Point // whose case is being described, if any
}

type memo struct {
	key         string
	id          uint64
	bytes       []byte
	fingerprint uint64
	took        time.Duration // to make
	inUse       bool          // by the latest point
}

var fingerprintSeed = maphash.MakeSeed()

// wholeHashBytes is the most that is worth hashing whole at every point.
const wholeHashBytes = 64 << 20

// fingerprint hashes a slice in chunks. Of a very long one it takes only the ends of each.
func fingerprint(bytes []byte) uint64 {
	const endBytes = 64
	var sum atomic.Uint64
	raw.Chunks(len(bytes), func(lo, hi int) {
		parts := [][]byte{bytes[lo:hi]}
		if len(bytes) > wholeHashBytes {
			parts = [][]byte{bytes[lo:min(lo+endBytes, hi)], bytes[max(hi-endBytes, lo):hi]}
		}
		for _, part := range parts {
			sum.Add(maphash.Bytes(fingerprintSeed, part) * uint64(2*lo+1))
		}
	})
	return sum.Load()
}

// lend notes that p's case is being described, until the result is called. That
// fails if values have been changed, since the device may hold the old ones.
func (s *memoStore) lend(p Point) (done func() error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.point = &p
	for _, m := range s.held {
		m.inUse = false
	}
	return func() (err error) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.point = nil
		s.held = slices.DeleteFunc(s.held, func(m *memo) bool {
			changed := m.inUse && m.fingerprint != fingerprint(m.bytes)
			if changed {
				err = errors.New("a slice from Random or Memo was changed, and other points share it: change a slices.Clone of it")
			}
			return changed
		})
		s.evict(min(memoBudget, memoryAtStart()/8))
		return err
	}
}

// use returns the memo that matches, if any, and marks it as in use.
func (s *memoStore) use(matches func(*memo) bool) *memo {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	i := slices.IndexFunc(s.held, matches)
	if i < 0 {
		return nil
	}
	m := s.held[i]
	m.inUse = true
	s.held = append(slices.Delete(s.held, i, i+1), m)
	return m
}

const quickFill = 2 * time.Millisecond

// refillLimit is the longest fill that is repeated as a check.
func (s *memoStore) refillLimit() time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.point != nil && s.point.inTest {
		return time.Second
	}
	return quickFill
}

func (s *memoStore) forget(m *memo) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.held = slices.DeleteFunc(s.held, func(held *memo) bool { return held == m })
}

// identify returns the identity of a slice that Memo made, or else 0.
func (s *memoStore) identify(bytes []byte) uint64 {
	if m := s.use(func(m *memo) bool { return len(m.bytes) == len(bytes) && &m.bytes[0] == &bytes[0] }); m != nil {
		return m.id
	}
	return 0
}

func (s *memoStore) add(key string, bytes []byte, took time.Duration) {
	if len(bytes) == 0 {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lastID++
	s.held = append(s.held, &memo{key: key, id: s.lastID, bytes: bytes, fingerprint: fingerprint(bytes), took: took, inUse: true})
}

// makeRoom skips the point in hand unless n more elements fit.
func (s *memoStore) makeRoom(n, elementBytes int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.point == nil {
		return
	}
	if n < 0 {
		panic(abandon{fmt.Errorf("cannot make %d values", n)})
	}
	s.point.Need(n, elementBytes)
	bytes := int64(n) * int64(elementBytes)
	if bytes < 1<<20 || bytes <= machine.AvailableMemory() {
		return
	}
	s.evict(0)
	debug.FreeOSMemory()
	if bytes > machine.AvailableMemory() {
		panic(abandon{measure.NoRoomError("the host's", machine.TotalMemory())})
	}
}

// maxMemos keeps a search of the store short in a sweep of very many small sizes.
const maxMemos = 256

// evict drops the oldest memos that are not in use, until at most keep bytes remain.
func (s *memoStore) evict(keep int64) {
	var total int64
	for _, m := range s.held {
		total += int64(len(m.bytes))
	}
	count := len(s.held)
	s.held = slices.DeleteFunc(s.held, func(m *memo) bool {
		drop := !m.inUse && (total > keep || count > maxMemos)
		if drop {
			total, count = total-int64(len(m.bytes)), count-1
		}
		return drop
	})
}
