package plot

import (
	"fmt"
	"io"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/analysis/compare"
	"github.com/kernmeter/kernmeter/internal/quantity"
)

const (
	// tableBudget is the bytes that all tables share. GitHub refuses a comment of more than 65,536.
	tableBudget = 48_000
	// leastRoom is kept for each table, so that a long one crowds out no other.
	leastRoom = 3_000
)

// writeMarkdown writes a comparison for a pull request. The verdict may be nil.
func writeMarkdown(w io.Writer, c *compare.Comparison, v *compare.Verdict) error {
	d := newDigest(c, v, func(*analysis.Result) string { return "" })
	var out strings.Builder
	fmt.Fprintf(&out, "## %s\n\n%s against %s: %s\n", d.Headline, code(d.New), code(d.Base), d.Summary)
	if d.Reasons != nil {
		fenced(&out, "text", d.Reasons)
	}
	for i, t := range d.Tables {
		room := max(leastRoom, tableBudget-out.Len()-leastRoom*(len(d.Tables)-1-i))
		t.markdown(&out, out.Len()+room)
	}
	if d.Commands != nil {
		out.WriteString("\nTo measure the undecided points again, run these at both revisions, and compare the two outputs:\n")
		fenced(&out, "sh", d.Commands)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// markdown writes as many rows as fit before out reaches limit.
func (t table) markdown(out *strings.Builder, limit int) {
	title := fmt.Sprintf("%s (%d)", t.Title, t.Total())
	if t.Folded {
		fmt.Fprintf(out, "\n<details><summary>%s</summary>\n\n", title)
		defer out.WriteString("\n</details>\n")
	} else {
		fmt.Fprintf(out, "\n### %s\n\n", title)
	}
	for _, c := range t.Columns {
		out.WriteString("| " + c.Name + " ")
	}
	out.WriteString("|\n|")
	for _, c := range t.Columns {
		out.WriteString(map[bool]string{false: "---|", true: "--:|"}[c.Numeric])
	}
	out.WriteString("\n")
	written := 0
	for ; written < len(t.Rows) && out.Len() < limit; written++ {
		for i, cell := range t.Rows[written] {
			if t.Columns[i].Verbatim {
				cell = code(cell)
			} else {
				cell = punctuation.Replace(cell) // a median carries the user's unit
			}
			out.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		out.WriteString("|\n")
	}
	if rest := len(t.Rows) - written + t.Omitted; rest > 0 {
		fmt.Fprintf(out, "\nAnd %s, in %s.\n", quantity.Count(rest, "more row"), comparisonFile)
	}
}

var punctuation = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "~", `\~`, "$", `\$`, "<", "&lt;", "&", "&amp;", "@", "@&#8203;")

// code puts text in a code span, where it can be neither markup nor a mention.
func code(text string) string {
	if text == "" {
		return "none"
	}
	if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	ticks := fence(text, 1)
	return ticks + text + ticks
}

func fenced(out *strings.Builder, language string, lines []string) {
	text := strings.Join(lines, "\n")
	ticks := fence(text, 3)
	fmt.Fprintf(out, "\n%s%s\n%s\n%s\n", ticks, language, text, ticks)
}

// fence returns a run of backticks, at least so long, that text does not contain.
func fence(text string, least int) string {
	ticks := strings.Repeat("`", least)
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	return ticks
}
