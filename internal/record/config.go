package record

import (
	"fmt"
	"strings"
)

// A Keys is the keys that make results incomparable. A value is empty where
// it is not known.
type Keys struct {
	GOOS, GOARCH, Package                   string
	Device, Timer, CacheSize, PeakBandwidth string
}

type configField struct {
	key   string
	value *string
}

func (c *Keys) fields() []configField {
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
func (c Keys) Text() string {
	var text strings.Builder
	for _, f := range c.fields() {
		text.WriteString(strings.TrimSpace(f.key+": "+*f.value) + "\n")
	}
	return text.String()
}

// Mismatch returns an error that names the first key in which c differs from
// the config of earlier samples.
func (c Keys) Mismatch(earlier Keys) error {
	before := earlier.fields()
	for i, f := range c.fields() {
		if *f.value != *before[i].value {
			return fmt.Errorf("its %s is %q, but was %q for the earlier samples", f.key, *f.value, *before[i].value)
		}
	}
	return nil
}
