package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// An array is what is known of a pointer parameter.
type array struct {
	role
	index      bool // its values may be indices, so they must stay within the sizes
	needsZeros bool // the kernel adds to it, and its reference overwrites it
	offsets    bool // it says where each row starts in other arrays, as in CSR
	count      string
	unsure     bool // a run did not show its count
}

// guessRole reads a pointer's role from the text. One that is not const, and of which nothing is
// seen, is taken for an output.
func guessRole(body tokens, p device.Param) role {
	r := body.roleOf(p.Name)
	if p.Const {
		return role{reads: true}
	}
	r.writes = r.writes || !r.reads
	return r
}

// guessArrays reads the roles from the reference's text, since the kernel's may hold the mistake.
func (d *drafter) guessArrays() {
	var pointers []string
	for _, p := range d.params {
		if p.Pointer && p.Kind == device.ParamBuffer {
			pointers = append(pointers, p.Name)
		}
	}
	d.arrays = map[string]*array{}
	for _, p := range d.params {
		if !slices.Contains(pointers, p.Name) {
			continue
		}
		a := &array{role: guessRole(d.code.body, p), index: d.code.body.isIndex(p.Name, pointers), count: d.usual}
		if d.trusted != nil {
			adds := a.adds
			a.role, a.index = guessRole(d.trusted.code.body, p), a.index || d.trusted.code.body.isIndex(p.Name, pointers)
			a.adds = adds
			a.needsZeros = adds && !a.reads
		}
		// A function that is handed the array, or a value of it, may index with it unseen.
		a.index = a.index || d.code.callsOwnFunction()
		if e, _, known := d.element(p.Elem); known && isSize(e) && a.index && !a.writes {
			for _, c := range d.bodies() {
				if rows := c.body.rowsOfOffsets(p.Name, d.axes); rows != "" {
					a.offsets, a.count = true, rows+" + 1"
				}
			}
		}
		d.arrays[p.Name] = a
	}
}

// rowsOfOffsets returns the size that bounds r, if the kernel reads both name[r] and name[r + 1].
func (t tokens) rowsOfOffsets(name string, axes map[string]string) string {
	for i, word := range t {
		if word != name || t.at(i+1) != "[" || t.inside(i+1).String() != t.at(i+2)+"+1" || !strings.Contains(t.String(), name+"["+t.at(i+2)+"]") {
			continue
		}
		if rows := t.boundOf(t[i+2], axes); rows != "" {
			return rows
		}
	}
	return ""
}

// callsOwnFunction reports whether the kernel calls a function of its file that has a subscript.
func (c code) callsOwnFunction() bool {
	for i, word := range c.body {
		if c.body.at(i+1) != "(" || !identifier.MatchString(word) || keyword.MatchString(word) {
			continue
		}
		head := regexp.MustCompile(`\w[\s*&]+` + regexp.QuoteMeta(word) + `\s*\([^{};]*\)\s*\{`).FindStringIndex(c.all)
		if head != nil && tokenize(c.all[head[1]-1:]).inside(0).has("[") {
			return true
		}
	}
	return false
}

func (d *drafter) hasStructs() bool {
	return slices.ContainsFunc(d.params, func(p device.Param) bool { return d.members(p.Elem) != nil })
}

func (d *drafter) writeArguments() {
	d.add("", "")
	switch {
	case d.watched:
		d.add("roles and counts are as seen in a small run", "[args]")
	case len(d.sizes) > 1:
		d.add("check each count", "[args]")
	default:
		d.add(`in and out may also be files, as in "x.npy"`, "[args]")
	}
	for _, p := range d.params {
		d.argument(p)
	}
	for _, c := range d.code.constants() {
		d.add("", `%s = { in = "random", count = %s, type = %s, constant = true }`, tomlfile.Key(c.name), tomlfile.Quote(c.count), tomlfile.Quote(c.elem))
	}
}

func (d *drafter) argument(p device.Param) {
	e, inC, known := d.element(p.Elem)
	name, comment, members := tomlfile.Key(p.Name), strings.TrimSpace(p.Type), d.members(p.Elem)
	if p.Const && p.Pointer {
		comment = "const " + comment
	}
	stated := "" // the type key, where the signature is not enough
	switch {
	case members != nil:
		e, stated = dtype.Float32, d.structType(members)
	case !known:
		e, stated, comment = dtype.Float32, `"float32"`, "check the type: the signature does not show what "+p.Elem+" is"
	case inC != p.Elem:
		stated = tomlfile.Quote(inC)
	}
	switch a := d.arrays[p.Name]; {
	case p.Kind == device.ParamShared:
		d.add("bytes of local memory: a guess", `%s = { shared = "%d * %s" }`, name, e.Size, d.perBlock())
	case p.Kind == device.ParamPipe:
		d.add("", `%s = { packets = %s, packet_bytes = %d }`, name, tomlfile.Quote(usualCount(d.sizes)), e.Size)
	case p.Kind == device.ParamOpaque:
		d.opaque(p)
	case strings.Contains(p.Elem, "CUtensorMap"):
		d.add("of an array that you add here", `%s = { tensor_map = "ARRAY", dims = [1024, 1024], box = [64, 64] }`, name)
	case p.Type == "cudaTextureObject_t":
		d.add("of an array that you add here", `%s = { texture = "ARRAY" }`, name)
	case members != nil && (!p.Pointer || hasPointer(members)):
		value := d.structValue(p.Name, members)
		d.add(comment, "%s = %s", name, value)
	case a != nil:
		if a.unsure {
			comment += "; check the count, which the run did not show"
		}
		if a.partly && !a.reads {
			comment += "; it is only partly written: say which part with only, and leave out in"
		}
		d.add(comment, "%s = { %s }", name, d.arrayKeys(a, e, stated))
	case !known:
		d.add(comment+"; a struct is { fields = { ... } }", `%s = { value = %s, type = "float32" }`, name, d.sample(p.Name, e))
	case stated != "":
		d.add(comment, "%s = { value = 0, type = %s }", name, stated)
	case d.axes[p.Name] != "":
		d.add(comment, "%s = %s", name, tomlfile.Quote(d.axes[p.Name]))
	case d.bound[p.Name] != "":
		d.add(comment, "%s = %s", name, tomlfile.Quote(d.bound[p.Name]))
	default:
		d.add(comment, "%s = %s", name, d.sample(p.Name, e))
	}
}

func (d *drafter) arrayKeys(a *array, e dtype.Element, stated string) string {
	var keys []string
	number, count := e.Parts()[0].Element, a.count
	switch {
	case a.needsZeros && !d.watching:
		keys = append(keys, `in = "zeros"`)
	case a.offsets: // rows of 0, 1 and 4 entries, and as many entries as rows
		rows := strings.TrimSuffix(a.count, " + 1")
		keys = append(keys, fmt.Sprintf(`in = { each = "i >= %s ? %[1]s : i - max(i %% 6 - 2, 0)" }`, rows))
	case a.reads || a.partly || d.watching:
		keys = append(keys, `in = "random"`)
		if a.index && !number.Float && number.Size >= 4 {
			keys = append(keys, "range = [0, "+tomlfile.Quote(d.ofSizes("min"))+"]")
		}
	}
	switch {
	case d.watching:
		keys, count = append(keys, `out = "unchecked"`), d.watchedCount()
	case a.writes:
		keys = append(keys, `out = "reference"`)
	}
	if _, err := strconv.Atoi(count); err != nil {
		count = tomlfile.Quote(count)
	}
	keys = append(keys, "count = "+count)
	if stated != "" {
		keys = append(keys, "type = "+stated)
	}
	if a.writes && !d.watching && (number.Float || d.readsFloats()) {
		keys = append(keys, `tolerance = "auto"`)
	}
	return strings.Join(keys, ", ")
}

// readsFloats reports whether an array of floats is read, whose rounding may reach an integer result.
func (d *drafter) readsFloats() bool {
	return slices.ContainsFunc(d.params, func(p device.Param) bool {
		e, _, known := d.element(p.Elem)
		return known && e.AllFloats() && d.arrays[p.Name] != nil && d.arrays[p.Name].reads
	})
}

// Values that are made up differ from each other, so that swapped ones show, and are not 0 or 1,
// so that a forgotten one does. Floats lie within the random data, as a threshold must, and rise, as limits do.
var (
	sampleFloats   = []string{"0.3", "0.55", "0.7", "0.85", "0.45", "0.2", "0.95", "0.65"}
	sampleIntegers = []string{"3", "5", "7", "2", "6", "4", "9", "11"}
	epsilonName    = regexp.MustCompile(`(?i)^eps|_eps|epsilon`)
)

// sample makes up a value of a type.
func (d *drafter) sample(name string, e dtype.Element) string {
	var values []string
	for _, part := range e.Parts() {
		switch number := part.Element; {
		case number.Float && epsilonName.MatchString(name):
			values = append(values, "1e-5")
			continue
		case number.Float:
			values = append(values, sampleFloats[d.samples%len(sampleFloats)])
		case number.Name == dtype.Bool.Name:
			values = append(values, "true")
		default:
			values = append(values, sampleIntegers[d.samples%len(sampleIntegers)])
		}
		d.samples++
	}
	if e.Fields == nil {
		return values[0]
	}
	return "[" + strings.Join(values, ", ") + "]"
}
