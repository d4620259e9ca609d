package sourcetext

import (
	"path"
	"regexp"
	"strings"
)

// maxStatementLines are searched for a statement's start. The asm of a wgmma has dozens.
const maxStatementLines = 100

const literals = `"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`

var (
	notCCode      = regexp.MustCompile(literals + `|//.*|/\*.*?\*/`)
	notPythonCode = regexp.MustCompile(literals + `|#.*`)
)

// StatementStart returns the line that opens the outermost parenthesis around a line of the named file, or
// else that line. Compilers give an asm statement its last line, which has only operands. Lines count from 1.
func StatementStart(name string, text []string, line int) int {
	if line > len(text) {
		return line
	}
	notCode := notCCode
	if path.Ext(name) == ".py" {
		notCode = notPythonCode
	}
	start, open, mostOpen := line, 0, 0
	for i := line - 1; i >= max(1, line-maxStatementLines); i-- {
		code := strings.TrimRight(notCode.ReplaceAllString(text[i-1], ""), " \t\\")
		if strings.TrimRight(code, ";{}") != code {
			break // the statement before, or the start of a block
		}
		open += strings.Count(code, "(") - strings.Count(code, ")")
		if open > mostOpen {
			start, mostOpen = i, open
		}
	}
	return start
}
