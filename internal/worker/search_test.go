package worker

import (
	"slices"
	"testing"
	"time"
)

func TestTimeIsLeftToConfirmTheWinner(t *testing.T) {
	// On a CPU these tries took 57 ms, yet their first round took 2 s and each later one 0.6 s.
	best := slices.Repeat([]Candidate{{Cost: 1, Sample: 57 * time.Millisecond}}, finalists)
	if got := ConfirmingTime(best, 6, 5*time.Minute); got < 5*time.Second || got > 15*time.Second {
		t.Errorf("five minutes keep %v for six rounds that take 5s", got)
	}
	if got := ConfirmingTime(best, 6, 3*time.Second); got != time.Second {
		t.Errorf("three seconds keep %v, want a third", got)
	}
	state := SearchState{Tried: []Candidate{{Cost: 1, Took: 2 * time.Second}, {Took: 10 * time.Second}, {Cost: 1, Took: time.Second}}}
	if got := state.longestTry(); got != 2*time.Second {
		t.Errorf("the next try may take %v, want that of the longest that passed", got)
	}
}
