package harness

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/kernmeter/kernmeter/internal/workload"
	"github.com/kernmeter/kernmeter/internal/workload/dtype"
)

var (
	kindElements = map[reflect.Kind]dtype.Element{
		reflect.Int8: dtype.Int8, reflect.Int16: dtype.Int16, reflect.Int32: dtype.Int32, reflect.Int64: dtype.Int64,
		reflect.Uint8: dtype.Uint8, reflect.Uint16: dtype.Uint16, reflect.Uint32: dtype.Uint32, reflect.Uint64: dtype.Uint64,
		reflect.Int: dtype.Int64, reflect.Uint: dtype.Uint64, reflect.Uintptr: dtype.Uint64,
		reflect.Float32: dtype.Float32, reflect.Float64: dtype.Float64,
		reflect.Complex64: dtype.Complex64, reflect.Complex128: dtype.Complex128, reflect.Bool: dtype.Bool,
	}
	floatElements = map[reflect.Type]dtype.Element{
		reflect.TypeFor[Float16](): dtype.Float16, reflect.TypeFor[BFloat16](): dtype.BFloat16,
		reflect.TypeFor[Float8E4M3](): dtype.Float8E4M3, reflect.TypeFor[Float8E5M2](): dtype.Float8E5M2,
	}
	knownElements sync.Map // by reflect.Type, since every point asks again
)

// arrayElement describes the elements of an [Array].
func arrayElement[T any]() (dtype.Element, error) {
	t := reflect.TypeFor[T]()
	e, err := elementOf(t)
	switch {
	case err != nil:
		return dtype.Uint8, fmt.Errorf("an array of %v: %w", t, err)
	case t.Kind() == reflect.Int || t.Kind() == reflect.Uint:
		return dtype.Uint8, fmt.Errorf("an array of %v: state the width, such as int32 for a C int", t)
	case e.Size == 0 || e.Size != int(t.Size()) || e.Fields != nil && len(e.Fields) == 0:
		return dtype.Uint8, fmt.Errorf("an array of %v: it is empty, or ends in an empty field", t)
	}
	return e, nil
}

// elementOf describes a type that holds only numbers.
func elementOf(t reflect.Type) (e dtype.Element, err error) {
	if known, ok := knownElements.Load(t); ok {
		e, _ = known.(dtype.Element)
		return e, nil
	}
	if e, err = describeType(t); err == nil {
		e.Name, e.GoType = t.String(), t
		knownElements.Store(t, e)
	}
	return e, err
}

func describeType(t reflect.Type) (dtype.Element, error) {
	if e, ok := floatElements[t]; ok {
		return e, nil
	}
	if e, ok := kindElements[t.Kind()]; ok {
		return e, nil
	}
	if t.Kind() == reflect.Array {
		e, err := elementOf(t.Elem())
		if err != nil {
			return e, err
		}
		return dtype.Vector(e, t.Len())
	}
	if t.Kind() != reflect.Struct {
		return dtype.Element{}, fmt.Errorf("a %v is neither a number nor an array", t)
	}
	var fields []workload.StructField
	for field := range t.Fields() {
		e, err := elementOf(field.Type)
		if err != nil {
			return e, fmt.Errorf("field %s: %w", field.Name, err)
		}
		fields = append(fields, workload.StructField{Name: field.Name, Argument: workload.Argument{Element: e}})
	}
	return workload.StructOf(t.String(), fields)
}
