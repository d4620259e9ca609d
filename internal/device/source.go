package device

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"slices"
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

// A Source is one kernel's code.
type Source struct {
	Language Language
	File     string            // as compile errors should name it
	Text     string            // the file's content
	Headers  map[string]string // what it may #include, by slash-separated path from File's folder
	Include  []string          // the folders of those to look in, as for -I, by the same kind of path
	Dir      string            // the path of File's folder, for an #include that leaves it and comes back
	Nearby   map[string]string // for each #include that is not among those, a folder of the sources that has it
	Options  []string          // for the compiler, one option each, such as -DTILE=16
	Kernel   string            // the entry point; in CUDA C++ perhaps a template instance
	Func     HostFunc          // for Go, in place of File and Text
}

// Digest identifies the source's text and headers.
func (s Source) Digest() string {
	hash := sha256.New()
	hash.Write([]byte(s.Text))
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		hash.Write([]byte("\x00" + name + "\x00" + s.Headers[name]))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Key identifies all that the source gives a compiler.
func (s Source) Key() string {
	return fmt.Sprintf("%s %q %q %q %q", s.Digest(), s.File, s.Kernel, s.Options, s.Include)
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
