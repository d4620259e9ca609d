// Package nvml reads an NVIDIA card's clocks, throttling and users. It binds no
// call that changes a setting.
package nvml

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/dl"
)

type status int32

// From nvml.h.
const (
	success          status = 0
	insufficientSize status = 7

	clockSM     = 1
	clockMemory = 2
)

// throttles are the reasons that mean less speed than the card was set up for.
// Idling and clocks that an administrator chose are not among them.
var throttles = []struct {
	bit  uint64
	name string
}{
	{0x04, "power cap"},
	{0x08, "hardware slowdown"},
	{0x20, "temperature"},
	{0x40, "hardware temperature limit"},
	{0x80, "power brake"},
}

// censusInterval spaces out the count of processes, which is the slow call.
const censusInterval = time.Second

type monitor struct {
	init        func() status
	shutdown    func() status
	errorString func(status) string
	byUUID      func(uuid string, card *uintptr) status
	clock       func(card uintptr, kind int32, mhz *uint32) status
	reasons     func(card uintptr, reasons *uint64) status
	processes   func(card uintptr, count *uint32, infos uintptr) status

	card       uintptr
	others     int
	lastCensus time.Time
}

// Open returns a monitor of the card with this UUID, on which the caller already
// has a context. NVML numbers cards differently from CUDA, so an index will not do.
func Open(uuid string) (device.Monitor, error) {
	library, err := dl.Open("libnvidia-ml.so.1", "/usr/local/nvidia/lib64/libnvidia-ml.so.1")
	if err != nil {
		return nil, err
	}
	m := &monitor{}
	if err := errors.Join(
		library.Bind(&m.init, "nvmlInit_v2"),
		library.Bind(&m.shutdown, "nvmlShutdown"),
		library.Bind(&m.errorString, "nvmlErrorString"),
		library.Bind(&m.byUUID, "nvmlDeviceGetHandleByUUID"),
		library.Bind(&m.clock, "nvmlDeviceGetClockInfo"),
		library.Bind(&m.reasons, "nvmlDeviceGetCurrentClocksThrottleReasons"),
		library.Bind(&m.processes, "nvmlDeviceGetComputeRunningProcesses_v3"),
	); err != nil {
		return nil, err
	}
	if err := m.check("nvmlInit", m.init()); err != nil {
		return nil, err
	}
	if err = m.check("nvmlDeviceGetHandleByUUID", m.byUUID("GPU-"+uuid, &m.card)); err == nil {
		_, err = m.Health() // some cards and containers refuse these calls
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *monitor) check(call string, s status) error {
	if s == success {
		return nil
	}
	return fmt.Errorf("%s: %s", call, m.errorString(s))
}

func (m *monitor) Health() (device.Health, error) {
	var core, memory uint32
	var reasons uint64
	if err := errors.Join(
		m.check("nvmlDeviceGetClockInfo", m.clock(m.card, clockSM, &core)),
		m.check("nvmlDeviceGetClockInfo", m.clock(m.card, clockMemory, &memory)),
		m.check("nvmlDeviceGetCurrentClocksThrottleReasons", m.reasons(m.card, &reasons)),
		m.countOthers(),
	); err != nil {
		return device.Health{}, err
	}
	var names []string
	for _, throttle := range throttles {
		if reasons&throttle.bit != 0 {
			names = append(names, throttle.name)
		}
	}
	return device.Health{
		CoreMHz: int(core), MemoryMHz: int(memory), Throttle: strings.Join(names, ", "), OtherProcesses: m.others,
	}, nil
}

// countOthers counts processes and takes off our own, since in a container their
// ids are the host's and ours cannot be picked out.
func (m *monitor) countOthers() error {
	if time.Since(m.lastCensus) < censusInterval {
		return nil
	}
	var count uint32
	if s := m.processes(m.card, &count, 0); s != insufficientSize {
		if err := m.check("nvmlDeviceGetComputeRunningProcesses", s); err != nil {
			return err
		}
	}
	m.others, m.lastCensus = max(int(count)-1, 0), time.Now()
	return nil
}

func (m *monitor) Close() error { return m.check("nvmlShutdown", m.shutdown()) }
