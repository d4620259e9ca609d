package record

import (
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/measure"
)

// NewConfig returns the keys of a device. Ordinary benchmarks pass the zero Info.
func NewConfig(pkg string, dev device.Info) Config {
	c := Config{
		GOOS: runtime.GOOS, GOARCH: runtime.GOARCH, Package: pkg,
		Device: strings.TrimSpace(Clean(dev.Name)), Timer: dev.Timer,
	}
	if dev.CacheBytes > 0 {
		c.CacheSize = humanize.IBytes(uint64(dev.CacheBytes))
	}
	if dev.PeakBandwidth > 0 {
		c.PeakBandwidth = fmt.Sprintf("%.0f GB/s", dev.PeakBandwidth/1e9)
	}
	return c
}

// Sample returns a result line, or an error if it would hold a figure that
// cannot have been measured.
func SampleText(name string, r measure.Sample) (string, error) {
	if r.Ops < 1 || len(r.Metrics) == 0 {
		return "", fmt.Errorf("the sample has %d ops and %d figures", r.Ops, len(r.Metrics))
	}
	fields := []string{name, strconv.Itoa(r.Ops)}
	for _, m := range r.Metrics {
		if !(m.Value > 0) || math.IsInf(m.Value, 0) {
			return "", fmt.Errorf("the sample reads %v %s", m.Value, m.Unit)
		}
		fields = append(fields, decimal(m.Value)+" "+m.Unit)
	}
	return strings.Join(fields, "\t") + "\n", nil
}

// Failure returns the line that fails a point, and the rest of the cause below it.
func FailureText(name, cause string) string { return lines(failPrefix+name+": ", cause) }

// Output returns a line that something on a device printed.
func OutputText(dev, line string) string { return lines("# | "+dev+": ", line) }
