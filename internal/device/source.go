package device

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

// A Language is what a [Source] is written in.
type Language int

// The languages. Traits.Languages says which a back end builds.
const (
	CUDACpp Language = iota + 1
	PTX
	OpenCLC
	Go
)

// Extension is how the names of a language's files end.
func (l Language) Extension() string {
	return map[Language]string{CUDACpp: ".cu", PTX: ".ptx", OpenCLC: ".cl"}[l]
}

// QualifiesNames reports whether a kernel's name may have namespaces and template arguments.
func (l Language) QualifiesNames() bool { return l != OpenCLC }

// A Source is one kernel's code.
type Source struct {
	Language Language
	File     string            // as compile errors should name it
	Text     string            // the file's content
	Headers  map[string]string // what it may #include, by slash-separated path from File's folder
	Options  []string          // for the compiler, one option each, such as -DTILE=16
	Kernel   string            // the entry point; in CUDA C++ perhaps a template instance
	Func     HostFunc          `json:"-"` // for Go, in place of File and Text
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
	return fmt.Sprintf("%s %q %q %q", s.Digest(), s.File, s.Kernel, s.Options)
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
	Arch   string // such as sm_90, or compute_50 for PTX alone
	Driver int    // the CUDA version of the driver that is to load it, as 12040 for 12.4; 0 for any
}

// A Binary is a compiled kernel. Without its Source it can be stored as JSON.
type Binary struct {
	Source Source  `json:"-"`
	Image  []byte  // in the back end's format; empty where loading compiles Source
	Entry  string  // the kernel's name in Image
	Params []Param // nil if the compiler does not tell
}

// Build compiles a source for a device and loads it.
func Build(d Device, source Source) (Kernel, error) {
	binary, err := d.Compile(source, d.Target())
	if err != nil {
		return nil, err
	}
	return d.Load(binary)
}
