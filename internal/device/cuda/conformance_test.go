package cuda

import (
	"errors"
	"strings"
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

// TestLoadsWhatEachCompilerMakes runs a kernel that has no linkage, and tells whether it
// was built for the card's own features.
func TestLoadsWhatEachCompilerMakes(t *testing.T) {
	if _, err := Probe(); err != nil {
		devicetest.Absent(t, "cuda", err.Error())
	}
	f := devicetest.Open(t, func() (device.Device, error) { return Open(0, "") })
	const text = `
__constant__ int table[1];
namespace { template <int N> static __global__ void k(int *out) {
#if __CUDA_ARCH__ == 900 && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
    *out = -1;
#else
    *out = N + table[0];
#endif
} }
__global__ void other() {}`
	for _, compiler := range []string{"nvrtc", "nvcc"} {
		source := device.Source{Language: device.CUDACpp, File: "k.cu", Text: text, Kernel: "k<7>", Options: []string{"--compiler=" + compiler}}
		binary, err := f.Device.Compile(source, f.Device.Target())
		if err != nil && strings.Contains(err.Error(), "there is no") {
			devicetest.Absent(t, compiler, err.Error())
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range []device.Source{source, {Language: device.Cubin, File: "k.cubin", Text: string(binary.Image), Kernel: "k"}} {
			kernel, out := f.Build(s), f.Alloc(1)
			f.Do(devicetest.Launch(kernel, 1, 1, out, device.Constant{Symbol: "table", Region: f.Upload([]int32{30})}))
			f.Expect(out, []int32{37})
			if err := kernel.Free(); err != nil {
				t.Error(err)
			}
		}
	}
}
