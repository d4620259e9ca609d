// Package spec turns a spec file into a sweep, so that a kernel can be measured without
// any Go. docs/spec.md is the format's contract.
//
// [Parse] finds the mistakes that the text alone shows, and compiles its expressions.
// [Spec.Check] finds those that take the kernel's signature, the data files and the devices.
// Every one names the file and the line.
package spec

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/spec/expression"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
)

// An Input is all that a spec is made from. It travels to the workers, so that they measure
// what was checked even if the file is edited during the run.
type Input struct {
	File  string // as the user typed it
	Text  string
	Short bool // the -short flag

	// For the old side of -against.
	Name      string // in place of the spec's own
	OldSource string // a file in place of the kernel's source, but not of the reference's
}

// MaxBytes is the limit on a spec's size.
const MaxBytes = 1_000_000

// Read reads a spec file.
func Read(file string) (Input, error) {
	if device.LanguageOf(file) != 0 {
		return Input{}, fmt.Errorf("%s is a kernel's source, not a spec: kernmeter init prints one for it", file)
	}
	f, err := os.Open(file)
	if err != nil {
		return Input{}, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err != nil {
		return Input{}, err
	}
	if len(content) > MaxBytes {
		return Input{}, fmt.Errorf("%s is larger than 1 MB, which is the limit for a spec: keep data in .npy files", file)
	}
	text, _, err := transform.String(encoding.BOMOverride(transform.Nop), string(content))
	return Input{File: file, Text: text}, err
}

// A Spec is a spec file, compiled.
type Spec struct {
	Input
	Benchmark string // such as BenchmarkScale
	Space     space.Space

	root      *node
	dir       string // that paths start at
	axes      []axis // in the order of a name
	where     []expression.Expr
	work      work
	reference *reference // nil without one
	bytes     *number
	rates     []rate
	elapsed   bool
	hostTime  bool
	arguments []*argument // all that it gives, wherever

	arrayFiles sync.Map // by name
}

type node = tomlfile.Node

type rate struct {
	unit  string
	count *number
}

var topKeys = slices.Concat(launchKeys, []string{
	"name", "axes", "tune", "on_cpu", "in_step", "cache", "where", "let", "launch", "reset", "reference",
	"verify", "bytes", "flops", "rates", "elapsed", "host_time",
})

// Parse compiles a spec. Its error has a line for each mistake.
func Parse(input Input) (*Spec, error) {
	root, err := tomlfile.Parse(input.File, input.Text)
	if err != nil {
		return nil, err
	}
	s := &Spec{Input: input, root: root}
	if s.dir, err = filepath.Abs(filepath.Dir(input.File)); err != nil {
		return nil, err
	}
	r := &reader{Spec: s, known: map[string]*expression.Expr{}, seeds: map[string]uint64{}}
	r.keys(root, topKeys...)
	r.readName()
	r.Space.Unverified = root.Get("verify") != nil && !r.flag(root.Get("verify"))
	r.readAxes()
	for _, let := range r.entries(root.Get("let")) {
		r.readLet(let)
	}
	r.readWhere()
	r.readWork()
	r.readFigures()
	r.layOutAxes()
	if err := r.mistakes.err(); err != nil {
		return nil, err
	}
	return s, nil
}

var notInName = regexp.MustCompile(`[^\pL\pN_.-]`)

func (r *reader) readName() {
	name := strings.TrimSuffix(filepath.Base(r.File), filepath.Ext(r.File))
	if n := r.root.Get("name"); n != nil {
		if name = r.text(n); name == "" || notInName.MatchString(name) {
			r.failf(n, "a name holds only letters, digits and _ . -")
		}
	}
	// After "Benchmark", a small letter would make it no benchmark to benchstat.
	first, size := utf8.DecodeRuneInString(name)
	if first = unicode.ToUpper(first); unicode.IsLower(first) {
		first = '_'
	}
	r.Benchmark = "Benchmark" + notInName.ReplaceAllString(string(first)+name[size:], "_")
	if r.Name != "" {
		r.Benchmark = r.Name
	}
}

func (r *reader) readWhere() {
	var conditions []expression.Expr
	for _, n := range r.root.Get("where").Items() {
		conditions = append(conditions, r.number(n).Expr)
	}
	if conditions == nil {
		return
	}
	r.where = conditions
	spec := r.Spec
	r.Space.Where = func(p space.Point) bool { return spec.allows(expression.Env{Point: p}) }
}

func (s *Spec) allows(env expression.Env) bool {
	for _, condition := range s.where {
		if !condition.Holds(env) {
			return false
		}
	}
	return true
}

func (r *reader) readFigures() {
	r.bytes = r.number(r.root.Get("bytes"))
	if n := r.root.Get("flops"); n != nil {
		r.rates = append(r.rates, rate{"FLOP", r.number(n)})
	}
	for _, n := range r.entries(r.root.Get("rates")) {
		r.rates = append(r.rates, rate{n.Key, r.number(n)})
	}
	r.elapsed, r.hostTime = r.flag(r.root.Get("elapsed")), r.flag(r.root.Get("host_time"))
}

// path starts a path at the spec's folder.
func (s *Spec) path(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(s.dir, name)
}

// mistakes gathers a spec's errors, so that one run shows them all.
type mistakes []*tomlfile.Error

const maxMistakes = 10

// add keeps the first mistake of each line, since the others often follow from it.
func (m *mistakes) add(err *tomlfile.Error) {
	if len(*m) < maxMistakes && !slices.ContainsFunc(*m, func(known *tomlfile.Error) bool { return known.Line == err.Line }) {
		*m = append(*m, err)
	}
}

func (m mistakes) err() error {
	slices.SortStableFunc(m, func(a, b *tomlfile.Error) int { return a.Line - b.Line })
	all := make([]error, len(m))
	for i, err := range m {
		all[i] = err
	}
	return errors.Join(all...)
}
