package measure

import (
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A pace is how long the parts of a sample last.
type pace struct {
	batch        time.Duration
	warm, sample time.Duration // at most
	// enoughOps, if set, ends a sample that is still not steady.
	enoughOps int
	// fineError is a standard error that is small enough, whatever share of the mean it is.
	fineError time.Duration
	// trustsWarmUp ends a sample after two batches, if the warm-up's last batch agrees with them.
	trustsWarmUp bool
}

var (
	// On a CPU, halving these times raised the deviation between rounds from 16% to 21%.
	usualPace = pace{batch: batchTime, warm: warmTime, sample: sampleTime}
	// CUPTI times each launch on the card, so a batch need not be long enough to hide its own start. It
	// counts in ticks of 32 ns, and the quickest kernels differ by 4 ns or more from one process to the next.
	cuptiPace = pace{batch: batchTime / 2, warm: warmTime, sample: sampleTime, enoughOps: 320, fineError: 4 * time.Nanosecond, trustsWarmUp: true}
	// A search's try only has to show whether the candidate is worth a finalist's samples.
	tryPace = pace{batch: batchTime / 8, warm: warmTime / 4, sample: sampleTime / 4, fineError: cuptiPace.fineError, trustsWarmUp: true}
)

// steady reports whether these batches' times give a small enough standard error.
func (p pace) steady(batchMeans []float64) bool {
	mean, standardError := meanAndError(batchMeans)
	return standardError <= max(steadyError*mean, float64(p.fineError))
}

func (m *Meter) paceOf(c *builtCase) pace {
	switch {
	case m.Info.Timer != device.TimerCUPTI, m.options.Sustain > 0, m.options.fixesLength(), c.CallsLibrary():
		return usualPace
	case m.Trying:
		return tryPace
	}
	return cuptiPace
}
