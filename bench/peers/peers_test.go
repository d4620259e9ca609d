// Package peers times other tools on the same work as ours, in the same run. Use
// `make peers`, which builds the programs that these benchmarks load.
package peers

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/kernmeter/kernmeter/harness"
	"github.com/kernmeter/kernmeter/kernels/halve"
	"github.com/kernmeter/kernmeter/kernels/spin"
)

func TestMain(m *testing.M) { harness.Main(m) }

func sizeAxis() *harness.Values[int] {
	return harness.Axis("n", 1<<16, 1<<18, 1<<20, 1<<22, 1<<24, 1<<26, 1<<28).OnCPU(1<<20, 1<<22, 1<<24)
}

func onCUDA(p harness.Point) bool { return p.Device().API == harness.CUDA }

// BenchmarkPeer sets our tuned kernel, at each block size, beside the driver's copy,
// CUB and a C loop. All go through one harness, so all are timed alike.
func BenchmarkPeer(b *testing.B) {
	impl := harness.Axis("impl", "tuned32", "tuned64", "tuned128", "tuned256", "tuned512", "tuned1024", "copy", "cub").
		OnCPU("tuned64", "tuned256", "copy", "openmp")
	size := sizeAxis()
	harness.Sweep(b, impl, harness.Cache("cold"), size).Run(func(p harness.Point) harness.Case {
		n := size.At(p)
		data, want := halve.Data(p, n)
		in, out := harness.In(data), harness.Out(want)
		switch impl.At(p) {
		case "copy":
			return harness.Copy(harness.Out(data), in)
		case "cub":
			transform := cub{n: n}
			load(p, harness.CUDA, "cub", &transform.halve)
			return harness.External(transform).Args(in, out)
		case "openmp":
			var loop func(in, out *int32, n int)
			load(p, harness.Host, "openmp", &loop)
			return harness.Launch(nil, "openmp").Grid(1).Block(1).Args(in, out).
				Host(func(_ harness.Blocks, in, out []int32) { loop(&in[0], &out[0], n) })
		}
		block, err := strconv.Atoi(strings.TrimPrefix(impl.At(p), "tuned"))
		if err != nil || block < 1 {
			p.Skipf("impl is copy, cub, openmp, or tuned and a block size")
		}
		return halve.Launch(p, "tuned", in, out, n, block)
	})
}

// BenchmarkPeerTriton launches Triton's own machine code back to back, as ours is launched.
// From Python there are gaps between launches, in which the cache is written back untimed.
func BenchmarkPeerTriton(b *testing.B) { sweepTriton(b, "halve_kernel", sizeAxis()) }

// BenchmarkPeerTritonEvictFirst gives Triton the cache hint that our kernel has for small arrays.
func BenchmarkPeerTritonEvictFirst(b *testing.B) {
	sweepTriton(b, "evict_first_kernel", harness.Axis("n", 1<<16, 1<<18, 1<<20, 1<<22))
}

// BenchmarkPeerTritonEvictLast gives it the one for large arrays.
func BenchmarkPeerTritonEvictLast(b *testing.B) {
	sweepTriton(b, "evict_last_kernel", harness.Axis("n", 1<<22, 1<<24, 1<<26, 1<<28))
}

func sweepTriton(b *testing.B, kernel string, size *harness.Values[int]) {
	b.Helper()
	warps := harness.Axis("warps", 1, 2, 4, 8, 16, 32).Tunable()
	elements := harness.Axis("elements", 4, 8, 16, 32).Tunable() // per thread
	folder := os.Getenv("KERNMETER_PEERS")
	harness.Sweep(b, harness.Cache("cold"), size, warps, elements).Where(onCUDA).Run(func(p harness.Point) harness.Case {
		n, block := size.At(p), 32*warps.At(p)
		tile := block * elements.At(p)
		cubin := fmt.Sprintf("%s-%d-%d.cubin", kernel, tile, warps.At(p))
		if _, err := os.Stat(filepath.Join(folder, cubin)); err != nil {
			p.Skipf("this shape is not compiled; `make peers` compiles Triton's where it is installed")
		}
		if n%16 != 0 || n > math.MaxInt32 {
			p.Skipf("the cubins are compiled for a multiple of 16 elements, below 2^31")
		}
		data, want := halve.Data(p, n)
		// Triton adds two pointers to scratch space, which this kernel does not use.
		return harness.Launch(os.DirFS(folder), kernel).File(cubin).Grid((n-1)/tile+1).Block(block).
			Args(harness.In(data), harness.Out(want), int32(n), nil, nil)
	})
}

// BenchmarkPeerTimer is our side of the spins that torch_triton.py gives to do_bench.
func BenchmarkPeerTimer(b *testing.B) {
	nanos := harness.Axis("spin", 10_000, 100_000)
	harness.Sweep(b, harness.Axis("tool", "kernmeter"), nanos).WithoutCacheAxis().Where(onCUDA).
		Run(func(p harness.Point) harness.Case { return spin.Case(p, nanos.At(p)) })
}

// load binds the function halve of a peer's library, or skips the point.
func load(p harness.Point, api harness.API, peer string, function any) {
	if p.Device().API != api {
		p.Skipf("%s is for %s", peer, api)
	}
	path := filepath.Join(os.Getenv("KERNMETER_PEERS"), peer+".so")
	if _, err := os.Stat(path); err != nil {
		p.Skipf("%s is not built; `make peers` builds it where its compiler is installed", peer)
	}
	library, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		panic(err)
	}
	purego.RegisterLibFunc(function, library, "halve")
}

type cub struct {
	halve func(in, out uintptr, n int, stream uintptr) int32
	n     int
}

func (c cub) Launch(stream uintptr, buffers []uintptr) error {
	if code := c.halve(buffers[0], buffers[1], c.n, stream); code != 0 {
		return fmt.Errorf("cub::DeviceTransform: CUDA runtime error %d", code)
	}
	return nil
}
