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
	text := fmt.Sprintf("it is at %s of its roofline (%s), so the same work could be at most %s× as fast", percent(share), roof, times)
	if !s.has(counter.MathPeak) && s.v[counter.FP32Busy] > 2*share {
		text += " (state its FLOPs for a closer bound)"
	}
	return text
}
