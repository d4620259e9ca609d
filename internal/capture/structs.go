package capture

import (
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// typeStructs gives arrays of structs their type, so that an edit may round their floats
// differently. Until then they are bytes, since the engine leaves out a struct's padding.
func (d *draft) typeStructs() error {
	for _, a := range d.arrays {
		pointers := d.pointersTo(a.index)
		if len(pointers) == 0 || a.Image != nil {
			continue
		}
		to := pointers[0].to
		fields, hasFloats := d.structType(to)
		size := int64(to.ElemSize)
		if fields == nil || a.Size%size != 0 ||
			slices.ContainsFunc(pointers, func(p pointer) bool { return p.to.Elem != to.Elem || p.Offset%size != 0 || p.Size%size != 0 }) {
			continue
		}
		a.fields, a.floatFields = fields, hasFloats
		if err := d.retype(a, vectorOf(dtype.Uint8, to.ElemSize)); err != nil {
			return err
		}
	}
	return nil
}

// typeHiddenFloats does the same for floats that a kernel writes through a pointer to bytes.
func (d *draft) typeHiddenFloats() error {
	for _, a := range d.arrays {
		if d.editable == nil || a.use == input || a.element.Size > 1 || a.element.Float || a.Image != nil || a.unordered {
			continue
		}
		fits := slices.ContainsFunc(floatsFor(&array{Memory: a.Memory, index: a.index}, d.launch), func(e dtype.Element) bool { return e.Size == wordSize })
		if fits && holdsFloats(stretches(d.launch.After(a.index), a.Size)) {
			if err := d.retype(a, dtype.Float32); err != nil {
				return err
			}
		}
	}
	return nil
}

// structType returns the fields of the struct that a parameter points to, or nil if a spec cannot say them.
func (d *draft) structType(p device.Param) (fields table, hasFloats bool) {
	const mostFields = 32
	if p.Layout == nil || !p.Pointer || p.ElemSize == 0 {
		return nil, false
	}
	end := 0
	padTo := func(offset int) {
		if offset > end {
			fields.addText(fmt.Sprint("_", end), vectorOf(dtype.Uint8, offset-end).Name)
		}
	}
	for numbers := p.Layout.Numbers; len(numbers) > 0; {
		n, count := numbers[0], 1
		// Neighbours of one type are one field, unless they have names.
		for count < len(numbers) && numbers[count] == (device.StructNumber{Offset: n.Offset + count*n.Size, Size: n.Size, Format: n.Format}) {
			count++
		}
		e, known := spec.ElementOf(device.Param{Number: n, Lanes: 1}, &d.trier.Device)
		if !known || e.Size != n.Size || n.Offset < end || n.Offset%n.Size != 0 || p.ElemSize%n.Size != 0 || len(fields) > mostFields {
			return nil, false
		}
		padTo(n.Offset)
		fields.addText(unique(fieldName(p, n.Offset), fields.has), vectorOf(e, count).Name)
		end, numbers, hasFloats = n.Offset+count*n.Size, numbers[count:], hasFloats || e.Float
	}
	padTo(p.ElemSize)
	return fields, hasFloats
}
