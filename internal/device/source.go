package device

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/lists"
)

// A Language is what a [Source] is written in.
type Language int

// The languages. Traits.Languages says which a back end builds.
const (
	CUDACpp Language = iota + 1
	PTX
	Cubin // machine code, alone or in a fat binary
	OpenCLC
	Go
)

var extensions = map[Language][]string{
	CUDACpp: {".cu", ".cuh"}, PTX: {".ptx"}, Cubin: {".cubin", ".fatbin"}, OpenCLC: {".cl", ".clh", ".opencl"},
}

// Extensions are how the names of a language's files end, the usual one first.
func (l Language) Extensions() []string { return extensions[l] }

// LanguageOf returns the language that a file's name shows, or 0.
func LanguageOf(file string) Language {
	for language, list := range extensions {
		if slices.Contains(list, path.Ext(file)) {
			return language
		}
	}
	return 0
}

// Keywords returns the words that mark a function as a kernel.
func (l Language) Keywords() []string {
	return map[Language][]string{CUDACpp: {"__global__"}, OpenCLC: {"kernel", "__kernel"}}[l]
}

// Compiled reports whether the language is a compiler's output, which takes no options.
func (l Language) Compiled() bool { return l == PTX || l == Cubin }

// QualifiesNames reports whether a kernel's name may have namespaces and template arguments.
func (l Language) QualifiesNames() bool { return l != OpenCLC }

// A Source is one kernel's code. Of the paths in it, those that are absolute are on disk. The
// others are within sources that are embedded, and start where File does.
type Source struct {
	Language Language
	File     string   // as compile errors should name it
	Text     string   // the file's content
	Dir      string   // its folder on disk, without links; empty if it is embedded
	Options  []string // for the compiler, one option each, such as -DTILE=16
	Include  []string // the folders to look for headers in
	Kernel   string   // the entry point; in CUDA C++ perhaps a template instance
	Func     HostFunc // for Go, in place of File and Text
	// Layouts asks for those of its parameters' structs, also where each costs a compilation.
	Layouts bool

	Headers map[string]string // every file of the user's that a compiler could read for it, by path
	Links   map[string]string // the symbolic links on the way to those, with their targets
	Absent  []string          // the paths on disk where a compiler could look in vain
	// Uncertain says that a macro or an option names some file, so that Headers may lack one.
	Uncertain bool
	Nearby    map[string]string // for each #include that is not among those, a folder of the sources that has it
}

// Path is the file's own, of the kind that Headers has.
func (s Source) Path() string {
	if s.Dir == "" {
		return s.File
	}
	return path.Join(s.Dir, path.Base(s.File))
}

// relative returns a path as it is from the file's folder, which stays the same when a checkout is moved.
func (s Source) relative(name string) string {
	if relative, err := filepath.Rel(cmp.Or(s.Dir, path.Dir(s.File)), name); err == nil {
		return relative
	}
	return name
}

// Digest identifies all of the user's files that a build could read. It is the one measure of
// whether they have changed: for the cache, for a run's commit, and for resuming. A file that
// appears in one of the places in Absent joins Headers, and so changes it too.
func (s Source) Digest() string {
	var entries [][2]string
	for name, text := range s.Headers {
		entries = append(entries, [2]string{s.relative(name), text})
	}
	for name, target := range s.Links {
		entries = append(entries, [2]string{s.relative(name), "\x00" + s.relative(target)})
	}
	slices.SortFunc(entries, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	hash := sha256.New()
	hash.Write([]byte(s.Text))
	for _, entry := range entries {
		hash.Write([]byte("\x00" + entry[0] + "\x00" + entry[1]))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Key identifies all that the source gives a compiler.
func (s Source) Key() string {
	return fmt.Sprintf("%s %q %q %q %q %t", s.Digest(), s.File, s.Kernel, s.Options, lists.Map(s.Include, s.relative), s.Layouts)
}

// Distinct returns a source of the same code that shares no variables with s, or with one
// of another number. OpenCL runtimes share them between programs that are built alike.
func (s Source) Distinct(number uint64) Source {
	if s.Language == OpenCLC {
		s.Options = append(slices.Clip(s.Options), fmt.Sprint("-DKERNMETER_COPY=", number))
	}
	return s
}

// A HostFunc binds a Go kernel to one launch's arguments, outside the timed
// part. Each of args is a buffer's or a scalar's bytes. The result runs the
// blocks from first up to end, numbered with x varying fastest; it is called
// from several goroutines at once.
type HostFunc func(grid, block [3]int, args [][]byte) func(first, end int)

// A Compiler turns sources into what a device loads. CUDA's needs no card.
type Compiler interface {
	// Compile's error carries the compiler's log, or wraps [ErrNoKernel].
	Compile(Source, Target) (Binary, error)
}

// A Target is what a source is compiled for.
type Target struct {
	Arch   string // such as sm_90a, or compute_50 for PTX alone
	Driver int    // the CUDA version of the driver that is to load it, as 12040 for 12.4; 0 for any
	// Tools identifies the compilers that are installed, and their settings. Binaries
	// are kept only for as long as it stays the same.
	Tools string
}

// A Binary is a compiled kernel.
type Binary struct {
	Source   Source  // which a cache need not store, since it is given it again
	Image    []byte  // in the back end's format; empty where loading compiles Source
	Entry    string  // the kernel's name in Image
	Params   []Param // nil if the compiler does not tell
	Compiler string  // its name and version; empty if the source came compiled
	Code     string  // a digest that is the same where options made no difference to the code

	// Preprocessed is the user's own files as the compiler saw them, if it tells. No cache keeps it.
	Preprocessed string

	Inputs   []FileState // the files other than Source's that the compiler read or looked for
	Volatile bool        // it may have read others too, so the binary must not be kept
}

// A FileState is a file on disk, as it was at some time.
type FileState struct {
	Path   string
	Exists bool
	Digest [sha256.Size]byte
}

// Build compiles a source for a device and loads it.
func Build(d Device, source Source) (Kernel, error) {
	binary, err := d.Compile(source, d.Target())
	if err != nil {
		return nil, err
	}
	return d.Load(binary)
}
