package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
)

// CUdevice_attribute values.
const (
	attrMaxBlock       = 1
	attrMaxBlockX      = 2 // y and z follow
	attrMaxGridX       = 5 // y and z follow
	attrClockKHz       = 13
	attrUnits          = 16
	attrIntegrated     = 18
	attrMemoryKHz      = 36
	attrBusBits        = 37
	attrL2Bytes        = 38
	attrThreadsPerUnit = 39
	attrMajor          = 75
	attrMinor          = 76
	attrMaxSharedOptIn = 97
)

// A card is a device before it is opened.
type card struct {
	id     int32
	target device.Target
	info   device.Info
}

// Probe describes every card, without making a context on any.
func Probe() ([]device.Info, error) {
	if _, err := load(); err != nil {
		return nil, err
	}
	var count int32
	if err := cu.deviceCount(&count).of("cuDeviceGetCount"); err != nil {
		return nil, err
	}
	infos := make([]device.Info, count)
	for i := range infos {
		c, err := describe(i)
		if err != nil {
			return nil, err
		}
		infos[i] = c.info
	}
	return infos, nil
}

func describe(ordinal int) (card, error) {
	version, err := load()
	if err != nil {
		return card{}, err
	}
	var c card
	if err := cu.deviceGet(&c.id, int32(ordinal)).of("cuDeviceGet"); err != nil {
		return card{}, err
	}
	var name [256]byte
	var uuid [16]byte
	var memory int64
	err = errors.Join(
		cu.deviceName(&name[0], int32(len(name)), c.id).of("cuDeviceGetName"),
		cu.deviceUUID(&uuid, c.id).of("cuDeviceGetUuid"),
		cu.deviceMemory(&memory, c.id).of("cuDeviceTotalMem"),
	)
	attr := func(attribute int) int {
		var value int32
		err = errors.Join(err, cu.deviceAttr(&value, int32(attribute), c.id).of("cuDeviceGetAttribute"))
		return int(value)
	}
	arch := 10*attr(attrMajor) + attr(attrMinor)
	c.target = toolkit.TargetFor(arch, version)
	c.info = device.Info{
		API: device.CUDA, Traits: traits, Family: "cuda", Name: unix.ByteSliceToString(name[:]), Vendor: "NVIDIA", GPU: true,
		Driver: strings.TrimSpace(fmt.Sprintf("%s CUDA %d.%d", moduleVersion(), version/1000, version%1000/10)),
		UUID:   uuidText(uuid),

		Capability: arch, Units: attr(attrUnits), ThreadsPerUnit: attr(attrThreadsPerUnit),
		MaxBlock: attr(attrMaxBlock), MaxShared: int64(attr(attrMaxSharedOptIn)),
		Memory: memory, MaxAlloc: memory, Align: 256, SharesMemory: attr(attrIntegrated) != 0,

		CacheBytes: int64(attr(attrL2Bytes)),
		ClockHertz: 1e3 * float64(attr(attrClockKHz)),
		PeakFP32:   2 * 1e3 * float64(attr(attrClockKHz)*attr(attrUnits)*fp32Lanes(arch)),
		Checked:    device.UnderSanitizer(),
	}
	if instance := uuid; cu12.instanceUUID != nil && cu12.instanceUUID(&instance, c.id) == success && instance != uuid {
		c.info.InstanceUUID = uuidText(instance)
	}
	// Memory moves data on both edges of its clock. An integrated GPU's memory clock
	// is not reported in those terms, so its peak stays unknown.
	if !c.info.SharesMemory {
		c.info.PeakBandwidth = 2 * 1e3 * float64(attr(attrMemoryKHz)) * float64(attr(attrBusBits)) / 8
	}
	for dim := range 3 {
		c.info.MaxBlockDims[dim], c.info.MaxGrid[dim] = attr(attrMaxBlockX+dim), int64(attr(attrMaxGridX+dim))
	}
	c.info.Target = c.target
	why := toolkit.CheckCompiler(c.target)
	if c.info.Compiles = why == nil; why != nil {
		c.info.Notes = []string{"only kernels that come compiled run: " + why.Error()}
	}
	return c, err
}

// AddCardFacts completes what another API has told of one of these cards. NVIDIA's OpenCL
// reports a cache that is not the last level, and no memory clock.
func AddCardFacts(info *device.Info) {
	info.CacheBytes = 0
	cards, _ := Probe() // without CUDA the figures stay unknown, and results say so
	for _, card := range cards {
		if card.UUID == info.UUID {
			info.CacheBytes, info.ThreadsPerUnit = card.CacheBytes, card.ThreadsPerUnit
			info.PeakBandwidth, info.PeakFP32 = card.PeakBandwidth, card.PeakFP32
		}
	}
}

// oldestCapability is that of the oldest card. A process has one CUPTI, which must serve any of them.
func oldestCapability() (oldest int) {
	cards, _ := Probe() // without cards, any CUPTI will do
	for _, card := range cards {
		oldest = min(cmp.Or(oldest, card.Capability), card.Capability)
	}
	return oldest
}

func uuidText(u [16]byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// fp32Lanes is the single-precision results per clock of one multiprocessor, from
// the CUDA programming guide's table of throughputs.
func fp32Lanes(arch int) int {
	if arch == 60 || arch/10 == 7 || arch == 80 {
		return 64
	}
	return 128
}

// moduleVersion returns the kernel module's version, such as 580.95.05, or "".
func moduleVersion() string {
	text, _ := os.ReadFile("/proc/driver/nvidia/version") // absent in some containers
	return string(regexp.MustCompile(`\b\d{3,}\.\d+(\.\d+)?`).Find(text))
}
