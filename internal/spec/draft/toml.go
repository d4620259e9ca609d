package draft

import (
	"fmt"
	"strings"

	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
)

// add writes a line, with a comment after it unless that is empty.
func (d *drafter) add(comment, format string, args ...any) {
	d.lines = append(d.lines, [2]string{fmt.Sprintf(format, args...), comment})
}

// text aligns the comments of the lines that are short enough.
func (d *drafter) text() string {
	const column = 34
	var text strings.Builder
	for _, line := range d.lines {
		if line[1] == "" {
			text.WriteString(line[0] + "\n")
		} else {
			fmt.Fprintf(&text, "%-*s  # %s\n", column, line[0], tomlfile.OneLine(line[1]))
		}
	}
	return text.String()
}
