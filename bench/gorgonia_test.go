//go:build gorgonia

package bench

import (
	"testing"

	"gorgonia.org/cu"

	"github.com/kernmeter/kernmeter/harness"
	"github.com/kernmeter/kernmeter/harness/gorgonia"
	"github.com/kernmeter/kernmeter/kernels/halve"
)

// BenchmarkGorgonia is Halve's shared kernel, with its memory, module and launch
// all through gorgonia.org/cu.
func BenchmarkGorgonia(b *testing.B) {
	text, err := halve.Sources.ReadFile("halve.ptx")
	if err != nil {
		b.Fatal(err)
	}
	ptx := string(text)
	kernel, sizes, blocks := choice("kernel", "shared"), sizeAxis(), blockAxis()
	harness.Sweep(b, kernel, cacheAxis(), sizes, blocks).Run(func(p harness.Point) harness.Case {
		n, block := sizes.At(p), blocks.At(p)
		if d := p.Device(); d.API != harness.CUDA {
			p.Skipf("gorgonia.org/cu is for CUDA")
		} else if block > d.MaxBlock {
			p.Skipf("the block is past this device's limit of %d threads", d.MaxBlock)
		}
		in, want := halve.Data(p, n)
		return gorgonia.Launch(func(buffers []cu.DevicePtr) error {
			function, err := gorgonia.Function(ptx, "halve_shared")
			if err != nil {
				return err
			}
			params := gorgonia.Params(buffers[0], buffers[1], uint64(n))
			return function.Launch((n+block-1)/block, 1, 1, block, 1, 1, 4*block, cu.NoStream, params)
		}).Args(harness.In(in), harness.Out(want))
	})
}
