package capture

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// nameParams makes sure that each of the launch's parameters has an entry with a name.
func (d *draft) nameParams() {
	if d.params = slices.Clone(d.params); len(d.params) != len(d.launch.Params) {
		d.params = make([]device.Param, len(d.launch.Params))
	}
	for i := range d.params {
		if d.params[i].Name == "" {
			d.params[i].Name = fmt.Sprint("arg", i+1)
		}
	}
}

// An argument is a value in a spec, or else the keys of a struct, which get a line each.
type argument struct {
	value string
	keys  table
}

func (a argument) named(key string) table {
	if a.keys == nil {
		return table{{key, a.value}}
	}
	if len(a.keys) == 1 {
		return table{{key, a.keys.String()}}
	}
	return lists.Map(a.keys, func(e entry) entry { return entry{key + "." + e.key, e.value} })
}

// argument returns that of a parameter which is no array itself.
func (d *draft) argument(index int) argument {
	given, declared := d.launch.Params[index], d.params[index]
	switch {
	case given.Local > 0:
		return argument{value: table{{"shared", strconv.Itoa(given.Local)}}.String()}
	case given.Sampler != nil:
		return argument{value: samplerArgument(given.Sampler).String()}
	case given.Variable != "":
		return argument{keys: append(table{{"variable", tomlfile.Quote(given.Variable)}}, d.structure(given, declared)...)}
	case isOnePointer(given, declared):
		return argument{value: d.view(given.Pointers[0]).String()}
	case len(given.Bytes) == device.TensorMapSize && len(given.Pointers) > 0 && d.tensorMap(given.Pointers[0]) != nil:
		return argument{value: d.tensorMap(given.Pointers[0]).String()}
	case len(given.Pointers) > 0:
		return argument{keys: d.structure(given, declared)}
	case declared.Pointer && isZero(given.Bytes):
		return argument{value: `"null"`}
	}
	e, known := spec.ElementOf(declared, &d.trier.Device)
	if !known && declared.Elem == "" {
		e, known = likelyNumber(given.Bytes)
	}
	value, exact := numbers(e, given.Bytes, known && !declared.Pointer)
	switch {
	case !exact:
		return argument{keys: d.structure(given, declared)}
	case d.recorded.named:
		return argument{value: value}
	}
	return argument{value: table{{"value", value}, {"type", strconv.Quote(e.Name)}}.String()}
}

func isZero(bytes []byte) bool {
	return !slices.ContainsFunc(bytes, func(b byte) bool { return b != 0 })
}

// view returns the keys of a pointer into an array.
func (d *draft) view(p recorder.Pointer) (keys table) {
	a := d.arrays[p.Memory]
	keys.addText("array", a.name)
	if p.Offset > 0 {
		keys.add("offset", fmt.Sprint(p.Offset/int64(a.element.Size)))
	}
	if p.Size > 0 {
		keys.add("count", fmt.Sprint(p.Size/int64(a.element.Size)))
	}
	return keys
}

// structure returns a struct as its bytes, with its pointers laid over them, and its numbers too
// if the compiler tells them and they are few. OpenCL's tells integers only byte by byte.
func (d *draft) structure(given recorder.Param, declared device.Param) table {
	const mostNumbers = 32
	rest := slices.Clone(given.Bytes)
	type field struct {
		at, size int
		keys     table
	}
	var fields []field
	lay := func(at, size int, keys table) {
		fields = append(fields, field{at, size, slices.Insert(keys, 0, entry{"at", strconv.Itoa(at)})})
		clear(rest[at:][:size])
	}
	isLaid := func(at, size int) bool {
		return slices.ContainsFunc(fields, func(f field) bool { return at < f.at+f.size && f.at < at+size })
	}
	for _, p := range given.Pointers {
		if keys := d.tensorMap(p); keys != nil {
			lay(p.At, device.TensorMapSize, keys)
		} else if !isLaid(p.At, 8) {
			lay(p.At, 8, d.view(p))
		}
	}
	if layout := declared.Layout; layout != nil && len(layout.Numbers) <= mostNumbers {
		for _, n := range layout.Numbers {
			e, known := spec.ElementOf(device.Param{Number: n, Lanes: 1}, &d.trier.Device)
			if n.Path == "" && n.Format == device.Integer || n.Pointer || isLaid(n.Offset, n.Size) || n.Offset+n.Size > len(rest) {
				continue
			}
			if value, exact := numbers(e, rest[n.Offset:][:n.Size], known); exact {
				lay(n.Offset, n.Size, table{{"value", value}, {"type", strconv.Quote(e.Name)}})
			}
		}
	}
	keys := table{{"bytes", bytesText(rest)}}
	slices.SortFunc(fields, func(a, b field) int { return a.at - b.at })
	for _, f := range fields {
		keys.add(unique("fields."+fieldName(declared, f.at), keys.has), f.keys.String())
	}
	return keys
}

// fieldName returns the name of a struct's field at an offset, or makes one up.
func fieldName(declared device.Param, at int) string {
	name := ""
	if declared.Layout != nil {
		if i := slices.IndexFunc(declared.Layout.Numbers, func(n device.StructNumber) bool { return n.Offset == at }); i >= 0 {
			name = declared.Layout.Numbers[i].Path
		}
	}
	return strings.Trim(fileName(name, fmt.Sprint("at", at)), "_") // in a spec, a leading _ marks padding
}

// bytesText writes zeros as their count, and other bytes in words of hexadecimal.
func bytesText(bytes []byte) string {
	if isZero(bytes) {
		return strconv.Itoa(len(bytes))
	}
	const wordBytes, lineWords = 4, 16
	var words, lines []string
	for word := range slices.Chunk(bytes, wordBytes) {
		words = append(words, hex.EncodeToString(word))
	}
	for line := range slices.Chunk(words, lineWords) {
		lines = append(lines, strings.Join(line, " "))
	}
	if len(lines) == 1 {
		return `"` + lines[0] + `"`
	}
	return `"""\` + "\n  " + strings.Join(lines, " \\\n  ") + `"""`
}

// likelyNumber guesses the type of a value of which nothing is known. A wrong guess only reads oddly.
func likelyNumber(bytes []byte) (dtype.Element, bool) {
	var value [1]float64
	if float, ok := map[int]dtype.Element{4: dtype.Float32, 8: dtype.Float64}[len(bytes)]; ok {
		if float.Read(value[:], bytes); math.Abs(value[0]) > 1e-12 && math.Abs(value[0]) < 1e12 {
			return float, true
		}
	}
	e, ok := map[int]dtype.Element{1: dtype.Uint8, 2: dtype.Int16, 4: dtype.Int32, 8: dtype.Int64}[len(bytes)]
	return e, ok
}

// numbers writes a number or a vector, and reports whether a spec gives back these very bytes for it.
func numbers(e dtype.Element, bytes []byte, known bool) (text string, exact bool) {
	if !known || e.Size != len(bytes) {
		return "", false
	}
	var texts []string
	for _, part := range e.Parts() {
		text, exact := number(part.Element, bytes[part.Offset:][:part.Element.Size])
		if !exact {
			return "", false
		}
		texts = append(texts, text)
	}
	if len(texts) == 1 {
		return texts[0], true
	}
	return "[" + strings.Join(texts, ", ") + "]", true
}

func number(e *dtype.Element, bytes []byte) (text string, exact bool) {
	var value [1]float64
	e.Read(value[:], bytes)
	switch x := value[0]; {
	case !e.Float && e.Size == 8 && e.Signed():
		return fmt.Sprint(int64(binary.LittleEndian.Uint64(bytes))), true
	case !e.Float && e.Size == 8:
		whole := binary.LittleEndian.Uint64(bytes)
		if whole > math.MaxInt64 { // TOML's integers end there
			return fmt.Sprintf(`"%d"`, whole), true
		}
		return fmt.Sprint(whole), true
	case !e.Float:
		return strconv.FormatFloat(x, 'f', 0, 64), true
	}
	text = strconv.FormatFloat(value[0], 'g', -1, max(32, 8*e.Size))
	again := make([]byte, e.Size)
	parsed, _ := strconv.ParseFloat(text, 64) // it was just formatted
	if text = strings.ToLower(text); !strings.ContainsAny(text, ".en") {
		text += ".0"
	}
	return text, e.Put(again, parsed) && slices.Equal(again, bytes)
}
