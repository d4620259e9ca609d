package report

import (
	"cmp"
	_ "embed" // for the page's template
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/chart"
	"github.com/kernmeter/kernmeter/internal/dataset"
	"github.com/kernmeter/kernmeter/internal/findings"
	"github.com/kernmeter/kernmeter/internal/gallery"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

//go:embed index.html
var indexSource string

var indexTemplate = template.Must(template.New(IndexFile).Funcs(template.FuncMap{"count": quantity.Count}).Parse(indexSource))

// leadingTunings are in sight when the page opens.
const leadingTunings = 6

// A page is what index.html shows.
type page struct {
	Subject             string
	Comparison          *digest
	Troubled            []runView // runs in use that had failures or unusable lines
	Verdicts            []string
	Tunings, More       []tuningView
	Main                []figureView
	Sections            [][]figureView
	Runs                []runView
	TieMargin, Testable int
}

type figureView struct {
	Title, Section, Image string
	Width, Height         int
	Files                 []dataset.Field // each format and its file
}

type runView struct {
	*dataset.Run
	ID       string
	Summary  string
	Machines []string
	Problems []string
	Notes    []noteView
	Kernels  *table
}

// index writes the page; heights are those of r.Charts.
func (r *Report) index(w io.Writer, heights []int) error {
	p := page{TieMargin: 100 * findings.TieMargin, Testable: findings.TestableSamples}
	p.Subject = strings.Join(dataset.Distinct(r.Runs, func(run *dataset.Run) string { return run.Source.Label }), ", ")
	if r.Comparison != nil {
		p.Comparison = newDigest(r.Comparison, r.Verdict)
	}
	for _, race := range r.Races {
		p.Verdicts = append(p.Verdicts, race.Verdict())
	}
	for i, t := range r.Tunings {
		p.Tunings = append(p.Tunings, newTuningView(t, i == 0))
	}
	if len(p.Tunings) > leadingTunings {
		p.Tunings, p.More = p.Tunings[:leadingTunings], p.Tunings[leadingTunings:]
	}
	var rest []figureView
	for i, c := range r.Charts {
		if figure := r.newFigureView(c, heights[i]); c.Main {
			p.Main = append(p.Main, figure)
		} else {
			rest = append(rest, figure)
		}
	}
	p.Sections = dataset.GroupBy(rest, func(f figureView) string { return f.Section })

	inUse := map[*dataset.Run]bool{}
	for _, runs := range dataset.GroupBy(r.Runs, func(run *dataset.Run) *dataset.Source { return run.Source }) {
		inUse[runs[0]] = true
		for _, point := range runs[0].Source.Current() {
			inUse[point.Run] = true
		}
	}
	for i, run := range r.Runs {
		view := newRunView(run, i)
		if p.Runs = append(p.Runs, view); inUse[run] && len(view.Problems)+len(run.Warnings) > 0 {
			p.Troubled = append(p.Troubled, view)
		}
	}
	// The template would drop the signature, as it does every comment.
	if _, err := io.WriteString(w, signatures[IndexFile]+"\n"); err != nil {
		return err
	}
	return indexTemplate.Execute(w, p)
}

func (r *Report) newFigureView(c *gallery.Chart, height int) figureView {
	f := figureView{Title: c.Caption().Title, Section: c.Section, Width: chart.Width, Height: height}
	for _, format := range r.Formats {
		f.Files = append(f.Files, dataset.Field{Key: string(format), Value: chartFile(c, format)})
	}
	f.Image = cmp.Or(dataset.Fields(f.Files).Get(string(chart.SVG)), dataset.Fields(f.Files).Get(string(chart.PNG)))
	return f
}

func newRunView(run *dataset.Run, i int) runView {
	view := runView{Run: run, ID: fmt.Sprint("run-", i+1), Notes: sumUp(run.Notes)}
	summary := []string{run.Meta.Get("commit"), quantity.Count(len(run.Points), "point")}
	if run.MissingShards != "" {
		summary = append(summary, "lacks "+run.MissingShards)
	}
	if !run.Date.IsZero() {
		summary = slices.Insert(summary, 0, run.Date.UTC().Format("2006-01-02 15:04 UTC"))
	}
	view.Summary = strings.Join(dataset.Distinct(summary, func(s string) string { return s }), " · ")
	for _, same := range dataset.GroupBy(run.Points, func(p *dataset.Point) [2]string {
		return [2]string{p.Axes.Get(dataset.KeyDevice), p.Config.ID}
	}) {
		if machine := strings.Trim(same[0].Axes.Get(dataset.KeyDevice)+" – "+same[0].Config.String(), " –"); machine != "" {
			view.Machines = append(view.Machines, machine)
		}
	}
	for _, dev := range run.FailedDevices {
		view.Problems = append(view.Problems, dev.Key+" was given up: "+dev.Value)
	}
	for _, failure := range run.Failures {
		view.Problems = append(view.Problems, strings.TrimSuffix(failure.Name+": "+failure.Cause, ": "))
	}
	if run.Kernels != nil {
		view.Kernels = &table{}
		width := len(slices.MaxFunc(run.Kernels, func(a, b []string) int { return len(a) - len(b) }))
		for _, row := range run.Kernels {
			view.Kernels.Rows = append(view.Kernels.Rows, slices.Concat(row, make([]string, width-len(row))))
		}
		for _, name := range view.Kernels.Rows[0] {
			view.Kernels.Columns = append(view.Kernels.Columns, column{Name: name})
		}
		view.Kernels.Rows = view.Kernels.Rows[1:]
	}
	return view
}
