package cuda

import (
	_ "embed"
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
)

//go:generate go run github.com/kernmeter/kernmeter/internal/tools/genptx gate.cu

//go:embed gate.ptx
var gatePTX string

// A gate is a kernel in lane 0 that waits for a word in the host's memory.
type gate struct {
	command
	flag pinnedBuffer
}

func newGate(d *cudaDevice) (*gate, error) {
	kernel, err := device.Build(d, device.Source{Language: device.PTX, File: "gate.ptx", Text: gatePTX, Kernel: "gate"})
	if err != nil {
		return nil, err
	}
	g := &gate{}
	if g.flag, err = d.allocPinned(4, hostAllocMapped); err != nil {
		return nil, err
	}
	var address handle
	if err := cu.hostAddress(&address, unsafe.Pointer(g.word()), 0).of("cuMemHostGetDevicePointer"); err != nil {
		return nil, err
	}
	one := [3]int{1, 1, 1}
	commands, err := d.prepare(device.QueueItem{Command: device.Launch{
		Kernel: kernel, Dims: 1, Grid: one, Block: one,
		Args: []device.Arg{device.Scalar(binary.LittleEndian.AppendUint64(nil, uint64(address)))},
	}})
	if err != nil {
		return nil, err
	}
	g.command = commands[0]
	return g, nil
}

func (g *gate) word() *uint32 { return (*uint32)(unsafe.Pointer(g.flag.memory)) }

// shut queues the kernel, which then waits for open.
func (g *gate) shut() error {
	atomic.StoreUint32(g.word(), 0)
	return g.queue()
}

func (g *gate) open() { atomic.StoreUint32(g.word(), 1) }
