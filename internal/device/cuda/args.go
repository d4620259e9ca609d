package cuda

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
)

// encodeParam returns the bytes that a parameter is given.
func (d *cudaDevice) encodeParam(arg device.Arg, p device.Param) ([]byte, error) {
	if _, ok := arg.(device.TensorMap); ok && (p.Kind != device.ParamScalar || p.Size != device.TensorMapSize) {
		arg = device.Indirect{Arg: arg}
	}
	return d.encode(arg)
}

func (d *cudaDevice) encode(arg device.Arg) ([]byte, error) {
	var address handle
	var err error
	switch arg := arg.(type) {
	case device.Scalar:
		return arg, nil
	case device.TensorMap:
		return d.encodeTensorMap(arg)
	case device.Struct:
		value := slices.Clone(arg.Bytes)
		for _, member := range arg.Members {
			part, err := d.encode(member.Arg)
			if err != nil {
				return nil, err
			}
			copy(value[member.Offset:], part)
		}
		return value, nil
	case device.Null:
	case device.Texture:
		address, err = d.texture(arg)
	case device.Region:
		address, err = d.pointer(arg)
	case device.Indirect:
		var value []byte
		if value, err = d.encode(arg.Arg); err == nil {
			address, err = d.placeCopy(value)
		}
	default:
		err = fmt.Errorf("CUDA has no argument like %T", arg)
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(address)), err
}

// pointer also takes the empty region at the end of an array.
func (d *cudaDevice) pointer(r device.Region) (handle, error) {
	if r.Size != 0 {
		return d.address(r)
	}
	last, err := d.address(device.Region{Buffer: r.Buffer, Offset: r.Offset - 1, Size: 1})
	return last + 1, err
}

// tensorTypes are CUtensorMapDataType's values. The 8-bit floats go as bytes, and it has no
// signed integers of 8 or 16 bits.
var tensorTypes = map[device.StructNumber]int32{
	{Size: 2}: 1, {Size: 4}: 2, {Size: 4, Signed: true}: 3, {Size: 8}: 4, {Size: 8, Signed: true}: 5,
	{Size: 2, Signed: true}:        1,
	{Size: 2, Format: device.Half}: 6, {Size: 4, Format: device.Float}: 7, {Size: 8, Format: device.Double}: 8, {Size: 2, Format: device.BFloat16}: 9,
}

// TensorMapType returns the CUtensorMapDataType of a tensor map over these numbers.
func TensorMapType(element device.StructNumber) int32 { return tensorTypes[element] }

func (d *cudaDevice) encodeTensorMap(t device.TensorMap) ([]byte, error) {
	if cu12.encodeTiled == nil {
		return nil, errNeedsCUDA12
	}
	address, err := d.address(t.Region)
	if err != nil {
		return nil, err
	}
	if t.Tiling, err = t.Complete(t.Element, t.Region.Size); err != nil {
		return nil, err
	}
	var dims, strides [5]uint64
	var box, steps [5]uint32
	for i := range t.Dims {
		dims[i], box[i], steps[i] = uint64(t.Dims[i]), uint32(t.Box[i]), uint32(t.ElementStrides[i])
	}
	for i, stride := range t.Strides {
		strides[i] = uint64(stride)
	}
	var fill int32
	if t.FillNaN {
		fill = 1
	}
	room := make([]byte, 2*device.TensorMapSize) // the driver wants it aligned
	value := room[-uintptr(unsafe.Pointer(&room[0]))%device.TensorMapSize:][:device.TensorMapSize]
	return value, cu12.encodeTiled(&value[0], tensorTypes[t.Element], int32(len(t.Dims)), address, &dims[0], &strides[0], &box[0], &steps[0],
		0, int32(slices.Index(device.Swizzles, t.Swizzle)), int32(slices.Index(device.L2Promotions, t.L2Promotion)), fill).of("cuTensorMapEncodeTiled")
}

// copiesSize is the room for the values that kernels read through a pointer. Half of it
// is free when a batch starts.
const copiesSize = 32 << 20

// valueCopies keeps such values in the device's memory. A new value gets a new address
// until the room is used up, since the card caches tensor maps by their address.
type valueCopies struct {
	start     handle // 0 until the first is placed
	addresses map[string]handle
	uploaded  int    // bytes
	pending   []byte // what follows those
}

func (c *valueCopies) beginBatch() {
	if c.uploaded > copiesSize/2 || c.pending != nil { // the last batch failed before its upload
		*c = valueCopies{start: c.start}
	}
}

// placeCopy returns where value will be after uploadCopies.
func (d *cudaDevice) placeCopy(value []byte) (handle, error) {
	c := &d.copies
	if address, ok := c.addresses[string(value)]; ok {
		return address, nil
	}
	if c.start == 0 {
		room, err := d.Alloc(copiesSize)
		if err == nil {
			c.start, err = d.address(device.Region{Buffer: room, Size: copiesSize})
		}
		if err != nil {
			return 0, err
		}
	}
	offset := c.uploaded + len(c.pending)
	if offset+len(value) > copiesSize {
		return 0, fmt.Errorf("the structs and tables of pointers of one batch take more than %d bytes", copiesSize/2)
	}
	if c.addresses == nil {
		c.addresses = map[string]handle{}
	}
	c.addresses[string(value)] = c.start + handle(offset)
	c.pending = append(append(c.pending, value...), make([]byte, -len(value)&(device.TensorMapSize-1))...)
	return c.start + handle(offset), nil
}

// uploadCopies sends the new values out of the timer's sight, which must not see what the
// driver sends for a new texture either.
func (d *cudaDevice) uploadCopies() error {
	c := &d.copies
	var err error
	if c.pending != nil {
		err = cu.copyToDevice(c.start+handle(c.uploaded), &c.pending[0], int64(len(c.pending)), 0).of("cuMemcpyHtoDAsync")
	} else if d.textures == nil {
		return nil
	}
	if err = wait(err); err == nil {
		c.uploaded, c.pending = c.uploaded+len(c.pending), nil
	}
	return err
}
