package draft

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
)

func (d *drafter) write(file string) string {
	if d.uncompiled != "" {
		d.add("", "# Check the parameters and their types: they are read from the text, since it was not compiled.")
		d.add("", "#     %s", tomlfile.OneLine(d.uncompiled))
	}
	d.writeLaunch(file)
	if launch := d.code.hostLaunch(signature.BareName(d.kernel)); launch != nil {
		d.add("", "# The launch above is a guess. The file's own code has:")
		for _, line := range launch {
			d.add("", "#     %s", tomlfile.OneLine(line))
		}
	}
	declared := lists.Map(d.choices, func(c choice) string { return c.name })
	for _, p := range d.params {
		declared = append(declared, p.Name)
	}
	if macros := d.code.openMacros(declared); macros != nil {
		d.add("to set these macros, also give them values under [tune]", "# define = %s", tomlfile.QuoteList(macros))
	}
	if risky := lists.Where(d.usedLets(), func(b binding) bool { return b.mayBeEmpty }); len(risky) > 0 {
		d.add("", "where = %s", tomlfile.QuoteList(lists.Map(risky, func(b binding) string { return b.name + " >= 1" })))
	}
	d.writeConditions()
	d.writeLets()
	d.writeChoices()
	d.writeArguments()
	d.writeReference()
	return d.text()
}

func (d *drafter) writeLaunch(file string) {
	d.add("", "source = %s", tomlfile.Quote(strings.NewReplacer("{", "{{", "}", "}}").Replace(file)))
	d.add("", "kernel = %s", tomlfile.Quote(d.kernel))
	if d.shape.perBlock {
		d.add("blocks; or threads, which counts all", "%s", d.shape.line())
	} else {
		d.add("in all; or grid, which counts blocks", "%s", d.shape.line())
	}
	d.add("", "%s", d.blockLine(d.shape))
	if d.code.dynamicShared() {
		d.add("bytes of dynamic shared memory: a guess", `shared = "4 * %s"`, d.perBlock())
	}
}

// blockLine writes the block of the kernel, or of its reference.
func (d *drafter) blockLine(s shape) string {
	switch dims := len(s.extent); {
	case dims != len(d.shape.extent):
		return "block = " + [...]string{"[256]", "[16, 16]", "[8, 8, 4]"}[dims-1]
	case d.fixedBlock != nil:
		return "block = [" + strings.Join(d.fixedBlock, ", ") + "]"
	default:
		return "block = " + tomlfile.QuoteList(slices.Repeat([]string{"block"}, dims))
	}
}

// perBlock is an expression for the threads in a block.
func (d *drafter) perBlock() string {
	if d.fixedBlock != nil {
		return strings.Join(d.fixedBlock, " * ")
	}
	return strings.Join(slices.Repeat([]string{"block"}, len(d.shape.extent)), " * ")
}

// checkedSizes are primes, so that no block or vector divides them, and differ, so that swapped
// ones show. Each of the first two is the larger once, and one is past a block.
var checkedSizes = [][]string{{"1, 37, 1021"}, {"1, 43", "19, 277"}, {"1, 43", "19", "67"}}

// moreCheckedSizes are for a fourth size and so on.
var moreCheckedSizes = []string{"3", "5", "7", "2"}

// Where the work grows faster than the one size, smaller ones keep a sanitizer within its time.
const checkedSides, checkedPairs = "1, 19, 43", "1, 37, 277"

// These keep a plain loop over three sizes, or over all pairs, well within the limit on a launch.
const cpuSize, cpuPairs = 256, 2048

func (d *drafter) writeConditions() {
	d.add("", "")
	d.add("conditions", "[axes]")
	first, onCPU := checkedSizes[min(len(d.sizes), len(checkedSizes))-1], 0
	switch single := len(d.sizes) == 1; {
	case single && d.factors() > 1:
		d.add("", "n = [%d]", d.timedSize())
		first, onCPU = []string{checkedSides}, min(cpuSize, d.timedSize())
	case single && d.loopsOverAll():
		d.add("each thread seems to loop over all n", "n = [4096, 16384]")
		first, onCPU = []string{checkedPairs}, cpuPairs
	case single:
		d.add(`or a range that doubles: "64Ki..16Mi"`, "n = [65536, 1048576]")
	default:
		for _, size := range d.sizes {
			d.add("", "%s = [%d]", tomlfile.Key(size), d.timedSize())
		}
		if len(d.sizes) > 2 && d.timedSize() > cpuSize {
			onCPU = cpuSize
		}
	}
	if onCPU > 0 {
		d.add("", "")
		d.add("for devices that are not GPUs", "[on_cpu]")
		for _, size := range d.sizes {
			d.add("", "%s = [%d]", tomlfile.Key(size), onCPU)
		}
	}
	d.add("", "")
	d.add("conditions that are verified, and never timed", "[check]")
	if len(d.axes) == 0 && !d.hasStructs() {
		values := "1024, 3072"
		if len(d.sizes) > 1 { // they are an image's
			values = "16, 48"
		}
		for _, size := range d.sizes {
			d.add("whole blocks, as the kernel is given no size", "%s = [%s]", tomlfile.Key(size), values)
		}
		return
	}
	for i, size := range d.sizes {
		if i < len(first) {
			d.add("", "%s = [%s]", tomlfile.Key(size), first[i])
		} else {
			d.add("", "%s = [%s]", tomlfile.Key(size), moreCheckedSizes[(i-len(first))%len(moreCheckedSizes)])
		}
	}
}

// factors is the most sizes that are multiplied in an array's count.
func (d *drafter) factors() (most int) {
	for _, a := range d.arrays {
		most = max(most, len(slices.DeleteFunc(tokenize(a.count), func(word string) bool {
			return !slices.Contains(d.sizes, word) && !slices.ContainsFunc(d.terms, func(t term) bool { return t.text == word && (t.pitch || t.sizes != 0) })
		})))
	}
	return most
}

// timedSize is the value of each of several sizes, at which no array is huge.
func (d *drafter) timedSize() int {
	const bitsInAll = 21
	return 1 << (bitsInAll / max(2, d.imageDims(), d.factors()))
}

var loopFromZero = regexp.MustCompile(`for\(\w+=0;\w+<(\w+);`)

// loopsOverAll reports whether the kernel has a loop from 0 to a size.
func (d *drafter) loopsOverAll() bool {
	return slices.ContainsFunc(loopFromZero.FindAllStringSubmatch(d.code.body.String(), -1), func(loop []string) bool { return d.axes[loop[1]] != "" })
}

func (d *drafter) writeLets() {
	lets := d.usedLets()
	if len(lets) > 0 {
		d.add("", "")
		d.add("", "[let]")
	}
	for _, b := range lets {
		d.add(b.comment, "%s = %s", tomlfile.Key(b.name), b.value)
	}
}

func (d *drafter) writeChoices() {
	if d.fixedBlock != nil && d.choices == nil {
		return
	}
	d.add("", "")
	d.add("choices, of which the best is named", "[tune]")
	if d.fixedBlock == nil {
		d.add("", "block = [%s]", strings.Join(lists.Map(d.blocks, strconv.Itoa), ", "))
	}
	for _, c := range d.choices {
		d.add("a guess", "%s = [%s]", tomlfile.Key(c.name), c.value)
	}
}

// writeReference leaves the reference for the user to confirm, unless it needs a launch of its own,
// which would be lost by naming it in the usual two lines.
func (d *drafter) writeReference() {
	d.add("", "")
	if t := d.trusted; t != nil && t.shape.line() != d.shape.line() {
		d.add("a guess at a trusted kernel, and at its launch", "[reference]")
		d.add("", "kernel = %s", tomlfile.Quote(t.name))
		d.add("", "%s", t.shape.line())
		d.add("", "%s", d.blockLine(t.shape))
		return
	}
	d.add("", "# Say what the output must be: name a trusted kernel here, or give out a .npy file.")
	d.add("", "# [reference]")
	d.add("", "# kernel = %s", tomlfile.Quote(d.suggested))
}
