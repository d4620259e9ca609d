// Package record writes the text of a run, keeps it in a file that no crash can
// damage, and reads it back for resuming. docs/format.md is its contract.
package record

import (
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"
	"unicode"

	"github.com/acarl005/stripansi"
	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/measure"
)

// Version is the format's, as the first line of a run gives it.
const Version = "1"

// The keys of the comments that resuming reads.
const (
	FormatKey = "kernmeter-format"
	CommitKey = "commit"
	ShardKey  = "shard"
	SourceKey = "source"
)

const failPrefix = "--- FAIL: "

// A Config is the keys that make results incomparable. A value is empty where
// it is not known.
type Config struct {
	GOOS, GOARCH, Package                   string
	Device, Timer, CacheSize, PeakBandwidth string
}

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

type configField struct {
	key   string
	value *string
}

func (c *Config) fields() []configField {
	return []configField{
		{"goos", &c.GOOS},
		{"goarch", &c.GOARCH},
		{"pkg", &c.Package},
		{"device", &c.Device},
		{"timer", &c.Timer},
		{"cache-size", &c.CacheSize},
		{"peak-bandwidth", &c.PeakBandwidth},
	}
}

// Text writes every key, so that no value of the last device leaks.
func (c Config) Text() string {
	var text strings.Builder
	for _, f := range c.fields() {
		text.WriteString(strings.TrimSpace(f.key+": "+*f.value) + "\n")
	}
	return text.String()
}

// Mismatch returns an error that names the first key in which c differs from
// the config of earlier samples.
func (c Config) Mismatch(earlier Config) error {
	before := earlier.fields()
	for i, f := range c.fields() {
		if *f.value != *before[i].value {
			return fmt.Errorf("its %s is %q, but was %q for the earlier samples", f.key, *f.value, *before[i].value)
		}
	}
	return nil
}

// Sample returns a result line, or an error if it would hold a figure that
// cannot have been measured.
func Sample(name string, r measure.Result) (string, error) {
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

// decimal keeps at least five significant digits, with no exponent.
func decimal(v float64) string {
	return strconv.FormatFloat(v, 'f', max(0, 4-int(math.Floor(math.Log10(v)))), 64)
}

// Failure returns the line that fails a point, and the rest of the cause below it.
func Failure(name, cause string) string { return lines(failPrefix+name+": ", cause) }

// Comment returns a "# key: text" line, and the rest of the text below it.
func Comment(key, text string) string { return lines("# "+key+": ", text) }

// Output returns a line that something on a device printed.
func Output(dev, line string) string { return lines("# | "+dev+": ", line) }

// lines indents all of text but its first line, so that nothing in it can pass
// for a result, a key or one of the harness's own comments.
func lines(prefix, text string) string {
	const longest = 32 << 10 // readers of the format stop at a line of 64 KiB
	var out strings.Builder
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		if len(line) > longest {
			line = line[:longest] + "…"
		}
		out.WriteString(strings.TrimRight(prefix+Clean(line), " ") + "\n")
		prefix = "#   "
	}
	return out.String()
}

// Clean takes out of one line whatever a terminal or a parser would act on.
func Clean(line string) string {
	return strings.Map(func(r rune) rune {
		if r != '\t' && (unicode.IsControl(r) || unicode.In(r, unicode.Zl, unicode.Zp)) {
			return ' '
		}
		return r
	}, stripansi.Strip(strings.ToValidUTF8(line, "?")))
}
