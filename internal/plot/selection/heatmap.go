package selection

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/plot/chart"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

const maxHeatRows = 32

// heatMaps draws size against the choice key, once for each series of v.
func (p *planner) heatMaps(v view, key, unit string) {
	keys := analysis.Without(analysis.Without(v.Keys, v.x), v.folded...)
	subject := fmt.Sprintf("%s: %s by %s and %s", v.Title, quantity.Name(unit), v.x, key)
	for _, points := range ordered(v.Points, keys) {
		points = having(points, unit)
		rows := analysis.Along(points, v.x)
		if len(rows) < 2 || len(analysis.Split(points, key)) < 2 {
			continue
		}
		others := analysis.Varying(points, analysis.Without(v.folded, key))
		for rowPage, rows := range pages(rows, maxHeatRows) {
			if p.full() {
				return
			}
			whole := heatMap(rows, v.x, key, unit)
			if others != nil {
				whole.Notes = append(whole.Notes, "Each cell is its best "+strings.Join(others, " and ")+".")
			}
			start := 0
			for columnPage, columns := range pages(whole.Columns, chart.MaxColumns) {
				part := *whole
				part.Title, part.Columns, part.Cells = title(subject, points[0].Describe(keys))+rowPage+columnPage, columns, nil
				for _, cells := range whole.Cells {
					part.Cells = append(part.Cells, cells[start:start+len(columns)])
				}
				start += len(columns)
				p.add(v.Title, subject, useful, &part)
			}
		}
	}
}

func heatMap(rows [][]*analysis.Result, rowKey, columnKey, unit string) *chart.HeatMap {
	points := slices.Concat(rows...)
	figure := &chart.HeatMap{RowName: rowKey, ColumnName: columnKey}
	figure.Subtitle = models(points)
	format, legend := func(v float64) string { return quantity.Format(v, unit) }, "Medians"
	if analysis.IsRate(unit) {
		// One scale for all keeps the cells short, and comparable down a column.
		top := 0.0
		for _, p := range points {
			top = max(top, p.Metric(unit).Median)
		}
		scale := quantity.PrefixFor(top, unit)
		format, legend = scale.Number, "Medians, in "+strings.TrimSpace(scale.Suffix)
	}
	figure.Notes = []string{fmt.Sprintf("%s. The frame marks the best %s for each %s. %s", legend, columnKey, rowKey, provenance(points))}
	index := map[string]int{}
	for i, column := range analysis.ValuesOf(points, columnKey).Values {
		index[column] = i
		figure.Columns = append(figure.Columns, analysis.Abbreviate(columnKey, column))
	}
	var shown []*analysis.Result
	for _, row := range rows {
		best := analysis.Best(row)
		cells := make([]*chart.Cell, len(index))
		for _, rivals := range analysis.Split(row, columnKey) {
			point := analysis.Best(rivals)
			shown = append(shown, point)
			cells[index[point.Dim(columnKey)]] = &chart.Cell{
				Text: starred(format(point.Metric(unit).Median), point), Share: share(point, best), Best: point == best && best.Score() != nil,
			}
		}
		figure.Rows = append(figure.Rows, analysis.Abbreviate(rowKey, best.Dim(rowKey)))
		figure.Cells = append(figure.Cells, cells)
	}
	figure.Notes = append(figure.Notes, olderNotes(shown, starredValues)...)
	return figure
}

// share returns how near p comes to best, from 0 to 1.
func share(p, best *analysis.Result) float64 {
	a, b := p.Score(), best.Score()
	switch {
	case a == nil || b == nil || a.Unit != b.Unit || !b.Beats(a):
		return 1
	case a.Median <= 0 || b.Median <= 0:
		return 0
	}
	return min(a.Median/b.Median, b.Median/a.Median)
}
