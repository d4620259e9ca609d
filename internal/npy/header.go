package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// A Descr is the type of an array's elements.
type Descr struct {
	Kind byte // as NumPy has it: f, i, u, b for bool, c for complex, and V for bytes or a struct
	Size int
}

// String returns NumPy's name for the type.
func (t Descr) String() string {
	switch t.Kind {
	case 'b':
		return "bool"
	case 'V':
		return fmt.Sprintf("untyped values of %d bytes", t.Size)
	}
	return map[byte]string{'f': "float", 'i': "int", 'u': "uint", 'c': "complex"}[t.Kind] + strconv.Itoa(8*t.Size)
}

// Part returns the type of a complex number's two parts, and any other type as it is.
func (t Descr) Part() Descr {
	if t.Kind == 'c' {
		return Descr{'f', t.Size / 2}
	}
	return t
}

// A DescrField is a member of a structured type, or a gap between two. Each starts where the last ends.
type DescrField struct {
	Name  string
	Type  Descr
	Count int
}

// IsPadding reports whether the field is a gap.
func (f DescrField) IsPadding() bool { return f.Name == "" }

type header struct {
	Type   Descr
	Fields []DescrField // of a structured type, with those of nested ones in line
	Shape  []int
	Len    int // elements

	fortran, bigEndian bool
}

// Size returns the length of the array's data in bytes.
func (h header) Size() int64 { return int64(h.Len) * int64(h.Type.Size) }

const (
	magic     = "\x93NUMPY"
	maxHeader = 1 << 20
	maxSize   = 1 << 50
	maxDims   = 64 // NumPy's own limit
)

var (
	errCutHeader = errors.New("the file is cut short in its header")
	errHeader    = errors.New("its header is damaged")

	// The header is a Python dictionary. Other writers than NumPy space and order it freely.
	descrEntry = regexp.MustCompile(`['"]descr['"]\s*:\s*(?:['"]([^'"]*)['"]|(\[.*\]))`)
	orderEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,L]*)\)`)
	numeric    = regexp.MustCompile(`^([<>|=]?)([fiubcV])([1-9]\d{0,5})$`)
	field      = regexp.MustCompile(`\('([^']*)', '([^']*)'(?:, \(([\d\s,]*)\))?\)`)
	digits     = regexp.MustCompile(`\d+`)
)

// readHeader leaves a file of this size at its data.
func readHeader(file io.Reader, size int64) (h header, err error) {
	start := make([]byte, len(magic)+2)
	n, err := io.ReadFull(file, start)
	switch start = start[:n]; {
	case n == 0 || !strings.HasPrefix(magic, string(start[:min(n, len(magic))])):
		return h, notNumPy(start)
	case err != nil:
		return h, errCutHeader
	case start[len(magic)] < 1 || start[len(magic)] > 3:
		return h, fmt.Errorf("it is in version %d of NumPy's format, and only 1 to 3 are known", start[len(magic)])
	}
	length, lengthBytes := make([]byte, 4), min(2*int(start[len(magic)]), 4)
	if _, err := io.ReadFull(file, length[:lengthBytes]); err != nil {
		return h, errCutHeader
	}
	if binary.LittleEndian.Uint32(length) > maxHeader {
		return h, errHeader
	}
	text := make([]byte, binary.LittleEndian.Uint32(length))
	if _, err := io.ReadFull(file, text); err != nil {
		return h, errCutHeader
	}
	if h, err = parseHeader(string(bytes.TrimSpace(text))); err != nil {
		return h, err
	}
	switch data := size - int64(len(start)+lengthBytes+len(text)); {
	case data < h.Size():
		return h, fmt.Errorf("the file is cut short: it has %d bytes of data, and its %d elements need %d", data, h.Len, h.Size())
	case data > h.Size():
		return h, fmt.Errorf("%d more bytes follow its array: save one array in a file, or use np.savez", data-h.Size())
	}
	return h, nil
}

func parseHeader(text string) (h header, err error) {
	descr, order, shape := descrEntry.FindStringSubmatch(text), orderEntry.FindStringSubmatch(text), shapeEntry.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return h, errHeader
	}
	if descr[2] != "" {
		h.Type, h.Fields, err = parseStruct(descr[2])
	} else {
		h.Type, h.bigEndian, err = parseType(descr[1])
	}
	if err != nil {
		return h, err
	}
	if h.Shape, h.Len = parseShape(shape[1], h.Type.Size); h.Len < 0 {
		return h, errHeader
	}
	h.fortran = order[1] == "True" && len(h.Shape) > 1
	return h, nil
}

// parseShape returns a negative count for a shape that no file could hold.
func parseShape(text string, elementSize int) (shape []int, count int) {
	count = 1
	for _, number := range digits.FindAllString(text, -1) {
		size, err := strconv.Atoi(number)
		if err != nil || len(shape) == maxDims || size > maxSize/elementSize/max(count, 1) {
			return nil, -1
		}
		shape, count = append(shape, size), count*size
	}
	return shape, count
}

func parseType(descr string) (t Descr, bigEndian bool, err error) {
	match := numeric.FindStringSubmatch(descr)
	switch {
	case strings.Contains(descr, "O"):
		return t, false, errors.New("it holds Python objects as a pickle, which is never loaded: save an array of numbers, and several with np.savez")
	case match == nil || match[2] == "c" && match[3] != "8" && match[3] != "16":
		return t, false, fmt.Errorf("it holds %q, which is no type of number", descr)
	}
	t.Kind = match[2][0]
	t.Size, _ = strconv.Atoi(match[3]) // six digits at most
	return t, match[1] == ">", nil
}

// parseStruct adds up the fields of a structured type, among which NumPy lists its padding.
func parseStruct(descr string) (all Descr, fields []DescrField, err error) {
	all = Descr{Kind: 'V'}
	for _, match := range field.FindAllStringSubmatch(descr, -1) {
		t, bigEndian, err := parseType(match[2])
		if err != nil {
			return all, nil, err
		}
		_, count := parseShape(match[3], t.Size)
		if all.Size += count * t.Size; bigEndian || count < 1 || all.Size > maxHeader {
			return all, nil, errors.New("its structs have a field that is big-endian, empty or too large")
		}
		fields = append(fields, DescrField{match[1], t, count})
	}
	if all.Size == 0 {
		return all, nil, errHeader
	}
	return all, fields, nil
}
