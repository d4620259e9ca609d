package worker

import (
	"time"

	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A lookAhead decides when to describe points early, to learn what they will compile.
// That calls the user's code a second time for each, so it is done only while points
// keep needing the compiler, and while describing them is the cheaper of the two.
type lookAhead struct {
	sweep     *space.Layout
	seen      map[space.Index]bool // of the points to come; true if the user's code logged a failure
	compiled  int                  // the pool's count when last asked
	misses    int                  // points that needed the compiler
	sinceMiss int                  // points
	describe  time.Duration        // what the last took
}

// prefetch has the kernels of a request's points compiled, the nearest first. It is called
// before the point starts, so that no point is blamed for a later one's crash.
func (s *Server) prefetch(sweep Sweep, layout *space.Layout, request Request) {
	if s.pool == nil {
		return
	}
	a := &s.ahead
	if a.sweep != layout {
		compiled, _ := s.pool.Compiled()
		*a = lookAhead{sweep: layout, seen: map[space.Index]bool{}, compiled: compiled}
	}
	for _, index := range append([]space.Index{request.Index}, request.Next...) {
		if s.lookAhead() == 0 || sweep.hasFailed() || index >= layout.Len() {
			return
		}
		if _, seen := a.seen[index]; !seen {
			began := time.Now()
			s.describeEarly(sweep, layout.At(index), s.meter.Prefetch)
			a.seen[index], a.describe = sweep.hasFailed(), time.Since(began)
		}
	}
}

// noteCompilations counts a point that has ended, and whether it needed the compiler.
func (s *Server) noteCompilations() {
	if s.pool == nil {
		return
	}
	a := &s.ahead
	a.sinceMiss++
	if compiled, _ := s.pool.Compiled(); compiled > a.compiled {
		a.compiled, a.misses, a.sinceMiss = compiled, a.misses+1, 0
	}
}

// lookAhead returns how many points beyond the next are worth describing early.
func (s *Server) lookAhead() int {
	if s.pool == nil {
		return 0
	}
	_, compileTime := s.pool.Compiled()
	enough := 2 // a sweep's one source is no sign of more
	if s.meter.Trying {
		enough = 1
	}
	if a := s.ahead; a.misses < enough || a.sinceMiss >= 2*s.pool.Ahead() || a.describe > compileTime/2 {
		return 0
	}
	return s.pool.Ahead() - 1
}

// describeEarly passes on a point's outline, and leaves whatever goes wrong to the point's own turn.
func (s *Server) describeEarly(sweep Sweep, point space.Point, use func(workload.Case)) {
	s.describedEarly = true
	done := make(chan struct{})
	go func() { // which the user's code may end, as Fatal does
		defer close(done)
		defer func() { _ = recover() }()
		workload.DescribeEarly(func() {
			if c, err := sweep.outline(point); err == nil {
				use(c)
			}
		})
	}()
	<-done
}

// arrive reports whether the user's code logged a failure when this point was described early.
func (a *lookAhead) arrive(index space.Index) (failed bool) {
	failed = a.seen[index]
	delete(a.seen, index)
	return failed
}

func (s Sweep) hasFailed() bool { return s.Failed != nil && s.Failed() }
