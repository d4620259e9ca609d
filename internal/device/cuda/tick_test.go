package cuda

import (
	"testing"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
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

func TestTickOfTheCardsEvents(t *testing.T) {
	if _, err := Probe(); err != nil {
		devicetest.Absent(t, "cuda", err.Error())
	}
	tick := devicetest.Open(t, func() (device.Device, error) { return Open(0, device.TimerEvents) }).Device.Info().Tick
	if t.Log(tick); tick < 4 || tick > 4*documentedTick {
		t.Errorf("the tick is %v", tick)
	}
}
