package harness

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/kernmeter/kernmeter/internal/workload"
)

var (
	kindElements = map[reflect.Kind]workload.Element{
		reflect.Int8: workload.Int8, reflect.Int16: workload.Int16, reflect.Int32: workload.Int32, reflect.Int64: workload.Int64,
		reflect.Uint8: workload.Uint8, reflect.Uint16: workload.Uint16, reflect.Uint32: workload.Uint32, reflect.Uint64: workload.Uint64,
		reflect.Int: workload.Int64, reflect.Uint: workload.Uint64, reflect.Uintptr: workload.Uint64,
		reflect.Float32: workload.Float32, reflect.Float64: workload.Float64,
		reflect.Complex64: workload.Complex64, reflect.Complex128: workload.Complex128, reflect.Bool: workload.Bool,
	}
	floatElements = map[reflect.Type]workload.Element{
		reflect.TypeFor[Float16](): workload.Float16, reflect.TypeFor[BFloat16](): workload.BFloat16,
		reflect.TypeFor[Float8E4M3](): workload.Float8E4M3, reflect.TypeFor[Float8E5M2](): workload.Float8E5M2,
	}
	knownElements sync.Map // by reflect.Type, since every point asks again
)

// arrayElement describes the elements of an [Array].
func arrayElement[T any]() (workload.Element, error) {
	t := reflect.TypeFor[T]()
	e, err := elementOf(t)
	switch {
	case err != nil:
		return workload.Uint8, fmt.Errorf("an array of %v: %w", t, err)
	case t.Kind() == reflect.Int || t.Kind() == reflect.Uint:
		return workload.Uint8, fmt.Errorf("an array of %v: state the width, such as int32 for a C int", t)
	case e.Size == 0 || e.Size != int(t.Size()) || e.Fields != nil && len(e.Fields) == 0:
		return workload.Uint8, fmt.Errorf("an array of %v: it is empty, or ends in an empty field", t)
	}
	return e, nil
}

// elementOf describes a type that holds only numbers.
func elementOf(t reflect.Type) (e workload.Element, err error) {
	if known, ok := knownElements.Load(t); ok {
		e, _ = known.(workload.Element)
		return e, nil
	}
	if e, err = describeType(t); err == nil {
		e.Name, e.GoType = t.String(), t
		knownElements.Store(t, e)
	}
	return e, err
}

func describeType(t reflect.Type) (workload.Element, error) {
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
		return workload.Vector(e, t.Len())
	}
	if t.Kind() != reflect.Struct {
		return workload.Element{}, fmt.Errorf("a %v is neither a number nor an array", t)
	}
	var fields []workload.Field
	for field := range t.Fields() {
		e, err := elementOf(field.Type)
		if err != nil {
			return e, fmt.Errorf("field %s: %w", field.Name, err)
		}
		fields = append(fields, workload.Field{Name: field.Name, Argument: workload.Argument{Element: e}})
	}
	return workload.StructOf(t.String(), fields)
}
