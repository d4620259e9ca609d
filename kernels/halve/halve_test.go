package halve

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kernmeter/kernmeter/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func versions() *harness.Values[string] { return harness.Axis("kernel", "shared", "direct", "tuned") }

func TestEvenNumbersThroughSharedMemory(t *testing.T) {
	const n, block = 65536, 128
	harness.Sweep(t).Run(func(p harness.Point) harness.Case {
		in, want := make([]int32, n), make([]int32, n)
		for i := range int32(n) {
			in[i], want[i] = 2*i, i
		}
		return Launch(p, "shared", harness.In(in), harness.Out(want), n, block)
	})
}

func TestAnySizeAndBlock(t *testing.T) {
	sizes := []int{1, 3, 4, 31, 33, 1023, 4096, 4099}
	if !testing.Short() {
		sizes = append(sizes, 1_000_003, 5_000_011) // the second is enough for a GPU to prefetch
	}
	version, n, block := versions(), harness.Axis("n", sizes...), harness.Axis("block", 1, 32, 100, 1024)
	harness.Sweep(t, version, block, n).Run(func(p harness.Point) harness.Case {
		in, want := Data(p, n.At(p))
		return Launch(p, version.At(p), harness.In(in), harness.Out(want), n.At(p), block.At(p))
	})
}

// TestWholeTiles takes sizes at which a card of any size uses each count of vectors, and prefetches.
func TestWholeTiles(t *testing.T) {
	n, block := harness.Axis("n", 1<<12, 1<<15, 1<<17, 1<<20, 3<<23), harness.Axis("block", tileBlocks...)
	harness.Sweep(t, harness.Cache(), n, block).Run(func(p harness.Point) harness.Case {
		if p.Device().API != harness.CUDA {
			p.Skipf("only CUDA has a kernel for whole tiles")
		}
		in, want := Data(p, n.At(p))
		return Launch(p, "tuned", harness.In(in), harness.Out(want), n.At(p), block.At(p))
	})
}

func TestShapesFollowTheCard(t *testing.T) {
	h100 := harness.Device{Units: 132, ThreadsPerUnit: 2048, CacheBytes: 50 << 20, PeakBandwidth: 3352e9}
	h200 := harness.Device{Units: 132, ThreadsPerUnit: 2048, CacheBytes: 60 << 20, PeakBandwidth: 4814e9}
	for _, c := range []struct {
		device   harness.Device
		n, block int
		want     tiling
	}{
		{h100, 1 << 16, 256, tiling{1, 64, evictInput, 0}},
		{h100, 1 << 18, 512, tiling{2, 64, evictInput, 0}},
		{h100, 1 << 22, 128, tiling{4, 2048, evictInput, 0}},
		{h100, 1 << 28, 64, tiling{1, 1 << 20, prefetchWithLoads, 352}},
		{h200, 1 << 28, 64, tiling{2, 1 << 19, prefetchAfterStores, 1056}},
		{h200, 1<<28 + 1, 1024, tiling{1, 1<<16 + 1, prefetchAfterStores, 396}},
		{harness.Device{Units: 40}, 1000, 32, tiling{2, 4, prefetchWithLoads, 0}}, // all that some OpenCL runtimes tell
	} {
		if got := tilingFor(c.device, c.n, c.block, true); got != c.want {
			t.Errorf("%d elements in blocks of %d on %+v: got %+v, want %+v", c.n, c.block, c.device, got, c.want)
		}
	}
	if got := tilingFor(h200, 1<<22, 128, false); got.hint != noHint {
		t.Errorf("a hot input gets the hint %d", got.hint)
	}
}

func TestRoundsTowardZero(t *testing.T) {
	// Repeated, so that each value meets every lane of a vector and the tail.
	const repeats = 333
	in := slices.Repeat([]int32{math.MinInt32, math.MinInt32 + 1, -3, -1, 0, 1, math.MaxInt32}, repeats)
	want := slices.Repeat([]int32{-1 << 30, -1<<30 + 1, -1, 0, 0, 0, 1<<30 - 1}, repeats)
	version := versions()
	harness.Sweep(t, version).Run(func(p harness.Point) harness.Case {
		return Launch(p, version.At(p), harness.In(in), harness.Out(want), len(in), 32)
	})
}

// TestTheGPUsKernelOnAnyDevice has OpenCL on the CPU run what only a GPU would be given.
func TestTheGPUsKernelOnAnyDevice(t *testing.T) {
	n, block := harness.Axis("n", 3, 1024, 5003), harness.Axis("block", 1, 100)
	harness.Sweep(t, n, block).Where(func(p harness.Point) bool { return p.Device().API != harness.Host }).Run(func(p harness.Point) harness.Case {
		in, want := Data(p, n.At(p))
		return tunedOnGPU(p.Device(), harness.In(in), harness.Out(want), n.At(p), block.At(p), p.Cold())
	})
}

// TestStreaming reaches the stores that pass the cache with a size that any runtime,
// even a simulator, gets through quickly.
func TestStreaming(t *testing.T) {
	const n = 5003
	harness.Sweep(t).Run(func(p harness.Point) harness.Case {
		in, want := Data(p, n)
		smallCPU := p.Device()
		smallCPU.CacheBytes, smallCPU.GPU = 0, smallCPU.API == harness.CUDA
		return tuned(smallCPU, harness.In(in), harness.Out(want), n, 16, p.Cold())
	})
}

func TestPastInt32(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes 16 GiB on the host and 32 on a GPU")
	}
	const n = 1<<31 + 1029
	version := versions()
	harness.Sweep(t, version).Run(func(p harness.Point) harness.Case {
		if !p.Device().GPU {
			p.Skipf("a CPU takes too long; try -bench Halve -axis n=2147484677")
		}
		in, want := Data(p, n)
		return Launch(p, version.At(p), harness.In(in), harness.Out(want), n, 256)
	})
}

func TestHostRoutinesAgreeWithDivision(t *testing.T) {
	routines := map[string]func(in, out []int32){
		"portable":  halvePortable,
		"vectors":   func(in, out []int32) { halve(in, out, false) },
		"streaming": func(in, out []int32) { halve(in, out, true) },
	}
	for seed := range 200 {
		in := rapid.SliceOfN(rapid.Int32(), seed, seed).Example(seed)
		want := make([]int32, len(in), len(in)+1)
		reference(in, want)
		for name, routine := range routines {
			// The offset varies the alignment, and the last element guards the end.
			out := make([]int32, seed%9+len(in)+1)[seed%9:]
			routine(in, out)
			if !slices.Equal(out, want[:len(in)+1]) {
				t.Fatalf("%s: halves of %v are %v", name, in, out)
			}
		}
	}
}
