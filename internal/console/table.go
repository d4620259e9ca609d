package console

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/counter"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/record"
)

// A Brief is a console without the result text. It shows failures and notes as they come,
// and the results as tables at the end, when each point has had all its rounds.
type Brief struct {
	*Console
	tables   *analysis.Collector // nil if the results are shown by other means
	verified []record.Count
	checks   []string
	failed   map[[2]string]int // points, by benchmark and device
}

// Brief returns c without the result text, and with or without tables in its place.
func (c *Console) Brief(tables bool) *Brief {
	b := &Brief{Console: c, failed: map[[2]string]int{}}
	if tables {
		b.tables = analysis.NewCollector("")
	}
	return b
}

// Write implements [record.Sink].
func (b *Brief) Write(r record.Record) error {
	if b.tables != nil {
		_ = b.tables.Write(r) // past a million points, the rest are left out
	}
	switch r := r.(type) {
	case record.Search, record.Try:
		if b.style.Verbose {
			return b.Console.Write(r)
		}
	case record.Verified:
		b.count(r.Name)
	case record.Checks:
		b.checks = append(b.checks, r.Lines()...)
	case record.Failure:
		b.failed[[2]string{r.Name.Benchmark, r.Name.Device}]++
		return b.Console.Write(r)
	case record.Sample, record.Header, record.Keys, record.Tune, record.Driver, record.PeakFP32, record.Clocks,
		record.SourceDigest, record.TimerMethod, record.Compiler, record.SameAs:
	case record.End:
		return b.end(r)
	default:
		return b.Console.Write(r)
	}
	b.best.Write(r)
	return nil
}

func (b *Brief) count(name record.Name) {
	at := slices.IndexFunc(b.verified, func(c record.Count) bool { return c.Device == name.Device && c.Benchmark == name.Benchmark })
	if at < 0 {
		at, b.verified = len(b.verified), append(b.verified, record.Count{Device: name.Device, Benchmark: name.Benchmark})
	}
	b.verified[at].Points++
}

func (b *Brief) end(end record.End) error {
	b.Close()
	var text strings.Builder
	for _, c := range b.verified {
		fmt.Fprintf(&text, "%s on %s: verified %s", record.ShortName(c.Benchmark), c.Device, quantity.Count(c.Points, "point"))
		if failed := b.failed[[2]string{c.Benchmark, c.Device}]; failed > 0 {
			fmt.Fprintf(&text, ", and %d failed", failed)
		}
		text.WriteString("\n")
	}
	if b.tables != nil {
		writeTables(&text, b.tables.Results())
	}
	for _, line := range b.checks {
		text.WriteString(record.Clean(line) + "\n")
	}
	if err := b.Print(text.String()); err != nil {
		return err
	}
	return b.Console.Write(end)
}

// A table of more rows than maxRows shows only the best few choices under each set of conditions.
const (
	maxRows     = 100
	bestChoices = 5
)

// writeTables writes one table for each benchmark and device.
func writeTables(text *strings.Builder, results []*analysis.Result) {
	marks, places := map[*analysis.Result]string{}, map[*analysis.Result]int{}
	for _, tuning := range analysis.Tunings(analysis.Families(results)) {
		for _, ranking := range tuning.Rankings {
			for place, p := range slices.Concat(ranking.Ranked, ranking.Disqualified) {
				places[p] = place
			}
			markVerdicts(marks, ranking)
		}
	}
	for _, points := range lists.GroupBy(results, func(p *analysis.Result) [2]string { return [2]string{p.Benchmark, p.Device} }) {
		shown := lists.Where(points, func(p *analysis.Result) bool { return len(points) <= maxRows || places[p] < bestChoices })
		title, columns := tableOf(shown)
		fmt.Fprintf(text, "\n%s\n", title)
		for row := range len(shown) + 1 {
			var line strings.Builder
			for _, cells := range columns {
				line.WriteString("  " + cells[row])
			}
			if row > 0 {
				line.WriteString("  " + marks[shown[row-1]])
			}
			text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
		}
		if len(shown) < len(points) {
			fmt.Fprintf(text, "  and %s, which -out, -json and a pipe get\n", quantity.Count(len(points)-len(shown), "slower point"))
		}
	}
	if len(results) > 0 {
		text.WriteString("\n")
	}
}

// markVerdicts gives each choice the word for the end of its row. A slower one has none, and nor
// has any after too few rounds to tell them apart.
func markVerdicts(marks map[*analysis.Result]string, r analysis.Ranking) {
	mark := func(word string, choices ...*analysis.Result) {
		for _, p := range choices {
			marks[p] = word
		}
	}
	mark("failed elsewhere", r.Disqualified...)
	switch {
	case !hasRivals(r):
		return
	case r.Confirmed():
		mark("best", r.Best)
	case r.Best.Score().HasInterval():
		mark("leads", r.Best)
	default:
		return
	}
	mark("tie", r.Ties...)
	mark("undecided", r.Undecided...)
}

// tableOf returns a title with all that the points share, and aligned columns under their headings.
func tableOf(points []*analysis.Result) (title string, columns [][]string) {
	add := func(heading string, cell func(*analysis.Result) string) {
		cells, width := []string{heading}, uniseg.StringWidth(heading)
		for _, p := range points {
			cells = append(cells, cell(p))
			width = max(width, uniseg.StringWidth(cells[len(cells)-1]))
		}
		if !slices.ContainsFunc(cells[1:], func(cell string) bool { return cell != "" }) {
			return
		}
		for i, cell := range cells {
			cells[i] = strings.Repeat(" ", width-uniseg.StringWidth(cell)) + cell
		}
		columns = append(columns, cells)
	}
	first := points[0]
	title = fmt.Sprintf("%s on %s (%s)", first.Benchmark, first.Axes.Get(record.DeviceKey), first.Config.Model())
	for _, axis := range first.Axes {
		if analysis.Varying(points, []string{axis.Key}) != nil {
			add(axis.Key, func(p *analysis.Result) string { return p.Axes.Get(axis.Key) })
		} else if axis.Key != record.DeviceKey {
			title += ", " + axis.Key + "=" + axis.Value
		}
	}
	for _, unit := range analysis.Units(points) {
		if counter.Is(unit) && unit != counter.Roofline { // there are dozens, and the diagnosis says which matter
			continue
		}
		add(strings.TrimPrefix(strings.TrimSuffix(counter.Name(quantity.Name(unit)), "-sec/op"), "share "), func(p *analysis.Result) string {
			if m := p.Metric(unit); m != nil {
				return quantity.Format(m.Median, unit)
			}
			return ""
		})
		if unit == analysis.UnitTime {
			add("±", spread)
		}
	}
	return title, columns
}

// spread is the half-width of the time's confidence interval, as benchstat gives it.
func spread(p *analysis.Result) string {
	m := p.Metric(analysis.UnitTime)
	if m == nil || !m.HasInterval() {
		return ""
	}
	return fmt.Sprintf("%.1f%%", 100*math.Max(m.High-m.Median, m.Median-m.Low)/m.Median)
}
