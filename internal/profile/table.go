package profile

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/kernmeter/kernmeter/internal/analysis/diagnosis"
)

// A kernelTable has a row for each kernel and block size, judged at the point that
// moves the most bytes, and a cold one before a hot one.
type kernelTable struct {
	rows  []*row
	byKey map[string]*row
}

type row struct {
	key    string // the cells that identify it
	kernel KernelUsage
	bytes  int64
	cold   bool
	limit  diagnosis.Limit
	axes   string
}

func (t *kernelTable) add(dev, benchmark, axes string, p *Timeline, limit diagnosis.Limit) {
	for _, k := range p.Kernels {
		name := strings.Join(append([]string{k.Name}, k.Options...), " ")
		block := strings.ReplaceAll(strings.Trim(fmt.Sprint(k.Block), "[]"), " ", "x")
		candidate := row{key: cells(dev, benchmark, name, block), kernel: k, bytes: p.Bytes, cold: p.Cold, limit: limit, axes: axes}
		switch old := t.byKey[candidate.key]; {
		case old == nil:
			if t.byKey == nil {
				t.byKey = map[string]*row{}
			}
			t.byKey[candidate.key] = &candidate
			t.rows = append(t.rows, &candidate)
		case p.Bytes > old.bytes, p.Bytes == old.bytes && p.Cold && !old.cold:
			*old = candidate
		}
	}
}

var cellBreaks = strings.NewReplacer("|", "¦", "\t", " ", "\n", " ")

func cells(texts ...string) string {
	for i, text := range texts {
		texts[i] = cellBreaks.Replace(text)
	}
	return strings.Join(texts, "\t| ")
}

func (t *kernelTable) lines() []string {
	if len(t.rows) == 0 {
		return nil
	}
	rows := []string{cells("device", "benchmark", "kernel", "block", "registers", "shared", "spills", "occupancy", "bound", "at")}
	for _, r := range t.rows {
		usage, occupancy := r.kernel.Usage, "-"
		if usage.Occupancy >= 0 {
			occupancy = fmt.Sprintf("%.0f%%", 100*usage.Occupancy)
		}
		rows = append(rows, r.key+"\t| "+cells(
			known(int64(usage.Registers)), known(usage.Shared), known(usage.Spilled), occupancy, string(r.limit), r.axes))
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	_, _ = w.Write([]byte(strings.Join(rows, "\n"))) // a Builder never fails
	_ = w.Flush()
	return strings.Split(text.String(), "\n")
}

func known(figure int64) string {
	if figure < 0 {
		return "-"
	}
	return strconv.FormatInt(figure, 10)
}
