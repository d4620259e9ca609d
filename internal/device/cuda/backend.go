package cuda

import (
	"math"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
)

var traits = device.Traits{
	Languages: []device.Language{device.CUDACpp, device.PTX, device.Cubin},
	Transfers: true, External: true, Addresses: true, GridGroups: true, Counters: true, ChoosesTimer: true, Monitored: true,
	HasDriver: true, MaxCompilers: math.MaxInt,
}

// Backend has the cards of NVIDIA's driver.
var Backend = device.Backend{
	API: device.CUDA, Traits: traits,
	Runtimes: func() []device.Runtime { return []device.Runtime{{API: device.CUDA, Family: string(device.CUDA)}} },
	Probe:    func(device.Runtime) ([]device.Info, error) { return Probe() },
	Open:     func(_ device.Runtime, index int, timer string) (device.Device, error) { return Open(index, timer) },
	Compiler: toolkit.Compiler{}, Preload: preloadTimer, CheckMetrics: CheckMetrics, Sanitizers: sanitizers,
}
