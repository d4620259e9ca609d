package opencl

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/kernelfile"
)

// A unit is a source in the form that clBuildProgram takes.
type unit struct {
	file    string // as the user knows the source
	text    string
	options string
	defines int    // lines that stand before the source's #line
	folder  string // that stands for the source's own on disk, if it has headers
	remove  func() // that folder, after the build
}

// argInfoOption has the runtime tell the types of a kernel's parameters.
const argInfoOption = "-cl-kernel-arg-info"

// mainName is the source's file among its headers.
const mainName = "kernmeter-main.cl"

var (
	defineOption  = regexp.MustCompile(`^-D\s*([^=\s]+)(=.*)?$`)
	includeOption = regexp.MustCompile(`^-I\s*([^"\s][^"]*\s[^"]*)$`) // a folder with a space
	cString       = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

func newUnit(source device.Source) (unit, error) {
	u := unit{file: cmp.Or(source.File, "source"), remove: func() {}}
	var text strings.Builder
	options := []string{argInfoOption}
	for _, option := range source.Options {
		if strings.ContainsAny(option, "\r\n\x00") {
			return u, fmt.Errorf("the option %q is not one line of text", option)
		}
		// Options reach the compiler as one string, and runtimes disagree on
		// quoting. In the text, a definition may hold anything.
		if m := defineOption.FindStringSubmatch(option); m != nil {
			fmt.Fprintf(&text, "#define %s %s\n", m[1], cmp.Or(m[2], "=1")[1:])
			u.defines++
			continue
		}
		options = append(options, includeOption.ReplaceAllString(option, `-I "$1"`))
	}

	body := strings.TrimPrefix(source.Text, "\ufeff")
	body = fmt.Sprintf("#line 1 \"%s\"\n%s\n", cString.Replace(u.file), body)
	if len(source.Headers) > 0 && strings.Contains(body, "include") {
		files := maps.Clone(source.Headers)
		files[mainName] = body
		var err error
		if u.folder, u.remove, err = kernelfile.Store(files); err != nil {
			return u, err
		}
		// Included by its path, the source finds its headers with no -I, which not
		// every runtime can quote. That option adds the form #include <name>.
		body = "#include \"" + filepath.Join(u.folder, mainName) + "\"\n"
		if !strings.ContainsAny(u.folder, " \t\"'") {
			options = append(options, "-I", u.folder)
		}
	}
	u.text, u.options = text.String()+body, strings.Join(options, " ")
	return u, nil
}

// rawPlace matches a place in the source, as a compiler that ignores #line gives
// it: in the stored file, or in the program's text as Oclgrind and NVIDIA name it.
var rawPlace = regexp.MustCompile(`(?m)^(In file included from )?((?:.*/)?` + regexp.QuoteMeta(mainName) + `|(?:\./)?input\.cl|<kernel>):(\d+):`)

// tidyLog has a compiler's log name files and lines as the user knows them.
func (u *unit) tidyLog(log string) string {
	log = rawPlace.ReplaceAllStringFunc(log, func(place string) string {
		m := rawPlace.FindStringSubmatch(place)
		line, _ := strconv.Atoi(m[3])
		switch {
		case m[2] == u.file: // a namesake, so #line may have been obeyed
			return place
		case strings.HasSuffix(m[2], mainName):
			line--
		case u.folder == "" && line > u.defines:
			line -= u.defines + 1
		default:
			return m[1] + "<options>:" + m[3] + ":"
		}
		return fmt.Sprintf("%s%s:%d:", m[1], u.file, line)
	})
	if u.folder == "" {
		return log
	}
	dir, _ := path.Split(u.file)
	return strings.ReplaceAll(log, u.folder+"/", dir)
}
