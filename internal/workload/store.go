package workload

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kernmeter/kernmeter/internal/machine"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

const (
	// memoBudget bounds what is kept for later points.
	memoBudget = 4 << 30
	// maxMemos keeps a search of the store short in a sweep of very many small sizes.
	maxMemos = 256
	// wholeHashBytes is the most that is worth hashing whole at every point.
	wholeHashBytes = 64 << 20
)

var (
	store    memoStore
	hashSeed = maphash.MakeSeed()
)

// A memoStore keeps data from point to point. It gives each slice an identity, by
// which the device knows what it already holds.
type memoStore struct {
	mutex  sync.Mutex
	held   []*memo       // least recently used first
	spare  [][]byte      // see [PrepareMemory]
	made   []int64       // see [Made]
	making time.Duration // likewise
	lastID atomic.Uint64
	env    atomic.Pointer[Env] // of the case that is being described, if any
	early  atomic.Bool         // see [DescribeEarly]
}

type memoKey struct {
	element string
	n       int
	hash    uint64 // of the keys, or the seed
	random  bool
	ranged  bool // random within a stated range
}

type memo struct {
	key         memoKey
	id          uint64
	bytes       []byte
	fingerprint uint64
	took        time.Duration // to make
	inUse       bool          // by the latest point
}

// fingerprint hashes a slice in chunks: whole, or else only the ends of each.
func fingerprint(bytes []byte, whole bool) uint64 {
	const endBytes = 64
	var sum atomic.Uint64
	raw.Chunks(len(bytes), func(lo, hi int) {
		parts := [][]byte{bytes[lo:hi]}
		if !whole {
			parts = [][]byte{bytes[lo:min(lo+endBytes, hi)], bytes[max(hi-endBytes, lo):hi]}
		}
		for _, part := range parts {
			sum.Add(maphash.Bytes(hashSeed, part) * uint64(2*lo+1))
		}
	})
	return sum.Load()
}

func (m *memo) takeFingerprint() uint64 { return fingerprint(m.bytes, len(m.bytes) <= wholeHashBytes) }

// A Description is the time during which a front end describes one point's case.
type Description struct{}

// Begin starts a description. Until its End, [Random] and [Memo] skip the point if
// their data would not fit.
func (e Env) Begin() Description {
	hostMemory()
	store.mutex.Lock()
	defer store.mutex.Unlock()
	store.env.Store(&e)
	for _, m := range store.held {
		m.inUse = false
	}
	return Description{}
}

type abandoned struct{ err error }

// Abandon leaves a description with a skip or a mistake, and does not return.
func Abandon(err error) { panic(abandoned{err}) }

// ErrChanged says that shared data was changed. The device may hold the old values.
var ErrChanged = errors.New("a slice from Random or Memo was changed, and other points share it: change a slices.Clone of it")

// DescribeEarly runs a description whose case will not be measured. It saves hashing the shared
// data, so a change to that is found only by a later description.
func DescribeEarly(describe func()) {
	store.early.Store(true)
	defer store.early.Store(false)
	describe()
}

// End must be deferred. It sets *err if the point was abandoned, or to [ErrChanged].
func (Description) End(err *error) {
	cause := recover()
	store.env.Store(nil)
	if !store.early.Load() && store.drop(func(m *memo) bool { return m.inUse && m.fingerprint != m.takeFingerprint() }) {
		Forget() // other data may have been made from the changed values
		*err = ErrChanged
	}
	store.evict(StoreBudget())
	if a, ok := cause.(abandoned); ok {
		*err = cmp.Or(*err, a.err)
	} else if cause != nil {
		panic(cause)
	}
}

// get returns the memo of a key, and whether it was made earlier and quickly enough to
// be made again as a check. The store is not locked during fill, which may use it.
func (s *memoStore) get(key memoKey, e dtype.Element, fill func([]byte)) (m *memo, check bool) {
	env := s.env.Load()
	if m = s.use(func(m *memo) bool { return m.key == key }); m != nil {
		return m, m.took < quickFill || env != nil && env.InTest && m.took < time.Second
	}
	if err := s.makeRoom(env, key.n, e.Size); err != nil {
		Abandon(err)
	}
	m = &memo{key: key, id: s.lastID.Add(1), bytes: s.allocate(Bytes(key.n, e.Size)), inUse: true}
	start := time.Now()
	fill(m.bytes)
	m.took, m.fingerprint = time.Since(start), m.takeFingerprint()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.held = append(s.held, m)
	if len(m.bytes) >= worthPreparing {
		s.made, s.making = append(s.made, int64(len(m.bytes))), s.making+time.Since(start)
	}
	return m, false
}

// Forget drops all that is kept for later points.
func Forget() { store.drop(func(*memo) bool { return true }) }

// Keep stores data for later points, in place of any with the same keys, and gives it an ID.
func Keep(bytes []byte, keys ...any) Data {
	key := keptKey(keys)
	store.drop(func(held *memo) bool { return held.key == key })
	m := &memo{key: key, id: store.lastID.Add(1), bytes: bytes, inUse: true}
	m.fingerprint = m.takeFingerprint()
	store.mutex.Lock()
	defer store.mutex.Unlock()
	store.held = append(store.held, m)
	return Data{Bytes: m.bytes, ID: m.id}
}

// Recall returns what [Keep] was given with these keys, unless it has been dropped to make room.
func Recall(keys ...any) (Data, bool) {
	key := keptKey(keys)
	m := store.use(func(m *memo) bool { return m.key == key })
	if m == nil {
		return Data{}, false
	}
	return Data{Bytes: m.bytes, ID: m.id}, true
}

// Withdraw takes data that was given to [Keep] out of the store, and reports whether it was there.
func Withdraw(bytes []byte) bool {
	held := store.holding(bytes)
	return store.drop(func(m *memo) bool { return m == held })
}

func keptKey(keys []any) memoKey { return memoKey{element: "kept", n: 1, hash: hashKeys(keys...)} }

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

// holding returns the memo whose slice this is, or else one with the id 0.
func (s *memoStore) holding(bytes []byte) *memo {
	return cmp.Or(s.use(func(m *memo) bool { return len(bytes) > 0 && len(m.bytes) == len(bytes) && &m.bytes[0] == &bytes[0] }), &memo{})
}

// randomKey returns the key of the random data that a slice lies within, or else the zero key.
func (s *memoStore) randomKey(bytes []byte) memoKey {
	return cmp.Or(s.use(func(m *memo) bool { return m.key.random && raw.Within(bytes, m.bytes) }), &memo{}).key
}

// drop forgets the memos that match, and reports whether there were any.
func (s *memoStore) drop(matches func(*memo) bool) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	count := len(s.held)
	s.held = slices.DeleteFunc(s.held, matches)
	return len(s.held) < count
}

// makeRoom skips the point in hand, if there is one, unless n more elements fit.
func (s *memoStore) makeRoom(env *Env, n, elementBytes int) error {
	if env == nil {
		return nil
	}
	if n < 0 {
		return fmt.Errorf("cannot make %d values", n)
	}
	need := MemorySize{Host: Bytes(n, elementBytes)}
	if err := env.Fits(n, elementBytes); err != nil || need.Host < 1<<20 || need.Host <= machine.AvailableMemory() {
		return err
	}
	s.evict(0)
	debug.FreeOSMemory()
	return need.Check(env.Device, MemorySize{Host: machine.AvailableMemory()})
}

// evict drops the oldest memos that are not in use, until at most keep bytes remain.
func (s *memoStore) evict(keep int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if keep == 0 {
		s.spare = nil
	}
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
