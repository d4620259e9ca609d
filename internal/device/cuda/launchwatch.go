package cuda

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kernmeter/kernmeter/internal/device/cuda/sass"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
	"github.com/kernmeter/kernmeter/internal/lists"
)

// From cupti_callbacks.h. This callback comes within each launch, with the kernel's cubin.
const callbackResource, moduleProfiled = 3, 8

// launchCalls are cuLaunchKernel, cuLaunchCooperativeKernel and cuLaunchKernelEx, each also for
// per-thread streams, as cupti_driver_cbid.h numbers them. The value is which argument is the function.
var launchCalls = map[uint32]int{307: 0, 442: 0, 477: 0, 478: 0, 652: 1, 653: 1}

// A resourceData is a CUpti_ResourceData that describes a module.
type resourceData struct {
	_      [2]uintptr
	module *struct {
		id    uint32
		size  int
		cubin *byte
	}
}

// A launchWatch gathers the cubins of the kernels that are launched during sampling.
//
// CUPTI samples only modules that are loaded while it is sampling, and another library, such as
// Triton, has loaded its own long before. So the watch loads those again, and has the library's
// launches go to the copies. Those are never unloaded, for the reason in [device.LineRequest].
type launchWatch struct {
	*cupti
	device     *cudaDevice
	subscriber handle
	subscribed bool // by the watch, since the timer is not CUPTI

	lock    sync.Mutex // a library may launch from any thread
	modules map[uint32]*launchedModule
	foreign map[handle]*foreignKernel
	entered *foreignKernel // whose launch is under way
}

type launchedModule struct {
	cubin     []byte
	copy      handle
	variables []copiedVariable
}

type copiedVariable struct {
	from, to handle
	size     int64
}

type foreignKernel struct {
	name   string
	module *launchedModule
	copy   handle
}

func (d *cudaDevice) watchLaunches() (*launchWatch, error) {
	c, err := loadCUPTI()
	if err != nil {
		return nil, err
	}
	w := &launchWatch{cupti: c, device: d, modules: map[uint32]*launchedModule{}, foreign: map[handle]*foreignKernel{}}
	if timer, ok := d.timer.(*activityTimer); ok {
		w.subscriber = timer.subscriber
	} else if err := c.check("cuptiSubscribe", c.subscribe(&w.subscriber, c.onCall, 0)); err != nil {
		return nil, fmt.Errorf("a profiler or memory checker may hold CUPTI (%w)", err)
	} else {
		w.subscribed = true
	}
	c.watch.Store(w)
	if err := w.enableCallbacks(1); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}

func (w *launchWatch) enableCallbacks(on uint32) error {
	err := w.check("cuptiEnableCallback", w.enableCall(on, w.subscriber, callbackResource, moduleProfiled))
	for call := range launchCalls {
		err = cmp.Or(err, w.check("cuptiEnableCallback", w.enableCall(on, w.subscriber, callbackDriver, call)))
	}
	return err
}

// called takes one of CUPTI's callbacks, in which the driver must not be called.
func (w *launchWatch) called(domain, id uint32, data unsafe.Pointer) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if domain == callbackResource {
		module := (*resourceData)(data).module
		if w.modules[module.id] == nil {
			w.modules[module.id] = &launchedModule{cubin: bytes.Clone(unsafe.Slice(module.cubin, module.size))}
		}
		if w.entered != nil && w.entered.module == nil {
			w.entered.module = w.modules[module.id]
		}
		return
	}
	call := (*callbackData)(data)
	if w.entered = nil; call.returning != 0 || call.context != w.device.context {
		return
	}
	function := &call.arguments[launchCalls[id]]
	for own := range w.device.kernels {
		if own.function == *function {
			return
		}
	}
	if w.foreign[*function] == nil {
		w.foreign[*function] = &foreignKernel{name: unix.BytePtrToString(call.kernel)}
	}
	w.entered = w.foreign[*function]
	*function = cmp.Or(w.entered.copy, *function)
}

// copyForeignKernels copies those that have been launched so far, if any of them has lines. The
// others are copied too, so that the lines' shares are of the whole op.
func (w *launchWatch) copyForeignKernels() (copied bool, err error) {
	w.lock.Lock()
	kernels := map[handle]*foreignKernel{}
	for function, k := range w.foreign {
		if k.module != nil && k.copy == 0 {
			kernels[function], copied = k, copied || sass.HasLines(k.module.cubin)
		}
	}
	w.lock.Unlock()
	if !copied {
		return false, nil
	}
	for function, k := range kernels {
		if err := w.copyKernel(function, k); err != nil {
			return false, fmt.Errorf("loading a copy of %s: %w", k.name, err)
		}
	}
	return true, nil
}

func (w *launchWatch) copyKernel(original handle, k *foreignKernel) error {
	if cu12.kernelFunction == nil || cu12.funcModule == nil {
		return errors.New("the driver is too old")
	}
	if function := handle(0); cu12.kernelFunction(&function, original) == success { // the runtime passes a CUkernel
		original = function
	}
	if k.module.copy == 0 {
		if err := k.module.load(original, w.device.sampled); err != nil {
			return err
		}
	}
	var copied handle
	if err := cu.moduleFunc(&copied, k.module.copy, k.name).of("cuModuleGetFunction"); err != nil {
		return err
	}
	const funcCarveout, funcLargeClusters = 9, 14
	for _, attribute := range []int32{funcMaxDynamicShared, funcCarveout, funcLargeClusters} {
		var have, want int32
		if cu.funcAttr(&want, attribute, original) == success && cu.funcAttr(&have, attribute, copied) == success && have != want {
			if err := cu.funcSetAttr(copied, attribute, want).of("cuFuncSetAttribute"); err != nil {
				return err
			}
		}
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	k.copy = copied
	return nil
}

// load finds or loads a copy of the module that a function is in.
func (m *launchedModule) load(function handle, copies map[[sha256.Size]byte]handle) error {
	var original handle
	if err := cu12.funcModule(&original, function).of("cuFuncGetModule"); err != nil {
		return err
	}
	digest := sha256.Sum256(m.cubin)
	if m.copy = copies[digest]; m.copy == 0 {
		if err := cu.moduleLoad(&m.copy, &m.cubin[0], 0, nil, nil).of("cuModuleLoadDataEx"); err != nil {
			return err
		}
		copies[digest] = m.copy
	}
	for _, symbol := range toolkit.Variables(m.cubin) {
		var v copiedVariable
		// Headers define many empty objects, of one byte.
		if cu.moduleGlobal(&v.from, &v.size, original, symbol) == success && v.size > 1 && cu.moduleGlobal(&v.to, &v.size, m.copy, symbol) == success {
			m.variables = append(m.variables, v)
		}
	}
	return nil
}

// copyVariables goes before each op, since the library sets only the originals.
func (w *launchWatch) copyVariables() error {
	for _, m := range w.launched() {
		for _, v := range m.variables {
			if err := cu.copyOnDevice(v.to, v.from, v.size, 0).of("cuMemcpyDtoDAsync"); err != nil {
				return err
			}
		}
	}
	return wait(nil)
}

func (w *launchWatch) close() error {
	defer w.watch.Store(nil)
	err := w.enableCallbacks(0)
	if w.subscribed {
		err = cmp.Or(err, w.check("cuptiUnsubscribe", w.unsubscribe(w.subscriber)))
	}
	return err
}

// cubins returns those that have been launched.
func (w *launchWatch) cubins() [][]byte {
	return lists.Map(w.launched(), func(m *launchedModule) []byte { return m.cubin })
}

func (w *launchWatch) launched() []*launchedModule {
	w.lock.Lock()
	defer w.lock.Unlock()
	return slices.Collect(maps.Values(w.modules))
}
