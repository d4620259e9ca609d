package workload

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// An Argument is a view of an array, a value, a null pointer, or an amount of shared memory.
type Argument struct {
	Symbol   string // with View: constant memory of this name
	Variable bool   // with Symbol: it is any variable of a CUDA module, and its content may be a Scalar too

	View      View
	TensorMap *device.Tiling      // with View: a tensor map over it
	Texture   *device.Sampling    // with View: a texture over it
	Image     *device.ImageFormat // with View: an OpenCL image of it
	Sampler   *device.Sampler

	Scalar   []byte
	Element  dtype.Element // the scalar's; Resolve sets it for a view too
	Fields   []StructField // with Scalar: those of a struct that holds addresses, from [Struct]
	Indirect bool          // with Fields: the kernel takes a pointer to the struct

	Null   bool
	Shared int64
}

// A StructField is a part of a struct. One named _ is padding.
type StructField struct {
	Name string
	Argument
	Offset int // for [Overlay]; [Struct] works it out
}

// Value returns a scalar that holds a copy of data. An empty struct takes one byte, as in C++.
func Value(e dtype.Element, data []byte) Argument {
	e.Size = max(e.Size, 1)
	arg := Argument{Scalar: raw.Make(int64(e.Size)), Element: e}
	copy(arg.Scalar, data)
	return arg
}

// Struct returns a struct that is passed by value, laid out as by [StructOf]. A field
// is a scalar, a view, a null pointer, a tensor map or a texture.
func Struct(name string, fields []StructField) (Argument, error) {
	fields = slices.Clone(fields)
	e, err := layOut(name, fields)
	if err != nil {
		return Argument{}, err
	}
	return Value(e, nil).with(fields)
}

// Overlay returns a struct of given bytes, with fields laid over them at their offsets. Only its
// size is held to the kernel's type, since nothing says what the bytes between the fields are.
func Overlay(bytes []byte, fields []StructField) (Argument, error) {
	fields = slices.SortedStableFunc(slices.Values(fields), func(a, b StructField) int { return cmp.Compare(a.Offset, b.Offset) })
	end := 0
	for i, f := range fields {
		switch size := f.asField().Size; {
		case f.Offset < end:
			return Argument{}, fmt.Errorf("field %s starts at byte %d, within field %s", f.Name, f.Offset, fields[i-1].Name)
		case f.Offset+size > len(bytes):
			return Argument{}, fmt.Errorf("field %s takes bytes %d to %d, and the struct has %d", f.Name, f.Offset, f.Offset+size-1, len(bytes))
		default:
			end = f.Offset + size
		}
	}
	opaque := dtype.Element{Size: len(bytes), Align: 1, GoType: reflect.ArrayOf(len(bytes), dtype.Uint8.GoType)}
	return Value(opaque, bytes).with(fields)
}

// with writes the fields that are plain numbers into a value, and keeps the others for [Argument.Bind].
func (a Argument) with(fields []StructField) (Argument, error) {
	for _, f := range fields {
		if f.Shared > 0 || f.Symbol != "" || f.View.Array != nil && f.View.Array.Location == NativePipe {
			return Argument{}, fmt.Errorf("field %s: shared memory, constant memory and pipes cannot be part of a struct", f.Name)
		}
		if f.Image != nil || f.Sampler != nil {
			return Argument{}, fmt.Errorf("field %s: images and samplers cannot be part of a struct", f.Name)
		}
		if f.Scalar == nil || f.Fields != nil {
			a.Fields = fields
		} else {
			copy(a.Scalar[f.Offset:], f.Scalar)
		}
	}
	return a, nil
}

// PointerTo returns a pointer to a copy of a scalar in the device's memory. A tensor
// map is left as it is, since it goes by pointer wherever the kernel takes one.
func PointerTo(value Argument) Argument {
	if value.Scalar == nil || value.Fields != nil {
		value.Indirect = value.Fields != nil
		return value
	}
	array := &Array{Name: "in", Element: value.Element, Len: 1, Role: Input, Initial: Data{Bytes: value.Scalar}}
	if value.Element.Name == "" { // an overlay
		array.Element, array.Len = dtype.Uint8, len(value.Scalar)
	}
	return Argument{View: array.Slice(0, array.Len)}
}

// Table returns a pointer to views, null pointers or tensor maps in the device's memory,
// as a float ** takes. There must be at least one.
func Table(entries []StructField) (Argument, error) {
	arg, err := Struct("", entries)
	arg.Element, arg.Indirect = dtype.Element{Name: "pointers", Size: entries[0].asField().Size}, true
	return arg, err
}

// asField returns the type that the argument has within a struct.
func (a Argument) asField() dtype.Element {
	switch {
	case a.TensorMap != nil:
		e, _ := dtype.Vector(dtype.Uint8, device.TensorMapSize) // which is within the limit
		e.Align = device.TensorMapAlign
		return e
	case a.View.Array != nil || a.Null || a.Indirect || a.Shared > 0 || a.Sampler != nil:
		return dtype.Uint64
	}
	return a.Element
}

// Type is what a kernel's parameter is checked against.
func (a Argument) Type() device.ArgType {
	e := a.Element
	t := device.ArgType{Kind: device.ParamBuffer, Size: int64(e.Size), Name: e.Name, Format: e.Format, Numbers: e.Numbers(), Constant: a.Symbol != ""}
	switch {
	case a.TensorMap != nil:
		return device.ArgType{TensorMap: true}
	case a.Texture != nil:
		return device.ArgType{Kind: device.ParamScalar, Size: 8, Texture: true}
	case a.Image != nil:
		return device.ArgType{Kind: device.ParamOpaque, ImageDims: len(a.Image.Dims)}
	case a.Sampler != nil:
		return device.ArgType{Kind: device.ParamOpaque}
	case a.Shared > 0:
		t.Kind, t.Size = device.ParamShared, a.Shared
	case a.Null, a.Indirect:
	case a.Scalar != nil:
		t.Kind = device.ParamScalar
	case a.View.Array.Location == NativePipe:
		t.Kind = device.ParamPipe
	}
	return t
}

// Bind returns a resolved argument as a device takes it, given where each view is.
func (a Argument) Bind(locate func(View) device.Region) device.Arg {
	switch {
	case a.Variable:
		variable := device.Variable{Symbol: a.Symbol, Written: a.View.Array != nil && a.View.Array.Role != Input}
		a.Symbol, a.Variable = "", false
		variable.Content = a.Bind(locate)
		return variable
	case a.Fields != nil:
		s := device.Struct{Bytes: a.Scalar}
		for _, f := range a.Fields {
			if f.View.Array != nil || f.Fields != nil {
				s.Members = append(s.Members, device.Member{Offset: f.Offset, Arg: f.Bind(locate)})
			}
		}
		if a.Indirect {
			return device.Indirect{Arg: s}
		}
		return s
	case a.Scalar != nil:
		return device.Scalar(a.Scalar)
	case a.Null:
		return device.Null{}
	case a.Shared > 0:
		return device.Shared(a.Shared)
	case a.TensorMap != nil:
		return device.TensorMap{Region: locate(a.View), Element: a.Element.Uniform(), Tiling: *a.TensorMap}
	case a.Texture != nil:
		return device.Texture{Region: locate(a.View), Texel: a.Element.Texel(), Sampling: *a.Texture}
	case a.Image != nil:
		return device.Image{Region: locate(a.View), Texel: a.Element.Texel(), ImageFormat: *a.Image}
	case a.Sampler != nil:
		return *a.Sampler
	case a.Symbol != "":
		return device.Constant{Symbol: a.Symbol, Region: locate(a.View)}
	case a.View.Array.Location == NativePipe:
		return device.PipeArg{Pipe: locate(a.View).Buffer}
	}
	return locate(a.View)
}

func (a Argument) appendViews(views []View) []View {
	if a.View.Array != nil && !slices.Contains(views, a.View) {
		views = append(views, a.View)
	}
	for _, f := range a.Fields {
		views = f.appendViews(views)
	}
	return views
}

// spread replaces each struct that holds addresses by its fields, for a kernel in Go.
func spread(args []Argument) (flat []Argument) {
	for _, arg := range args {
		if arg.Fields == nil {
			flat = append(flat, arg)
		}
		for _, f := range arg.Fields {
			if f.Name != "_" {
				flat = append(flat, spread([]Argument{f.Argument})...)
			}
		}
	}
	return flat
}

// fields resolves the arrays within a struct.
func (r *resolver) fields(arg *Argument) error {
	if arg.Fields != nil && !r.Device.Traits.Addresses && !r.Device.RunsGo() {
		return device.Skipf("only CUDA can pass pointers within a struct")
	}
	arg.Fields = slices.Clone(arg.Fields)
	for i := range arg.Fields {
		f := &arg.Fields[i]
		err := r.arg(Launch, &f.Argument)
		if device.IsSkip(err) {
			return err
		} else if err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	return nil
}

// tensorMap completes an argument's tensor map, if it has one.
func (r *resolver) tensorMap(arg *Argument) error {
	if arg.TensorMap == nil {
		return nil
	}
	element := arg.Element.Uniform()
	tiling, err := arg.TensorMap.Complete(element, arg.View.Size)
	switch {
	case !slices.Contains([]int{1, 2, 4, 8}, element.Size):
		return fmt.Errorf("a tensor map's elements have 1, 2, 4 or 8 bytes, and a %s has %d", arg.Element.Name, element.Size)
	case err != nil:
		return fmt.Errorf("the tensor map: %w", err)
	case arg.View.Offset%16 != 0:
		return fmt.Errorf("a tensor map must start at a multiple of 16 bytes, and the slice starts at %d", arg.View.Offset)
	case !r.Device.Traits.Addresses || r.Device.Before(90):
		return device.Skipf("tensor maps need CUDA and compute capability 9.0")
	}
	arg.TensorMap = &tiling
	return nil
}

// texture checks an argument's texture, if it has one.
func (r *resolver) texture(arg *Argument) error {
	if arg.Texture == nil {
		return nil
	}
	switch err := arg.Texture.Check(arg.Element.Texel(), arg.View.Size); {
	case err != nil:
		return fmt.Errorf("the texture: %w", err)
	case arg.View.Offset%device.TextureAlign != 0:
		return fmt.Errorf("a texture must start at a multiple of %d bytes, and the slice starts at %d", device.TextureAlign, arg.View.Offset)
	case !r.Device.Traits.Addresses:
		return device.Skipf("textures need CUDA")
	}
	return nil
}

// image checks an argument's image or sampler, if it has one.
func (r *resolver) image(arg *Argument) error {
	switch {
	case arg.Image != nil:
		if err := arg.Image.Check(arg.Element.Texel(), arg.View.Size); err != nil {
			return fmt.Errorf("the image: %w", err)
		}
	case arg.Sampler != nil:
		if err := arg.Sampler.Check(); err != nil {
			return fmt.Errorf("the sampler: %w", err)
		}
	default:
		return nil
	}
	switch {
	case !r.Device.Traits.Images:
		return device.Skipf("this device has no OpenCL images")
	case r.Cold && r.resolved.UsesLanes(): // the other lanes would not wait for the cache to be emptied
		return device.Skipf("images in several lanes cannot be timed cold")
	}
	return nil
}

// StructOf describes a struct whose fields have these names and elements. Each starts at
// a multiple of the size of its widest number, as in Go, and in C too except for vectors.
func StructOf(name string, fields []StructField) (dtype.Element, error) {
	return layOut(name, append([]StructField(nil), fields...))
}

// layOut is [StructOf], and sets the fields' offsets.
func layOut(name string, fields []StructField) (dtype.Element, error) {
	s := dtype.Element{Name: name, Align: 1, Fields: []dtype.Component{}}
	for i := range fields {
		f, e := &fields[i], fields[i].asField()
		s.Align = max(s.Align, e.Alignment())
		f.Offset = dtype.AlignUp(s.Size, e.Alignment())
		if s.Size = f.Offset + e.Size; f.Name != "_" {
			s.Include("."+f.Name, f.Offset, &e, false)
		}
		if len(s.Fields) > dtype.MaxNumbers {
			return dtype.Element{}, dtype.ErrTooManyNumbers
		}
	}
	s.Size = dtype.AlignUp(s.Size, s.Align)
	s.GoType = reflect.ArrayOf(s.Size, dtype.Uint8.GoType)
	return s.WithRandom(), nil
}
