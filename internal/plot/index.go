package plot

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/plot/selection"
	"github.com/kernmeter/kernmeter/internal/quantity"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/sourcetext"
)

//go:embed page
var pageFiles embed.FS

func pageText(names ...string) string {
	return strings.Join(lists.Map(names, func(name string) string {
		text, _ := pageFiles.ReadFile("page/" + name) // the browser's tests need each of them
		return string(text)
	}), "\n")
}

var indexTemplate = template.Must(template.New(indexFile).Funcs(template.FuncMap{
	"count":   quantity.Count,
	"percent": func(cell string) string { return strings.TrimSuffix(cell, quantity.Percent) },
}).Parse(pageText(indexFile)))

// A page is what index.html shows. All but the explorer reads without its script.
type page struct {
	Subject       string
	Comparison    *digest
	Troubled      []runView // runs in use that had failures or unusable lines
	Devices       []deviceSummary
	Published     []deviceSummary // beside the user's own
	Previews      []string        // the addresses of views
	Tunings, More []tuningView
	Unlisted      int // further tunings
	Searches      []searchView
	Limits        []table
	SourceTables  []table
	HasSource     bool
	Verdicts      []string
	Benchmarks    *table
	Main          []figureView
	Sections      [][]figureView
	Partial       bool
	Runs          []runView

	TieMargin, Testable int
	Style               template.CSS
	Data, Script        template.JS
}

type figureView struct {
	Title, Section, Image string
	Width, Height         int
	Files                 []record.Field // each format and its file
}

type runView struct {
	*analysis.Run
	ID       string
	Summary  string
	Machines []string
	Problems []string
	Notes    []noteView
	Kernels  *table
}

// index writes the page; heights are those of r.Charts.
func (r *report) index(w io.Writer, heights []int) error {
	p := page{TieMargin: 100 * analysis.TieMargin, Testable: analysis.TestableSamples, Partial: r.Partial}
	p.Subject = strings.Join(lists.Distinct(r.Runs, func(run *analysis.Run) string { return run.Input.Label }), ", ")
	devices := byDevice(r.Judged)
	// Where the user has runs, the published ones are not among those judged.
	published := lists.Where(byDevice(r.Families), func(points []*analysis.Result) bool {
		return points[0].Run.Published && r.Comparison == nil && !slices.ContainsFunc(devices, func(own []*analysis.Result) bool { return deviceOf(own[0]) == deviceOf(points[0]) })
	})
	d := newPageData(r.Families, r.Inputs, lists.Map(slices.Concat(devices, published), func(points []*analysis.Result) string { return points[0].Device }))
	if r.Comparison != nil {
		p.Comparison = newDigest(r.Comparison, r.Verdict, func(p *analysis.Result) string { return d.link(p) })
	}
	p.Verdicts = lists.Map(r.Races, analysis.Race.Verdict)
	p.addFindings(d, devices, r.Tunings)
	p.addPublished(d, published, r.Families)
	p.addSearches(d, r.Searches)
	p.addLimits(d, r.Judged)
	d.addSource(sourcetext.NewFinder("."))
	p.addSourceTables(d.Source, r)
	p.addBenchmarks(d)
	p.addPreviews(d, r.Judged, published)
	var rest []figureView
	for i, c := range r.Charts {
		if figure := r.newFigureView(c, heights[i]); c.Main {
			p.Main = append(p.Main, figure)
		} else {
			rest = append(rest, figure)
		}
	}
	p.Sections = lists.GroupBy(rest, func(f figureView) string { return f.Section })

	inUse := map[*analysis.Run]bool{}
	for _, runs := range lists.GroupBy(r.Runs, func(run *analysis.Run) *analysis.Input { return run.Input }) {
		inUse[runs[0]] = true
		for _, point := range runs[0].Input.Current() {
			inUse[point.Run] = true
		}
	}
	for i, run := range r.Runs {
		view := newRunView(run, i)
		if p.Runs = append(p.Runs, view); inUse[run] && run.Published == r.Runs[0].Published && len(view.Problems)+len(run.Warnings) > 0 {
			p.Troubled = append(p.Troubled, view)
		}
	}
	data, err := json.Marshal(d) // which escapes <, > and &, so that no name can end the script
	if err != nil {
		return err
	}
	p.Style, p.Data = template.CSS(pageText("page.css")), template.JS(data)
	p.Script = template.JS("'use strict';\n{\n" + pageText("base.js", "verdict.js", "merge.js", "view.js", "chart.js", "table.js", "explore.js", "source.js", "app.js") + "}")
	// The template would drop the signature, as it does every comment.
	if _, err := io.WriteString(w, signatures[indexFile]+"\n"); err != nil {
		return err
	}
	return indexTemplate.Execute(w, p)
}

func (r *report) newFigureView(c *selection.Chart, height int) figureView {
	f := figureView{Title: c.Caption().Title, Section: c.Section, Width: chart.Width, Height: height}
	for _, format := range r.Formats {
		f.Files = append(f.Files, record.Field{Key: string(format), Value: chartFile(c, format)})
	}
	f.Image = cmp.Or(analysis.Fields(f.Files).Get(string(chart.SVG)), analysis.Fields(f.Files).Get(string(chart.PNG)))
	return f
}

func newRunView(run *analysis.Run, i int) runView {
	view := runView{Run: run, ID: fmt.Sprint("run-", i+1), Notes: sumUp(run.Notes)}
	summary := []string{run.Meta.Get("commit"), quantity.Count(len(run.Points), "point")}
	if run.Published {
		summary = append(summary, "published")
	}
	if run.MissingShards != "" {
		summary = append(summary, "lacks "+run.MissingShards)
	}
	if !run.Date.IsZero() {
		summary = slices.Insert(summary, 0, run.Date.UTC().Format("2006-01-02 15:04 UTC"))
	}
	view.Summary = strings.Join(lists.Distinct(summary, func(s string) string { return s }), " · ")
	for _, same := range lists.GroupBy(run.Points, func(p *analysis.Result) [2]string {
		return [2]string{p.Axes.Get(analysis.KeyDevice), p.Config.ID}
	}) {
		if machine := strings.Trim(same[0].Axes.Get(analysis.KeyDevice)+" – "+same[0].Config.String(), " –"); machine != "" {
			view.Machines = append(view.Machines, machine)
		}
	}
	for _, dev := range run.FailedDevices {
		view.Problems = append(view.Problems, dev.Device+" was given up: "+dev.Cause)
	}
	for _, failure := range run.Failures {
		view.Problems = append(view.Problems, strings.TrimSuffix(failure.Name+": "+failure.Cause, ": "))
	}
	for _, row := range run.Kernels {
		cells := strings.Split(string(row), "|")
		if view.Kernels == nil {
			view.Kernels = &table{}
		} else {
			view.Kernels.Rows = append(view.Kernels.Rows, cells)
			cells = make([]string, len(cells))
		}
		for _, name := range cells[min(len(cells), len(view.Kernels.Columns)):] {
			view.Kernels.Columns = append(view.Kernels.Columns, column{Name: name})
		}
	}
	return view
}
