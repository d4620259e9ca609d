// Package spin is a kernel that lasts a known time by the device's own clock, to
// show a timer's error.
package spin

import (
	"embed"
	"fmt"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/harness"
)

//go:generate go run ../../internal/tools/genptx spin.cu

//go:embed spin.cu spin.ptx spin.cl
var sources embed.FS

const (
	longest = time.Second
	// A spin overruns by a tick of the clock, or by as long as it is preempted. More
	// than this is no time at all, but an element that was never written.
	maxOverrun = 10 * time.Second
)

// Case returns a spin of nanos. What the kernel recorded is verified, and the least
// of its records is reported as spun-ns/op.
func Case(p harness.Point, nanos int) harness.Case {
	if d := p.Device(); d.API == harness.OpenCL && !strings.HasPrefix(d.ID, "opencl-nvidia") {
		p.Skipf("its kernels have no clock to read")
	}
	if time.Duration(nanos) > longest {
		p.Skipf("a spin lasts %v at most", longest)
	}
	var recorded float64
	spun := harness.Blank[uint64](1).Check(func(got []uint64) error {
		if got[0] < uint64(nanos) || got[0] > uint64(nanos)+uint64(maxOverrun) {
			return fmt.Errorf("the kernel recorded %d ns for a spin of %d", got[0], nanos)
		}
		if recorded == 0 || float64(got[0]) < recorded {
			recorded = float64(got[0])
		}
		return nil
	})
	return harness.Launch(sources, "spin").Threads(1).Block(1).Args(spun, uint64(nanos)).Host(onHost).
		Bytes(0).Report("spun-ns/op", &recorded)
}

func onHost(_ harness.Blocks, spun []uint64, nanos uint64) {
	start := time.Now()
	for spun[0] = 0; spun[0] < nanos; {
		spun[0] = uint64(time.Since(start))
	}
}
