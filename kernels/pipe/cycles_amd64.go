package pipe

import (
	"sync"
	"time"
)

// cycles reads the time-stamp counter, which is the one clock that a kernel on a CPU runtime has.
func cycles() uint64

// nanosPerCycle times that counter, whose rate is constant.
var nanosPerCycle = sync.OnceValue(func() float64 {
	start, first := readClocks()
	time.Sleep(2 * time.Millisecond)
	end, last := readClocks()
	return float64(end.Sub(start)) / float64(last-first)
})

// readClocks reads both clocks at one moment: the least interrupted of a few tries.
func readClocks() (at time.Time, count uint64) {
	var shortest uint64
	for try := range 8 {
		before, now, after := cycles(), time.Now(), cycles()
		if try == 0 || after-before < shortest {
			at, count, shortest = now, before, after-before
		}
	}
	return at, count
}
