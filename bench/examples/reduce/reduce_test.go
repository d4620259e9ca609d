// Package reduce shows a case of two launches that share a buffer, with a template,
// dynamic shared memory and a filter.
package reduce

import (
	"embed"
	"testing"

	"github.com/kernmeter/kernmeter/harness"
)

//go:embed reduce.cu reduce.cl
var sources embed.FS

func TestMain(m *testing.M)        { harness.Main(m) }
func TestReduce(t *testing.T)      { sweep(t, 1, 5000) }
func BenchmarkReduce(b *testing.B) { sweep(b, 1<<16, 1<<20, 1<<24) }

func sweep(tb testing.TB, sizes ...int) {
	n := harness.Axis("n", sizes...)
	block := harness.Axis("block", 64, 256).Tunable()
	each := harness.Axis("each", 4, 16, 64).Tunable() // elements a thread
	halves := func(p harness.Point) bool { return block.At(p)&(block.At(p)-1) == 0 }

	harness.Sweep(tb, n, block, each).Where(halves).Run(func(p harness.Point) harness.Case {
		pass := func(element string, in, sums harness.Memory, n, blocks int) harness.Case {
			return harness.Launch(sources, "sum<"+element+">").Options("-DT_IN="+element).Grid(blocks).Block(block.At(p)).
				Args(in, sums, int32(n), harness.Shared(8*block.At(p)))
		}
		in := harness.Random[int32](n.At(p), 1)
		want := harness.Memo(1, func(want []int64) {
			for _, v := range in {
				want[0] += int64(v)
			}
		}, in)
		blocks := (len(in)-1)/(block.At(p)*each.At(p)) + 1
		partial := harness.Blank[int64](blocks)
		return harness.Sequence(
			pass("int", harness.In(in), partial, len(in), blocks).Label("first"),
			pass("long", partial, harness.Out(want), blocks, 1).Label("second"),
		)
	})
}
