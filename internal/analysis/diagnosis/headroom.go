package diagnosis

import (
	"fmt"

	"github.com/kernmeter/kernmeter/internal/counter"
)

// headroom says how much faster the same bytes and floating-point operations could be, or nothing
// where the roofline tells little.
func (s subject) headroom(limit Limit, trials sweep) string {
	share := s.v[counter.Roofline]
	// The roofline knows nothing of integers, special functions and transfers.
	if share <= 0 || limit == Integer || limit == Special || limit == Copy {
		return ""
	}
	roof := "memory bandwidth"
	for _, kind := range counter.Arithmetics {
		if s.has(kind.Peak()) && s.v[counter.MathPeak] >= share {
			roof = kind.String()
		}
	}
	text, same := fmt.Sprintf("it is at %s of its roofline (%s)", percent(share), roof), "work"
	// The pipe's count includes indexing, which better code may not need, so it serves only where it is much closer.
	if pipe := s.fp32Share(); !s.has(counter.MathPeak) && pipe > 2*share {
		text += fmt.Sprintf(", but its arithmetic, with integer products, needs the FP32 pipe for %s of the time", percent(pipe))
		share, same = pipe, "arithmetic"
	}
	bound := 100 / min(share, 100)
	if !s.manyBlocks() { // or else a better grid would launch sooner
		bound = min(bound, 100/min(max(s.v[counter.LaunchShare], 1e-9), 100))
	}
	if len(trials) > 0 && s.nanos > 1.05*bound*trials[0].Nanos {
		return "" // that neighbour has less work to do
	}
	// Two digits would round a gain of 4% away.
	times := number(bound)
	if bound < 2 {
		times = fmt.Sprintf("%.2f", bound)
	}
	return fmt.Sprintf("%s, so the same %s could be at most %s× as fast", text, same, times)
}

// fp32Share is the part of the op's time, in percent, that the FP32 pipe would need if all warps were full.
// The roofline leaves that pipe out where no FLOPs are stated and much of its work may be on integers.
func (s subject) fp32Share() float64 {
	if s.v[counter.Kernels] > 1 {
		return 0 // the figures are those of the longest, whose part of the op is unknown
	}
	share := s.v[counter.FP32Busy] * s.v[counter.ActiveThreads] / 32
	if s.has(counter.TimeShare) {
		share *= s.v[counter.TimeShare] / 100
	}
	return share
}
