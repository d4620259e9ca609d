package record

import (
	"slices"
	"strconv"
	"strings"
)

const (
	benchmarkPrefix = "Benchmark"
	// DeviceKey is the key of the level that gives a point's device.
	DeviceKey = "dev"
	// PositionalKey and a number are the key of a level that has none: arg1, arg2.
	PositionalKey = "arg"
)

// ParseName takes a point's full name apart. A name with no device is a plain Go
// benchmark's, and all of it is the Benchmark.
func ParseName(full string) Name {
	at := strings.LastIndex(full, "/"+DeviceKey+"=")
	if at < 0 {
		return Name{Full: full, Benchmark: full}
	}
	rest := full[at:]
	// A name that ends in -digits of its own was given a -1.
	if stem, digits := CutProcs(rest); digits == "1" {
		if _, own := CutProcs(stem); own != "" {
			rest = stem
		}
	}
	_, axes := SplitLevels(rest)
	return Name{Full: full, Benchmark: full[:at], Device: axes[0].Value, Axes: axes[1:]}
}

// CutProcs splits "Scan-8" into "Scan" and "8", which may be GOMAXPROCS.
func CutProcs(name string) (stem, digits string) {
	rest := strings.TrimRight(name, "0123456789")
	if rest == name || !strings.HasSuffix(rest, "-") {
		return name, ""
	}
	return rest[:len(rest)-1], name[len(rest):]
}

// SplitLevels splits "Scan/fast/n=4" into "Scan" and the axes arg1=fast and n=4.
func SplitLevels(name string) (first string, axes []Field) {
	first, rest, found := strings.Cut(name, "/")
	if !found {
		return first, nil
	}
	axes = make([]Field, 0, strings.Count(name, "/"))
	for level := range strings.SplitSeq(rest, "/") {
		// "crc,direct,n=4KB" is three axes, but "shape=2,3" is one.
		separator := "/"
		if strings.Contains(level[strings.LastIndex(level, ",")+1:], "=") {
			separator = ","
		}
		for part := range strings.SplitSeq(level, separator) {
			key, value, found := strings.Cut(part, "=")
			if !found || key == "" || key[0] == '.' {
				key, value = PositionalKey+strconv.Itoa(len(axes)+1), part
			}
			axes = AppendAxis(axes, key, value)
		}
	}
	return first, axes
}

// AppendAxis adds an axis, whose key is numbered if the name has used it already.
func AppendAxis(axes []Field, key, value string) []Field {
	for slices.ContainsFunc(axes, func(f Field) bool { return f.Key == key }) {
		key += "#" + strconv.Itoa(len(axes)+1)
	}
	return append(axes, Field{key, value})
}
