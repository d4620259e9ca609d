// Package pipe hands packets from a producer kernel to a consumer kernel, through
// an OpenCL 2.0 pipe or through a ring in global memory that behaves like one. In a
// [Case] the consumer starts when the producer has ended; in a [Stream] both run at once.
package pipe

import (
	"embed"
	"fmt"
	"math/bits"
	"slices"

	"github.com/kernmeter/kernmeter/harness"
)

//go:generate go run ../../internal/tools/genptx ring.cu

//go:embed packet.h ring.cu ring.ptx ring.cl native.cl
var sources embed.FS

const (
	// maxBytes keeps the number of any word within the kernels' 32 bits.
	maxBytes = 4 << 30
	// A work-item's share of a group's reservation, unless one packet is more. With
	// less, the reservations and not the memory set the pace.
	bytesPerItem = 64
)

// A Config is one way to hand packets over.
type Config struct {
	Native      bool // a real pipe, not the ring
	Group       bool // one reservation a work-group, not a write or read a work-item
	PacketBytes int  // a multiple of 4
	Packets     int  // the capacity, and how many are sent
	Block       int
}

// Case returns an op that fills the queue and then drains it. Every packet must
// arrive exactly once and whole, in any order.
func Case(p harness.Point, c Config) harness.Case {
	q := newQueue(p, c, 0)
	// A State adds up over the timed ops, so a write refused in any of them shows.
	refused := harness.State([]uint32{0}).Equal([]uint32{0})
	out := harness.Blank[uint32](c.Packets * q.words).Check(func(got []uint32) error { return checkDelivery(got, q.words) })
	return harness.Sequence(
		q.write(refused, 0, c.Packets).Label("write"),
		q.read(out, c.Packets).Label("read"),
	).Bytes(c.Packets*c.PacketBytes).Rate("packets", float64(c.Packets))
}

// A queue makes the launches that work on one pipe or ring.
type queue struct {
	Config
	words   int
	share   int // packets that a work-group reserves
	options []string
	// The arguments that stand for the queue itself, which come first.
	writeArgs, readArgs []any
}

// newQueue returns an empty queue. A ring's counters start at origin.
func newQueue(p harness.Point, c Config, origin uint32) queue {
	d := p.Device()
	switch {
	case c.PacketBytes < 4 || c.PacketBytes%4 != 0:
		p.Skipf("a packet must be a multiple of 4 bytes")
	case c.Native && d.MaxPacket == 0:
		p.Skipf("this device has no pipes; impl=ring runs here, and impl=native on Intel's CPU runtime")
	case c.Packets > maxBytes/c.PacketBytes:
		p.Skipf("the queue is past the limit of %d GiB", maxBytes>>30)
	}
	q := queue{Config: c, words: c.PacketBytes / 4, share: min(c.Block*max(1, bytesPerItem/c.PacketBytes), maxBytes/4)}
	if c.Native {
		pipe := harness.Pipe(c.PacketBytes, c.Packets)
		q.writeArgs, q.readArgs = []any{pipe}, []any{pipe}
		q.options = []string{"-cl-std=CL2.0", fmt.Sprint("-DWORDS=", q.words)}
		return q
	}
	places := 1 << bits.Len(uint(c.Packets-1))
	start := make([]uint32, counterWords)
	start[writtenCounter], start[readCounter] = origin, origin
	ring, counters := harness.Blank[uint32](places*q.words), harness.State(start)
	q.writeArgs = []any{ring, counters, uint32(c.Packets), uint32(places), uint32(q.words)}
	q.readArgs = []any{ring, counters, uint32(places), uint32(q.words)}
	if d.API == harness.OpenCL && !d.GPU {
		q.options = []string{"-DON_CPU"}
	}
	return q
}

// write sends the packets numbered from first, and adds those that found no room to refused.
func (q queue) write(refused harness.Memory, first, count int) harness.Case {
	args := slices.Concat(q.writeArgs, []any{refused, uint32(first), uint32(count)})
	return q.launch("write", count, args, writeItemsOnHost, writeGroupsOnHost)
}

// read asks for count packets, and stores -1 in place of those that it does not get.
func (q queue) read(out harness.Memory, count int) harness.Case {
	args := slices.Concat(q.readArgs, []any{out, uint32(count)})
	return q.launch("read", count, args, readItemsOnHost, readGroupsOnHost)
}

func (q queue) launch(side string, count int, args []any, itemsOnHost, groupsOnHost any) harness.Case {
	kernel := "ring_" + side
	if q.Native {
		kernel = "native_" + side
	}
	launch := harness.Launch(sources, kernel+"_item").Threads(count).Args(args...).Host(itemsOnHost)
	if q.Group {
		launch = harness.Launch(sources, kernel+"_group").Grid((count-1)/q.share + 1).
			Args(append(args, uint32(q.share))...).Host(groupsOnHost)
	}
	return launch.Block(q.Block).Options(q.options...)
}
