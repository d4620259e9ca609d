// Package halve is the halving kernel, out[i] = in[i] / 2 on int32, in three
// versions: shared, direct and tuned.
package halve

import (
	"embed"
	"fmt"
	"runtime"
	"sync"

	"github.com/kernmeter/kernmeter/harness"
)

//go:generate go run ../../internal/tools/genptx halve.cu

// Sources holds halve.cu, halve.ptx and halve.cl.
//
//go:embed halve.cu halve.ptx halve.cl
var Sources embed.FS

// Data returns n random inputs and their halves.
func Data(p harness.Point, n int) (in, want []int32) {
	p.Need(n, 4, 4)
	in = harness.Random[int32](n, 1)
	return in, harness.Memo(n, func(want []int32) { reference(in, want) }, in)
}

// reference is Go's own division, on every core.
func reference(in, want []int32) {
	var workers sync.WaitGroup
	share := max(len(in)/runtime.GOMAXPROCS(0), 1<<16)
	for lo := 0; lo < len(in); lo += share {
		workers.Go(func() {
			for i := lo; i < min(lo+share, len(in)); i++ {
				want[i] = in[i] / 2
			}
		})
	}
	workers.Wait()
}

// Launch returns the launch of a version that halves the n elements of in into out.
func Launch(p harness.Point, version string, in, out harness.Memory, n, block int) harness.Case {
	switch version {
	case "shared":
		return harness.Launch(Sources, "halve_shared").Threads(n).Block(block).
			Args(in, out, uint64(n), harness.Shared(4*block)).Host(sharedOnHost)
	case "direct":
		return harness.Launch(Sources, "halve_direct").Threads(n).Block(block).
			Args(in, out, uint64(n)).Host(directOnHost)
	case "tuned":
		return tuned(p.Device(), in, out, n, block, p.Cold())
	}
	panic(fmt.Sprintf("halve: no version %q", version))
}

func tuned(d harness.Device, in, out harness.Memory, n, block int, cold bool) harness.Case {
	switch {
	case d.API == harness.Host:
		// A store that passes the cache saves reading its line first, a third of the traffic.
		// Only data that is hot in the shared cache loses by it, and direct serves that.
		stream := 8*int64(n) > min(d.CacheBytes, int64(d.Units)*coreCacheBytes)
		return harness.Launch(nil, "halve_tuned").Grid(max(1, min(d.Units, n/elementsWorthACore))).Block(block).
			Args(in, out).Host(func(b harness.Blocks, in, out []int32) { tunedOnHost(b, in, out, stream) })
	case !d.GPU:
		kernel := "halve_lines"
		if 8*int64(n) > d.CacheBytes { // the cache cannot hold it, so storing there gains nothing
			kernel = "halve_stream"
		}
		lines := max(1, min(maxLines, n/(16*block*groupsPerCore*d.Units)))
		return harness.Launch(Sources, kernel).Threads(ceilDiv(n, 16*lines)).Block(block).
			Args(in, out, uint64(n), uint32(lines))
	}
	return tunedOnGPU(d, in, out, n, block, cold)
}

const (
	// Less work than this is done before another core has heard of it.
	elementsWorthACore = 1 << 13
	// What a core's own cache holds on the larger CPUs.
	coreCacheBytes = 2 << 20
	// On a CPU runtime a work-item takes up to a page, while that leaves enough
	// groups to balance the cores.
	maxLines      = 64
	groupsPerCore = 4
)

func ceilDiv(a, b int) int { return (a + b - 1) / b }
