package pipe

import (
	"sync/atomic"
	"time"

	"github.com/kernmeter/kernmeter/harness"
)

// epoch is where the host's times count from.
var epoch = time.Now()

// streamOnHost is the kernel of stream.cu, which explains it. Each block has a core to itself.
func streamOnHost(_ harness.Blocks, stalled, control, ring, out, times []uint32, count, batch, slots, patience uint32) {
	end := (atomic.AddUint32(&control[arrivedWord], 1) - 1) % 2
	for {
		ticket := atomic.AddUint32(&control[ticketsWords+end*lineWords], 1) - 1
		if ticket > (count-1)/batch {
			return
		}
		turn, mine := &control[turnWords+ticket%slots*lineWords], ticket/slots*2+end
		for polls := uint32(1); atomic.LoadUint32(turn) != mine; polls++ {
			if polls >= patience {
				atomic.CompareAndSwapUint32(&stalled[0], 0, 1+end)
			}
			if atomic.LoadUint32(&stalled[0]) != 0 {
				return
			}
		}
		first := ticket * batch
		slot := ring[ticket%slots*batch:][:min(batch, count-first)]
		if end == producer {
			times[2*ticket+producer] = uint32(time.Since(epoch))
			fillPackets(slot, first)
		} else {
			copy(out[first:], slot)
			times[2*ticket+consumer] = uint32(time.Since(epoch))
		}
		atomic.StoreUint32(turn, mine+1)
	}
}
