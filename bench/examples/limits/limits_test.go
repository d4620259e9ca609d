// Package limits shows -counters on kernels that each have one planted limit:
//
//	go test -bench . ./bench/examples/limits -counters
package limits

import (
	"embed"
	"testing"

	"github.com/kernmeter/kernmeter/harness"
)

//go:embed limits.cu
var sources embed.FS

func TestMain(m *testing.M)        { harness.Main(m) }
func TestLimits(t *testing.T)      { sweep(t, 1<<11) }
func BenchmarkLimits(b *testing.B) { sweep(b, 1<<20) }

// A plant is one kernel of limits.cu.
type plant struct {
	fault bool // it has a fixed version
	scale int  // its elements, as a multiple of the sweep's size
	block int
	// perThread is how many elements each thread takes.
	perThread int
	// want gives element i of the output, from that of the input.
	want func(x uint32, i int) uint32
}

var plants = map[string]plant{
	"memory":      {false, 32, 256, 4, increment},
	"uncoalesced": {true, 8, 256, 4, increment},
	"conflicts":   {true, 1, 256, 1, func(x uint32, _ int) uint32 { return 256*x + 8*(31*32/2) }},
	"divergence":  {true, 1, 256, 1, longEveryEighth},
	"blocks":      {true, 4, 256, 4, func(x uint32, _ int) uint32 { return scramble(x, 32) }},
	"shared":      {true, 16, 64, 16, increment},
	"registers":   {true, 16, 256, 8, increment},
	"spills":      {true, 1, 256, 1, mix},
	"atomics":     {true, 4, 256, 8, nil},
	"fp32":        {false, 1, 256, 1, func(x uint32, _ int) uint32 { return 28 + 8*1024*(x%16) }},
	"tensor":      {false, 1, 256, 1, func(x uint32, _ int) uint32 { return x + 28 + 8*128*16 }},
}

func sweep(tb testing.TB, size int) {
	kernel := harness.Axis("kernel", "memory", "uncoalesced", "conflicts", "divergence", "blocks", "shared",
		"registers", "spills", "atomics", "fp32", "tensor")
	fixed := harness.Axis("fixed", 0, 1).Valid(func(int) error { return nil }).Define("FIXED").Tunable()
	harness.Sweep(tb, kernel, fixed).Where(func(p harness.Point) bool {
		return fixed.At(p) == 0 || plants[kernel.At(p)].fault
	}).Run(func(p harness.Point) harness.Case {
		if p.Device().API != harness.CUDA {
			p.Skipf("these kernels are for CUDA")
		}
		name, faulty := kernel.At(p), fixed.At(p) == 0
		k := plants[name]
		n := size * k.scale
		stride, blocks := 1, n/k.perThread/k.block
		switch {
		case name == "uncoalesced" && faulty:
			stride = 8
		case name == "blocks" && faulty:
			blocks = 8
		}
		// The input repeats, so that only one period of the reference need be worked out.
		period := harness.Random[uint32](1024, 1)
		in := harness.Memo(n*stride, func(in []uint32) {
			for i := range n {
				in[i*stride] = period[i%len(period)]
			}
		}, stride)
		launch := harness.Launch(sources, name).Grid(blocks).Block(k.block)
		if k.want == nil {
			bins := make([]uint32, 4)
			for _, x := range period {
				bins[x%4] += uint32(n / len(period))
			}
			return launch.Args(harness.In(in), harness.InOut(make([]uint32, 4)).Equal(bins), uint32(n))
		}
		want := harness.Memo(n, func(want []uint32) {
			for i, x := range period {
				want[i] = k.want(x, i)
			}
			for i := len(period); i < n; i *= 2 {
				copy(want[i:], want[:i])
			}
		}, name)
		return launch.Args(harness.In(in), harness.Out(want), uint32(n)).Bytes(8 * n)
	})
}

func increment(x uint32, _ int) uint32 { return x + 1 }

func scramble(x uint32, rounds int) uint32 {
	for range rounds {
		x ^= x << 13
		x ^= x >> 17
		x ^= x << 5
	}
	return x
}

func longEveryEighth(x uint32, i int) uint32 {
	if i%8 == 0 {
		return scramble(x, 2048)
	}
	return scramble(x, 1)
}

func mix(x uint32, _ int) (total uint32) {
	var v [96]uint32
	for j := range v {
		v[j] = x + uint32(j)
	}
	for k := range uint32(64) {
		for j := range v {
			v[j] = (v[j] ^ v[(j+1)%len(v)]) + k
		}
	}
	for _, x := range v {
		total += x
	}
	return total
}
