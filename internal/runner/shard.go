package runner

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/space"
)

// A shard is the -shard flag. The zero shard is the whole run.
type shard struct{ number, of int }

func (s *shard) String() string {
	if s.of == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.number, s.of)
}

func (s *shard) Set(text string) error {
	before, after, _ := strings.Cut(text, "/")
	number, numberErr := strconv.Atoi(before)
	of, ofErr := strconv.Atoi(after)
	if numberErr != nil || ofErr != nil || number < 1 || number > of || of > space.MaxPoints {
		return errors.New("want I/N, such as 2/8, with I from 1 to N and N at most a million")
	}
	*s = shard{number, of}
	return nil
}

// span returns the shard's part of one device's points, given how many points
// the devices before it have.
//
// Each device is split on its own, so that no shard gets only the slow one, and
// into consecutive parts, so that the shards' files keep sweep order when they
// are concatenated. The odd points go to the shards in turn, from device to
// device, so that the totals differ by one at most.
func (s *shard) span(before, count int) (from, to int) {
	if s.of == 0 {
		return 0, count
	}
	// dealt counts, of the first n points dealt in turn, those of the first few shards.
	dealt := func(n, shards int) int { return n/s.of*shards + min(n%s.of, shards) }
	start := func(shards int) int { return dealt(before+count, shards) - dealt(before, shards) }
	return start(s.number - 1), start(s.number)
}
