package analysis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// Keys of the dimensions along which points differ. Those with a dot are not
// levels of a name.
const (
	KeyDevice  = record.DeviceKey
	KeyBlock   = "block"
	KeyCache   = "cache"
	KeyProcs   = "gomaxprocs"
	KeyFile    = ".file"
	KeyVariant = ".config"
	KeyName    = ".name"
)

// nameAxes fills in what the points' names say.
func nameAxes(points []*Result) {
	for _, group := range lists.GroupBy(points, func(p *Result) *Environment { return p.Config }) {
		isProcs := procsRule(group)
		for _, p := range group {
			p.Stem = p.Name
			if stem, suffix := record.CutProcs(p.Name); suffix != "" && isProcs(stem, suffix) {
				p.Stem, p.Procs = stem, suffix
			}
			p.Base, p.Axes = record.SplitLevels(p.Stem)
			p.Benchmark = cmp.Or(p.Benchmark, p.Base)
			if p.Procs == "1" {
				p.Procs = "" // go test never writes -1; the harness does, to guard a name's own digits
			}
		}
		findSizes(group)
		if slices.ContainsFunc(group, func(p *Result) bool { return p.Procs != group[0].Procs }) {
			for _, p := range group {
				p.Axes = record.AppendAxis(p.Axes, KeyProcs, cmp.Or(p.Procs, "1"))
			}
		}
	}
}

// procsRule decides which "-N" endings are GOMAXPROCS. One name cannot tell: on
// one core go test adds no suffix, and tile-16 and tile-32 are two benchmarks.
// In doubt the digits stay part of the name, which mislabels nothing.
func procsRule(points []*Result) func(stem, suffix string) bool {
	stems, suffixes := map[string]bool{}, map[string]bool{}
	keyed, certain := true, map[string]bool{}
	for _, p := range points {
		stem, suffix := record.CutProcs(p.Name)
		stems[stem], suffixes[suffix] = true, true
		keyed = keyed && strings.Contains(stem[strings.LastIndex(stem, "/")+1:], "=")
		if !strings.Contains(stem, "/") {
			certain[suffix] = true // a function's name has no hyphen
		}
	}
	// go test -cpu 1,2,4 runs every name at every count, bar a few that fail or skip.
	grid := 10*len(points) >= 9*len(stems)*len(suffixes)
	all := len(suffixes) == 1 || grid && (suffixes[""] || keyed && len(stems) > 1)
	return func(stem, suffix string) bool {
		_, inner := record.CutProcs(stem)
		return all || certain[suffix] || suffix == "1" && inner != ""
	}
}

// IsPositional reports whether key stands for a level that has none, as arg1 does.
func IsPositional(key string) bool {
	number, found := strings.CutPrefix(key, record.PositionalKey)
	return found && number != "" && strings.Trim(number, "0123456789") == ""
}

// Dim returns the point's value in the dimension key, or "".
func (p *Result) Dim(key string) string {
	switch key {
	case KeyFile:
		return p.Run.Input.Label
	case KeyDevice:
		return p.Device
	case KeyVariant:
		return p.Variant
	case KeyName:
		return p.Base
	}
	return p.Axes.Get(key)
}

// Describe writes the point's values in the given dimensions for a reader, such
// as "cuda0, cache=cold, n=64Ki".
func (p *Result) Describe(keys []string) string {
	var parts []string
	for _, key := range keys {
		value := p.Dim(key)
		switch {
		case key != KeyDevice && key[0] != '.' && !IsPositional(key):
			parts = append(parts, key+"="+Abbreviate(key, value))
		case value != "":
			parts = append(parts, value)
		}
	}
	return strings.Join(parts, ", ")
}
