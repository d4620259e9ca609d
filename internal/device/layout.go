package device

import (
	"fmt"
	"slices"
	"strings"
)

// A Format is how a number's bits are read.
type Format string

// The formats. Those of floats are named as in C.
const (
	Integer  Format = ""
	Half     Format = "half"
	Float    Format = "float"
	Double   Format = "double"
	BFloat16 Format = "bfloat16"
	E4M3     Format = "fp8_e4m3"
	E5M2     Format = "fp8_e5m2"
	// Bytes is a part of a kernel's struct that may hold anything, such as a union.
	Bytes Format = "run of bytes"
)

// Size is the bytes of a float.
func (f Format) Size() int {
	return map[Format]int{E4M3: 1, E5M2: 1, Half: 2, BFloat16: 2, Float: 4, Double: 8}[f]
}

// A StructNumber is one number within a struct or a vector.
type StructNumber struct {
	Offset, Size int
	Format       Format
	Signed       bool   `json:",omitempty"` // of an integer
	Pointer      bool   `json:",omitempty"` // in a kernel, known to be one
	PointsTo     string `json:",omitempty"` // the name of such a pointer's type, as float
	Path         string `json:",omitempty"` // such as .Dir.y; empty where a compiler does not tell
	Lane         bool   `json:",omitempty"` // of a vector, and not its first
}

func (n StructNumber) covers(offset int) bool { return n.Offset <= offset && offset < n.Offset+n.Size }

func (n StructNumber) kind() string {
	if n.Pointer {
		return "a pointer"
	}
	if n.Format == Integer {
		return "an integer"
	}
	return "a " + string(n.Format)
}

// A StructLayout is where a kernel's struct holds its numbers. The rest is padding. An integer may
// be listed byte by byte.
type StructLayout struct{ Numbers []StructNumber }

// An Inspector is a kernel that can find out more about a parameter of the user's own
// type than Params tells, at the cost of a compilation.
type Inspector interface {
	Inspect(param int) Param
}

// check compares an argument's numbers with the layout. Bytes stand for anything, so
// that a union or a type that Go lacks can still be passed.
func (l *StructLayout) check(given []StructNumber) error {
	if l == nil || given == nil {
		return nil
	}
	for _, want := range l.Numbers {
		i := slices.IndexFunc(given, func(n StructNumber) bool { return n.covers(want.Offset) })
		if want.Format == Bytes {
			continue
		}
		if i < 0 {
			return fmt.Errorf("at byte %d the kernel has %s, and the argument has padding", want.Offset, want.kind())
		}
		got := given[i]
		bits := got.Format == Integer && (got.Size == 1 || got.Size == 2 && want.Size == 2)
		bits = bits || got.Format != Integer && got.Size <= 2 && want.Format == Integer && !want.Pointer // C may keep a small float as its bits
		whole := want.Format != Integer || want.Pointer
		if !bits && (got.Format != want.Format || whole && (got.Offset != want.Offset || got.Size != want.Size)) {
			return fmt.Errorf("at byte %d the kernel has %s, and the argument has %s (%s, from byte %d)", want.Offset, want.kind(), got.kind(), got.Path, got.Offset)
		}
	}
	for _, got := range given {
		last := got.Offset + got.Size - 1
		// A vector of three takes the room of four, so a later lane may lie in padding.
		if got.Size > 1 && !got.Lane && !slices.ContainsFunc(l.Numbers, func(n StructNumber) bool { return n.covers(last) }) {
			return fmt.Errorf("at byte %d the kernel has padding, and the argument has %s%s", last, got.Path, paddingHint)
		}
	}
	return nil
}

// offsets lists where a struct's numbers lie. Neighbours that are alike, as in an array, are one entry.
func offsets(numbers []StructNumber) string {
	var entries []string
	for start, end := 0, 0; start < len(numbers); start = end {
		first := numbers[start]
		name, _, _ := strings.Cut(first.Path, "[")
		for end++; end < len(numbers); end++ {
			next, last := numbers[end], numbers[end-1]
			if other, _, _ := strings.Cut(next.Path, "["); other != name || next.kind() != first.kind() || next.Offset != last.Offset+last.Size {
				break
			}
		}
		if end == start+1 {
			name = first.Path
		}
		last := numbers[end-1]
		_, what, _ := strings.Cut(first.kind(), " ")
		entries = append(entries, strings.TrimSpace(fmt.Sprintf("%s %s at %d-%d", name, what, first.Offset, last.Offset+last.Size-1)))
	}
	return ShortList(entries, ", ")
}

// compared sets the kernel's fields beside the argument's, to follow an error about their sizes.
func (l *StructLayout) compared(given []StructNumber) string {
	if l == nil || given == nil {
		return ""
	}
	return "; by bytes, the kernel has " + offsets(l.Numbers) + "; the argument has " + offsets(given)
}

const paddingHint = "; C aligns a vector such as float4 to its whole size, so give the gaps as fields named _"
