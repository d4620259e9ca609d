package profiler

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda/sass"
)

// CUpti_PCSamplingConfigurationAttributeType values.
const (
	attributePeriod     = 1
	attributeReasons    = 2
	attributeBufferSize = 4
	attributeStartStop  = 6
	attributeData       = 8
	attributeSleep      = 9
)

const (
	// cardBufferBytes holds a million samples. CUPTI's default of 512 MB takes 0.4 s longer to set up.
	cardBufferBytes = 32 << 20
	// sleepMillis is how long CUPTI's threads may leave samples lying, where they would take 100.
	sleepMillis = 5
	// pcsPerRead is how many instructions' samples are fetched at once.
	pcsPerRead = 4096

	stallPrefix = "smsp__pcsamp_warps_issue_stalled_"
)

// ErrTooManySamples says that the card took samples faster than they could be read.
var ErrTooManySamples = fmt.Errorf("%w: the card's buffer of samples overflowed", device.ErrOpNotSampled)

// These follow cupti_pcsampling.h.
type (
	attribute struct {
		kind, _ int32
		value   [3]uintptr
	}
	samplingData struct {
		size             uintptr
		room             int
		_                [2]uint64
		count, remaining int
		_                uint64
		pcs              *pcData
		_                uint64
		overflowed       bool
	}
	pcData struct {
		size          uintptr
		cubin, offset uint64
		_             [2]uint32
		function      *byte
		count         int
		reasons       *reasonCount
		_             uint32
	}
	reasonCount   struct{ index, samples uint32 }
	contextParams struct {
		paramsHeader
		context uintptr
	}
)

// A sampler is CUPTI's PC sampling, enabled on one context.
type sampler struct {
	*CUPTI
	context uintptr
	reasons map[uint32]string // by their indexes
	data    *samplingData
	pinner  runtime.Pinner // CUPTI keeps the data between calls
}

// SamplePCs has each multiprocessor note where one of its warps is, every 2^period cycles, while run
// runs. It returns the counts by the [CUPTI.Checksum] of their cubin. The context must be current.
func (l *CUPTI) SamplePCs(context uintptr, period int, run func()) (counts sass.Counts, err error) {
	s := &sampler{CUPTI: l, context: context}
	if err := s.control("cuptiPCSamplingEnable"); err != nil {
		return nil, err
	}
	defer s.pinner.Unpin()
	defer func() { err = errors.Join(err, s.control("cuptiPCSamplingDisable")) }()
	if err := s.listReasons(); err != nil {
		return nil, err
	}
	if err := s.configure(period); err != nil {
		return nil, err
	}
	if err := s.control("cuptiPCSamplingStart"); err != nil {
		return nil, err
	}
	run()
	counts, err = s.stop()
	if s.data.overflowed {
		return nil, ErrTooManySamples
	}
	return counts, err
}

func (s *sampler) control(function string) error {
	return s.call(function, &contextParams{context: s.context})
}

// listReasons leaves out those that count a part of another again.
func (s *sampler) listReasons() error {
	const nameBytes = 128
	count := new(int)
	if err := s.call("cuptiPCSamplingGetNumStallReasons", &struct {
		paramsHeader
		context uintptr
		count   *int
	}{context: s.context, count: count}); err != nil {
		return err
	}
	indexes, names := make([]uint32, *count), make([]*byte, *count)
	for i := range names {
		names[i] = &make([]byte, nameBytes+1)[0]
	}
	if err := s.call("cuptiPCSamplingGetStallReasons", &struct {
		paramsHeader
		context uintptr
		count   int
		indexes *uint32
		names   **byte
	}{context: s.context, count: *count, indexes: unsafe.SliceData(indexes), names: unsafe.SliceData(names)}); err != nil && *count > 0 {
		return err
	}
	s.reasons = map[uint32]string{}
	for i, index := range indexes {
		if name := unix.BytePtrToString(names[i]); !strings.HasSuffix(name, "_not_issued") {
			s.reasons[index] = name
		}
	}
	if len(s.reasons) == 0 {
		return errors.New("CUPTI cannot sample on this card or driver")
	}
	return nil
}

func (s *sampler) configure(period int) error {
	indexes := slices.Sorted(maps.Keys(s.reasons))
	pcs, counts := make([]pcData, pcsPerRead), make([]reasonCount, pcsPerRead*len(indexes))
	for i := range pcs {
		pcs[i] = pcData{size: unsafe.Sizeof(pcData{}), reasons: &counts[i*len(indexes)]}
	}
	s.data = &samplingData{size: unsafe.Sizeof(samplingData{}), room: len(pcs), pcs: &pcs[0]}
	for _, kept := range []any{s.data, &pcs[0], &counts[0], &indexes[0]} {
		s.pinner.Pin(kept)
	}
	attributes := []attribute{
		{kind: attributePeriod, value: [3]uintptr{uintptr(period)}},
		{kind: attributeReasons, value: [3]uintptr{uintptr(len(indexes)), uintptr(unsafe.Pointer(&indexes[0]))}},
		{kind: attributeBufferSize, value: [3]uintptr{cardBufferBytes}},
		{kind: attributeSleep, value: [3]uintptr{sleepMillis}},
		{kind: attributeStartStop, value: [3]uintptr{1}},
		{kind: attributeData, value: [3]uintptr{uintptr(unsafe.Pointer(s.data))}},
	}
	return s.call("cuptiPCSamplingSetConfigurationAttribute", &struct {
		paramsHeader
		context    uintptr
		count      int
		attributes *attribute
	}{context: s.context, count: len(attributes), attributes: &attributes[0]})
}

// stop reads the data before it asks for more, since stopping has already filled the buffer.
func (s *sampler) stop() (sass.Counts, error) {
	counts := sass.Counts{}
	functions := map[*byte]string{}
	err := s.control("cuptiPCSamplingStop")
	for first := true; err == nil && (first || s.data.count > 0 || s.data.remaining > 0) && !s.data.overflowed; first = false {
		for _, pc := range unsafe.Slice(s.data.pcs, s.data.count) {
			if functions[pc.function] == "" {
				functions[pc.function] = unix.BytePtrToString(pc.function)
			}
			for _, r := range unsafe.Slice(pc.reasons, pc.count) {
				if reason, isStall := strings.CutPrefix(s.reasons[r.index], stallPrefix); isStall { // the others are totals
					counts[pc.cubin] = append(counts[pc.cubin], sass.Count{Function: functions[pc.function], Offset: pc.offset, Reason: reason, Samples: int(r.samples)})
				}
			}
		}
		s.data.count, s.data.remaining = 0, 0
		err = s.call("cuptiPCSamplingGetData", &struct {
			paramsHeader
			context uintptr
			data    *samplingData
		}{context: s.context, data: s.data})
	}
	return counts, err
}

// Checksum returns the number by which samples name a cubin.
func (l *CUPTI) Checksum(cubin []byte) (uint64, error) {
	params := &checksumParams{length: len(cubin), cubin: unsafe.SliceData(cubin)}
	err := l.call("cuptiGetCubinCrc", params)
	return params.checksum, err
}

// checksumParams lacks the private word that the others have after their size.
type checksumParams struct {
	size     uintptr
	length   int
	cubin    *byte
	checksum uint64
}

func (p *checksumParams) setSize(size uintptr) { p.size = size }
