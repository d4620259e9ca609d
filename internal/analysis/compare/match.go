package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/analysis"
	"github.com/kernmeter/kernmeter/internal/lists"
)

// A matching pairs points, by ever looser keys. A pair is made only where a key
// names exactly one point on each side, so that nothing is matched by guess.
type matching struct {
	base, next []*analysis.Result // not yet matched
	partner    map[*analysis.Result]*analysis.Result
	failure    map[*analysis.Result]string // why a point of the base failed in the new run
}

type keyFunc func(*analysis.Result) string

func match(base, next *analysis.Run) *matching {
	m := &matching{
		base:    lists.Where(base.Points, func(p *analysis.Result) bool { return !p.Failed }),
		next:    slices.Clone(next.Points),
		partner: map[*analysis.Result]*analysis.Result{},
		failure: map[*analysis.Result]string{},
	}
	single := func(key keyFunc) bool {
		return len(lists.GroupBy(base.Points, key)) == 1 && len(lists.GroupBy(next.Points, key)) == 1
	}
	pkg := func(p *analysis.Result) string { return p.Config.Pkg() }
	scopes := []keyFunc{
		func(p *analysis.Result) string { return p.Config.ID },
		func(p *analysis.Result) string { return p.Config.Machine + pkg(p) },
		func(p *analysis.Result) string { return p.Config.Model() + "\n" + pkg(p) },
		pkg,
	}
	if single(pkg) {
		scopes = append(scopes, func(*analysis.Result) string { return "" })
	}
	m.pass(next, scopes, func(name string) string { return name })
	if single(func(p *analysis.Result) string { return p.Axes.Get(analysis.KeyDevice) }) {
		m.pass(next, scopes, withoutDevice)
	}
	return m
}

// pass pairs the points whose names are equal once simplified, and then finds failures.
func (m *matching) pass(next *analysis.Run, scopes []keyFunc, simplify func(string) string) {
	typed := func(p *analysis.Result) string { return p.Name }
	// The mixed pairs are for a name that ends in digits of its own, run on one core and on many.
	for _, names := range [][2]keyFunc{{typed, typed}, {typed, stem}, {stem, typed}, {stem, stem}} {
		for _, scope := range scopes {
			m.pair(
				func(p *analysis.Result) string { return scope(p) + "\n" + simplify(names[0](p)) },
				func(p *analysis.Result) string { return scope(p) + "\n" + simplify(names[1](p)) })
		}
	}

	causes := map[string]string{}
	for _, f := range next.Failures {
		causes[simplify(f.Name)] = cmp.Or(f.Cause, "failed")
	}
	for old, now := range m.partner {
		if now.Failed && m.failure[old] == "" {
			m.failure[old] = cmp.Or(causes[simplify(now.Name)], causes[simplify(now.Stem)], "failed")
		}
	}
	m.base = slices.DeleteFunc(m.base, func(p *analysis.Result) bool {
		cause := cmp.Or(causes[simplify(p.Name)], inherited(causes, simplify(p.Stem)))
		for _, dev := range next.FailedDevices {
			if dev.Device == p.Axes.Get(analysis.KeyDevice) {
				cause = cmp.Or(cause, "its device failed: "+dev.Cause)
			}
		}
		m.failure[p] = cause
		return cause != ""
	})
}

// stem drops the GOMAXPROCS suffix, unless the run sweeps it: then it tells points apart.
func stem(p *analysis.Result) string {
	if p.Axes.Get(analysis.KeyProcs) != "" {
		return p.Name
	}
	return p.Stem
}

func withoutDevice(name string) string {
	isDevice := func(level string) bool { return strings.HasPrefix(level, analysis.KeyDevice+"=") }
	return strings.Join(slices.DeleteFunc(strings.Split(name, "/"), isDevice), "/")
}

// inherited returns the cause for name or for the nearest benchmark above it.
func inherited(causes map[string]string, name string) string {
	for causes[name] == "" && strings.Contains(name, "/") {
		name = name[:strings.LastIndex(name, "/")]
	}
	return causes[name]
}

func (m *matching) pair(oldKey, newKey keyFunc) {
	if len(m.base) == 0 || len(m.next) == 0 {
		return
	}
	olds, news := unique(m.base, oldKey), unique(m.next, newKey)
	taken := map[*analysis.Result]bool{}
	for key, old := range olds {
		if now := news[key]; old != nil && now != nil {
			m.partner[old], taken[now] = now, true
		}
	}
	m.base = slices.DeleteFunc(m.base, func(p *analysis.Result) bool { return m.partner[p] != nil })
	m.next = slices.DeleteFunc(m.next, func(p *analysis.Result) bool { return taken[p] })
}

// unique indexes points by key, with nil for a key that several share.
func unique(points []*analysis.Result, key keyFunc) map[string]*analysis.Result {
	index := make(map[string]*analysis.Result, len(points))
	for _, p := range points {
		k := key(p)
		if _, shared := index[k]; shared {
			p = nil
		}
		index[k] = p
	}
	return index
}
