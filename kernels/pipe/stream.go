package pipe

import (
	"embed"
	"errors"
	"io/fs"
	"math/bits"
	"runtime"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/harness"
)

//go:generate go run ../../internal/tools/genptx stream.cu

//go:embed packet.h stream.h stream.cu stream.ptx stream.cl
var streamSources embed.FS

// As in stream.h.
const (
	producer = 0
	consumer = 1

	lineWords    = 32
	arrivedWord  = 0
	ticketsWords = 1 * lineWords
	turnWords    = 3 * lineWords
)

const (
	// MinCapacity is the smallest queue of a [Stream]: a line of the cache in each of the fewest slots.
	MinCapacity = minSlots * 16
	// With fewer slots the ends would mostly take turns.
	minSlots = 4
	// On a CPU one thread is an end, and hands over a few pages at a time.
	cpuBatch = 4096
	// On a GPU a thread moves this many at a time: 4 * VECTORS in stream.cu.
	packetsPerThread = 32
	// The kernel may use 64 registers, so this many of its threads fit any multiprocessor.
	threadsPerUnit   = 1024
	maxBlocksPerUnit = 16

	// How long a wait may last: a second or two. CUDA counts nanoseconds, since a sanitizer makes
	// a poll far slower, and the others count polls.
	cudaPatience = 2e9
	gpuPatience  = 1 << 22
	cpuPatience  = 1 << 31
)

// A Stream is a producer and a consumer that run at once, with a small queue between
// them. Its packets have four bytes.
type Stream struct {
	Packets  int // how many are sent
	Capacity int // how many the queue holds: a power of two, from MinCapacity
	Block    int // 1 on a CPU
}

// Case returns an op that sends all the packets. Each must arrive once, and in order. It
// reports the median time that a packet spends between the two ends as latency-ns.
func (s Stream) Case(p harness.Point) harness.Case { return s.plan(p).launch(streamSources) }

// A streamPlan is a stream fitted to a device.
type streamPlan struct {
	Stream
	device   harness.Device
	batch    int // packets in a slot
	blocks   int // of both ends
	patience uint32
}

func (s Stream) plan(p harness.Point) streamPlan {
	d := p.Device()
	switch {
	case s.Capacity < MinCapacity || bits.OnesCount(uint(s.Capacity)) != 1:
		p.Skipf("the capacity must be a power of two, from %d", MinCapacity)
	case s.Packets < 2*s.Capacity:
		// In a single lap, a slot that was read too early would hold the last op's right answer.
		p.Skipf("a stream needs at least twice as many packets as its queue holds")
	case s.Packets > maxBytes/4:
		p.Skipf("the packets are past the limit of %d GiB", maxBytes>>30)
	case d.Units < 2, !d.GPU && runtime.NumCPU() < 2: // PoCL counts cores that the process may not use
		p.Skipf("it has one compute unit, so it cannot run both ends at once")
	case !d.GPU && s.Block != 1:
		// More would only take turns on its core, and PoCL 3.1 never ends a loop with their barriers.
		p.Skipf("on a CPU each end is one thread, so block must be 1")
	case d.API == harness.OpenCL && !runsGroupsAtOnce(d):
		p.Skipf("its runtime does not promise that two work-groups run at once and see each other's writes")
	}
	p.Need(s.Packets, 4)
	plan := streamPlan{Stream: s, device: d, batch: min(cpuBatch, s.Capacity/minSlots), blocks: 2, patience: cpuPatience}
	if d.GPU {
		perBlock := 1 << (bits.Len(uint(s.Block*packetsPerThread)) - 1) // a power of two, to divide the capacity
		plan.batch, plan.patience = min(perBlock, s.Capacity/minSlots), gpuPatience
		// An end has no use for more blocks than there are slots.
		plan.blocks = min(2*plan.slots(), d.Units*min(max(threadsPerUnit/s.Block, 1), maxBlocksPerUnit))
	}
	if d.API == harness.CUDA {
		plan.patience = cudaPatience
	}
	return plan
}

// runsGroupsAtOnce reports whether an OpenCL runtime starts a work-group on each idle unit. Intel's
// for the CPU now and then leaves the second until the first has ended.
func runsGroupsAtOnce(d harness.Device) bool {
	if d.GPU {
		return strings.HasPrefix(d.ID, "opencl-nvidia")
	}
	return strings.HasPrefix(d.ID, "opencl-pocl")
}

func (s streamPlan) slots() int { return s.Capacity / s.batch }

func (s streamPlan) launch(sources fs.FS) harness.Case {
	// A State outlasts the op, so a stall in any timed op shows. As the first argument it is
	// checked first, and explains the packets that are then missing.
	stalled := harness.State([]uint32{0}).Check(checkStall)
	controlWords := turnWords + s.slots()*lineWords
	control := harness.Blank[uint32](controlWords)
	sent := harness.Memo(s.Packets, func(sent []uint32) { fillPackets(sent, 0) })
	latency := latencyMeter{nanosPerTick: 1}
	times := harness.Blank[uint32](2 * ((s.Packets-1)/s.batch + 1)).Check(latency.read)

	launch := harness.Launch(sources, "stream").Grid(s.blocks).Block(s.Block).
		Args(stalled, control, harness.Blank[uint32](s.Capacity), harness.Out(sent), times,
			uint32(s.Packets), uint32(s.batch), uint32(s.slots()), s.patience).Host(streamOnHost)
	switch {
	case s.device.API == harness.CUDA:
		launch = launch.Cooperative()
	case s.device.API == harness.OpenCL && !s.device.GPU:
		launch = launch.Options("-DON_CPU")
		if latency.nanosPerTick = nanosPerCycle(); latency.nanosPerTick > 0 {
			launch = launch.Options("-DHAS_CYCLES")
		}
	}
	return launch.Reset(harness.Copy(control, harness.In(make([]uint32, controlWords)))).
		Bytes(4*s.Packets).Rate("packets", float64(s.Packets)).Report("latency-ns", &latency.nanos)
}

func checkStall(stalled []uint32) error {
	const advice = "; are both ends running at once?"
	switch stalled[0] {
	case 0:
		return nil
	case 1 + producer:
		return errors.New("the consumer stalled: the producer gave up waiting for room" + advice)
	default:
		return errors.New("the producer stalled: the consumer gave up waiting for packets" + advice)
	}
}

// A latencyMeter holds the median latency over the batches of the last op that was checked. When the
// figure is read, that is the last timed op. In the first, an end may wait milliseconds for its thread.
type latencyMeter struct{ nanosPerTick, nanos float64 }

// read takes each batch's times of sending and of receiving, in ticks modulo 2^32.
func (m *latencyMeter) read(times []uint32) error {
	ticks := make([]uint32, len(times)/2)
	for i := range ticks {
		ticks[i] = times[2*i+consumer] - times[2*i+producer]
	}
	slices.Sort(ticks)
	m.nanos = float64(ticks[len(ticks)/2]) * m.nanosPerTick
	return nil
}
