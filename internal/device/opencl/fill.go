package opencl

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
)

// fillReach is how far into a buffer clEnqueueFillBuffer is trusted. NVIDIA's hangs
// or faults on large sizes and offsets, so a kernel fills what lies beyond.
const fillReach = 1 << 30

// largeOnCPU is the size from which a kernel fills a CPU's buffer, on every core. Intel's own fill is
// several times slower for 64 MiB.
const largeOnCPU = 4 << 20

// longestPattern is the most bytes that clEnqueueFillBuffer repeats.
const longestPattern = 128

var fillSource = device.Source{Language: device.OpenCLC, File: "fill.cl", Kernel: "fill", Text: `
kernel void fill(global uint *words, ulong first, ulong end, uint word) {
    ulong i = first + (ulong)get_group_id(0) * get_local_size(0) + get_local_id(0);
    if (i < end) words[i] = word;
}`}

func (p *preparer) fill(fill device.Fill) (enqueue, error) {
	b, err := p.bufferOf(fill.Dst)
	if err != nil {
		return nil, fmt.Errorf("filling: %w", err)
	}
	offset, size := fill.Dst.Offset, fill.Dst.Size
	if offset+size <= fillReach && (size < largeOnCPU || !p.onCPU || p.info.Checked) {
		pattern := []uint32{fill.Word}
		if p.onCPU && (offset|size)%longestPattern == 0 { // such a runtime stores one pattern at a time
			pattern = slices.Repeat(pattern, longestPattern/4)
		}
		return func(queue handle, waits uint32, waitFor, event *handle) error {
			return p.cl.enqueueFillBuffer(queue, b.mem, &pattern[0], 4*int64(len(pattern)), offset, size, waits, waitFor, event).of("clEnqueueFillBuffer")
		}, nil
	}
	if p.fillKernel == nil {
		if p.fillKernel, err = device.Build(p, fillSource); err != nil {
			return nil, fmt.Errorf("filling: %w", err)
		}
	}
	index := func(bytes int64) device.Scalar { return binary.LittleEndian.AppendUint64(nil, uint64(bytes/4)) }
	block := min(256, p.info.MaxBlock)
	return p.launch(device.Launch{
		Kernel: p.fillKernel, Dims: 1, Grid: [3]int{(int(size/4)-1)/block + 1, 1, 1}, Block: [3]int{block, 1, 1},
		Args: []device.Arg{
			device.Region{Buffer: b, Size: b.size}, index(offset), index(offset + size),
			device.Scalar(binary.LittleEndian.AppendUint32(nil, fill.Word)),
		},
	})
}
