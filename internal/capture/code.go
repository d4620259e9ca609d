package capture

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
)

// A code is a kernel in a file of the draft's. Its paths are as the spec has them.
type code struct {
	file, kernel string
	options      []string // one each, but for those that name folders
	include      []string
	named        bool // its compiler tells the parameters' names and types
}

func (c *code) isCompiled() bool { return device.LanguageOf(c.file).Compiled() }

// copySource copies a source into a folder of the draft's, with every header that it could read.
// The headers keep their places relative to each other, so that each #include leads where it did.
// If the source's own place matters to them, inPlace must be set; otherwise it goes to the top.
func (d *draft) copySource(src device.Source, folder string, inPlace bool) (*code, error) {
	files := maps.Clone(src.Headers)
	if files == nil {
		files = map[string]string{}
	}
	tree := d.file(path.Join(folder, "include"))
	if inPlace {
		files[src.Path()], tree = src.Text, d.file(folder)
	}
	var include []string
	if len(src.Headers) > 0 {
		include = lists.Where(src.Include, func(folder string) bool { return inPlace || folder != src.Dir })
	}
	root := commonFolder(slices.Concat(slices.Collect(maps.Keys(files)), slices.Collect(maps.Keys(src.Links)), slices.Collect(maps.Values(src.Links))), slices.Concat(include, climbedTo(src)))
	copyOf := func(original string) string { return path.Join(tree, strings.TrimPrefix(original, root)) }
	write := func(file, text string) error { // an absolute #include would still lead to the original
		return d.write(file, []byte(includeLine.ReplaceAllStringFunc(text, func(line string) string {
			match := includeLine.FindStringSubmatch(line)
			header, _ := filepath.EvalSymlinks(match[2]) // one that is not there is not among the headers
			relative, err := filepath.Rel(path.Dir(file), copyOf(header))
			if _, known := src.Headers[header]; !known || !path.IsAbs(match[2]) || err != nil {
				return line
			}
			return match[1] + `"` + relative + `"`
		})))
	}

	c := &code{file: copyOf(src.Path()), kernel: src.Kernel, named: true}
	if !inPlace {
		c.file = d.file(path.Join(folder, path.Base(src.File)))
		if err := write(c.file, src.Text); err != nil {
			return nil, err
		}
	}
	for original, text := range files {
		if err := write(copyOf(original), text); err != nil {
			return nil, err
		}
	}
	for link, target := range src.Links {
		if err := d.link(copyOf(link), copyOf(target)); err != nil {
			return nil, err
		}
	}
	for _, original := range include {
		c.include = append(c.include, copyOf(original))
		if err := os.MkdirAll(d.path(copyOf(original)), 0o700); err != nil {
			return nil, err
		}
	}
	for _, option := range src.Options {
		if header, ok := strings.CutPrefix(option, "-include="); ok && src.Headers[header] != "" {
			option, c.include = "-include="+path.Base(header), append(c.include, path.Dir(copyOf(header)))
		}
		c.options = append(c.options, option)
	}
	return c, nil
}

var includeLine = regexp.MustCompile(`(?m)^([ \t]*#[ \t]*include[ \t]*)["<]([^">\n]+)[">]`)

// climbedTo returns the folders that an #include passes through on its way up to a header and down again.
func climbedTo(src device.Source) (folders []string) {
	texts := map[string]string{src.Path(): src.Text}
	maps.Copy(texts, src.Headers)
	for file, text := range texts {
		for _, match := range includeLine.FindAllStringSubmatch(text, -1) {
			name := path.Clean(match[2])
			up := strings.Repeat("../", strings.Count(name, "../"))
			for _, from := range append([]string{path.Dir(file)}, src.Include...) {
				if _, found := src.Headers[path.Join(from, name)]; found && up != "" {
					folders = append(folders, path.Join(from, up))
				}
			}
		}
	}
	return folders
}

func (d *draft) link(file, target string) error {
	relative, err := filepath.Rel(path.Dir(file), target)
	if err == nil {
		err = os.MkdirAll(d.path(path.Dir(file)), 0o700)
	}
	if err != nil {
		return err
	}
	return os.Symlink(relative, d.path(file))
}

// commonFolder returns the deepest folder that holds all of some files and folders, whose paths are absolute.
func commonFolder(files, folders []string) string {
	folders = slices.Clone(folders)
	for _, file := range files {
		folders = append(folders, path.Dir(file))
	}
	common := append(folders, "/")[0]
	for _, folder := range folders {
		for common != "/" && !strings.HasPrefix(folder+"/", common+"/") {
			common = path.Dir(common)
		}
	}
	return common
}
