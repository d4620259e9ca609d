package host

import (
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/devicetest"
)

func open() (device.Device, error) { return Open(), nil }

func TestConformance(t *testing.T) { devicetest.Run(t, open) }
