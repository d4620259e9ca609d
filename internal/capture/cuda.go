package capture

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/kernmeter/kernmeter/internal/capture/recorder"
	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/cuda"
	"github.com/kernmeter/kernmeter/internal/device/cuda/toolkit"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

// cudaCode copies the cubin that the program ran, and its source if that can be found.
func (c *capturer) cudaCode(d *draft) error {
	image, err := os.ReadFile(c.session.CodeFile(d.launch.Code.Binary))
	if err != nil {
		return err
	}
	d.recorded = &code{file: d.file("recorded.cubin"), kernel: d.kernel.Name}
	if err := d.write(d.recorded.file, image); err != nil {
		return err
	}
	recorded, err := toolkit.Compiler{}.Compile(device.Source{Language: device.Cubin, File: "its cubin", Text: string(image), Kernel: d.kernel.Name}, d.trier.Device.Target)
	if err != nil {
		return err
	}
	d.params = recorded.Params
	if err := c.cudaSource(d, recorded); err != nil {
		return err
	}
	if d.editable == nil {
		d.params = tritonParams(recorded, d.params)
	}
	d.nameParams()
	if slices.ContainsFunc(d.launch.Memory, func(m recorder.Memory) bool { return m.Managed }) {
		d.remarks = append(d.remarks, "its managed memory is replayed as the device's own, with no page faults")
	}
	if err := d.placeVariables(toolkit.Variables(image)); err != nil {
		return err
	}
	return d.settleMemory()
}

// placeVariables makes each variable an array or, if it holds pointers, a further parameter.
func (d *draft) placeVariables(symbols map[string]string) error {
	l := *d.launch
	l.Memory, l.Params = slices.Clone(l.Memory), slices.Clone(l.Params)
	for _, v := range l.Variables {
		name, memory := v.Symbol, &l.Memory[v.Memory]
		for inSource, symbol := range symbols {
			if symbol == v.Symbol {
				name = inSource
			}
		}
		switch {
		case memory.Changed && isPointedTo(d.launch, v.Memory): // a copy out of the variable would undo what the pointer wrote
		case len(v.Pointers) == 0:
			memory.Variable, memory.Constant = name, v.Constant
		case memory.Changed:
			return fmt.Errorf("it writes to the variable %s, which holds pointers that no replay can keep", name)
		default:
			bytes, err := os.ReadFile(l.Before(v.Memory))
			if err != nil {
				return err
			}
			key := unique(fileName(name, "variable"), func(key string) bool {
				return slices.ContainsFunc(d.params, func(p device.Param) bool { return p.Name == key })
			})
			l.Params = append(l.Params, recorder.Param{Variable: name, Bytes: bytes, Pointers: v.Pointers})
			d.params = append(d.params, device.Param{Kind: device.ParamScalar, Name: key})
		}
	}
	d.launch = &l
	return nil
}

func isPointedTo(l *recorder.Launch, memory int) bool {
	return slices.ContainsFunc(l.Params, func(p recorder.Param) bool {
		return slices.ContainsFunc(p.Pointers, func(p recorder.Pointer) bool { return p.Memory == memory })
	})
}

// settleMemory leaves out what no argument leads to, and joins neighbours if the launch asks for that.
func (d *draft) settleMemory() error {
	groups := singly(d.launch)
	if d.launch.Joined {
		groups = joinNeighbours(d.launch, groups)
		d.remarks = append(d.remarks, "neighbouring allocations are one array, since a pointer to the start of one also marks the end of another")
	}
	if len(groups) == len(d.launch.Memory) {
		return nil
	}
	regrouped, err := d.launch.Regrouped(groups)
	if err == nil {
		d.launch = regrouped
	}
	return err
}

// cudaCause returns what the recorder saw that may keep a launch from being replayed, or "".
func cudaCause(l *recorder.Launch) string {
	switch {
	case l.HoldsPointers:
		return "it takes pointers that are held in device memory, which a replay cannot follow"
	case l.TakesTexture:
		return "it seems to take a texture or a surface, which capture does not record"
	case l.InPool:
		return "it points into an allocation that is over -limit, and only a part was kept: raise that, or for JAX set XLA_PYTHON_CLIENT_ALLOCATOR=platform"
	case l.InGraph:
		return "it ran only in a graph, which may have overwritten its data before that could be saved: run it once without the graph"
	case l.TakesHostMemory:
		return "it seems to take a pointer to the host's memory"
	}
	return ""
}

// mapElement returns the element of a tensor map, if a spec can say that map.
func mapElement(m *recorder.TensorMap) (dtype.Element, bool) {
	if m == nil || m.Interleave != 0 || m.Swizzle >= len(device.Swizzles) || m.Promotion >= len(device.L2Promotions) {
		return dtype.Element{}, false
	}
	for _, e := range append([]dtype.Element{dtype.Uint8, dtype.Uint16}, dtype.Elements...) {
		if cuda.TensorMapType(e.Uniform()) == m.Type {
			return e, true
		}
	}
	return dtype.Element{}, false
}

// tensorMap returns the keys of the map that starts with a pointer. Without them it stays as its
// bytes, with the address laid over them, which replays as well but cannot be tuned.
func (d *draft) tensorMap(p recorder.Pointer) (keys table) {
	m, a := p.TensorMap, d.arrays[p.Memory]
	e, known := mapElement(m)
	if !known || e.Name != a.element.Name {
		return nil
	}
	tiling := device.Tiling{
		Dims: m.Dims, Strides: m.Strides, Box: m.Box, ElementStrides: m.ElementStrides,
		Swizzle: device.Swizzles[m.Swizzle], L2Promotion: device.L2Promotions[m.Promotion], FillNaN: m.Fill != 0,
	}
	if _, err := tiling.Complete(e.Uniform(), a.Size-p.Offset); err != nil {
		return nil
	}
	keys = d.view(p)
	keys[0].key = "tensor_map"
	keys.add("dims", numberList(m.Dims))
	keys.add("box", numberList(m.Box))
	if packed, _ := (device.Tiling{Dims: m.Dims}).Complete(e.Uniform(), 0); !slices.Equal(packed.Strides, m.Strides) {
		keys.add("strides", numberList(m.Strides))
	}
	if lists.Where(m.ElementStrides, func(step int) bool { return step != 1 }) != nil {
		keys.add("element_strides", numberList(m.ElementStrides))
	}
	if tiling.Swizzle > 0 {
		keys.add("swizzle", strconv.Itoa(tiling.Swizzle))
	}
	if tiling.L2Promotion > 0 {
		keys.add("l2_promotion", strconv.Itoa(tiling.L2Promotion))
	}
	keys.addIf(tiling.FillNaN, "fill_nan")
	return keys
}
