package capture

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/source"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
)

// A table is keys with their values, both as TOML has them.
type (
	table []entry
	entry struct{ key, value string }
)

func (t *table) add(key, value string)    { *t = append(*t, entry{key, value}) }
func (t *table) addText(key, text string) { t.add(key, tomlfile.Quote(text)) }

func (t *table) addIf(condition bool, key string) {
	if condition {
		t.add(key, "true")
	}
}

func (t table) has(key string) bool {
	return slices.ContainsFunc(t, func(e entry) bool { return e.key == key })
}

func (e entry) String() string { return e.key + " = " + e.value }

// String writes the table on one line.
func (t table) String() string {
	if len(t) == 0 {
		return "{}"
	}
	return "{ " + strings.Join(lists.Map(t, entry.String), ", ") + " }"
}

func (t table) lines() (text string) {
	for _, e := range t {
		text += e.String() + "\n"
	}
	return text
}

func numberList(numbers []int) string {
	return "[" + strings.Join(lists.Map(numbers, strconv.Itoa), ", ") + "]"
}

// literal keeps a spec from reading a text's braces as an expression.
var literal = strings.NewReplacer("{", "{{", "}", "}}").Replace

func literalList(texts []string) string { return tomlfile.QuoteList(lists.Map(texts, literal)) }

// text returns the spec that is offered.
func (d *draft) text() string {
	text := d.heading() + d.launchKeys(cmp.Or(d.editable, d.recorded)).lines()
	switch bytes, isDefault := d.bytesMoved(); {
	case !d.movesAllItsMemory():
		text += "bytes = 0  # it uses only part of its arrays: for a bandwidth, state the bytes that it moves\n"
	case !isDefault:
		text += fmt.Sprintf("bytes = %d  # that it reads and writes\n", bytes)
	}
	if d.randomized != nil {
		text += dataAxis
	}
	if text += d.args(d.arrayKeys); !d.hasReference() {
		return text
	}
	// All that tuning may change is said again, so that the reference stays what the program ran.
	reference := append(table{{"recorded", "true"}}, d.launchKeys(d.recorded)...)
	for _, key := range []string{"define", "options", "include"} {
		if !reference.has(key) {
			reference.add(key, "[]")
		}
	}
	for i, given := range d.launch.Params {
		if given.Local > 0 {
			reference.add("args."+tomlfile.Key(d.params[i].Name), d.argument(i).value)
		}
	}
	return text + "\n[reference]  # what the program ran\n" + reference.lines()
}

func (d *draft) heading() string {
	text := fmt.Sprintf("# %s\n# One of its %s launches in %s", shownName(d.kernel), humanize.Comma(d.kernel.Launches), tomlfile.OneLine(filepath.Base(d.program)))
	if d.kernel.Launches == 1 {
		text = strings.Replace(text, "One of its 1 launches", "Its one launch", 1)
	}
	if d.launch.Time > 0 {
		text += ", where it took " + duration(d.launch.Time)
	}
	text += " on " + tomlfile.OneLine(d.launch.Device) + ".\n"
	if d.editable != nil {
		text += `# To tune, add a line such as  tune.WORK = [1, 2, 4]  here, and use the name: define = ["WORK"].` + "\n"
	}
	return text
}

// trialText returns a spec that runs the recorded code and verifies only its inputs. An array for
// which start gives a file's ending starts with that, and its results are kept.
func (d *draft) trialText(start func(*array) string) string {
	return "verify = false\ncache = false\n" + d.launchKeys(d.recorded).lines() + d.args(func(a *array) (keys table) {
		keys.addText("in", d.dataFile(a, cmp.Or(start(a), beforeFile)))
		if start(a) != "" {
			keys.addText("out", "unchecked")
		}
		return keys
	})
}

func (d *draft) launchKeys(c *code) (keys table) {
	keys.addText("source", literal(c.file))
	keys.addText("kernel", literal(c.kernel))
	if !c.named {
		var names []string
		for i, p := range d.params {
			if d.launch.Params[i].Variable == "" {
				names = append(names, p.Name)
			}
		}
		keys.add("params", tomlfile.QuoteList(names))
	}
	l := d.launch
	sizes := func(key string, sizes []int) {
		if len(sizes) > 0 {
			keys.add(key, numberList(sizes))
		}
	}
	sizes("threads", l.Threads)
	dims := len(l.Block) // CUDA always tells three
	for l.Grid != nil && dims > 1 && l.Grid[dims-1]*l.Block[dims-1] == 1 {
		dims--
	}
	sizes("grid", l.Grid[:min(dims, len(l.Grid))])
	sizes("block", l.Block[:dims])
	if len(l.Block) == 0 {
		keys.addText("block", "auto")
	}
	if slices.ContainsFunc(l.Offset, func(first int) bool { return first != 0 }) {
		sizes("global_offset", l.Offset)
	}
	sizes("cluster", l.Cluster[:min(dims, len(l.Cluster))])
	keys.addIf(l.Cooperative, "cooperative")
	if l.Shared > 0 {
		keys.add("shared", strconv.Itoa(l.Shared))
	}
	return append(keys, c.buildKeys()...)
}

// buildKeys puts plain macros under define, where an axis can take one's place.
func (c *code) buildKeys() (keys table) {
	var defines, options []string
	undefines := slices.ContainsFunc(c.options, func(option string) bool { return strings.HasPrefix(option, "-U") }) // so their order matters
	for _, option := range c.options {
		if macro, ok := source.ParseMacro(option); ok && !undefines && macro.Name == fileName(macro.Name, "") {
			defines = append(defines, macro.Name+"="+macro.Value)
		} else {
			options = append(options, option)
		}
	}
	for i, list := range [][]string{defines, options, c.include} {
		if list != nil {
			keys.add([]string{"define", "options", "include"}[i], literalList(list))
		}
	}
	return keys
}

// args returns the table [args], in the order of the parameters. Data gives the keys of an array's values.
func (d *draft) args(data func(*array) table) string {
	var args table
	addArray := func(a *array) {
		keys := data(a)
		if a.fields != nil {
			keys.add("type", a.fields.String())
		} else if a.stated || !keys.has("in") && !d.recorded.named {
			keys.addText("type", a.element.Name)
		}
		args.add(tomlfile.Key(a.name), append(keys, a.keys...).String())
	}
	for i, p := range d.params {
		if at := slices.IndexFunc(d.arrays, func(a *array) bool { return a.param == i }); at >= 0 {
			addArray(d.arrays[at])
		} else {
			args = append(args, d.argument(i).named(tomlfile.Key(p.Name))...)
		}
	}
	for _, a := range d.arrays {
		if a.param < 0 {
			addArray(a)
		}
	}
	return "\n[args]\n" + args.lines()
}

// arrayKeys returns what an array starts and ends with in the spec that is offered.
func (d *draft) arrayKeys(a *array) (keys table) {
	in, out := d.filesOf(a)
	if in != "" {
		keys.addText("in", d.dataFile(a, in))
	}
	switch {
	case a.use == input:
		return keys
	case out != "":
		keys.addText("out", d.dataFile(a, out))
	default:
		keys.addText("out", "reference")
	}
	if in == "" && out == "" && a.Image == nil {
		keys.add("count", strconv.Itoa(a.count()))
	}
	if tolerance := d.tolerance(a); tolerance != "" {
		keys.add("tolerance", tolerance)
	}
	keys.addIf(a.unordered, "unordered")
	return keys
}
