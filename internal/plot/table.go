package plot

import (
	"slices"

	"github.com/kernmeter/kernmeter/internal/lists"
)

const maxTableRows = 2000

// A table's cells are plain text; whoever writes them out escapes them.
type table struct {
	Title   string
	Kind    string // "worse" or "better", if all its rows are
	Columns []column
	Rows    [][]string
	// Links has, for each row or for none, where its first cell of the user's own text leads.
	Links []string
	// Omitted counts the rows that only the explorer and the CSV files have.
	Omitted int
	// Folded tables are a click away.
	Folded bool
}

type column struct {
	Name    string
	Numeric bool
	// Verbatim marks a column of the user's own text, and Share one of percentages to draw.
	Verbatim, Share bool
}

func newTable[T any](title string, columns []column, items []T, row func(T) []string) table {
	kept := min(len(items), maxTableRows)
	return table{Title: title, Columns: columns, Rows: lists.Map(items[:kept], row), Omitted: len(items) - kept}
}

// Total counts the rows, with those that are omitted.
func (t table) Total() int { return len(t.Rows) + t.Omitted }

// Link returns where a cell leads, or "".
func (t table) Link(row, cell int) string {
	if t.Links == nil || cell != slices.IndexFunc(t.Columns, func(c column) bool { return c.Verbatim }) {
		return ""
	}
	return t.Links[row]
}

// Class returns the classes of the column's cells in the page.
func (c column) Class() string {
	switch {
	case c.Name == "change":
		return "number change"
	case c.Numeric:
		return "number"
	case c.Verbatim:
		return "name"
	}
	return ""
}

func (t table) withoutEmptyColumns() table {
	for i := range slices.Backward(t.Columns) {
		if !slices.ContainsFunc(t.Rows, func(row []string) bool { return row[i] != "" }) {
			t.Columns = slices.Delete(t.Columns, i, i+1)
			for j, row := range t.Rows {
				t.Rows[j] = slices.Delete(row, i, i+1)
			}
		}
	}
	return t
}
