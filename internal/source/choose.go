package source

import (
	"embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/signature"
)

// A chosenFile is the file to build a kernel from, in one language.
type chosenFile struct {
	file string // empty if there is none
	sure bool   // the kernel's name was seen
}

// choices remembers them for large folders on disk, which take a second to search, and for
// embedded files, which cannot change.
var choices sync.Map

type choiceKey struct {
	embedded             embed.FS
	dir, kernel, folders string
	language             device.Language
}

const largeTree = 200 // files

func (q *query) choose(language device.Language) (chosenFile, error) {
	embedded, isEmbedded := q.fsys.(embed.FS)
	key := choiceKey{embedded, q.dir, q.kernel, fmt.Sprintf("%q", q.folders), language}
	if q.dir != "" { // where a search for each of a template's instances would take too long
		key.kernel = signature.BareName(q.kernel)
	}
	if known, ok := choices.Load(key); ok && q.files == nil {
		return known.(chosenFile), nil
	}
	names, err := q.candidates(language)
	if err != nil {
		return chosenFile{sure: true}, fmt.Errorf("reading the sources: %w", err)
	}
	c, err := q.chooseAmong(names, language)
	if (isEmbedded || q.dir != "" && len(names) > largeTree) && q.files == nil && err == nil && q.err == nil {
		choices.Store(key, c)
	}
	return c, err
}

// candidates are the files of a language, and the headers, which may be of any.
func (q *query) candidates(language device.Language) ([]string, error) {
	if q.files != nil {
		return filter(q.files, func(file string) bool {
			of := device.LanguageOf(file)
			return of == language || of == 0 && !language.Compiled()
		}), nil
	}
	extensions := language.Extensions()
	if !language.Compiled() {
		extensions = slices.Concat(extensions, headerExtensions)
	}
	names, err := q.list(q.root())
	return filter(names, func(name string) bool { return slices.Contains(extensions, path.Ext(name)) }), err
}

// chooseAmong takes the files that define the kernel, or else those that have its name, which a
// macro may declare, or else the only one that nothing includes.
func (q *query) chooseAmong(names []string, language device.Language) (chosenFile, error) {
	bare := signature.BareName(q.kernel)
	mains := filter(names, func(file string) bool { return path.Ext(file) == language.Extensions()[0] || language.Compiled() })
	if len(q.files) == 1 && len(mains) == 1 { // there is nothing to choose
		return chosenFile{mains[0], true}, nil
	}
	naming := filter(names, func(file string) bool {
		mangled := language.Compiled() && bare != "" && strings.Contains(q.text(file), fmt.Sprint(len(bare), bare))
		return mangled || signature.HasWord(q.text(file), bare)
	})
	found := naming
	if !language.Compiled() {
		found = filter(naming, func(file string) bool {
			return slices.ContainsFunc(q.declared(file, language), func(d signature.Declaration) bool { return d.Answers(q.kernel) })
		})
		if found == nil {
			found = filter(naming, func(file string) bool {
				return slices.Contains(mains, file) && signature.HasWord(code(q.text(file)), bare)
			})
		}
		found = q.outermost(found, mains, language)
	}
	sure := len(found) > 0
	if !sure {
		found = q.roots(names, mains, language)
	}
	if named := filter(found, func(file string) bool { return path.Base(file) == bare+path.Ext(file) }); len(named) == 1 {
		found = named
	}
	switch {
	case len(found) == 0:
		return chosenFile{}, nil
	case len(found) == 1:
		return chosenFile{found[0], sure}, nil
	case sure:
		return chosenFile{sure: true}, fmt.Errorf("kernel %q is in each of %s; name one with File", bare, device.ShortList(found, ", "))
	}
	var kernels []string
	for _, file := range names[:min(len(names), largeTree)] {
		for _, d := range q.declared(file, language) {
			kernels = append(kernels, d.Name)
		}
	}
	return chosenFile{}, device.NoKernel(bare, device.ShortList(found, ", "), kernels)
}

// roots returns the files that could be built, whatever they hold.
func (q *query) roots(names, mains []string, language device.Language) []string {
	if mains == nil { // a header of this language counts, and one that the user named
		mains = filter(names, func(file string) bool {
			return device.LanguageOf(file) == language || q.files != nil && len(q.declared(file, language)) > 0
		})
	}
	if language.Compiled() || len(mains) > largeTree {
		return mains
	}
	return q.notIncluded(mains)
}

// outermost returns the files to build for those that declare a kernel. A wrapper,
// which includes such a file and sets a macro that it uses, is built in its place,
// and so is the only file that includes a header, or that has no kernel of its own.
func (q *query) outermost(declaring, mains []string, language device.Language) (found []string) {
	for _, inner := range declaring {
		includers := filter(mains, func(outer string) bool { return q.includes(outer, inner) })
		wrappers := filter(includers, func(outer string) bool { return q.configures(outer, inner) })
		switch {
		case len(wrappers) > 0:
			found = append(found, q.notIncluded(wrappers)...)
		case len(includers) == 1 && (!slices.Contains(mains, inner) || len(q.declared(includers[0], language)) == 0):
			found = append(found, includers[0])
		case len(includers) > 0 || slices.Contains(mains, inner) || !slices.ContainsFunc(declaring, func(f string) bool { return slices.Contains(mains, f) }):
			found = append(found, inner)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// reach returns a file with all that it may include.
func (q *query) reach(file string) device.Source {
	src, known := q.reached[file]
	if !known {
		src = q.gather(file, q.folders).src
		q.reached[file] = src
	}
	return src
}

func (q *query) includes(outer, inner string) bool {
	_, ok := q.reach(outer).Headers[q.reach(inner).Path()]
	return ok && outer != inner
}

func (q *query) notIncluded(files []string) []string {
	roots := filter(files, func(inner string) bool {
		return !slices.ContainsFunc(files, func(outer string) bool { return q.includes(outer, inner) })
	})
	if roots == nil {
		return files
	}
	return roots
}

// configures reports whether a file, or a header that only it includes, defines a macro that another names.
func (q *query) configures(outer, inner string) bool {
	own := texts(q.reach(inner))
	for _, text := range filter(texts(q.reach(outer)), func(text string) bool { return !slices.Contains(own, text) }) {
		for d := range directives(text) {
			name, _ := cutWord(d.rest)
			if d.word == "define" && slices.ContainsFunc(own, func(text string) bool { return signature.HasWord(text, name) }) {
				return true
			}
		}
	}
	return false
}

func (q *query) declared(file string, language device.Language) []signature.Declaration {
	src := q.reach(file)
	src.Language = language
	return declarationsIn(src.Text, language, keywords(src))
}

func filter(files []string, keep func(string) bool) (kept []string) {
	for _, file := range files {
		if keep(file) {
			kept = append(kept, file)
		}
	}
	return kept
}
