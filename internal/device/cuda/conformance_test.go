package cuda

import (
	"errors"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

func TestConformance(t *testing.T) {
	var missing *device.MissingError
	if _, err := Probe(); errors.As(err, &missing) {
		devicetest.Absent(t, "cuda", missing.Error())
	}
	for _, timer := range []string{"", device.TimerEvents} {
		t.Run("timer="+timer, func(t *testing.T) {
			devicetest.Run(t, func() (device.Device, error) { return Open(0, timer) })
		})
	}
}
