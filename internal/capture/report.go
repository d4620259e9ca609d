package capture

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
)

func duration(d time.Duration) string { return quantity.Format(d.Seconds(), "sec") }

// shownName fits a line of a table. A template's arguments may run to pages.
func shownName(k *recorder.Kernel) string {
	const widest = 100
	return ansi.Truncate(tomlfile.OneLine(readableName(k.Name)), widest, "…")
}

// profileTable lists the kernels by their share of the device's time.
func profileTable(kernels []*recorder.Kernel, top int) string {
	const leastRows = 25
	rows := min(len(kernels), max(top, leastRows))
	all, rest := sum(kernels), sum(kernels[rows:])
	share := func(k *recorder.Kernel) string {
		return fmt.Sprintf("%.1f%%", 100*float64(k.Total)/float64(max(all.Total, 1)))
	}

	var text strings.Builder
	fmt.Fprintf(&text, "\n%s took %s on the device:\n\n", quantity.Count(len(kernels), "kernel"), duration(all.Total))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "share\ttime\tlaunches\ttypical\tthreads\tblock\tdata\t  kernel")
	for _, k := range kernels[:rows] {
		threads, block := shapeColumns(k)
		data := "-"
		if launches := candidates(k); launches != nil {
			data = humanize.Bytes(uint64(dataSize(launches[0])))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t  %s\n",
			share(k), duration(k.Total), humanize.Comma(k.Launches), duration(k.Typical()), threads, block, data, shownName(k))
	}
	if rows < len(kernels) {
		fmt.Fprintf(table, "%s\t%s\t%s\t\t\t\t\t  %d more\n", share(rest), duration(rest.Total), humanize.Comma(rest.Launches), len(kernels)-rows)
	}
	_ = table.Flush() // to memory
	return text.String() + "\n"
}

func sum(kernels []*recorder.Kernel) *recorder.Kernel {
	all := &recorder.Kernel{}
	for _, k := range kernels {
		all.Total, all.Launches = all.Total+k.Total, all.Launches+k.Launches
	}
	return all
}

// shapeColumns gives the shape with the most time, and how many others there are.
func shapeColumns(k *recorder.Kernel) (threads, block string) {
	if len(k.Shapes) == 0 {
		return "-", "-"
	}
	threads, block = sizesText(k.Shapes[0].Threads), sizesText(k.Shapes[0].Block)
	if k.Shapes[0].Block[0] == 0 {
		block = "auto"
	}
	switch others := len(k.Shapes) - 1; {
	case len(k.Shapes) >= recorder.MaxShapes:
		threads += " (+many)"
	case others > 0:
		threads += fmt.Sprintf(" (+%d)", others)
	}
	return threads, block
}

func sizesText(sizes [3]uint64) string {
	used := sizes[:]
	for len(used) > 1 && used[len(used)-1] == 1 {
		used = used[:len(used)-1]
	}
	return strings.Join(lists.Map(used, func(size uint64) string { return fmt.Sprint(size) }), "x")
}

// outcomeLines lists each spec, or why there is none, and says what to do next.
func (c *capturer) outcomeLines(outcomes []*outcome, cutShort bool) string {
	var text strings.Builder
	var devices []string
	for _, o := range outcomes {
		switch {
		case o.spec != "":
			fmt.Fprintf(&text, "%s: %s\n", o.spec, strings.Join(o.remarks, "; "))
			devices = append(devices, o.device)
		case !cutShort:
			fmt.Fprintf(&text, "no spec for %s: %s\n", shownName(o.kernel), tomlfile.OneLine(o.cause.Error()))
		}
	}
	text.WriteString(noteLines(c.notes))
	if devices != nil {
		slices.Sort(devices)
		folder := filepath.Clean(c.Folder)
		if strings.HasPrefix(folder, "-") {
			folder = "./" + folder
		}
		fmt.Fprintf(&text, "\nNext: kernmeter run %s/*.toml -device %s\n", shellescape.Quote(folder), strings.Join(slices.Compact(devices), ","))
	}
	return text.String()
}

func noteLines(notes []string) (text string) {
	for _, note := range lists.Distinct(notes, tomlfile.OneLine) {
		text += "capture: " + note + "\n"
	}
	return text
}
