// Package draft writes the first spec for a kernel. It takes the parameters from a compiler, and guesses
// the rest from the source's text and, where a device is at hand, from watching the kernel run.
// Its comments say where to check.
package draft

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/source"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
)

// Spec returns a spec for a kernel, which may be left out if the file has only one. Folder is
// where the spec is to be saved, or "" for the present one. The watcher may be nil.
func Spec(file, kernel, folder string, watcher Watcher) (string, error) {
	language := device.LanguageOf(file)
	switch _, err := os.Stat(file); {
	case err != nil:
		return "", err
	case language == 0:
		return "", fmt.Errorf("%s: want a kernel's source, in a .cu, .cuh or .cl file", file)
	case language.Compiled():
		return "", fmt.Errorf("%s is compiled, so it does not name its parameters: write the spec by hand, with the key params", file)
	}
	d := &drafter{on: backends.StandIn(language), bound: map[string]string{}}
	src, err := source.Find(os.DirFS(filepath.Dir(file)), kernel, nil, d.on, filepath.Base(file))
	if err != nil {
		return "", err
	}
	all := slices.Compact(source.Kernels(device.Source{Language: language, Text: src.Text}))
	if len(all) == 0 { // it may only include them
		all = slices.Compact(source.Kernels(src))
	}
	switch {
	case len(all) == 0:
		return "", fmt.Errorf("no kernel was found in %s; if a macro declares one, write the spec by hand, with the key params", file)
	case kernel == "" && len(all) > 1:
		return "", fmt.Errorf("%s has %d kernels; name one, as in: kernmeter init %[1]s %[3]s\n%s", file, len(all), all[0], strings.Join(all, "\n"))
	}
	src.Kernel = cmp.Or(kernel, all[0])
	declarations := source.Declarations(src)
	if len(declarations) == 0 {
		return "", fmt.Errorf("%s has no kernel %s; it has:\n%s", file, kernel, strings.Join(all, "\n"))
	}
	d.code = read(src)
	d.kernel = d.instance(src.Kernel, declarations[0].Template)
	src.Kernel = d.kernel
	d.params = source.Declarations(src)[0].Params
	others := slices.DeleteFunc(all, func(name string) bool {
		src.Kernel = name
		return name == declarations[0].Name || !slices.ContainsFunc(source.Declarations(src), func(other signature.Declaration) bool {
			return slices.EqualFunc(other.Params, d.params, func(a, b device.Param) bool { return a.Name == b.Name })
		})
	})
	src.Kernel = d.kernel
	d.askCompiler(src)
	d.findReference(src, others)
	d.findSizes()
	d.addImageSizes()
	d.findTerms()
	d.guessLaunch()
	d.guessArrays()
	if watcher != nil {
		d.watch(watcher, file)
	}
	text := d.write(relative(file, folder))
	if _, err := tomlfile.Parse("the draft", text); err != nil {
		return "", fmt.Errorf("%s: its declaration of %s could not be read, so write the spec by hand (%w)", file, d.kernel, err)
	}
	return text, nil
}

// relative returns a file's path as it is from a folder.
func relative(file, folder string) string {
	if folder != "" && !filepath.IsAbs(file) {
		// The folder comes from the system, which has resolved its links.
		absolute, _ := filepath.Abs(filepath.Dir(file))
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
			if path, err := filepath.Rel(folder, filepath.Join(resolved, filepath.Base(file))); err == nil {
				file = path
			}
		}
	}
	return filepath.ToSlash(file)
}

type drafter struct {
	on         device.Info
	kernel     string
	params     []device.Param
	code       code
	uncompiled string   // why the parameters are only the text's; empty if they are the compiler's
	choices    []choice // the template's parameters that are values

	sizes []string          // the axes
	axes  map[string]string // of the parameters that are sizes

	maybeSquare bool   // there is one size, and it may be a matrix's side
	terms       []term // the sizes come first
	lets        []binding
	bound       map[string]string // the names in lets, by parameter

	usual      string // the count of an array of which nothing else is known
	shape      shape
	fixedBlock []string // nil if the block is a choice
	blocks     []int    // the values of that choice
	arrays     map[string]*array

	suggested string   // the kernel to offer as its reference
	trusted   *sibling // that kernel, if its name says that it is one
	watched   bool     // the roles and counts come from a run

	// Of the text in hand.
	lines    [][2]string
	watching bool // it is the spec to watch
	samples  int  // how many values have been made up
}

// A choice is an axis of [tune] with one value.
type choice struct{ name, value string }

// A sibling is another kernel of the file, with the same parameters.
type sibling struct {
	name  string
	code  code
	shape shape
}

// instance gives a template its arguments, unless the user has: floats, and axes for values.
func (d *drafter) instance(kernel string, template []string) string {
	var args []string
	for _, parameter := range template {
		words := tokenize(parameter)
		if strings.Contains(kernel, "<") || words.has("=") || strings.Contains(parameter, "...") {
			break
		}
		c := choice{words.at(len(words) - 1), "16"}
		switch opening := slices.Index(words, "("); {
		case words.at(0) == "typename" && !words.has("::") || words.at(0) == "class":
			args = append(args, "float")
			continue
		case opening >= 0: // a function, as in T (*FN)(const T&)
			c.name = words.at(opening + len(words.inside(opening)))
			c.value = tomlfile.Quote(cmp.Or(d.code.deviceFunction(), "FUNCTION"))
		case words.has("bool"):
			c.value = "0"
		}
		c.name = d.freeAxis(c.name)
		d.choices, args = append(d.choices, c), append(args, "{"+c.name+"}")
	}
	if args == nil {
		return kernel
	}
	return kernel + "<" + strings.Join(args, ", ") + ">"
}

var (
	notInAxis = regexp.MustCompile(`^[^\pL]+|[^\pL\pN_]`)
	// The harness's own names, and the words of expressions.
	takenNames = strings.Fields("block cache dev verified verify where define short device i in and or not let if else nil true false " +
		"matches contains startsWith endsWith n")
)

// freeAxis returns a name for a new axis that is like a parameter's.
func (d *drafter) freeAxis(name string) string {
	name = cmp.Or(notInAxis.ReplaceAllString(name, ""), "value")
	for slices.Contains(takenNames, name) || slices.Contains(d.sizes, name) || slices.ContainsFunc(d.choices, func(c choice) bool { return c.name == name }) ||
		slices.ContainsFunc(d.lets, func(b binding) bool { return b.name == name }) {
		name += "_"
	}
	return name
}

// usualCount is the product of the first two sizes.
func usualCount(sizes []string) string { return strings.Join(sizes[:min(2, len(sizes))], " * ") }

var trustedName = regexp.MustCompile(`(?i)plain|naive|simple|gold|baseline|trusted|(^|_|[a-z])ref(erence)?($|_|\d)`)

// findReference picks, of the kernels with the same parameters, the one to offer as the reference.
func (d *drafter) findReference(src device.Source, others []string) {
	if at := slices.IndexFunc(others, trustedName.MatchString); at >= 0 {
		src.Kernel = others[at]
		d.suggested, d.trusted = others[at], &sibling{name: others[at], code: read(src)}
		if _, arguments, found := strings.Cut(d.kernel, "<"); found && len(source.Declarations(src)[0].Template) > 0 {
			d.trusted.name += "<" + arguments
			d.suggested = d.trusted.name
		}
		return
	}
	d.suggested = append(others, signature.BareName(d.kernel)+"_plain")[0]
}

// guessLaunch reads the shape of the kernel's launch, and of its reference's.
func (d *drafter) guessLaunch() {
	sides := d.sizes
	for _, c := range d.bodies() {
		maps.Copy(c.sizes, d.axes)
		if dims := c.body.idDims(); d.maybeSquare && len(d.sizes) == 1 && dims > len(sides) {
			sides = slices.Repeat(d.sizes, dims)
		}
	}
	d.usual = usualCount(sides)
	d.shape = d.code.body.launchShape(d.code.sizes, sides)
	if d.trusted != nil {
		d.trusted.shape = d.trusted.code.body.launchShape(d.trusted.code.sizes, sides)
	}
	d.blocks = blockChoices(d.shape)
	d.fixedBlock = d.code.fixedBlock(len(d.shape.extent))
}
