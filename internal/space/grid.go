package space

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
)

// MaxPoints is the most points in a run, over all its sweeps and devices.
const MaxPoints = 1_000_000

// ErrTooMany refuses a run of more than [MaxPoints].
var ErrTooMany = fmt.Errorf("more than %s points, which is the limit: give the axes fewer values", humanize.Comma(MaxPoints))

// A Spec is a sweep as it was declared.
type Spec struct {
	Dimensions [][]Axis // the axes of each move in step
	Unverified bool
}

// A Grid is the points of a sweep on one device, last dimension varying fastest.
type Grid struct {
	benchmark  string
	device     device.Info
	unverified bool
	overrides  Overrides
	columns    []column
	size       int
}

// A column is an axis with its values, which it moves through once every stride points.
type column struct {
	axis   Axis
	values []value
	stride int
}

func (c column) at(index int) value { return c.values[index/c.stride%len(c.values)] }

// A Point is one combination of values.
type Point struct {
	Device     device.Info
	Values     map[string]any // by axis name
	Replaced   Overrides      // by -axis
	Defines    []string       // whole options, such as -DTILE=16
	Unverified bool
}

// Expand checks the sweep and lays it out for a device.
func (s Spec) Expand(benchmark string, dev device.Info, overrides Overrides) (*Grid, error) {
	g := &Grid{benchmark: benchmark, device: dev, unverified: s.Unverified, overrides: overrides, size: 1}
	for _, axes := range s.Dimensions {
		columns, err := inStep(axes, dev.GPU, overrides)
		if err != nil {
			return nil, err
		}
		steps := len(columns[0].values)
		if steps > MaxPoints/g.size {
			return nil, ErrTooMany
		}
		g.size *= steps
		for i := range g.columns {
			g.columns[i].stride *= steps
		}
		for _, c := range columns {
			if err := g.add(c); err != nil {
				return nil, err
			}
		}
	}
	return g, nil
}

func inStep(axes []Axis, gpu bool, overrides Overrides) ([]column, error) {
	if len(axes) == 0 {
		return nil, errors.New("InStep was given no axes")
	}
	columns := make([]column, len(axes))
	for i, axis := range axes {
		values, err := axis.values(gpu, overrides[axis.Name])
		if err != nil {
			return nil, err
		}
		columns[i] = column{axis, values, 1}
		if first := columns[0]; len(values) != len(first.values) {
			return nil, fmt.Errorf("axes %s and %s move in step, so they need as many values each, not %d and %d",
				first.axis.Name, axis.Name, len(first.values), len(values))
		}
	}
	return columns, nil
}

func (g *Grid) add(c column) error {
	for _, other := range g.columns {
		if other.axis.Name == c.axis.Name {
			return fmt.Errorf("two axes are named %s", c.axis.Name)
		}
		if c.axis.Macro != "" && other.axis.Macro == c.axis.Macro {
			return fmt.Errorf("axes %s and %s both define %s", other.axis.Name, c.axis.Name, c.axis.Macro)
		}
	}
	g.columns = append(g.columns, c)
	return nil
}

// Len returns the number of points.
func (g *Grid) Len() int { return g.size }

// At returns the point with this index.
func (g *Grid) At(index int) Point {
	p := Point{Device: g.device, Values: make(map[string]any, len(g.columns)), Replaced: g.overrides, Unverified: g.unverified}
	for _, c := range g.columns {
		v := c.at(index)
		p.Values[c.axis.Name] = v.typed
		if c.axis.Macro != "" {
			p.Defines = append(p.Defines, c.axis.define(v))
		}
	}
	return p
}

// Stem returns what the names of a benchmark's points on a device start with.
func Stem(benchmark, dev string) string { return benchmark + "/" + deviceLevel + "=" + dev }

// Levels returns the levels of a point's name, as patterns match them.
func (g *Grid) Levels(index int) []string {
	levels := strings.Split(Stem(g.benchmark, g.device.ID), "/")
	for _, c := range g.columns {
		levels = append(levels, c.axis.Name+"="+c.at(index).text)
	}
	if g.unverified {
		levels = append(levels, verifiedLevel+"=no")
	}
	return levels
}

// Readers of the format take a final -digits for GOMAXPROCS and drop it.
var procsSuffix = regexp.MustCompile(`-\d+$`)

// Name joins levels into the name that results carry.
func Name(levels []string) string {
	name := strings.Join(levels, "/")
	if procsSuffix.MatchString(levels[len(levels)-1]) {
		return name + "-1"
	}
	return name
}

// A FullName is a point's name, taken apart.
type FullName struct {
	Benchmark string   // all that comes before the device
	Device    string   // its id
	Levels    []string // all that comes after it, each key=value
}

// ParseName undoes [Name]. It reports false for an ordinary benchmark's name.
func ParseName(name string) (FullName, bool) {
	const marker = "/" + deviceLevel + "="
	at := strings.LastIndex(name, marker)
	if at < 0 {
		return FullName{}, false
	}
	rest := name[at+len(marker):]
	if bare, ok := strings.CutSuffix(rest, "-1"); ok && procsSuffix.MatchString(bare) {
		rest = bare
	}
	levels := strings.Split(rest, "/")
	return FullName{Benchmark: name[:at], Device: levels[0], Levels: levels[1:]}, true
}

// An Outline tells of an axis in messages and summaries.
type Outline struct {
	Name    string
	Values  string // the first few
	Tunable bool
}

// Outline describes each axis, in the order of the names.
func (g *Grid) Outline() []Outline {
	const shown = 12
	outlines := make([]Outline, len(g.columns))
	for i, c := range g.columns {
		var texts []string
		for _, v := range c.values[:min(shown, len(c.values))] {
			texts = append(texts, v.text)
		}
		if len(c.values) > shown {
			texts = slices.Concat(texts[:shown-2], []string{"…", c.values[len(c.values)-1].text})
		}
		outlines[i] = Outline{c.axis.Name, strings.Join(texts, ","), c.axis.Tunable}
	}
	return outlines
}
