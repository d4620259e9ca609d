package device

import (
	"cmp"
	"fmt"
	"regexp"
)

// A Param is one parameter of a kernel.
type Param struct {
	Kind ParamKind
	Size int    // bytes of a scalar; 0 if unknown
	Type string // may be empty
}

// A ParamKind is what a parameter accepts.
type ParamKind int

// The kinds of parameter.
const (
	ParamScalar ParamKind = iota + 1
	ParamBuffer           // a Region or a Constant
	ParamWord             // eight bytes that may be a pointer or a scalar: all that PTX tells
	ParamShared
	ParamPipe
)

func (k ParamKind) String() string {
	return [...]string{"nothing", "a scalar", "a buffer", "a buffer or a scalar of 8 bytes", "local memory (harness.Shared)", "a pipe"}[k]
}

func (p Param) String() string {
	text := p.Kind.String()
	if p.Kind == ParamScalar && p.Size > 0 {
		text += fmt.Sprintf(" of %d bytes", p.Size)
	}
	if p.Type != "" {
		text += " (" + p.Type + ")"
	}
	return text
}

// An ArgType is what is known of an argument before it has memory.
type ArgType struct {
	Kind     ParamKind
	Size     int64  // bytes of a scalar, of a buffer's element or of shared memory
	Name     string // the Go type of the scalar or element; if empty, only kinds and sizes are checked
	Float    bool   // whether that type is a float
	Constant bool   // a buffer in constant memory
}

func (a ArgType) String() string {
	switch {
	case a.Kind == ParamScalar && a.Name != "":
		return fmt.Sprintf("a Go %s of %d bytes", a.Name, a.Size)
	case a.Kind == ParamScalar:
		return fmt.Sprintf("a scalar of %d bytes", a.Size)
	case a.Kind == ParamBuffer && a.Name != "":
		return "a buffer of " + a.Name
	}
	return a.Kind.String()
}

// checkArgs checks what drivers do not: they read as many bytes as the kernel wants,
// and take any eight for a buffer.
func checkArgs(args []ArgType, params []Param, traits Traits) error {
	var positions []int // of the arguments that are parameters
	for i, arg := range args {
		if traits.MemoryParams || arg.Kind != ParamShared && !arg.Constant {
			positions = append(positions, i)
		}
	}
	if len(positions) != len(params) {
		return fmt.Errorf("the kernel takes %d arguments, and Args gives it %d", len(params), len(positions))
	}
	for i, position := range positions {
		if arg := args[position]; !params[i].accepts(arg) {
			return fmt.Errorf("argument %d is %v, but the kernel takes %v%s", position+1, arg, params[i], sizeHints[arg.String()])
		}
	}
	return nil
}

// sizeHints cover the two types that Go gives an untyped constant.
var sizeHints = map[string]string{
	"a Go int of 8 bytes":     "; a C int is Go's int32",
	"a Go float64 of 8 bytes": "; a C float is Go's float32",
}

var (
	floatSizes   = map[string]int64{"half": 2, "float": 4, "double": 8}
	floatPointer = regexp.MustCompile(`^(half|float|double)\d*\s*\*$`)
	integerType  = regexp.MustCompile(`^(u|unsigned )?(char|short|int|long)$`)
)

func (p Param) accepts(arg ArgType) bool {
	switch {
	case p.Kind == ParamWord:
		return arg.Kind == ParamBuffer || arg.Kind == ParamScalar && arg.Size == 8
	case p.Kind != arg.Kind, p.Kind == ParamScalar && arg.Size != cmp.Or(int64(p.Size), arg.Size):
		return false
	case arg.Name == "", p.Kind == ParamShared, p.Kind == ParamPipe:
		return true
	case p.Kind == ParamBuffer:
		// Only a pointer to floats is held to their width. Integers are often read
		// packed, and floats as their bits, so nothing else is a sure mistake.
		match := floatPointer.FindStringSubmatch(p.Type)
		return match == nil || !arg.Float && arg.Size <= 2 || arg.Float && arg.Size == floatSizes[match[1]]
	case p.Size == 0 && arg.Name == "int": // behind a typedef, whose size not every runtime checks
		return false
	case arg.Float:
		return arg.Size == 2 || !integerType.MatchString(p.Type) // OpenCL C passes a half as the ushort of its bits
	}
	return floatSizes[p.Type] == 0
}
