package measure

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A Case is one point's work, resolved for one device but not yet on it.
type Case struct {
	Steps   []Step // one op
	Reset   []Step // untimed, before each op
	Buffers []*Buffer
	Cold    bool

	Bytes    int64           // read plus written by one op; 0 reports no bandwidth
	Counts   []Metric        // what else one op does, each reported a second
	Readings []func() Metric // what the verification found, reported as it is
	Elapsed  bool            // an op lasts from first start to last end, not the sum of its steps
	HostTime bool            // report the host's time too

	// Allocator, if set, stands in for the device's own.
	Allocator Allocator
}

// An Allocator is another library's hold on CUDA memory.
type Allocator interface {
	AllocCUDA(size int64) (address uintptr, free func() error, err error)
}

// A Step is one of Launch, Copy and External.
type Step struct {
	Launch   *Launch
	Copy     *Copy
	External *External
	Label    string // steps with one label are reported as a share of the op
	Lane     int
}

// A Launch is a kernel, its shape and its arguments.
type Launch struct {
	Source      device.Source
	Dims        int
	Grid, Block [3]int
	Args        []Arg
}

// A Copy moves one view to another of the same size.
type Copy struct{ Dst, Src View }

// An External is work that another library queues.
type External struct {
	Queue   func(stream uintptr, buffers []uintptr) error
	Buffers []View
}

// An Arg is a view of a buffer, a scalar, or an amount of shared memory.
type Arg struct {
	View   View
	Symbol string // with View: constant memory of this name
	Scalar []byte
	Float  bool // the scalar, or the buffer's element, is a float
	Width  int  // bytes in the buffer's element
	Shared int64
	Type   string // as the user wrote it, for messages
}

// A View is a range of a buffer's bytes.
type View struct {
	Buffer       *Buffer
	Offset, Size int64
}

// A Space is where a buffer lives.
type Space int

// The spaces.
const (
	OnDevice Space = iota
	Pageable
	Pinned
	NativePipe
)

// A Role says what an op may do to a buffer, and what it holds beforehand.
type Role int

// The roles.
const (
	Input   Role = iota // Initial, and never written
	Output              // poison when it is verified
	InPlace             // Initial again before each op
	State               // Initial at first, then what the last op left
)

// A Buffer is memory that a case works on.
type Buffer struct {
	Name    string
	Size    int64
	Packet  int // bytes, for a native pipe
	Space   Space
	Role    Role
	Initial Data
	// Verify judges what the buffer holds after an op, given the word that it
	// was poisoned with. It is nil for a buffer that may hold anything.
	Verify func(got []byte, poison uint32) error
	// Exact, if it has bytes, is a content that Verify accepts, so that a match
	// on the device spares reading the buffer back.
	Exact Data
}

// Data is bytes on the host. An ID other than 0 promises that the same ID means
// the same bytes for the life of the process, so that they are uploaded once.
type Data struct {
	Bytes []byte
	ID    uint64
}

// Digest identifies the case's kernel sources; it is empty if there are none.
func (c Case) Digest() string {
	var digests []string
	for launch := range c.launches {
		if launch.Source.Text != "" {
			digests = append(digests, launch.Source.Digest())
		}
	}
	if digests == nil {
		return ""
	}
	slices.Sort(digests)
	sum := sha256.Sum256(fmt.Append(nil, slices.Compact(digests)))
	return hex.EncodeToString(sum[:8])
}

// launches yields the launches of the reset and the op.
func (c Case) launches(yield func(*Launch) bool) {
	for _, step := range slices.Concat(c.Reset, c.Steps) {
		if step.Launch != nil && !yield(step.Launch) {
			return
		}
	}
}

func (c Case) has(match func(*Buffer) bool) bool { return slices.ContainsFunc(c.Buffers, match) }

func (b *Buffer) onHost() bool { return b.Space == Pageable || b.Space == Pinned }

// footprint is the size of the buffers that the device's cache serves.
func (c Case) footprint() (bytes int64) {
	for _, b := range c.Buffers {
		if b.Space == OnDevice {
			bytes += b.Size
		}
	}
	return bytes
}

func (l *Launch) threads() int { return l.Block[0] * l.Block[1] * l.Block[2] }

func (l *Launch) shared() (bytes int64) {
	for _, arg := range l.Args {
		bytes += arg.Shared
	}
	return bytes
}

// name is what a profile calls the step.
func (s Step) name() string {
	switch {
	case s.Launch != nil:
		return s.Launch.Source.Kernel
	case s.External != nil:
		return "external"
	case s.Copy.Src.Buffer.onHost():
		return "upload"
	case s.Copy.Dst.Buffer.onHost():
		return "download"
	}
	return "copy"
}
