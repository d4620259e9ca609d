package capture

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/npy"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// An array is one of a launch's allocations.
type array struct {
	recorder.Memory
	index int
	name  string // its key in [args]
	stem  string // of its files
	param int    // the parameter that is the array itself, or -1
	keys  table  // of its own kind, such as an image's

	element  dtype.Element
	typed    bool // the element is more than a guess at untyped bytes
	stated   bool // the spec must state it
	readOnly bool // as all its parameters declare
	// An array of structs has these, and its element gives only their size.
	fields      table
	floatFields bool

	// Replays tell these.
	use           use
	barelyChanges bool // from its own initial values or, if it is unread, from an input's
	unread        bool // the launch only writes it
	unordered     bool
	changedShare  float64 // of its bytes, that the launch is known to write
	files         []string
}

// A use is what a launch does with an array.
type use int

const (
	input         use = iota
	inPlace           // it may read it, and writes some of it
	output            // it writes all of it, and reads none
	partialOutput     // it writes some of it and reads none
)

// The endings of an array's files. A marked one starts with a marker wherever the launch writes.
const (
	beforeFile = ".npy"
	afterFile  = ".out.npy"
	markedFile = ".marked.npy"
)

// A pointer is one way to an array.
type pointer struct {
	recorder.Pointer
	param int          // -1 for one that is in no parameter
	name  string       // for the array, if it is the first
	to    device.Param // its type, as far as that is known
	whole bool         // it is all of its parameter
}

func (d *draft) pointersTo(memory int) (pointers []pointer) {
	for i, given := range d.launch.Params {
		for _, p := range given.Pointers {
			switch declared := d.params[i]; {
			case p.Memory != memory:
			case isOnePointer(given, declared):
				pointers = append(pointers, pointer{p, i, declared.Name, declared, true})
			default:
				pointers = append(pointers, pointer{Pointer: p, param: i, name: declared.Name + "_" + fieldName(declared, p.At), to: fieldTarget(declared, p)})
			}
		}
	}
	return pointers
}

// fieldTarget returns what a pointer within a struct points to, as a parameter would declare it.
func fieldTarget(declared device.Param, p recorder.Pointer) (target device.Param) {
	if e, known := mapElement(p.TensorMap); known {
		return signature.ParseParam(signature.NameInCUDA(e.Name)+"*", device.CUDACpp)
	}
	for _, n := range cmp.Or(declared.Layout, &device.StructLayout{}).Numbers {
		if n.Offset == p.At && n.PointsTo != "" {
			target = signature.ParseParam(n.PointsTo+"*", device.CUDACpp)
		}
	}
	return target
}

// isOnePointer tells a pointer from a struct that holds some.
func isOnePointer(given recorder.Param, declared device.Param) bool {
	return len(given.Pointers) == 1 && len(given.Bytes) <= 8 && (declared.Kind != device.ParamScalar || declared.Lanes > 0)
}

// makeArrays names and types the arrays, and writes what they hold before the launch.
func (d *draft) makeArrays() error {
	for i, memory := range d.launch.Memory {
		a := &array{Memory: memory, index: i, param: -1, element: dtype.Uint8}
		pointers := d.pointersTo(i)
		d.nameArray(a, pointers)
		d.typeArray(a, pointers)
		if a.Changed {
			a.use = inPlace
		}
		if a.Variable != "" {
			a.keys.addText("variable", a.Variable)
		}
		if a.Image != nil {
			if err := a.asImage(a.Image); err != nil {
				return err
			}
			a.typed = true
		}
		d.arrays = append(d.arrays, a)
		if err := d.copyData(a, beforeFile, d.launch.Before(i)); err != nil {
			return err
		}
	}
	return nil
}

// nameArray takes the name of a parameter that points to all of the array, if there is one.
func (d *draft) nameArray(a *array, pointers []pointer) {
	at := slices.IndexFunc(pointers, func(p pointer) bool { return p.whole && p.Offset == 0 && cmp.Or(p.Size, a.Size) == a.Size })
	name := fileName(readableName(a.Variable), "memory")
	switch {
	case at >= 0 && a.Variable == "":
		a.name, a.param = pointers[at].name, pointers[at].param
	case a.Variable != "" || pointers == nil:
	case pointers[0].whole:
		name = pointers[0].name + "_memory"
	default:
		name = pointers[0].name
	}
	if a.name == "" {
		a.name = unique(name, func(name string) bool {
			return slices.ContainsFunc(d.params, func(p device.Param) bool { return p.Name == name }) ||
				slices.ContainsFunc(d.arrays, func(other *array) bool { return other.name == name })
		})
	}
	a.stem = unique(fileName(a.name, "array"), func(stem string) bool {
		return slices.ContainsFunc(d.arrays, func(other *array) bool { return strings.EqualFold(other.stem, stem) })
	})
}

// typeArray leaves an array as bytes unless its pointers agree on a type that fills it.
func (d *draft) typeArray(a *array, pointers []pointer) {
	a.readOnly = a.Constant || pointers != nil && !slices.ContainsFunc(pointers, func(p pointer) bool { return !p.to.Const })
	var declared []dtype.Element
	for _, p := range pointers {
		if e, known := spec.ElementOf(p.to, &d.trier.Device); known && p.to.Pointer {
			declared = append(declared, e)
		}
	}
	if declared == nil {
		a.stated = !d.recorded.named && d.editable != nil // another device's compiler may know the type
		return
	}
	e := declared[0]
	a.typed = a.Size%int64(e.Size) == 0 &&
		!slices.ContainsFunc(declared, func(other dtype.Element) bool { return other.Name != e.Name }) &&
		!slices.ContainsFunc(pointers, func(p pointer) bool { return (p.Offset|p.Size)%int64(e.Size) != 0 })
	if a.typed {
		a.element = e
	}
	// Compiled code tells no types, and a file tells only those of NumPy's plain numbers.
	_, shape := a.format()
	a.stated = !a.typed || (!d.recorded.named || a.param < 0) && (len(shape) > 1 || descrOf(e).String() != e.Name)
}

// vectorOf returns a vector as a spec names it.
func vectorOf(number dtype.Element, lanes int) dtype.Element {
	if lanes == 1 {
		return number
	}
	vector, _ := dtype.Vector(number, lanes) // they are few
	vector.Name = fmt.Sprintf("%sx%d", number.Name, lanes)
	return vector
}

// descrOf returns how an element's numbers are saved. Floats that NumPy lacks go as their bits.
func descrOf(e dtype.Element) npy.Descr {
	number := e.Parts()[0].Element
	switch {
	case number.Format == device.Half, number.Format == device.Float, number.Format == device.Double:
		return npy.Descr{Kind: 'f', Size: number.Size}
	case !number.Float && number.Signed():
		return npy.Descr{Kind: 'i', Size: number.Size}
	}
	return npy.Descr{Kind: 'u', Size: number.Size}
}

func (a *array) count() int { return int(a.Size) / a.element.Size }

// format gives a vector's numbers a dimension of their own.
func (a *array) format() (t npy.Descr, shape []int) {
	if a.fields != nil {
		return npy.Descr{Kind: 'V', Size: a.element.Size}, []int{a.count()}
	}
	t, shape = descrOf(a.element), []int{a.count()}
	if lanes := a.element.Size / t.Size; lanes > 1 {
		shape = append(shape, lanes)
	}
	return t, shape
}

func (a *array) header() []byte {
	t, shape := a.format()
	return npy.Header(t, shape...)
}

func (d *draft) dataFile(a *array, ending string) string { return d.file(a.stem + ending) }

// copyData makes one of an array's files from a recording's.
func (d *draft) copyData(a *array, ending, recorded string) error {
	from, err := os.Open(recorded)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := d.create(d.dataFile(a, ending))
	if err != nil {
		return err
	}
	a.files = append(a.files, ending)
	if _, err = to.Write(a.header()); err == nil {
		_, err = io.Copy(to, from)
	}
	return errors.Join(err, to.Close())
}

// writeData makes one of an array's files, or replaces it.
func (d *draft) writeData(a *array, ending string, data []byte) error {
	if !slices.Contains(a.files, ending) {
		a.files = append(a.files, ending)
	} else if err := os.Remove(d.path(d.dataFile(a, ending))); err != nil {
		return err
	}
	return d.write(d.dataFile(a, ending), a.header(), data)
}

// retype gives untyped bytes an element.
func (d *draft) retype(a *array, e dtype.Element) error {
	a.element, a.typed, a.stated = e, true, true
	for _, ending := range a.files {
		file, err := os.OpenFile(d.path(d.dataFile(a, ending)), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = file.Write(a.header())
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// removeUnusedData leaves only the files that the spec names.
func (d *draft) removeUnusedData() error {
	for _, a := range d.arrays {
		in, out := d.filesOf(a)
		for _, ending := range a.files {
			if ending == in || ending == out || in == byAxisFile && (ending == recordedFile || ending == randomFile) {
				continue
			}
			if err := os.Remove(d.path(d.dataFile(a, ending))); err != nil {
				return err
			}
		}
	}
	return nil
}

// filesOf returns the endings of the files that an array starts and ends with in the spec, if it does.
func (d *draft) filesOf(a *array) (in, out string) {
	in = map[use]string{input: beforeFile, inPlace: beforeFile, partialOutput: markedFile}[a.use]
	if slices.Contains(d.randomized, a) {
		in = byAxisFile
	}
	switch {
	case a.use == input || d.hasReference():
	case a.Changed || a.use == partialOutput:
		out = afterFile
	default:
		out = beforeFile
	}
	return in, out
}
