package draft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
	"github.com/kernmeter/kernmeter/internal/verify"
)

// A Watcher runs each point of a spec on some device, and returns how it uses its arrays.
type Watcher func(spec string) ([][]verify.Use, error)

// The kernel is watched at two sets of sizes. All their products differ, so an array's extent
// tells which of them is its count.
var (
	watchedSizes = [2][]int{{5, 11, 7, 3, 2}, {37, 19, 13, 2, 3}}
	watchedSize  = [2]int{37, 1021} // if there is only one
	watchedSide  = [2]int{11, 37}   // if that may be a matrix's side
)

// watchedRoom is how many times the product of all sizes each array holds, beside a table of its own size.
const watchedRoom, watchedTable = 8, 4096

// watch corrects the roles and counts that the text has suggested, by running the reference, or
// the kernel if it has none. Where that cannot be done they stay.
func (d *drafter) watch(watcher Watcher, file string) {
	if len(d.sizes) > len(watchedSizes[0]) {
		return
	}
	uses, err := watcher(d.watchedSpec(file))
	if err != nil || len(uses) != len(watchedSizes) {
		return
	}
	if !slices.ContainsFunc(uses[1], func(u verify.Use) bool { return u.Written > 0 }) {
		return
	}
	d.watched = true
	for i, small := range uses[0] {
		a, large := d.arrays[small.Name], uses[1][i]
		if a == nil { // one of a struct, or constant memory
			continue
		}
		extents := [2]int{max(small.Read, small.Written), max(large.Read, large.Written)}
		count, sure := d.countFor(extents)
		found := count.text != ""
		a.unsure = !sure && !a.offsets
		if found && !a.offsets {
			a.count = count.text
			if strings.Contains(a.count, "block") { // its reference must then have the same
				d.blocks = d.blocks[len(d.blocks)-1:]
			}
		}
		if small.Written == 0 && large.Written == 0 {
			// A write that depends on the data may not have come. The run checks that too.
			a.reads, a.writes = true, a.writes && large.Read == 0
			continue
		}
		a.writes, a.reads = true, small.Read > 0 || large.Read > 0
		a.needsZeros = a.adds && !a.reads
		a.partly = large.Count < large.Written || found && (small.Count < count.values[0] || large.Count < count.values[1])
	}
}

// watchedValue returns a size in one of the two sets.
func (d *drafter) watchedValue(set, size int) int {
	switch {
	case len(d.sizes) > 1:
		return watchedSizes[set][size]
	case d.maybeSquare:
		return watchedSide[set]
	}
	return watchedSize[set]
}

// watchedSpec returns a spec in which every array is long enough, and may be read and written.
func (d *drafter) watchedSpec(file string) string {
	w := *d
	w.lines, w.watching = nil, true
	if d.trusted != nil {
		w.kernel, w.shape = d.trusted.name, d.trusted.shape
		if len(w.shape.extent) != len(d.shape.extent) {
			w.fixedBlock, w.blocks = nil, blockChoices(w.shape)
		}
	}
	w.blocks = w.blocks[len(w.blocks)-1:]
	w.writeLaunch(file)
	w.add("", "verify = false")
	w.add("", "in_step = %s", tomlfile.QuoteList(d.sizes))
	w.add("", "[axes]")
	for i, size := range d.sizes {
		w.add("", "%s = [%d, %d]", tomlfile.Key(size), d.watchedValue(0, i), d.watchedValue(1, i))
	}
	w.writeLets()
	w.writeChoices()
	w.writeArguments()
	return w.text()
}

func (d *drafter) watchedCount() string {
	sides := d.sizes
	if d.maybeSquare {
		sides = slices.Repeat(sides[:1], max(2, len(d.shape.extent)))
		sides = append(sides, d.sizes[1:]...)
	}
	return fmt.Sprintf("%d * %s + %d", watchedRoom, strings.Join(sides, " * "), watchedTable)
}
