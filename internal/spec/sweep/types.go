package sweep

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/workload"
)

func (b *builder) element(t *spec.Type) workload.Element {
	if t.Fields == nil {
		name := t.Name.Text(b.env)
		e, ok := namedElement(name, b.device())
		if !ok {
			var names []string
			for _, known := range workload.Elements {
				names = append(names, known.Name)
			}
			b.failf(t.Node, "there is no type %s%s", name, spec.Suggest(name, names))
			return workload.Uint8
		}
		return e
	}
	fields := make([]workload.Field, len(t.Fields))
	for i, field := range t.Fields {
		fields[i] = workload.Field{Name: fieldName(field.Node), Argument: workload.Argument{Element: b.element(field)}}
	}
	e, err := workload.StructOf("struct", fields)
	if err != nil {
		b.failf(t.Node, "%v", err)
		return workload.Uint8
	}
	return e
}

// fieldName makes padding of a field whose name starts with _, since keys must differ.
func fieldName(field *spec.Node) string {
	if strings.HasPrefix(field.Key, "_") {
		return "_"
	}
	return field.Key
}

var repeated = regexp.MustCompile(`^(.+)x([1-9]\d{0,4})$`)

// namedElement reads a type as NumPy names it, with x4 for four in a row, or else as C does.
func namedElement(name string, on *device.Info) (workload.Element, bool) {
	base, lanes := name, ""
	if match := repeated.FindStringSubmatch(name); match != nil {
		base, lanes = match[1], match[2]
	}
	for _, e := range workload.Elements {
		if e.Name == strings.TrimSuffix(base, "fn") { // PyTorch and ml_dtypes write float8_e4m3fn
			return vector(e, lanes)
		}
	}
	return ElementInC(name, on)
}

func vector(e workload.Element, lanes string) (workload.Element, bool) {
	if lanes == "" {
		return e, true
	}
	count, _ := strconv.Atoi(lanes)
	v, err := workload.Vector(e, count)
	v.Name = e.Name + "x" + lanes
	return v, err == nil
}

var (
	cTypes = map[string]workload.Element{
		"bool": workload.Bool, "float": workload.Float32, "double": workload.Float64,
		"half": workload.Float16, "nv_half": workload.Float16, "nv_bfloat16": workload.BFloat16,
		"nv_fp8_e4m3": workload.Float8E4M3, "nv_fp8_e5m2": workload.Float8E5M2,
		"char": workload.Int8, "short": workload.Int16, "int": workload.Int32, "long": workload.Int64,
		"uchar": workload.Uint8, "ushort": workload.Uint16, "uint": workload.Uint32, "ulong": workload.Uint64,
		"int8_t": workload.Int8, "int16_t": workload.Int16, "int32_t": workload.Int32, "int64_t": workload.Int64,
		"uint8_t": workload.Uint8, "uint16_t": workload.Uint16, "uint32_t": workload.Uint32, "uint64_t": workload.Uint64,
		"size_t": workload.Uint64, "uintptr_t": workload.Uint64, "ptrdiff_t": workload.Int64, "intptr_t": workload.Int64, "ssize_t": workload.Int64,
		"cuComplex": workload.Complex64, "cuFloatComplex": workload.Complex64, "complex<float>": workload.Complex64,
		"cuDoubleComplex": workload.Complex128, "complex<double>": workload.Complex128,
	}
	cPrefixes = regexp.MustCompile(`^(\w*::)*(__)?`)
	cVector   = regexp.MustCompile(`^(.+?)(1|2|3|4|8|16)$`)
)

// ElementInC reads the name of one of CUDA's or OpenCL's own types.
func ElementInC(name string, on *device.Info) (workload.Element, bool) {
	name = cPrefixes.ReplaceAllString(name, "")
	sign, base := "", ""
	for word := range strings.FieldsSeq(strings.Replace(name, "longlong", "long", 1)) {
		switch {
		case word == "unsigned":
			sign = "u"
		case word == "signed", word == "int" && base != "":
		case word == "long" && base == "long", base == "", base == "int":
			base = word
		default:
			return workload.Element{}, false
		}
	}
	if name == "dim3" {
		base = "uint3"
	}
	if e, ok := cTypes[sign+cmp.Or(base, "int")]; ok || name == "" {
		return e, name != ""
	}
	match := cVector.FindStringSubmatch(base)
	if match == nil || cTypes[match[1]].Size == 0 {
		return workload.Element{}, false
	}
	if match[2] == "3" && !on.Traits().Languages[0].QualifiesNames() {
		match[2] = "4" // OpenCL C pads a vector of three
	}
	return vector(cTypes[match[1]], match[2])
}
