// Package kernelfile deals with kernels' source files: it finds the one that holds a
// kernel, with its headers, and reads what it declares.
package kernelfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kernmeter/kernmeter/internal/device"
)

// Sources are read at each point, so a whole project's folder is refused.
const (
	maxSourceEntries = 10_000
	maxSourceBytes   = 32 << 20
)

var headerExtensions = []string{".h", ".hh", ".hpp", ".cuh", ".clh", ".inc", ".inl"}

// readSources returns the text of the files with these extensions, by path.
func readSources(sources fs.FS, extensions []string) (map[string]string, error) {
	texts := map[string]string{}
	if sources == nil {
		return texts, nil
	}
	var entries, bytes int
	err := fs.WalkDir(sources, ".", func(name string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxSourceEntries {
			return fmt.Errorf("there are more than %d files; give Launch a smaller folder", maxSourceEntries)
		}
		if err != nil || entry.IsDir() || !slices.Contains(extensions, path.Ext(name)) {
			return err
		}
		content, err := fs.ReadFile(sources, name)
		if err != nil {
			return err
		}
		if bytes += len(content); bytes > maxSourceBytes {
			return fmt.Errorf("there are more than %d MiB; give Launch a smaller folder", maxSourceBytes>>20)
		}
		texts[name], _, err = transform.String(unicode.BOMOverride(transform.Nop), string(content))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the sources: %w", err)
	}
	return texts, nil
}

// bareName is a kernel's name without template arguments or namespaces.
func bareName(kernel string) string {
	name, _, _ := strings.Cut(kernel, "<")
	return strings.TrimSpace(name[strings.LastIndex(name, ":")+1:])
}

// Find returns the source that a device builds a kernel from. With none, the error is
// a [device.SkipError].
func Find(sources fs.FS, kernel string, options []string, dev device.Info) (device.Source, error) {
	languages := dev.Traits().Languages
	source, err := findFile(sources, kernel, languages[0])
	var skip *device.SkipError
	// Code that comes compiled was made without this launch's options.
	if len(languages) > 1 && (errors.As(err, &skip) || err == nil && !dev.Compiles && len(options) == 0) {
		if compiled, compiledErr := findFile(sources, kernel, languages[1]); !errors.As(compiledErr, &skip) {
			source, err = compiled, compiledErr
		}
	}
	setOptions(&source, options)
	return source, err
}

func findFile(sources fs.FS, kernel string, language device.Language) (device.Source, error) {
	extension := language.Extension()
	if !language.QualifiesNames() {
		kernel = bareName(kernel)
	}
	texts, err := readSources(sources, append([]string{extension}, headerExtensions...))
	if err != nil {
		return device.Source{}, err
	}
	files := slices.DeleteFunc(slices.Sorted(maps.Keys(texts)), func(name string) bool { return path.Ext(name) != extension })
	if len(files) == 0 {
		return device.Source{}, device.Skipf("there is no %s file among the sources", extension)
	}
	if len(files) > 1 {
		if files, err = declaring(kernel, files, texts); err != nil {
			return device.Source{}, err
		}
	}
	source := device.Source{Language: language, File: files[0], Text: texts[files[0]], Kernel: kernel}
	if strings.Contains(source.Text, "include") {
		source.Headers = map[string]string{}
		for name, text := range texts {
			if relative, err := filepath.Rel(path.Dir(source.File), name); err == nil && name != source.File {
				source.Headers[filepath.ToSlash(relative)] = text
			}
		}
	}
	return source, nil
}

// declaring narrows files to the one that is named after the kernel or declares it.
func declaring(kernel string, files []string, texts map[string]string) ([]string, error) {
	name := bareName(kernel)
	for _, matches := range []func(file string) bool{
		func(file string) bool { return slices.Contains(kernelNames(texts[file]), name) },
		func(file string) bool { return path.Base(file) == name+path.Ext(file) },
	} {
		found := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !matches(file) })
		if len(found) > 1 {
			return nil, fmt.Errorf("kernel %q is in both %s and %s; give Launch only one", name, found[0], found[1])
		}
		if len(found) == 1 {
			return found, nil
		}
	}
	return nil, device.NoKernel(name, strings.Join(files, ", "), Kernels(device.Source{Headers: texts}))
}

// setOptions gives a source its compiler's options. A -I that names a folder of the
// sources is served from them, since the disk may hold other files or none.
func setOptions(source *device.Source, options []string) {
	own := maps.Clone(source.Headers)
	for _, option := range options {
		folder, includes := strings.CutPrefix(option, "-I")
		folder, served := path.Clean(strings.TrimSpace(folder)), false
		for relative, text := range own {
			name, inside := strings.CutPrefix("./"+path.Join(path.Dir(source.File), relative), strings.TrimSuffix("./"+folder, "/.")+"/")
			if includes && inside {
				served = true
				if _, taken := source.Headers[name]; !taken {
					source.Headers[name] = text
				}
			}
		}
		if !served {
			source.Options = append(source.Options, option)
		}
	}
}

var (
	comment = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/`)
	// The name is the word before the first bracket that is no attribute's.
	kernelDeclaration = regexp.MustCompile(`(?:\b__global__|\b(?:__)?kernel|\.entry)\s+` +
		`(?:\w+\s+|__launch_bounds__\s*\([^)]*\)\s*|__attribute__\s*\(\(.*?\)\)\s*)*(\w+)\s*\(`)
)

// kernelNames lists the kernels that a source seems to declare. It does not
// expand macros, so it serves messages and the choice among files, never a refusal.
func kernelNames(text string) []string {
	var names []string
	for _, match := range kernelDeclaration.FindAllStringSubmatch(comment.ReplaceAllString(text, " "), -1) {
		names = append(names, match[1])
	}
	return names
}

// Kernels lists the kernels that a source and its headers seem to declare.
func Kernels(source device.Source) []string {
	return kernelNames(strings.Join(append(slices.Collect(maps.Values(source.Headers)), source.Text), "\n"))
}
