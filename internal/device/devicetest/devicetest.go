// Package devicetest holds every back end to the behaviour that package device
// describes. It embeds its kernels, so a test binary runs it on any machine.
package devicetest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kernmeter/kernmeter/internal/device"
)

// Run checks the device that open returns. It opens one for all the checks,
// closes it with buffers and kernels outstanding, and then opens another.
func Run(t *testing.T, open func() (device.Device, error)) {
	t.Helper()
	checks := []struct {
		name  string
		check func(Fixture)
	}{
		{"Info", checkInfo},
		{"Copy", checkCopy},
		{"Fill", checkFill},
		{"Compare", checkCompare},
		{"Pinned", checkPinned},
		{"Sharing", checkSharing},
		{"Available", checkAvailable},
		{"Scalars", checkScalars},
		{"Regions", checkRegions},
		{"Dimensions", checkDimensions},
		{"Shared", checkShared},
		{"Constant", checkConstant},
		{"Order", checkOrder},
		{"Lanes", checkLanes},
		{"Params", checkParams},
		{"Usage", checkUsage},
		{"NoKernel", checkNoKernel},
		{"CompileErrors", checkCompileErrors},
		{"HeadersAndOptions", checkHeadersAndOptions},
		{"Spans", checkSpans},
		{"Duration", checkDuration},
		{"Mistakes", checkMistakes},
	}
	func() {
		dev := mustOpen(t, open)
		defer mustClose(t, dev)
		for _, c := range checks {
			t.Run(c.name, func(t *testing.T) { c.check(Fixture{t, dev}) })
		}
		if _, err := dev.Alloc(4096); err != nil {
			t.Errorf("allocating a buffer for Close to free: %v", err)
		}
	}()
	t.Run("Reopen", func(t *testing.T) { checkScalars(Open(t, open)) })
}

// Open returns a fixture on a device that is closed when the test ends.
func Open(tb testing.TB, open func() (device.Device, error)) Fixture {
	tb.Helper()
	dev := mustOpen(tb, open)
	tb.Cleanup(func() { mustClose(tb, dev) })
	return Fixture{tb, dev}
}

func mustOpen(tb testing.TB, open func() (device.Device, error)) device.Device {
	tb.Helper()
	dev, err := open()
	if err != nil {
		tb.Fatalf("opening the device: %v", err)
	}
	return dev
}

func mustClose(tb testing.TB, dev device.Device) {
	tb.Helper()
	if err := dev.Close(); err != nil {
		tb.Errorf("closing the device: %v", err)
	}
}

// Absent ends a test that lacks something, such as opencl or oclgrind. The
// test is skipped, unless the comma-separated KERNMETER_REQUIRE names the need.
func Absent(tb testing.TB, need, why string) {
	tb.Helper()
	required := strings.FieldsFunc(os.Getenv("KERNMETER_REQUIRE"), func(r rune) bool { return r == ',' || r == ' ' })
	if slices.Contains(required, need) {
		tb.Fatalf("KERNMETER_REQUIRE names %s, but %s", need, why)
	}
	tb.Skip(why)
}

func checkInfo(f Fixture) {
	info := f.Device.Info()
	for claim, holds := range map[string]bool{
		"the family begins with the API":      info.API != "" && strings.HasPrefix(info.Family, string(info.API)),
		"name, vendor and driver are known":   info.Name != "" && info.Vendor != "" && info.Driver != "",
		"the name is one line of text":        !strings.ContainsAny(info.Name, "\x00\n"),
		"a UUID has 36 characters":            info.UUID == "" || len(info.UUID) == 36,
		"it has units":                        info.Units > 0,
		"a block can have threads":            info.MaxBlock > 0 && slices.Min(info.MaxBlockDims[:]) > 0,
		"the largest buffer fits its memory":  info.MaxAlloc > 0 && info.MaxAlloc <= info.Memory,
		"the alignment is a power of two":     info.Align > 0 && info.Align&(info.Align-1) == 0,
		"an open device has a timer and tick": info.Timer != "" && info.Tick > 0,
	} {
		if !holds {
			f.Errorf("it is not so that %s: %+v", claim, info)
		}
	}
	if _, ok := f.Device.(device.Piper); info.MaxPacket > 0 && !ok {
		f.Errorf("the device claims pipes, but is no Piper")
	}
}
