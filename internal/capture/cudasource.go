package capture

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/sass"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/source"
)

// A program tells neither which file was given to its compiler nor with what options. So the likely
// ones are compiled, and the one whose machine code is nearest to the recorded code is taken.

const (
	mostFiles = 4 // that are compiled for one kernel
	// Other compilers' versions give code of about the same length. Another macro or -G does not.
	nearCode   = 0.1
	sameLength = 1e-3 // the distance of other code of the same length
	// A header is looked for this many folders above the source, and in the folders beside each of those.
	levelsUp = 4
)

// A build is a source that has the kernel.
type build struct {
	device.Binary
	options  []string
	distance float64 // from the recorded code: 0 for the same, and about 1 for twice or half its length
}

// cudaSource gives a draft a copy of its source, or else a remark, if there was any to try.
func (c *capturer) cudaSource(d *draft, recorded device.Binary) error {
	lineFiles := sass.SourceFiles(recorded.Image, recorded.Entry)
	files, why := c.likelyFiles(d, lineFiles)
	best := build{distance: math.Inf(1)}
	for _, file := range files[:min(len(files), mostFiles)] {
		built, err := d.compileLike(recorded, file, nil, lineFiles)
		if err != nil {
			why = cmp.Or(why, fmt.Errorf("%s does not build here: %s", file, headline(err)))
			continue
		}
		if built.distance > sameLength {
			// Fast maths changes results, so it must do more than come a little nearer.
			fast, err := d.compileLike(recorded, file, append(built.options, "--use_fast_math"), lineFiles)
			if err == nil && fast.distance < min(built.distance/2, nearCode) {
				built = fast
			}
		}
		if built.distance < best.distance {
			best = built
		}
		if best.distance == 0 {
			break
		}
	}
	if best.Image == nil {
		if why != nil {
			d.remarks = append(d.remarks, fmt.Sprint("it runs the recorded code, since ", why))
		}
		return nil
	}
	if best.distance > nearCode {
		d.remarks = append(d.remarks, "the copy compiles to other code than the program ran, so it may take another time: add the program's macros and options to the spec")
	}
	d.params = best.Params
	editable, err := d.copySource(best.Source, "", true)
	d.editable = editable
	return err
}

// likelyFiles lists those of -source that have the kernel, or else its own file by its line
// information, and if that is a header, the files that include it.
func (c *capturer) likelyFiles(d *draft, lineFiles []string) (files []string, why error) {
	has := func(file string) bool {
		src, err := findSource(d, signature.BareName(readableName(d.kernel.Name)), file, nil, "")
		return err == nil && source.Mentions(src, src.Kernel)
	}
	for _, file := range c.Sources {
		if device.LanguageOf(file) == device.CUDACpp && has(file) {
			files = append(files, file)
		}
	}
	if files != nil || lineFiles == nil || isToolkits(lineFiles[0]) || !cSource.MatchString(lineFiles[0]) {
		return files, nil
	}
	own := lineFiles[0]
	if _, err := os.Stat(own); err != nil {
		return nil, fmt.Errorf("its source is no longer at %s: name it with -source", own)
	}
	files = []string{own}
	if filepath.Ext(own) == ".cu" {
		return files, nil
	}
	for _, file := range slices.Concat(lineFiles, entriesOf(filepath.Dir(own)), entriesOf(filepath.Dir(filepath.Dir(own))), entriesOf(".")) {
		if filepath.Ext(file) == ".cu" && !slices.Contains(files, file) && has(file) {
			files = append(files, file)
		}
	}
	return files, nil
}

var cSource = regexp.MustCompile(`\.(cuh?|h|hh|hpp|hxx|inl|inc|cc|cpp)$`)

// entriesOf returns the absolute paths of what is in a folder.
func entriesOf(folder string) (paths []string) {
	folder, _ = filepath.Abs(folder) // one that is gone, or cannot be read, has none
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(folder, entry.Name()))
	}
	return paths
}

// isToolkits reports whether a header comes with CUDA, as Thrust's do.
func isToolkits(file string) bool {
	for folder := filepath.Dir(file); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "cuda_runtime.h")); err == nil {
			return true
		}
	}
	return false
}

// compileLike compiles a file's instance of the recorded kernel, and finds the headers that it misses.
func (d *draft) compileLike(recorded device.Binary, file string, options, lineFiles []string) (build, error) {
	name, params := toolkit.Readable(recorded.Entry)
	for overloaded := false; ; {
		src, err := findSource(d, name, file, options, "")
		if err != nil {
			return build{}, err
		}
		built, err := d.trier.Compile(d.trier.Device, src)
		built.Source = src
		switch folder := "-I" + folderOf(missingHeader(err), file, lineFiles); {
		case err == nil && !slices.EqualFunc(built.Params, recorded.Params, func(a, b device.Param) bool { return a.Size == b.Size }):
			return build{}, errors.New("it gives the kernel other parameters than the program's had")
		case err == nil:
			return build{built, options, codeDistance(sass.Code(built), sass.Code(recorded))}, nil
		case errors.Is(err, device.ErrNoKernel) && !overloaded && params != nil:
			name, overloaded = name+"("+strings.Join(params, ", ")+")", true
		case folder != "-I" && !slices.Contains(options, folder):
			options = append(slices.Clip(options), folder)
		default:
			return build{}, err
		}
	}
}

func codeDistance(a, b []byte) float64 {
	if bytes.Equal(a, b) {
		return 0
	}
	return math.Abs(math.Log2(float64(len(a)+1)/float64(len(b)+1))) + sameLength
}

// As GCC and NVRTC say it.
var headerError = regexp.MustCompile(`error: (\S+): No such file|open source file "([^"]+)"`)

func missingHeader(err error) string {
	if err == nil {
		return ""
	}
	match := headerError.FindStringSubmatch(headline(err))
	if match == nil {
		return ""
	}
	return match[1] + match[2]
}

// folderOf returns the folder that a -I must name for a header, or "". The line information is sure, but
// has only the headers with device code in them.
func folderOf(header, file string, lineFiles []string) string {
	if header == "" {
		return ""
	}
	for _, known := range lineFiles {
		if folder, ok := strings.CutSuffix(known, "/"+header); ok {
			return folder
		}
	}
	above := filepath.Dir(file)
	for range levelsUp + 1 {
		// Above a project's top, the folders beside are other projects', or other users'.
		if home, _ := os.UserHomeDir(); above == home || filepath.Dir(above) == "/" {
			break
		}
		for _, folder := range append([]string{above}, entriesOf(above)...) {
			for _, place := range []string{folder, filepath.Join(folder, "include"), filepath.Join(folder, "inc")} {
				if _, err := os.Stat(filepath.Join(place, header)); err == nil {
					return place
				}
			}
		}
		if _, err := os.Stat(filepath.Join(above, ".git")); err == nil {
			break
		}
		above = filepath.Dir(above)
	}
	return ""
}
