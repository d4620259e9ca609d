package bench

import (
	"errors"
	"testing"

	"github.com/kernmeter/kernmeter/harness"
	"github.com/kernmeter/kernmeter/kernels/pipe"
)

func BenchmarkPipe(b *testing.B) {
	impl, mode := choice("impl", "native", "ring"), choice("mode", "item", "group").Tunable()
	packet := harness.Axis("packet", orShort([]int{4, 64, 512}, 4)...).Valid(func(bytes int) error {
		if bytes < 4 || bytes > 1024 || bytes%4 != 0 {
			return errors.New("a packet is a multiple of 4 bytes, up to 1024")
		}
		return nil
	})
	n := harness.Axis("n", orShort([]int{1 << 10, 1 << 14, 1 << 18, 1 << 22, 1 << 26}, 1<<10, 1<<22)...).
		OnCPU(orShort([]int{1 << 10, 1 << 14, 1 << 18, 1 << 24}, 1<<10, 1<<18)...)
	block := harness.Axis("block", orShort([]int{64, 256, 1024}, 256)...).Tunable()

	// Left to itself the sweep spares the points that take seconds: those that move
	// over 256 MiB, and on a CPU an atomic for each of millions of packets.
	quick := func(p harness.Point) bool {
		if n.Replaced(p) {
			return true
		}
		if p.Device().GPU {
			return n.At(p)*packet.At(p) <= 256<<20
		}
		return n.At(p)*packet.At(p) <= 64<<20 && (n.At(p) <= 1<<18 || mode.At(p) == "group")
	}
	harness.Sweep(b, impl, mode, packet, n, block).WithoutCacheAxis().Where(quick).Run(func(p harness.Point) harness.Case {
		return pipe.Case(p, pipe.Config{
			Native: impl.At(p) == "native", Group: mode.At(p) == "group",
			PacketBytes: packet.At(p), Packets: n.At(p), Block: block.At(p),
		})
	})
}

// BenchmarkStream runs a producer and a consumer at once, through a queue much smaller than the data.
func BenchmarkStream(b *testing.B) {
	n := harness.Axis("n", 1<<26).OnCPU(1 << 22)
	capacity := harness.Axis("capacity", orShort([]int{1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 21, 1 << 22, 1 << 24}, 1<<16, 1<<21)...).
		OnCPU(orShort([]int{1 << 16, 1 << 18, 1 << 20}, 1<<18)...) // on a busy CPU each lap may wait for the scheduler
	block := harness.Axis("block", orShort([]int{128, 512, 1024}, 512)...).OnCPU(1).Tunable()
	harness.Sweep(b, n, capacity, block).WithoutCacheAxis().Run(func(p harness.Point) harness.Case {
		return pipe.Stream{Packets: n.At(p), Capacity: capacity.At(p), Block: block.At(p)}.Case(p)
	})
}
