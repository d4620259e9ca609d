package cuda

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/kernmeter/kernmeter/internal/device"
)

// cu12 is what a driver for CUDA 11 may lack.
var cu12 struct {
	instanceUUID   func(uuid *[16]byte, card int32) result                                                                                                                            `c:"cuDeviceGetUuid_v2"`
	launch         func(config *launchConfig, function handle, params *unsafe.Pointer, extra handle) result                                                                           `c:"cuLaunchKernelEx"`
	activeClusters func(clusters *int32, function handle, config *launchConfig) result                                                                                                `c:"cuOccupancyMaxActiveClusters"`
	encodeTiled    func(tensorMap *byte, dataType, rank int32, address handle, dims, strides *uint64, box, elementStrides *uint32, interleave, swizzle, promotion, fill int32) result `c:"cuTensorMapEncodeTiled"`

	kernelFunction func(function *handle, kernel handle) result `c:"cuKernelGetFunction"`
	funcModule     func(module *handle, function handle) result `c:"cuFuncGetModule"`
}

var errNeedsCUDA12 = device.Skipf("cooperative launches, clusters and tensor maps need a driver for CUDA 12")

// A launchConfig is a CUlaunchConfig.
type launchConfig struct {
	grid, block [3]uint32
	shared      uint32
	stream      handle
	attributes  *launchAttribute
	count       uint32
}

// A launchAttribute is a CUlaunchAttribute.
type launchAttribute struct {
	id    uint64 // four bytes, and padding
	value [16]uint32
}

const (
	launchCooperative = 2
	launchCluster     = 4

	funcLargeClusters = 14 // CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
	portableCluster   = 8  // blocks

	launchFailed       result = 719
	invalidClusterSize result = 912
)

// prepareLaunch returns the launch, between the copies to and from its variables.
func (d *cudaDevice) prepareLaunch(l device.Launch, stream handle) ([]command, error) {
	k, ok := l.Kernel.(*kernel)
	if !ok || !d.kernels[k] {
		return nil, errors.New("the kernel is not loaded on this device")
	}
	var before, after []command
	var params []unsafe.Pointer
	config := &launchConfig{grid: words(l.Grid), block: words(l.Block), stream: stream}
	for _, arg := range l.Args {
		if constant, ok := arg.(device.Constant); ok {
			arg = device.Variable{Symbol: constant.Symbol, Content: constant.Region}
		}
		switch arg := arg.(type) {
		case device.Shared:
			config.shared += uint32(arg)
		case device.Variable:
			copyIn, copyOut, err := d.prepareVariable(k, arg, stream)
			if err != nil {
				return nil, err
			}
			before, after = append(before, copyIn...), append(after, copyOut...)
		default:
			value, err := d.encodeParam(arg, k.params[len(params)])
			if err != nil {
				return nil, err
			}
			params = append(params, unsafe.Pointer(unsafe.SliceData(value)))
		}
	}
	for _, item := range l.Untimed {
		prepared, err := d.prepare(item)
		if err != nil {
			return nil, err
		}
		before = append(before, prepared...)
	}
	if err := k.configure(config, l); err != nil {
		return nil, err
	}
	launch := func() error {
		var r result
		if g, b := config.grid, config.block; config.count == 0 {
			r = cu.launch(k.function, g[0], g[1], g[2], b[0], b[1], b[2], config.shared, stream, unsafe.SliceData(params), 0)
		} else {
			r = cu12.launch(config, k.function, unsafe.SliceData(params), 0)
		}
		switch r {
		case success:
			return nil
		case invalidClusterSize:
			return fmt.Errorf("launching %s: %w; the grid must be a whole number of the kernel's clusters", k.name, r)
		}
		return r.of("launching " + k.name)
	}
	return slices.Concat(before, []command{{kind: launchCommand, stream: stream, queue: launch}}, after), nil
}

func words(sizes [3]int) [3]uint32 {
	return [3]uint32{uint32(sizes[0]), uint32(sizes[1]), uint32(sizes[2])}
}

// configure gives a launch its attributes, and skips one that cannot be resident.
func (k *kernel) configure(config *launchConfig, l device.Launch) error {
	clusterBlocks := l.Cluster[0] * l.Cluster[1] * l.Cluster[2]
	if clusterBlocks == 0 && !l.Cooperative {
		return nil
	}
	if cu12.launch == nil || cu12.activeClusters == nil {
		return errNeedsCUDA12
	}
	attributes := new([2]launchAttribute)
	config.attributes = &attributes[0]
	// Checking the launch has asked for its occupancy.
	resident := k.owner.info.Units * int(k.resident[[2]int64{int64(l.Block[0] * l.Block[1] * l.Block[2]), int64(config.shared)}])
	if clusterBlocks > 0 {
		cluster := words(l.Cluster)
		attributes[0].id, config.count = launchCluster, 1
		copy(attributes[0].value[:], cluster[:])
		clusters, err := k.residentClusters(config, clusterBlocks)
		if err != nil {
			return err
		}
		resident = clusters * clusterBlocks
	}
	if l.Cooperative {
		if l.Grid[0]*l.Grid[1]*l.Grid[2] > resident {
			return device.Skipf("the cooperative grid is past the %d blocks that can be resident at once", resident)
		}
		attributes[config.count] = launchAttribute{id: launchCooperative, value: [16]uint32{1}}
		config.count++
	}
	return nil
}

func (k *kernel) residentClusters(config *launchConfig, blocks int) (int, error) {
	if blocks > portableCluster {
		if err := cu.funcSetAttr(k.function, funcLargeClusters, 1).of("cuFuncSetAttribute"); err != nil {
			return 0, err
		}
	}
	var clusters int32
	r := cu12.activeClusters(&clusters, k.function, config)
	if r == invalidClusterSize || r == success && clusters == 0 {
		return 0, device.Skipf("the cluster is too large for this device, or differs from the kernel's __cluster_dims__")
	}
	return int(clusters), r.of("cuOccupancyMaxActiveClusters")
}
