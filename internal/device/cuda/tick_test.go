package cuda

import (
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
)

func TestTickOf(t *testing.T) {
	for want, stamps := range map[time.Duration][]int64{
		32:             {0, 2400, 4833, 7232}, // one is rounded up
		1024:           {0, 2048, 2048, 5120},
		documentedTick: {7, 7, 7, 7},
	} {
		got := tickOf([]device.Span{{Start: stamps[0], End: stamps[1]}, {Start: stamps[2], End: stamps[3]}})
		if (got - want).Abs() > 1 {
			t.Errorf("%v: got %v, want %v", stamps, got, want)
		}
	}
}
