// Package space turns a sweep's axes into its points and their names.
//
// A point is found from its index alone, so a worker that is handed a few
// indexes never walks the rest of the grid.
package space

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// An Axis is one parameter of a sweep. All its values are of Type, whose kind
// is an integer, a float or a string.
type Axis struct {
	Name    string
	Type    reflect.Type
	Default []any
	OnCPU   []any // in place of Default on a device that is no GPU; nil if there are none
	Tunable bool
	Macro   string          // the compiler definition that carries the value, if any
	Valid   func(any) error // nil lets an integer be 1 or more, and anything else be
}

// The levels of a name that the harness itself provides.
const (
	CacheAxis     = "cache"
	deviceLevel   = "dev"
	verifiedLevel = "verified"
)

// The values of the cache axis.
const (
	Cold = "cold"
	Hot  = "hot"
)

var (
	axisName  = regexp.MustCompile(`^\pL[\pL\pN_.-]*$`)
	macroName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// A word survives names, -axis lists, benchstat's filters and file names.
	word = regexp.MustCompile(`^[\pL\pN_.+-]+$`)
)

// A value is one value of an axis, with the way that names spell it.
type value struct {
	typed any
	text  string
}

// values returns the axis's values on one kind of device, or those that the
// items of an -axis flag put in their place.
func (a Axis) values(gpu bool, items []string) ([]value, error) {
	if err := a.checkNames(); err != nil {
		return nil, err
	}
	// Both lists are checked everywhere, so that a mistake in the GPU's values
	// shows on a laptop too.
	values, err := a.check(a.Default)
	if err != nil {
		return nil, fmt.Errorf("axis %s: %w", a.Name, err)
	}
	if a.OnCPU != nil {
		onCPU, err := a.check(a.OnCPU)
		if err != nil {
			return nil, fmt.Errorf("axis %s, OnCPU: %w", a.Name, err)
		}
		if !gpu {
			values = onCPU
		}
	}
	if items == nil {
		return values, nil
	}
	typed, err := parseItems(a.Type, items)
	if err == nil {
		values, err = a.check(typed)
	}
	if err != nil && a.Type.Kind() == reflect.String {
		// Benchmarks often share an axis's name, and not its words.
		return nil, fmt.Errorf("-axis %s: %w\n-axis applies to every benchmark with that axis that -bench matches", a.Name, err)
	}
	if err != nil {
		return nil, fmt.Errorf("-axis %s: %w", a.Name, err)
	}
	return values, nil
}

func (a Axis) checkNames() error {
	switch {
	case !axisName.MatchString(a.Name):
		return fmt.Errorf("axis %q: a name starts with a letter and holds only letters, digits and _ . -", a.Name)
	case a.Name == deviceLevel || a.Name == verifiedLevel:
		return fmt.Errorf("axis %s: the harness uses that name itself", a.Name)
	case a.Macro != "" && !macroName.MatchString(a.Macro):
		return fmt.Errorf("axis %s: Define(%q) is not the name of a macro", a.Name, a.Macro)
	}
	return nil
}

func (a Axis) check(typed []any) ([]value, error) {
	if len(typed) == 0 {
		return nil, errors.New("it has no values")
	}
	values := make([]value, len(typed))
	seen := make(map[string]bool, len(typed))
	for i, v := range typed {
		text := spell(reflect.ValueOf(v))
		if err := a.refuse(v); err != nil {
			return nil, fmt.Errorf("bad value %s=%s: %w", a.Name, quoteUnlessWord(text), err)
		}
		if seen[text] {
			return nil, fmt.Errorf("%s=%s is there twice", a.Name, text)
		}
		seen[text] = true
		values[i] = value{v, text}
	}
	return values, nil
}

func (a Axis) refuse(typed any) error {
	v := reflect.ValueOf(typed)
	switch {
	case v.Kind() == reflect.String && !word.MatchString(v.String()):
		return errors.New("a value is part of a name, so it holds only letters, digits and _ . + -")
	case v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return errors.New("it must be finite")
	case a.Valid != nil:
		return a.Valid(typed)
	case v.CanInt() && v.Int() < 1, v.CanUint() && v.Uint() < 1:
		return errors.New("it must be 1 or more")
	}
	return nil
}

// spell writes a value as names do: numbers in plain decimals, whatever String
// method their type has.
func spell(v reflect.Value) string {
	switch {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
	}
	return v.String()
}

func quoteUnlessWord(text string) string {
	if word.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// define returns the compiler option that carries v.
func (a Axis) define(v value) string {
	option := "-D" + a.Macro + "=" + v.text
	if reflect.ValueOf(v.typed).CanFloat() && !strings.Contains(v.text, ".") {
		return option + ".0" // or 1/SCALE would be an integer division
	}
	return option
}
