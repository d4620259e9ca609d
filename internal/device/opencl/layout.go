package opencl

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
)

// maxInspected is the largest struct whose layout is found, in bytes.
const maxInspected = 1024

// layoutProbe needs no names of fields: without braces, an initialiser gives each
// number of a struct its value in turn. They all get -1, and the padding stays zero.
const layoutProbe = `
__constant struct { %s value; int rest[%d]; } kernmeter_value = {%s};
__kernel void kernmeter_layout(__global uchar *kernmeter_out) {
    for (uint kernmeter_i = 0; kernmeter_i < sizeof kernmeter_value.value; kernmeter_i++)
        kernmeter_out[kernmeter_i] = ((volatile __constant uchar *)&kernmeter_value)[kernmeter_i];
}
`

var unionKeyword = regexp.MustCompile(`\bunion\b`)

// Inspect adds the layout of a struct. One that the probe cannot describe is checked
// by its size alone, as all are under Oclgrind, whose padding holds whatever was there.
func (k *kernel) Inspect(i int) device.Param {
	p := &k.params[i]
	if k.inspected[i] || k.owner.info.Checked || p.ElemSize == 0 || p.ElemSize > maxInspected || p.Lanes > 0 {
		return *p
	}
	k.inspected[i] = true
	src := k.source
	if slices.ContainsFunc(append(slices.Collect(maps.Values(src.Headers)), src.Text), unionKeyword.MatchString) {
		return *p // only a union's first member would be set
	}
	src.Kernel, src.Options = "kernmeter_layout", append(slices.Clip(src.Options), "-w")
	src.Text += fmt.Sprintf(layoutProbe, strings.TrimRight(p.Type, "* "), maxInspected, strings.Repeat("-1,", maxInspected))
	if image, err := k.owner.runProbe(src, int64(p.ElemSize)); err == nil {
		p.Layout = decodeLayout(image)
	}
	return *p
}

// runProbe returns what a kernel of one thread writes to its one buffer.
func (d *clDevice) runProbe(src device.Source, size int64) (image []byte, err error) {
	probe, err := device.Build(d, src)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, probe.Free()) }()
	buffer, err := d.Alloc(size)
	if err != nil {
		return nil, err
	}
	image = make([]byte, size)
	out, one := device.Region{Buffer: buffer, Size: size}, [3]int{1, 1, 1}
	_, err = d.Run(device.Batch{Items: []device.QueueItem{
		{Command: device.Launch{Kernel: probe, Dims: 1, Grid: one, Block: one, Args: []device.Arg{out}}},
		{Command: device.Copy{Dst: device.HostRegion(image), Src: out}},
	}})
	return image, errors.Join(err, buffer.Free())
}

// minusOne is -1 in each format, in which no one ends another.
var minusOne = map[device.Format][]byte{
	device.Half: {0, 0xBC}, device.Float: {0, 0, 0x80, 0xBF}, device.Double: {0, 0, 0, 0, 0, 0, 0xF0, 0xBF},
}

func decodeLayout(image []byte) *device.StructLayout {
	layout := &device.StructLayout{}
	for at := 0; at < len(image); {
		n := device.StructNumber{Offset: at, Size: 1}
		for format, pattern := range minusOne {
			if bytes.HasPrefix(image[at:], pattern) {
				n.Format, n.Size = format, len(pattern)
			}
		}
		switch {
		case n.Format != device.Integer, image[at] == 0xFF:
			layout.Numbers = append(layout.Numbers, n)
		case image[at] != 0:
			return nil // the padding is not zero here, so nothing is sure
		}
		at += n.Size
	}
	return layout
}
