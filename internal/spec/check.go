package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/device/backends"
	"github.com/kernmeter/kernmeter/internal/signature"
	"github.com/kernmeter/kernmeter/internal/source"
	"github.com/kernmeter/kernmeter/internal/space"
	"github.com/kernmeter/kernmeter/internal/spec/expression"
	"github.com/kernmeter/kernmeter/internal/spec/tomlfile"
	"github.com/kernmeter/kernmeter/internal/workload"
)

// A space may be far too large to go through. Check then takes points from all over it, and
// a mistake at any other fails that point when it is reached.
const (
	maxCombinations = 1 << 20 // that are put to where
	maxDescribed    = 10_000  // points, on each device
	maxResolved     = 16      // of those, for which the sources are read afresh
	maxCompiled     = 8       // in all, to see whether a mistake is one under the point's own macros
)

// Checked is what [Check] has learnt of a spec that has no mistakes.
type Checked struct {
	Files []string // that it reads: sources, headers and data
	// Watched are the other paths whose change could alter a build: links, and places where a header is missing.
	Watched []string
	Digests []string // of its sources, each with all that it includes
	Notes   []string
}

// A checker describes points without their data.
type checker struct {
	*Spec
	devices  []device.Info
	mistakes Mistakes

	signatures   Signatures
	kernelsKnown map[string]*knownKernel
	exact        bool // the point in hand reads its own sources
	compiles     bool // and has them compiled
	guessed      bool // it has taken another point's signature
	compiled     int  // points, beyond each kernel's first
	partial      bool // some point's signature has not been seen

	read    map[string]device.Source // by digest
	files   map[string]bool
	sources map[string]bool // that the spec names, for any device
	used    map[*Argument]bool
	kernels map[string][]string // the parameters of each

	mayHavePoints bool
	filtered      bool // -bench or -skip leaves some out
	usedOldSource bool
	judged        bool // some point has a reference
	differs       bool // and is not that reference itself
	otherCode     bool // nor the same code in another shape
	blockFits     bool
	largeBlock    *tomlfile.Error
}

// Check finds what is wrong at the points that a run with these flags has on these devices.
func Check(s *Spec, devices []device.Info, overrides space.Overrides, filter space.Filter, signatures Signatures) (Checked, error) {
	c := &checker{
		Spec: s, devices: slices.DeleteFunc(slices.Clone(devices), func(on device.Info) bool { return !on.Traits.Builds(s.Languages()...) }),
		signatures: signatures, kernelsKnown: map[string]*knownKernel{}, read: map[string]device.Source{},
		files: map[string]bool{}, sources: map[string]bool{},
		used: map[*Argument]bool{}, kernels: map[string][]string{},
	}
	if len(c.devices) == 0 { // most mistakes show without one
		c.devices = []device.Info{backends.StandIn(s.Languages()[0])}
	}
	for _, on := range c.devices {
		c.walk(on, overrides, filter)
	}
	if err := s.badFile.Load(); err != nil {
		return Checked{}, err // the other mistakes may only follow from it
	}
	if c.largeBlock != nil && !c.blockFits {
		c.mistakes.Add(c.largeBlock)
	}
	// What follows is about the spec as it is written, whatever part of it the flags choose.
	if found := c.mistakes; len(overrides) > 0 || c.filtered {
		for _, on := range c.devices {
			c.mistakes = nil
			c.walk(on, nil, space.Filter{})
		}
		c.mistakes = found
	}
	c.checkAllUsed()
	maps.Copy(c.files, c.sources) // so that the list does not depend on which devices are here
	checked := c.inputs()
	for _, a := range s.UnusedAxes() {
		checked.Notes = append(checked.Notes, a.Node.Errorf(
			"no launch or argument uses it, so its values all time the same work; to compile it in, list it in define").Error())
	}
	switch {
	case len(c.mistakes) > 0:
	case !c.mayHavePoints && s.Where != nil:
		c.mistakes.Add(s.Root.Get("where").Errorf("it leaves no point"))
	case s.OldSource != "" && !c.usedOldSource:
		return checked, fmt.Errorf("%s stands for none of the sources that %s has for these devices: give it the name of one", s.OldSource, s.File)
	case s.OldSource != "", c.judged && s.Reference.Recorded:
	case c.judged && !c.differs:
		c.mistakes.Add(s.Reference.Node.Errorf("%s", strings.TrimPrefix(workload.ErrOwnReference.Error(), "the reference ")))
	case c.judged && !c.otherCode:
		checked.Notes = append(checked.Notes, "its reference is the same code in another shape, so only faults that depend on the shape can be caught")
	}
	return checked, c.mistakes.Err()
}

func (c *checker) inputs() Checked {
	checked := Checked{Files: slices.Collect(maps.Keys(c.files))}
	for digest, src := range c.read {
		checked.Files = slices.AppendSeq(checked.Files, maps.Keys(src.Headers))
		checked.Watched = slices.AppendSeq(append(checked.Watched, src.Absent...), maps.Keys(src.Links))
		if len(src.Headers) > 0 { // the file's own digest is known on any device
			checked.Digests = append(checked.Digests, digest)
		}
	}
	for _, list := range []*[]string{&checked.Files, &checked.Watched, &checked.Digests} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	return checked
}

// walk describes points, and stops at the first that has mistakes.
func (c *checker) walk(on device.Info, overrides space.Overrides, filter space.Filter) {
	layout, err := c.Space.Layout(c.Benchmark, on, overrides)
	if err != nil {
		return // it comes from -axis, and the plan reports it
	}
	keeps, size := layout.Keeps(filter), uint64(layout.Len())
	seen, resolved, limit := map[[2]int]bool{}, 0, maxDescribed
	c.mayHavePoints = c.mayHavePoints || size > maxDescribed
	for i := uint64(0); i < min(size, maxCombinations) && limit > 0 && len(c.mistakes) == 0; i++ {
		index := space.Index(i)
		if size > maxDescribed { // multiples of the golden ratio spread evenly, however few are taken
			scaled, _ := bits.Mul64(i*0x9E3779B97F4A7C15, size)
			index = space.Index(scaled)
		}
		if !keeps(index) {
			c.filtered = c.filtered || c.Allows(expression.Scope{Point: layout.At(index)})
			continue
		}
		c.mayHavePoints = true
		fresh := false // it is the first with one of its values
		for column := range layout.Columns {
			value := [2]int{column, layout.Columns[column].Position(index)}
			fresh, seen[value] = fresh || !seen[value], true
		}
		c.exact = (fresh || resolved == 0) && resolved < maxResolved || c.judged && !c.otherCode && (resolved < maxResolved || fresh && !c.differs)
		if limit--; c.exact {
			resolved++
		}
		c.describePoint(layout.At(index), "")
		if resolved == 1 && c.exact && len(c.mistakes) == 0 { // one choice shows the mistakes in [check]
			for _, checked := range layout.At(index).CheckedPoints() {
				c.exact = false
				c.describePoint(checked, "; that is a value of [check], so remove it if the spec is not meant for it")
			}
		}
	}
}

// describePoint keeps the mistakes at a point, with some advice after each.
func (c *checker) describePoint(p space.Point, advice string) {
	c.guessed = false
	mistakes := c.mistakesAt(p)
	if mistakes != nil && c.guessed && c.compiled < maxCompiled { // another point's signature may be to blame
		c.exact, c.compiles, c.guessed = true, true, false
		mistakes = c.mistakesAt(p)
		c.compiles = false
	}
	for _, mistake := range mistakes {
		if !c.guessed {
			c.mistakes.Add(&tomlfile.Error{File: mistake.File, Line: mistake.Line, Text: mistake.Text + advice})
		}
	}
}

func (c *checker) mistakesAt(p space.Point) (mistakes []*tomlfile.Error) {
	described, err := describe(c.Spec, p, c.signatures, c)
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			if mistake, ok := errors.AsType[*tomlfile.Error](each); ok {
				mistakes = append(mistakes, mistake)
			}
		}
	}
	if err != nil || !c.exact {
		return mistakes
	}
	env := envAt(p)
	env.Unverified = true // it has no data, and the spec has its own rule
	resolved, err := env.Resolve(described)
	if err != nil && !device.IsSkip(err) {
		return []*tomlfile.Error{c.Work.Launches[0].Node.Errorf("%v%s", err, (&stepBuilder{Spec: c.Spec, env: expression.Scope{Point: p}}).at())}
	}
	if err == nil && resolved.Reference != nil {
		c.judged, c.differs = true, c.differs || !resolved.IsOwnReference()
		c.otherCode = c.otherCode || !slices.EqualFunc(resolved.Steps, resolved.Reference.Steps, func(a, b workload.Step) bool { return a.Source.Key() == b.Source.Key() })
	}
	return nil
}

// A knownKernel is the last that was learnt of a kernel. At other points it stands in, whatever
// their macros and template arguments.
type knownKernel struct {
	src     device.Source
	findErr error

	compiledAs string // the query that the rest is the answer to; empty until the compiler is asked
	params     []device.Param
	err        error
}

func (c *checker) known(on *device.Info, q sourceQuery) (k *knownKernel, isNew bool) {
	folders := slices.DeleteFunc(slices.Clone(q.options), func(option string) bool { return strings.HasPrefix(option, "-D") && !strings.Contains(option, " -") })
	key := fmt.Sprint(on.ID, on.Target, q.root, q.files, signature.BareName(q.kernel), folders)
	if c.kernelsKnown[key] == nil {
		c.kernelsKnown[key], isNew = &knownKernel{}, true
	}
	return c.kernelsKnown[key], isNew
}

// source notes the files that a launch could read.
func (c *checker) source(on *device.Info, q sourceQuery, find func() (device.Source, error)) (device.Source, error) {
	k, isNew := c.known(on, q)
	if !isNew && !c.exact {
		return k.src, k.findErr
	}
	k.src, k.findErr = find()
	if k.findErr == nil {
		c.files[filepath.Join(q.root, k.src.File)] = true
		c.read[k.src.Digest()] = k.src
	}
	return k.src, k.findErr
}

// params asks the compiler once for each kernel, and again only where that answer does not fit.
// Compiling every point here, one after another, would take longer than the run.
func (c *checker) params(on *device.Info, q sourceQuery, src device.Source) ([]device.Param, error) {
	k, _ := c.known(on, q)
	switch query := fmt.Sprint(q); {
	case k.compiledAs == query:
	case k.compiledAs == "" || c.compiles:
		if k.compiledAs != "" {
			c.compiled++
		}
		k.compiledAs = query
		k.params, k.err = c.signatures(*on, src)
	default:
		c.guessed, c.partial = true, true
	}
	c.partial = c.partial || k.err != nil
	return k.params, k.err
}

// sawSource reports whether a source can be read.
func (c *checker) sawSource(b *stepBuilder, n *Located, file string) bool {
	if !c.sources[file] {
		if err := fileError(file); err != nil {
			relative, _ := filepath.Rel(c.Dir, file)
			b.failf(n, "%s: %v (paths start at the spec's folder)", c.Shown(relative), err)
			return false
		}
	}
	c.sources[file] = true
	return true
}

var comments = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/`)

func (c *checker) sawParams(kernel string, names []string) {
	name, _, _ := strings.Cut(kernel, "<")
	c.kernels[name] = names
}

// sawArray refuses an array that no device can hold. One that only some can is skipped on the others.
func (c *checker) sawArray(b *stepBuilder, n *Located, a *workload.Array) {
	var why error
	for _, on := range c.devices {
		err := workload.Env{Device: on}.Fits(a.Len, a.Element.Size)
		if err == nil || on.ID == "" {
			return
		}
		why = cmp.Or(why, fmt.Errorf("on %s, %w", on.ID, err))
	}
	b.failf(n, "%d elements%s take %s, which is larger than the device: %v", a.Len, b.at(), humanize.IBytes(uint64(a.Size())), why)
}

// sawBlock notes whether any block fits. One that does not is skipped, as long as others do.
func (c *checker) sawBlock(b *stepBuilder, l *Launch, block []int) {
	threads := 1.0
	for _, size := range block {
		threads *= float64(size)
	}
	if on := b.device(); threads <= float64(on.MaxBlock) {
		c.blockFits = c.blockFits || !b.isReference()
	} else if c.largeBlock == nil {
		c.largeBlock = l.Block[0].Errorf("%.0f threads%s are larger than the device: %s takes %d in a block", threads, b.at(), on.ID, on.MaxBlock)
	}
}

// checkAllUsed refuses an argument that no launch takes. It only needs to be named in a source
// that was not gone through: one for a device that is not here, one that other macros may give
// other parameters, or any once a mistake has cut the walk short.
func (c *checker) checkAllUsed() {
	if len(c.mistakes) > 0 && (len(c.Work.Launches) > 1 || c.Reference != nil && c.Reference.Node.Get("source") != nil) {
		return // too little has been seen
	}
	var elsewhere strings.Builder
	for file := range c.sources {
		if !c.files[file] || len(c.mistakes) > 0 {
			text, _ := os.ReadFile(file) // a worker reports one that cannot be read
			elsewhere.Write(comments.ReplaceAll(text, nil))
		}
	}
	var params, kernels []string
	mayBeParam := func(name string) bool {
		return signature.HasWord(elsewhere.String(), name) ||
			c.partial && slices.ContainsFunc(slices.Collect(maps.Values(c.read)), func(src device.Source) bool { return source.Mentions(src, name) })
	}
	for _, kernel := range slices.Sorted(maps.Keys(c.kernels)) {
		params, kernels = append(params, c.kernels[kernel]...), append(kernels, kernel+"("+strings.Join(c.kernels[kernel], ", ")+")")
	}
	for _, arg := range c.Arguments {
		if kernels == nil || c.used[arg] || slices.Contains(params, arg.Node.Key) || len(c.mistakes) == MaxMistakes ||
			!strings.HasSuffix(arg.Node.Path, "args."+arg.Node.Key) || mayBeParam(arg.Node.Key) {
			continue
		}
		near := Suggest(arg.Node.Key, params)
		if !strings.HasSuffix(near, "?") {
			near = ""
		}
		c.mistakes.Add(arg.Node.Errorf("it is not in the signature %s%s", strings.Join(kernels[:min(len(kernels), 4)], " or "), Misplaced(arg.Node, near)))
	}
}
