package profiler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Chip is CUPTI's knowledge of one kind of GPU. It lasts as long as the process.
type Chip struct {
	*CUPTI
	name      string
	available []byte           // which counters this card lets us read; nil for all
	host      uintptr          // for lists and evaluation
	bases     map[string]int32 // each metric's kind, by its name without a suffix
	plans     map[string]*schedule
}

// usualSuffixes has one for each CUpti_MetricType: counters, ratios and throughputs.
var usualSuffixes = [...]string{".sum", ".pct", busy}

// Card returns the chip of the card with this ordinal, once the driver has started. With
// the card's context, it knows too which counters can be read there.
func (l *CUPTI) Card(ordinal int, context uintptr) (*Chip, error) {
	if err := l.call("cuptiProfilerInitialize", &struct{ paramsHeader }{}); err != nil {
		return nil, err
	}
	named := struct {
		paramsHeader
		ordinal int
		name    *byte
	}{ordinal: ordinal}
	if err := l.call("cuptiDeviceGetChipName", &named); err != nil {
		return nil, err
	}
	available := struct {
		paramsHeader
		context uintptr
		size    int
		image   *byte
	}{context: context}
	if context != 0 {
		if err := l.call("cuptiProfilerGetCounterAvailability", &available); err != nil {
			return nil, err
		}
		available.image = unsafe.SliceData(make([]byte, available.size))
		if err := l.call("cuptiProfilerGetCounterAvailability", &available); err != nil {
			return nil, err
		}
	}
	return l.chip(unix.BytePtrToString(named.name), unsafe.Slice(available.image, available.size))
}

func (l *CUPTI) chip(name string, available []byte) (c *Chip, err error) {
	c = &Chip{CUPTI: l, name: name, available: available, bases: map[string]int32{}, plans: map[string]*schedule{}}
	if c.host, err = c.newHost(); err != nil {
		return nil, err
	}
	for kind := range int32(len(usualSuffixes)) {
		list := struct {
			paramsHeader
			host  uintptr
			kind  int32
			names **byte
			count int
		}{host: c.host, kind: kind}
		if err := l.call("cuptiProfilerHostGetBaseMetrics", &list); err != nil {
			return nil, err
		}
		for _, base := range goStrings(list.names, list.count) {
			if !strings.Contains(base, ".") { // the others are for the sampling profiler
				c.bases[base] = kind
			}
		}
	}
	return c, nil
}

func (c *Chip) newHost() (uintptr, error) {
	params := struct {
		paramsHeader
		kind            int32 // 0 is the range profiler
		chip, available *byte
		host            uintptr
	}{chip: *cStrings(c.name), available: unsafe.SliceData(c.available)}
	err := c.call("cuptiProfilerHostInitialize", &params)
	return params.host, err
}

// split cuts a metric's name into its base and a suffix such as .sum.
func split(metric string) (base, suffix string) {
	base, _, _ = strings.Cut(metric, ".")
	return base, metric[len(base):]
}

// suffixes lists what may follow a base, each with its leading dot.
func (c *Chip) suffixes(base string) []string {
	kind, known := c.bases[base]
	list := struct {
		paramsHeader
		host  uintptr
		kind  int32
		base  *byte
		count int
		names **byte
	}{host: c.host, kind: kind, base: *cStrings(base + usualSuffixes[kind])} // CUPTI 12 takes no bare base
	if !known || c.call("cuptiProfilerHostGetSubMetrics", &list) != nil {
		return nil
	}
	return goStrings(list.names, list.count)
}

func (c *Chip) has(metric string) bool {
	base, suffix := split(metric)
	return slices.Contains(c.suffixes(base), suffix)
}

// A schedule is some recipes and paths, scheduled into passes.
type schedule struct {
	recipes []recipe
	paths   []mathPath
	metrics []string // of them all, each once
	image   []byte
	passes  int
}

// plan schedules those of the recipes that the chip can make, the named metrics and the ordinary pipes' work.
func (c *Chip) plan(recipes []recipe, named []string) (*schedule, error) {
	return c.cached(fmt.Sprint(recipes, named), func() (*schedule, error) {
		p := &schedule{recipes: c.resolve(recipes), paths: c.pipePaths()}
		for _, metric := range named {
			p.recipes = append(p.recipes, sum(metric, metric))
		}
		return p, c.Check(named)
	})
}

// tensorPlan schedules the matrix products' work.
func (c *Chip) tensorPlan() (*schedule, error) {
	return c.cached("tensor", func() (*schedule, error) { return &schedule{paths: c.tensorPaths()}, nil })
}

// cached returns the schedule of a key, which it has filled with recipes and paths on first use.
func (c *Chip) cached(key string, fill func() (*schedule, error)) (*schedule, error) {
	if p := c.plans[key]; p != nil {
		return p, nil
	}
	p, err := fill()
	if err != nil {
		return nil, err
	}
	for _, r := range p.recipes {
		p.metrics = append(p.metrics, r.metrics...)
	}
	for _, path := range p.paths {
		p.metrics = append(p.metrics, path.metrics()...)
	}
	slices.Sort(p.metrics)
	p.metrics = slices.DeleteFunc(slices.Compact(p.metrics), func(name string) bool { return name == "" })
	if err := c.schedule(p); err != nil {
		return nil, err
	}
	c.plans[key] = p
	return p, nil
}

func (c *Chip) schedule(p *schedule) (err error) {
	host, err := c.newHost() // metrics can be added to one, but not taken out
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.call("cuptiProfilerHostDeinitialize", &objectParams{object: host})) }()
	if err := c.call("cuptiProfilerHostConfigAddMetrics", &struct {
		paramsHeader
		host  uintptr
		names **byte
		count int
	}{host: host, names: cStrings(p.metrics...), count: len(p.metrics)}); err != nil {
		return err
	}
	sized := struct {
		paramsHeader
		host uintptr
		size int
	}{host: host}
	if err := c.call("cuptiProfilerHostGetConfigImageSize", &sized); err != nil {
		return err
	}
	p.image = make([]byte, sized.size)
	if err := c.call("cuptiProfilerHostGetConfigImage", &imageParams{object: host, size: len(p.image), image: unsafe.SliceData(p.image)}); err != nil {
		return err
	}
	counted := struct {
		paramsHeader
		size   int
		image  *byte
		passes int
	}{size: len(p.image), image: unsafe.SliceData(p.image)}
	err = c.call("cuptiProfilerHostGetNumOfPasses", &counted)
	p.passes = counted.passes
	return err
}

// The parameters that several functions share.
type (
	objectParams struct {
		paramsHeader
		object uintptr
	}
	imageParams struct {
		paramsHeader
		object uintptr
		size   int
		image  *byte
	}
)
