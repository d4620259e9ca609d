package cuda

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
)

// From cupti_activity.h and cupti_result.h.
const (
	activityCopy             = 1
	activityFill             = 2
	activitySerialKernel     = 3
	activityConcurrentKernel = 10

	// Offsets in the records, the same in every version since CUDA 9.
	recordCopyKind          = 4
	recordStart             = 16
	recordEnd               = 24
	recordMemoryCorrelation = 44
	recordKernelStream      = 48
	recordKernelCorrelation = 92
	recordKernelGraphNode   = 144 // since CUDA 11

	copyToHost = 2

	cuptiNoMoreRecords = 12
	cuptiFlushForced   = 1

	activityBufferBytes = 256 << 10
)

// From cupti_callbacks.h and cupti_driver_cbid.h.
const (
	callbackDriver = 1
	// markerCall is cuCtxGetCacheConfig, which does no work and which libraries hardly call.
	markerCall = 299
)

// A callbackData is a CUpti_CallbackData.
type callbackData struct {
	returning uint32
	_         uintptr
	arguments *[2]handle // the call's first ones
	_         uintptr
	kernel    *byte // the name of one that is launched
	context   handle
	_         [2]uintptr
	call      uint32
}

// A record is one kernel, copy or fill that the device ran.
type record struct {
	call       uint32 // its correlation id, which rises with each call to the driver on any thread
	start, end int64
	stream     uint32 // of a kernel
	toHost     bool   // it is a copy to the host
	inGraph    bool   // it is a kernel of a graph
}

// cupti is the library's activity API, of which a process has one.
type cupti struct {
	resultString func(r int32, text **byte) int32                              `c:"cuptiGetResultString"`
	subscribe    func(subscriber *handle, callback, data uintptr) int32        `c:"cuptiSubscribe"`
	unsubscribe  func(subscriber handle) int32                                 `c:"cuptiUnsubscribe"`
	enableCall   func(on uint32, subscriber handle, domain, call uint32) int32 `c:"cuptiEnableCallback"`
	register     func(request, complete uintptr) int32                         `c:"cuptiActivityRegisterCallbacks"`
	enable       func(kind int32) int32                                        `c:"cuptiActivityEnable"`
	disable      func(kind int32) int32                                        `c:"cuptiActivityDisable"`
	flush        func(flags uint32) int32                                      `c:"cuptiActivityFlushAll"`
	nextRecord   func(buffer *byte, size int64, record *unsafe.Pointer) int32  `c:"cuptiActivityGetNextRecord"`
	dropped      func(context handle, stream uint32, count *int64) int32       `c:"cuptiActivityGetNumDroppedRecords"`
	timestamp    func(nanos *int64) int32                                      `c:"cuptiGetTimestamp"`

	onCall, onRequest, onComplete uintptr
	lastMarker                    atomic.Uint32
	watch                         atomic.Pointer[launchWatch] // while lines are sampled

	mutex   sync.Mutex // the callbacks may come on a thread of CUPTI's
	spare   []*byte
	records []record
	err     error
}

var loadCUPTI = sync.OnceValues(func() (*cupti, error) {
	version, _ := load() // a device is open
	library, err := toolkit.OpenCUPTI(version, oldestCapability())
	if err != nil {
		return nil, err
	}
	c := &cupti{}
	c.onCall = purego.NewCallback(func(_ uintptr, domain, id uint32, data unsafe.Pointer) {
		if domain == callbackDriver && id == markerCall {
			c.lastMarker.Store((*callbackData)(data).call)
		} else if watch := c.watch.Load(); watch != nil {
			watch.called(domain, id, data)
		}
	})
	c.onRequest, c.onComplete = purego.NewCallback(c.lendBuffer), purego.NewCallback(c.readBuffer)
	return c, library.BindAll(c)
})

// CUPTIPaths lists the libraries that another process could load, and says what is wrong if none loads.
func CUPTIPaths() (paths []string, otherwise error) {
	version, err := load()
	if err != nil {
		return nil, err
	}
	return toolkit.CUPTIPaths(version, oldestCapability())
}

func (c *cupti) check(call string, r int32) error {
	if r == 0 {
		return nil
	}
	var text *byte
	if c.resultString(r, &text) != 0 {
		return fmt.Errorf("%s: CUPTI error %d", call, r)
	}
	return fmt.Errorf("%s: %s", call, unix.BytePtrToString(text))
}

// mark returns a correlation id above those of all earlier calls to the driver, and below
// those of all later ones. CUPTI's external ids would miss the calls of a library's own threads.
func (c *cupti) mark() (uint32, error) {
	before := c.lastMarker.Load()
	if err := cu.contextCache(new(int32)).of("cuCtxGetCacheConfig"); err != nil {
		return 0, err
	}
	after := c.lastMarker.Load()
	if after == before {
		return 0, errors.New("CUPTI does not report calls to the driver; a profiler may have taken it over")
	}
	return after, nil
}

func (c *cupti) lendBuffer(buffer **byte, size, maxRecords *int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	*buffer, *size, *maxRecords = nil, 0, 0
	if len(c.spare) == 0 {
		// CUPTI keeps the buffer between calls, which it may not do with Go's memory.
		memory, err := unix.Mmap(-1, 0, activityBufferBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			c.err = errors.Join(c.err, fmt.Errorf("making room for CUPTI's records: %w", err))
			return
		}
		c.spare = append(c.spare, &memory[0])
	}
	*buffer, *size, c.spare = c.spare[0], activityBufferBytes, c.spare[1:]
}

func (c *cupti) readBuffer(context handle, stream uint32, buffer *byte, _, valid int64) {
	var records []record
	var err error
	for at := unsafe.Pointer(nil); valid > 0; {
		if r := c.nextRecord(buffer, valid, &at); r != 0 {
			if r != cuptiNoMoreRecords {
				err = c.check("cuptiActivityGetNextRecord", r)
			}
			break
		}
		kind, correlation := *(*int32)(at), recordKernelCorrelation
		if kind == activityCopy || kind == activityFill {
			correlation = recordMemoryCorrelation
		} else if kind != activitySerialKernel && kind != activityConcurrentKernel {
			continue
		}
		bytes := unsafe.Slice((*byte)(at), correlation+4)
		r := record{
			call:   binary.LittleEndian.Uint32(bytes[correlation:]),
			start:  int64(binary.LittleEndian.Uint64(bytes[recordStart:])),
			end:    int64(binary.LittleEndian.Uint64(bytes[recordEnd:])),
			toHost: kind == activityCopy && bytes[recordCopyKind] == copyToHost,
		}
		if correlation == recordKernelCorrelation {
			r.stream = binary.LittleEndian.Uint32(bytes[recordKernelStream:])
			r.inGraph = *(*uint64)(unsafe.Add(at, recordKernelGraphNode)) != 0
		}
		records = append(records, r)
	}
	var dropped int64
	err = errors.Join(err, c.check("cuptiActivityGetNumDroppedRecords", c.dropped(context, stream, &dropped)))
	if dropped > 0 {
		err = errors.Join(err, fmt.Errorf("CUPTI dropped %d records", dropped))
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.records, c.spare, c.err = append(c.records, records...), append(c.spare, buffer), errors.Join(c.err, err)
}

// drain returns the records of all the work since the last call, which must have ended.
func (c *cupti) drain() ([]record, error) {
	err := c.check("cuptiActivityFlushAll", c.flush(cuptiFlushForced))
	c.mutex.Lock()
	defer c.mutex.Unlock()
	records, err := c.records, errors.Join(err, c.err)
	c.records, c.err = nil, nil
	return records, err
}
