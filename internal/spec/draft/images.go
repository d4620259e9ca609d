package draft

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
)

// imageDims is the most dimensions that one of the kernel's images has.
func (d *drafter) imageDims() (dims int) {
	for _, p := range d.params {
		dims = max(dims, p.ImageDims())
	}
	return dims
}

// addImageSizes adds axes until there is one for each dimension of the kernel's images.
func (d *drafter) addImageSizes() {
	dims := d.imageDims()
	if dims > 1 && len(d.axes) == 0 {
		d.sizes = nil
	}
	for len(d.sizes) < dims {
		d.sizes = append(d.sizes, d.freeAxis([]string{"width", "height", "depth"}[len(d.sizes)]))
	}
}

// pixelTypes go by the ending of read_image and write_image.
var pixelTypes = map[string]string{"f": "float32x4", "h": "float16x4", "i": "int32x4", "ui": "uint32x4"}

// opaque writes an image or a sampler. The calls on an image show whether it is read or written, and as what.
func (d *drafter) opaque(p device.Param) {
	if p.Type == "sampler_t" {
		d.add("also edge, interpolate and normalized_coordinates", "%s = { sampler = {} }", tomlfile.Key(p.Name))
		return
	}
	if p.ImageDims() == 0 {
		d.add("", "# %s", tomlfile.OneLine(p.Name+": write this "+p.Type+" by hand"))
		return
	}
	pixel, reads, writes := pixelTypes["f"], false, false
	calls := regexp.MustCompile(`(read|write)_image(f|h|i|ui)\(` + regexp.QuoteMeta(p.Name) + `,`)
	for _, call := range calls.FindAllStringSubmatch(d.code.body.String(), -1) {
		pixel, reads, writes = pixelTypes[call[2]], reads || call[1] == "read", writes || call[1] == "write"
	}
	keys := []string{"image = " + tomlfile.QuoteList(d.sizes[:p.ImageDims()]), "type = " + tomlfile.Quote(pixel)}
	if writes && !d.watching {
		keys = slices.Insert(keys, 0, `out = "reference"`)
		if strings.HasPrefix(pixel, "float") {
			keys = append(keys, `tolerance = "auto"`)
		}
	}
	if reads || !writes {
		keys = slices.Insert(keys, 0, `in = "random"`)
	}
	if reads && writes && d.watching {
		keys = append(keys, `out = "unchecked"`)
	}
	d.add("check the sizes and the type", "%s = { %s }", tomlfile.Key(p.Name), strings.Join(keys, ", "))
}
