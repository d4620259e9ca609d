package toolkit

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/signature"
)

// An entry is a kernel in compiled code.
type entry struct {
	name   string // mangled
	params []device.Param
}

// expression returns the C++ for a kernel's address, or "" if only the list of what the
// program instantiates can tell which is meant.
func expression(kernel string, declared []signature.Declaration) string {
	if kernel == "" || strings.HasSuffix(kernel, ")") {
		return ""
	}
	declared = slices.DeleteFunc(slices.Clone(declared), func(d signature.Declaration) bool { return d.Instance != "" || !d.Answers(kernel) })
	if len(declared) == 0 || slices.ContainsFunc(declared, func(d signature.Declaration) bool { return d.Name != declared[0].Name }) {
		return "&" + kernel
	}
	name, template := declared[0].Name, declared[0].Template
	if i := strings.Index(kernel, "<"); i >= 0 {
		return "&" + name + kernel[i:]
	}
	switch {
	case template == nil || len(declared) > 1:
		return "&" + name
	case slices.ContainsFunc(template, func(parameter string) bool { return !strings.Contains(parameter, "=") }):
		return ""
	}
	return "&" + name + "<>"
}

// addressOf returns the C++ for the address of a kernel that has been compiled.
func addressOf(mangled string) string {
	name, params := Readable(mangled)
	if name == mangled {
		return "&" + name
	}
	return "static_cast<void (*)(" + strings.Join(params, ", ") + ")>(&" + name + ")"
}

// Readable returns an entry's name as a source would write it, and its parameters.
func Readable(mangled string) (name string, params []string) {
	hidden := strings.NewReplacer("(anonymous namespace)::", "")
	name = hidden.Replace(demangle.Filter(mangled, demangle.NoParams))
	_, list, _ := signature.CutBrackets(hidden.Replace(demangle.Filter(mangled)), "()")
	return name, signature.SplitList(list)
}

var literalDetail = regexp.MustCompile(`\s+|\b(\d+)[uUlL]+\b|\([\w: ]+\)(-?\d)`)

// plain drops what a name may be written with or without: 256u is 256.
func plain(name string) string {
	return strings.NewReplacer("true", "1", "false", "0").Replace(literalDetail.ReplaceAllString(name, "$1$2"))
}

// findEntry returns the one entry that a name means. The name may be mangled. If not,
// it may leave out namespaces, the last or all of its template arguments, and its
// parameters, as long as it fits only one.
func findEntry(entries []entry, name string, src device.Source, declared []signature.Declaration) (entry, error) {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.name == name }); i >= 0 {
		return entries[i], nil
	}
	wanted, list, hasParams := signature.CutBrackets(name, "()")
	wanted = "::" + strings.TrimPrefix(plain(wanted), "::")
	var exact, loose []entry
	var all []string
	for _, e := range entries {
		full, params := Readable(e.name)
		all = append(all, full)
		if hasParams && !slices.EqualFunc(params, signature.SplitList(list), sameParam) {
			continue
		}
		full = "::" + plain(full)
		if full == wanted {
			exact = append(exact, e)
		} else if abbreviates(wanted, full) {
			loose = append(loose, e)
		}
	}
	if exact == nil {
		exact = loose
	}
	switch len(exact) {
	case 0:
		return entry{}, noKernel(src, all, declared)
	case 1:
		return exact[0], nil
	}
	var candidates []string
	for _, e := range exact {
		full, params := Readable(e.name)
		candidates = append(candidates, full+"("+strings.Join(params, ", ")+")")
	}
	return entry{}, ambiguousError{src.Kernel, src.File, candidates}
}

// An ambiguousError is a name that fits several kernels.
type ambiguousError struct {
	kernel, file string
	candidates   []string
}

func (ambiguousError) Unwrap() error { return device.ErrNoKernel }

func (e ambiguousError) Error() string {
	return fmt.Sprintf("%q is the name of %d kernels in %s; give one of: %s", e.kernel, len(e.candidates), e.file, device.ShortList(e.candidates, "; "))
}

func abbreviates(short, full string) bool {
	shortName, shortArgs, _ := signature.CutBrackets(short, "<>")
	fullName, fullArgs, _ := signature.CutBrackets(full, "<>")
	return strings.HasSuffix(fullName, shortName) && (shortArgs == "" || strings.HasPrefix(fullArgs+",", shortArgs+","))
}

func sameParam(a, b string) bool {
	return sameType(signature.ParseParam(a, device.CUDACpp), signature.ParseParam(b, device.CUDACpp))
}

func sameType(p, q device.Param) bool {
	sameElem := p.Elem == q.Elem || p.Lanes > 0 && p.Lanes == q.Lanes && p.Number == q.Number
	return sameElem && p.Pointer == q.Pointer && (p.Const == q.Const || !p.Pointer)
}

// noKernel lists the kernels that were compiled, and the templates that were not.
func noKernel(src device.Source, compiled []string, declared []signature.Declaration) error {
	for _, d := range declared {
		if d.Template != nil {
			compiled = append(compiled, d.Name+"<"+strings.Join(d.Template, ", ")+">")
		} else if d.Instance == "" {
			compiled = append(compiled, d.Name)
		}
	}
	return device.NoKernel(src.Kernel, src.File, compiled)
}

// addTypes completes parameters from the mangled name of their kernel, or of its probe.
func addTypes(params []device.Param, kernel, probe string) {
	_, types := Readable(kernel)
	sizes := make([]string, len(params))
	if probe != "" {
		_, pointer, _ := signature.CutBrackets(demangle.Filter(probe), "<>")
		_, list, _ := signature.CutBrackets(pointer, "()")
		if types = signature.SplitList(list); len(types) > 0 {
			_, list, _ = signature.CutBrackets(types[len(types)-1], "<>")
			types, sizes = types[:len(types)-1], signature.SplitList(plain(list))
		}
	}
	if len(types) != len(params) || len(sizes) != len(params) {
		return
	}
	for i, inImage := range params {
		p := parseDemangled(types[i])
		size, _ := strconv.Atoi(sizes[i]) // 0 if unknown
		if !p.Pointer {
			size = inImage.Size
		}
		signature.SetElem(&p, p.Elem, size, device.CUDACpp)
		p.Size = inImage.Size
		params[i] = p
	}
}

// localType matches a demangled type that was declared within a function, as a lambda is: f(int*)::{lambda()#1}.
var localType = regexp.MustCompile(`\)( const)?::|\{(lambda|unnamed type)`)

// parseDemangled reads a parameter's type. The parameters of the function around a local type are not its own.
func parseDemangled(text string) device.Param {
	text = strings.ReplaceAll(text, "(anonymous namespace)::", "")
	if !localType.MatchString(text) {
		return signature.ParseParam(text, device.CUDACpp)
	}
	elem := strings.TrimRight(text, "*")
	stars := text[len(elem):]
	elem, isConst := strings.CutSuffix(elem, " const")
	p := signature.ParseParam("Local"+stars, device.CUDACpp)
	p.Type, p.Elem, p.Const = elem+stars, elem+strings.TrimPrefix(stars, "*"), isConst
	return p
}

// addNames takes parameters' names, and their types as they are written, from the kernel's
// definition in the preprocessed text. Where it cannot be told from others that give a
// parameter another name, that parameter gets none.
func addNames(params []device.Param, mangled string, declared []signature.Declaration) {
	full, _ := Readable(mangled)
	name, instance, _ := signature.CutBrackets(full, "<>")
	declared = slices.DeleteFunc(slices.Clone(declared), func(d signature.Declaration) bool {
		isTemplate := d.Template != nil || d.Instance != ""
		return len(d.Params) != len(params) || !d.Answers(name) || isTemplate != (instance != "")
	})
	for _, fits := range []func(signature.Declaration) bool{
		func(d signature.Declaration) bool { return d.Name == name },
		func(d signature.Declaration) bool { return d.Instance != "" && plain(d.Instance) == plain(instance) },
		func(d signature.Declaration) bool { return slices.EqualFunc(d.Params, params, mayBe) },
	} {
		if narrowed := slices.DeleteFunc(slices.Clone(declared), func(d signature.Declaration) bool { return !fits(d) }); len(narrowed) > 0 {
			declared = narrowed
		}
	}
	for i := range params {
		if len(declared) == 0 {
			return
		}
		written := declared[0].Params[i]
		if !slices.ContainsFunc(declared, func(d signature.Declaration) bool { return d.Params[i].Name != written.Name }) {
			params[i].Name = written.Name
		}
		if params[i].Kind == device.ParamWord { // the compiler has told only its size
			written.Name, written.Size = params[i].Name, params[i].Size
			params[i] = written
		} else if len(declared) == 1 {
			params[i].Type = written.Type
		}
	}
}

// mayBe reports whether a parameter as it is written could be the one that was compiled. A name that
// is not in the table of types may stand for anything.
func mayBe(written, compiled device.Param) bool {
	return written.Lanes == 0 && (compiled.Pointer || !written.Pointer) || sameType(written, compiled)
}
