// Package source deals with a kernel's files and options. It finds the file that holds a kernel,
// lists the headers that a build of it could read, and hands them to a compiler.
package source

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/signature"
)

// A query is what [Find] looks for in a tree.
type query struct {
	*tree
	kernel  string
	files   []string // that the user named
	folders []string // of -I options
	options []string // all others
	reached map[string]device.Source
}

// Find returns the source that a device builds a kernel from. Files, if given, are the
// only ones to consider. With none for the device, the error is a [device.SkipError].
func Find(sources fs.FS, kernel string, options []string, dev device.Info, files ...string) (device.Source, error) {
	q := query{tree: newTree(sources), kernel: kernel, reached: map[string]device.Source{}}
	for _, file := range files {
		file = path.Clean(filepath.ToSlash(file))
		if !fs.ValidPath(file) || q.read(path.Join(q.dir, file)) == nil && q.err == nil {
			return device.Source{}, fmt.Errorf("there is no file %s among the sources", file)
		}
		q.files = append(q.files, file)
	}
	if err := q.setOptions(options); err != nil {
		return device.Source{}, err
	}
	file, language, err := q.chooseFor(dev)
	if err != nil && q.err == nil {
		return device.Source{}, err
	}
	src, err := q.source(file, language)
	if q.err != nil {
		return device.Source{}, fmt.Errorf("reading the sources: %w", q.err)
	}
	return src, err
}

// setOptions looks for the folder of a -I among the sources, and then from the working directory.
func (q *query) setOptions(given []string) error {
	options, err := SplitOptions(given)
	for _, option := range options {
		folder, includes := strings.CutPrefix(option, "-I")
		switch {
		case !includes:
			q.options = append(q.options, option)
		case path.IsAbs(folder):
			q.addFolder(realPath(folder))
		case q.dir == "": // the disk may hold what was not embedded
			q.addFolder(path.Clean(folder))
			q.addFolder(realPath(folder))
		default:
			q.addFolder(cmp.Or(realPath(q.dir+"/"+folder), realPath(folder)))
		}
	}
	return err
}

func (q *query) addFolder(folder string) {
	if info, err := q.lstat(folder); err == nil && info.IsDir() && !slices.Contains(q.folders, folder) {
		q.folders = append(q.folders, folder)
	}
}

// nearby finds the folders that a -I would have to name for some includes.
func (q *query) nearby(missing []include) map[string]string {
	if len(missing) == 0 {
		return nil
	}
	wanted, folders := map[string][]string{}, map[string]string{}
	for _, inc := range missing {
		wanted[path.Base(inc.name)] = append(wanted[path.Base(inc.name)], inc.name)
	}
	files, _ := q.list(q.root()) // it is only for advice
	for _, file := range files {
		for _, name := range wanted[path.Base(file)] {
			if folder, ok := strings.CutSuffix("./"+file, "/"+name); ok && folders[name] == "" {
				folders[name] = path.Clean(folder)
			}
		}
	}
	return folders
}

// Advise adds to a compile error the option that would find the header that it misses.
func Advise(src device.Source, err error) error {
	headline, rest, _ := strings.Cut(err.Error(), "\n")
	_, complaint, _ := strings.Cut(headline, "error")
	for _, word := range strings.FieldsFunc(complaint, func(r rune) bool { return strings.ContainsRune(` :"'`, r) }) {
		if folder := src.Nearby[word]; folder != "" {
			return fmt.Errorf("%s; the option -I%s would find it\n%s", headline, folder, rest)
		}
	}
	return err
}

// chooseFor takes the first of a device's languages that surely has the kernel, or
// else the first that may.
func (q *query) chooseFor(dev device.Info) (file string, language device.Language, err error) {
	languages := dev.Traits.Languages
	err = device.Skipf("there is no %s file among the sources", languages[0].Extensions()[0])
	if len(languages) > 1 && !dev.Compiles && len(q.options) == 0 {
		languages = append(slices.Clone(languages[1:]), languages[0])
	}
	first := true
	for _, l := range languages {
		c, chooseErr := q.choose(l)
		if c.sure {
			return c.file, l, chooseErr
		}
		if first && (c.file != "" || chooseErr != nil) {
			file, language, err, first = c.file, l, chooseErr, false
		}
	}
	return file, language, err
}

// readsFiles matches the options with which a compiler reads files that are not gathered.
var readsFiles = regexp.MustCompile(`^(@|-i(macros|quote|dirafter)|-optf|--options-file)`)

func (q *query) source(file string, language device.Language) (device.Source, error) {
	if language.Compiled() {
		if len(q.options) > 0 {
			return device.Source{}, fmt.Errorf("%s is compiled already, so %s (from Define or Options) would change nothing; give Launch its source", file, q.options[0])
		}
		return device.Source{Language: language, File: file, Text: q.text(file), Kernel: q.kernel}, nil
	}
	g := q.gather(file, q.folders)
	if q.dir == "" && slices.ContainsFunc(g.missing, func(inc include) bool { return inc.quoted && realPath(path.Join(path.Dir(file), inc.name)) != "" }) {
		q.addFolder(realPath(path.Dir(file))) // a header was not embedded, and lies where the sources came from
		g = q.gather(file, q.folders)
	}
	g.src.Language, g.src.Kernel = language, q.kernel
	if !language.QualifiesNames() {
		g.src.Kernel = signature.BareName(q.kernel)
	}
	for _, option := range q.options {
		if header, ok := strings.CutPrefix(option, preInclude); ok {
			option = preInclude + cmp.Or(g.find(g.own(), include{name: header, quoted: true}), header)
		}
		g.src.Options = append(g.src.Options, option)
	}
	g.addComputed(q.options)
	src := g.src
	src.Uncertain = g.computed != nil || slices.ContainsFunc(q.options, readsFiles.MatchString)
	// The file's own folder is searched only if need be: a file in it could hide one of the system's.
	src.Include = q.folders
	if g.needsOwn || g.computed != nil {
		src.Include = g.folders
	}
	src.Nearby = q.nearby(g.missing)
	_, err := macrosOf(q.options)
	return src, err
}
