package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/measure"
)

// Files is sources given as strings, by file name:
//
//	harness.Files{"scale.cu": cudaText, "scale.cl": openclText}
type Files map[string]string

// Open makes Files an [fs.FS].
func (f Files) Open(name string) (fs.File, error) {
	files := fstest.MapFS{}
	for path, text := range f {
		files[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return files.Open(name)
}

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

// findSource picks the file that a device builds a kernel from.
func findSource(s step, dev device.Info) (device.Source, error) {
	if dev.API == device.OpenCL {
		return findFile(s.sources, bareName(s.kernel), ".cl", device.OpenCLC)
	}
	source, err := findFile(s.sources, s.kernel, ".cu", device.CUDACpp)
	var skip *device.SkipError
	// Shipped PTX was made without this launch's options.
	if errors.As(err, &skip) || err == nil && !dev.Compiles && len(s.options) == 0 {
		if ptx, ptxErr := findFile(s.sources, s.kernel, ".ptx", device.PTX); !errors.As(ptxErr, &skip) {
			return ptx, ptxErr
		}
	}
	return source, err
}

func findFile(sources fs.FS, kernel, extension string, language device.Language) (device.Source, error) {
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
		func(file string) bool { return slices.Contains(measure.KernelNames(texts[file]), name) },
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
	return nil, measure.NoKernelError(name, strings.Join(files, ", "), slices.Collect(maps.Values(texts)))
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
