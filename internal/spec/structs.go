package spec

import (
	"cmp"
	"encoding/hex"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// StructBytes are what a struct holds wherever no field lies: one of a file, literal bytes or so many zeros.
type StructBytes struct {
	ArrayData
	Literal []byte
}

// maxStructBytes is the size of CUDA's constant memory, the largest place for a value.
const maxStructBytes = 64 << 10

func (r *treeReader) structure(n *Located, arg *Argument) {
	r.keys(n, "fields", "bytes", "at", "variable")
	arg.IsStruct, arg.Bytes = true, r.structBytes(n.Get("bytes"))
	for _, each := range r.entries(n.Get("fields")) {
		field := r.field(each)
		switch {
		case arg.Bytes != nil && field.At == nil:
			r.failf(each, `beside bytes, a field needs its place, as in { at = 8, array = "x" } or { at = 16, value = 1, type = "int32" }`)
		case arg.Bytes == nil && field.At != nil:
			r.failf(field.At.Located, "it needs bytes in its struct, such as bytes = 64 for a struct of that size")
		}
		arg.Fields = append(arg.Fields, field)
	}
}

func (r *treeReader) structBytes(n *Located) *StructBytes {
	if n == nil {
		return nil
	}
	given := &StructBytes{ArrayData: ArrayData{Node: n}}
	text, quoted := n.Value.(string)
	switch {
	case namesFile(n):
		given.File = new(r.template(n))
	case quoted:
		var err error
		if given.Literal, err = hex.DecodeString(strings.Join(strings.Fields(text), "")); err != nil {
			r.failf(n, `want pairs of hexadecimal digits, as in "01000000 0000803f", a .npy file, or a number of zeros without quotes`)
		}
	default:
		given.Formula = r.number(n)
	}
	return given
}

// maxDepth is how many structs may hold one another by name.
const maxDepth = 4

func (b *stepBuilder) structure(arg *Argument, p device.Param) workload.Argument {
	var fields []workload.StructField
	for _, field := range arg.Fields {
		if b.fields++; b.fields > dtype.MaxNumbers {
			b.failf(arg.Node, "there are more than %d fields, which is the limit", dtype.MaxNumbers)
		}
		if !b.sound() {
			return workload.Argument{}
		}
		fields = append(fields, workload.StructField{Name: fieldName(field.Node), Argument: b.argument(field, device.Param{}), Offset: b.whole(field.At, 0)})
	}
	var value workload.Argument
	var err error
	if arg.Bytes == nil {
		value, err = workload.Struct(cmp.Or(p.Elem, arg.Node.Key), fields)
	} else if bytes := b.structBytes(arg); b.sound() {
		value, err = workload.Overlay(bytes, fields)
	}
	if err != nil {
		b.failf(arg.Node, "%v", err)
	}
	if p.Pointer {
		return workload.PointerTo(value)
	}
	return value
}

func (b *stepBuilder) structBytes(arg *Argument) []byte {
	given := arg.Bytes
	size, file := int64(len(given.Literal)), b.file(&given.ArrayData, arg)
	switch {
	case file != nil:
		size = file.Size()
	case given.Formula != nil:
		size = int64(b.whole(given.Formula, 1))
	}
	if b.sound() && (size < 1 || size > maxStructBytes) {
		b.failf(given.Node, "that is %d bytes; a value has from 1 to %d", size, maxStructBytes)
	}
	if !b.sound() {
		return nil
	}
	bytes := make([]byte, size)
	copy(bytes, given.Literal)
	if file != nil {
		if err := file.Read(bytes); err != nil {
			b.failf(given.Node, "%v", err)
		}
	}
	return bytes
}
