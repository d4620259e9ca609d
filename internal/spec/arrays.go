package spec

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/npy"
	"github.com/kernmeter/kernmeter/internal/raw"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// array returns an argument's memory, which all the work's launches share.
func (b *builder) array(arg *argument, p device.Param) *workload.Array {
	if a := b.arrays[arg]; a != nil {
		if e, known := ElementInC(p.Elem, b.device()); known && arg.elemType == nil && arg.pipe == nil && e.Name != a.Element.Name {
			b.failf(arg.node, "one launch takes it as %s and another as %s: give it a type", a.Element.Name, e.Name)
		}
		return a
	}
	a := &workload.Array{Name: arg.node.Key, Element: workload.Uint8, Len: 1, Role: workload.Output}
	b.arrays[arg], b.order = a, append(b.order, arg)
	if arg.pipe != nil {
		a.Role, a.Location, a.Packet = workload.State, workload.NativePipe, b.whole(arg.pipe.packetBytes, 1)
		a.Len = int(workload.Bytes(b.whole(arg.pipe.packets, 1), a.Packet))
		return a
	}
	given := arg.array
	switch a.Location = given.location; {
	case given.state:
		a.Role = workload.State
	case given.in != nil && given.out != nil:
		a.Role = workload.InPlace
	case given.in != nil:
		a.Role = workload.Input
	}
	inFile, outFile := b.file(given.in, arg), b.file(given.out, arg)
	e, known := b.typeOf(arg, p)
	if file := cmp.Or(inFile, outFile); !known && file != nil {
		e, known = workload.ElementOfFile(file)
	}
	if !known {
		b.untyped(arg, p, `type = "float32"`)
		return a
	}
	a.Element = e
	a.Len = b.length(arg, e, inFile, outFile)
	if b.check != nil {
		b.check.sawArray(b, cmp.Or(arg.node.Get("count"), arg.node), a)
	}
	a.Initial.Bytes = b.data(given.in, given, a, inFile)
	if a.Unchecked = given.out != nil && given.out.word == outUnchecked; given.out != nil && !a.Unchecked && !b.isReference() {
		b.expect(given, a, outFile)
	}
	return a
}

func (b *builder) expect(given *array, a *workload.Array, file *npy.Array) {
	var tolerance [2]float64
	for i, n := range given.tolerance {
		if n == nil {
			continue
		}
		if tolerance[i] = n.Number(b.env); !(tolerance[i] >= 0) || math.IsInf(tolerance[i], 0) {
			b.failf(n.node, "%s; it must be finite and not negative", b.tell(n, tolerance[i]))
		}
	}
	if a.Want.Bytes = b.data(given.out, given, a, file); b.check != nil && given.out.word != outReference {
		a.Unchecked = true // since it has been given no values
		return
	}
	a.Tolerance = workload.Tolerance{Absolute: tolerance[0], Relative: tolerance[1]}
	if env := b.env; given.only != nil {
		a.Written = func(i int) bool {
			at := env
			at.Index = float64(i)
			return given.only.Holds(at)
		}
	}
}

// file returns the header of the file that values come from, if they do.
func (b *builder) file(v *values, arg *argument) *npy.Array {
	if v == nil || v.file == nil {
		return nil
	}
	name := v.file.Text(b.env)
	file, err := b.arrayFile(name, arg.node.Key)
	if err != nil {
		b.failf(v.node, "%v", err)
		return nil
	}
	if b.check != nil {
		path, _, _ := npy.Split(name)
		b.check.files[b.path(path)] = true
	}
	return file
}

// arrayFile reads a file's header, once. Usual is the array to take from an archive.
func (s *Spec) arrayFile(name, usual string) (*npy.Array, error) {
	key := [2]string{name, usual}
	if known, ok := s.arrayFiles.Load(key); ok {
		return known.(*npy.Array), nil
	}
	path, _, _ := npy.Split(name)
	folder := filepath.Dir(s.path(path))
	file, err := npy.Open(os.DirFS(folder), filepath.Base(path)+name[len(path):], usual)
	if err != nil {
		if shown := filepath.Dir(s.shown(path)); shown != "." {
			err = fmt.Errorf("%s/%w", shown, err)
		}
		return nil, err
	}
	s.arrayFiles.Store(key, file)
	return file, nil
}

// length returns an array's elements, on which its count, files and lists must agree.
func (b *builder) length(arg *argument, e workload.Element, inFile, outFile *npy.Array) int {
	length, by := 0, ""
	agree := func(n *node, count int, what string) {
		if length != 0 && count != length {
			b.failf(n, "%s has %d elements, but %s %d%s", what, count, by, length, b.at())
		}
		length, by = count, what+" has"
	}
	if count := arg.array.count; count != nil {
		length, by = b.whole(count, 1), "count is"
	}
	for i, v := range []*values{arg.array.in, arg.array.out} {
		switch file, parts := []*npy.Array{inFile, outFile}[i], len(e.Parts()); {
		case file != nil:
			if count, err := workload.FileLen(file, e); err != nil {
				b.failf(v.node, "%v", err)
			} else {
				agree(v.node, count, file.Name)
			}
		case v == nil || v.list == nil:
		case len(v.list) == 0 || len(v.list)%parts != 0:
			b.failf(v.node, "%d numbers are no array of %s", len(v.list), e.Name)
		default:
			agree(v.node, len(v.list)/parts, "the list")
		}
	}
	if length == 0 {
		b.failf(arg.node, `count is missing: give the number of elements, as in count = "n"`)
	}
	return max(length, 1)
}

// data makes an array's values, unless they come from the reference or are not needed.
func (b *builder) data(v *values, given *array, a *workload.Array, file *npy.Array) []byte {
	if v == nil || !b.sound() {
		return nil
	}
	e := a.Element
	switch {
	case v.word == inRandom && given.span != nil:
		low, end := given.span[0].Number(b.env), given.span[1].Number(b.env)
		if err := e.CheckRange(low, end); err != nil {
			b.failf(given.span[0].node, "%v%s", err, b.at())
		} else if b.check == nil {
			return workload.RandomIn(e, a.Len, given.seed, low, end)
		}
	case v.list != nil:
		data := raw.Make(a.Size())
		if b.store(data, e, v.list); b.check == nil {
			return workload.Memo(e, a.Len, func(memo []byte) { copy(memo, data) }, data)
		}
	case b.check != nil:
	case v.word == inRandom:
		return workload.Random(e, a.Len, given.seed)
	case v.word == inZeros:
		return workload.Memo(e, a.Len, func([]byte) {}, inZeros)
	case file != nil:
		return workload.Load(file, e, b.path(v.file.Text(b.env)))
	case v.formula != nil:
		return b.evaluate(v.formula, a)
	}
	return nil
}

// evaluate gives each element the value of a formula.
func (b *builder) evaluate(formula *number, a *workload.Array) []byte {
	e, parts := a.Element, a.Element.Parts()
	return workload.Memo(e, a.Len, func(data []byte) {
		var unfit atomic.Int64 // an index, plus one
		raw.Chunks(a.Len, func(lo, hi int) {
			for env, i := b.env, lo; i < hi; i++ {
				env.Index = float64(i)
				value := formula.Number(env)
				for _, part := range parts {
					if !part.Element.Put(data[i*e.Size+part.Offset:], value) {
						unfit.CompareAndSwap(0, int64(i)+1)
					}
				}
			}
		})
		if env := b.env; unfit.Load() > 0 {
			env.Index = float64(unfit.Load() - 1)
			workload.Abandon(formula.Errorf("%s for i=%d, which does not fit in %s", b.tell(formula, formula.Number(env)), int(env.Index), e.Name))
		}
	}, b.dir, b.File, formula.Line, formula.Path, fmt.Sprint(formula.Value), b.device().ID, b.dependsOn(formula))
}

// dependsOn returns the values of the axes that a number uses, so that points which differ
// in others share its data.
func (b *builder) dependsOn(n *number) (values []any) {
	for _, column := range n.Axes() {
		values = append(values, b.env.Point.At(column))
	}
	return values
}
