package worker

import (
	"cmp"
	"slices"
	"time"

	"github.com/kernmeter/kernmeter/internal/search"
	"github.com/kernmeter/kernmeter/internal/space"
)

// A SearchJob is the searches of one device. They run in the worker, and not in its
// supervisor, because a space's constraints are the user's code, and a strategy asks
// about them thousands of times for each point that it picks. After a crash the next
// worker is told what has been tried, and goes on from there.
type SearchJob struct {
	Searches    []SearchState
	Bench, Skip string
	Seed        uint64
	Unit        string // of the figure to minimise

	// The budget is Points for each search, or else Time for all that are not done.
	// Time must also pay for their finalists' Rounds.
	Points int
	Time   time.Duration
	Rounds int
}

// A SearchState is how far the search of one set of conditions has come.
type SearchState struct {
	Sweep      SweepID
	Conditions space.Index // that of the first choice
	Started    bool        // in this run
	Done       bool
	Tried      []Candidate
}

// A Candidate is a point that a search has tried.
type Candidate struct {
	Index  space.Index
	Cost   float64       // 0 if it did not pass
	Took   time.Duration // in all
	Sample time.Duration // without compiling: what another sample would take
}

const (
	// finalists is how many of the best candidates get rounds. A try is a single sample
	// in a shared process, so the true best is often the second or third.
	finalists = 5
	// A candidate that starts out this many times worse than the best is dropped.
	slowFactor = 1.5
	// A search gives up if this many candidates fail before any passes.
	maxFirstFailures = 256
)

// Finalists returns the best of the candidates that passed, best first.
func Finalists(tried []Candidate) []Candidate {
	var best []Candidate
	for _, c := range tried {
		if at, _ := slices.BinarySearchFunc(best, c, func(a, b Candidate) int { return cmp.Compare(a.Cost, b.Cost) }); c.Cost > 0 && at < finalists {
			best = slices.Insert(best, at, c)[:min(len(best)+1, finalists)]
		}
	}
	// One rival is kept however slow, to show the winner's lead.
	for len(best) > 2 && best[len(best)-1].Cost > slowFactor*best[0].Cost {
		best = best[:len(best)-1]
	}
	return best
}

// roundTime returns how long one round of these finalists takes.
func roundTime(finalists []Candidate) (total time.Duration) {
	for _, c := range finalists {
		total += c.Sample
	}
	return total
}

// ConfirmingTime returns what a search of this length sets aside for its finalists' rounds. It is
// generous, since the last tries add little, and a winner of one round is barely confirmed: a round
// lays out its buffers anew, and the first makes more checks.
func ConfirmingTime(finalists []Candidate, rounds int, search time.Duration) time.Duration {
	return min(2*time.Duration(rounds)*roundTime(finalists)+search/32, search/3)
}

// Spent returns the time that the search has taken.
func (s *SearchState) Spent() (total time.Duration) {
	for _, c := range s.Tried {
		total += c.Took
	}
	return total
}

// longestTry is what the next may take, as one that waits for a batch of compilations does. A hang
// is too rare to plan for.
func (s *SearchState) longestTry() (longest time.Duration) {
	for _, c := range s.Tried[max(len(s.Tried)-64, 0):] {
		if c.Cost > 0 {
			longest = max(longest, c.Took)
		}
	}
	return longest
}

// searchSweep runs the job's searches of one sweep.
func (s *Server) searchSweep(id SweepID, sweep Sweep) error {
	job := s.Job.Search
	var previous *SearchState
	for i := range job.Searches {
		state := &job.Searches[i]
		if state.Sweep != id || s.stopped {
			continue
		}
		if !state.Done {
			layout, err := s.layout(sweep, PointSet{Sweep: id})
			if err != nil {
				return err
			}
			s.search(sweep, layout, job.Searches[i:], previous)
		}
		if len(Finalists(state.Tried)) > 0 {
			previous = state
		}
	}
	return nil
}

// timeFor returns what the first of the searches may take, so that all that are not
// done end up with equal time.
func (s *Server) timeFor(searches []SearchState) time.Duration {
	job := s.Job.Search
	// Each round starts a worker as this one was started.
	pool := job.Time - time.Since(s.began) - s.reserved - min(time.Duration(job.Rounds)*s.startUp, job.Time/4)
	var count time.Duration
	for i := range searches {
		if !searches[i].Done {
			pool, count = pool+searches[i].Spent(), count+1
		}
	}
	return pool/count - searches[0].Spent()
}

// search runs the first of searches, starting from what the previous one found.
func (s *Server) search(sweep Sweep, layout *space.Layout, searches []SearchState, previous *SearchState) {
	job, state, start := s.Job.Search, &searches[0], time.Now()
	allowed := s.timeFor(searches)
	whole := allowed + state.Spent()
	_, choices := space.Split(layout.Columns)
	event := Event{Kind: Searched, Points: PointSet{Sweep: state.Sweep, Indexes: []space.Index{state.Conditions}}}
	strategy, err := job.newStrategy(layout, choices, state, previous)
	if err != nil {
		state.Done, event.Text = true, err.Error()
		s.emit(event)
		return
	}
	if event.Kind = Searching; !state.Started { // counting may take seconds
		event.Count, event.Exact = strategy.ValidPoints()
	}
	s.emit(event)

	var queue []space.Index
	var confirming time.Duration
	for best := Finalists(state.Tried); best != nil || len(state.Tried) < maxFirstFailures; {
		if job.Time > 0 {
			confirming = ConfirmingTime(best, job.Rounds, whole)
			if time.Since(start)+min(state.longestTry(), whole/8)+confirming >= allowed && len(state.Tried) > 0 {
				break
			}
		}
		for _, n := range strategy.Ask(max(s.toAsk(len(state.Tried))-len(queue), 0)) {
			queue = append(queue, state.Conditions+choices.Offset(n))
		}
		if len(queue) == 0 {
			break
		}
		candidate := s.try(sweep, layout, state.Sweep, queue, best)
		if s.stopped {
			return
		}
		queue, state.Tried, best = queue[1:], append(state.Tried, candidate), Finalists(append(best, candidate))
		strategy.Tell(choices.Number(candidate.Index), search.Outcome{Cost: candidate.Cost, Failed: candidate.Cost == 0})
	}
	s.reserved += confirming
	state.Done, event.Kind = true, Searched
	s.emit(event)
}

// toAsk returns how many points to have in hand. Those that are picked ahead cannot profit
// from the results before them, which matters most while there are few.
func (s *Server) toAsk(tried int) int {
	if !s.looksAhead() {
		return 1
	}
	return min(s.pool.Ahead(), 4+tried/4)
}

// try measures the first point of the queue.
func (s *Server) try(sweep Sweep, layout *space.Layout, id SweepID, queue []space.Index, best []Candidate) Candidate {
	start, unit := time.Now(), s.Job.Search.Unit
	if s.meter.SlowerThan = 0; best != nil && unit == TimeUnit {
		s.meter.SlowerThan = slowFactor * best[0].Cost
	}
	outcome := s.runPoint(sweep, layout, PointSet{Sweep: id, Indexes: queue})
	return Candidate{Index: queue[0], Cost: outcome.Result.Value(unit), Took: time.Since(start), Sample: outcome.Result.Took}
}

// TimeUnit is the unit of a sample's time, which a search minimises unless told otherwise.
const TimeUnit = "ns/op"

func (j *SearchJob) newStrategy(layout *space.Layout, choices space.Subspace, state, previous *SearchState) (*search.Strategy, error) {
	filter, err := space.ParseFilter(j.Bench, j.Skip)
	if err != nil {
		return nil, err
	}
	keeps := layout.Keeps(filter)
	described := search.Space{Valid: func(n int64) bool { return keeps(state.Conditions + choices.Offset(n)) }}
	for _, c := range choices {
		described.Dimensions = append(described.Dimensions, search.Dimension{Len: len(c.Texts), Numbers: c.Numbers()})
	}
	tries := func(of *SearchState) (tries []search.Try) {
		for i := 0; of != nil && i < len(of.Tried); i++ {
			c := of.Tried[i]
			tries = append(tries, search.Try{Index: choices.Number(c.Index), Outcome: search.Outcome{Cost: c.Cost, Failed: c.Cost == 0}})
		}
		return tries
	}
	strategy, err := search.New(described, search.Options{Seed: j.Seed, Budget: j.Points, Earlier: tries(previous)})
	if err != nil {
		return nil, err
	}
	for _, t := range tries(state) {
		strategy.Tell(t.Index, t.Outcome)
	}
	return strategy, nil
}
