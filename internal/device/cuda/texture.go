package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/kernmeter/kernmeter/internal/device"
)

// A textureResource is a CUDA_RESOURCE_DESC of linear or pitched memory.
type textureResource struct {
	kind             int32
	address          handle
	format, channels int32
	sizes            [3]int64 // bytes; or width, height and pitch
	_                [96]byte
}

// A textureSampling is a CUDA_TEXTURE_DESC.
type textureSampling struct {
	edges         [3]int32
	filter, flags int32
	_             [84]byte
}

const (
	resourceLinear, resourcePitched      = 2, 3
	formatUint8, formatInt8              = 0x01, 0x08 // 16 and 32 bits follow each
	formatHalf, formatFloat              = 0x10, 0x20
	readAsInteger, normalizedCoordinates = 1, 2
)

// texture returns an object that lasts until the batch has run.
func (d *cudaDevice) texture(t device.Texture) (handle, error) {
	if object, ok := d.textures[keyOf(t)]; ok {
		return object, nil
	}
	address, err := d.address(t.Region)
	if err := cmp.Or(err, t.Check(t.Texel, t.Region.Size)); err != nil {
		return 0, err
	}
	resource := textureResource{kind: resourceLinear, address: address, channels: int32(t.Texel.Channels), sizes: [3]int64{t.Region.Size}}
	if t.Dims != nil {
		resource.kind, resource.sizes = resourcePitched, [3]int64{int64(t.Dims[0]), int64(t.Dims[1]), t.Region.Size / int64(t.Dims[1])}
	}
	switch wider := int32(bits.TrailingZeros(uint(t.Texel.Size))); {
	case t.Texel.Format == device.Half:
		resource.format = formatHalf
	case t.Texel.Format == device.Float:
		resource.format = formatFloat
	case t.Texel.Signed:
		resource.format = formatInt8 + wider
	default:
		resource.format = formatUint8 + wider
	}
	edge := int32(slices.Index(device.Edges, cmp.Or(t.Edge, "clamp")))
	sampling := textureSampling{edges: [3]int32{edge, edge, edge}}
	if t.Interpolate {
		sampling.filter = 1
	}
	if t.Texel.Format == device.Integer && !t.NormalizedValues {
		sampling.flags |= readAsInteger
	}
	if t.NormalizedCoordinates {
		sampling.flags |= normalizedCoordinates
	}
	var object handle
	if err := cu.textureCreate(&object, &resource, &sampling, 0).of("cuTexObjectCreate"); err != nil {
		return 0, err
	}
	if d.textures == nil {
		d.textures = map[textureKey]handle{}
	}
	d.textures[keyOf(t)] = object
	return object, nil
}

// A textureKey lets the launches of a hot batch share one object.
type textureKey struct {
	region   device.Region
	sampling string
}

func keyOf(t device.Texture) textureKey { return textureKey{t.Region, fmt.Sprint(t.Texel, t.Sampling)} }

func (d *cudaDevice) freeTextures() (err error) {
	for _, object := range d.textures {
		err = errors.Join(err, cu.textureDestroy(object).of("cuTexObjectDestroy"))
	}
	d.textures = nil
	return err
}
