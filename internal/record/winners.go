package record

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2/maybe"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Winner is the best choice for one benchmark, device and set of conditions.
type Winner struct {
	Benchmark  string   `json:"benchmark"`
	Device     string   `json:"device"`
	Model      string   `json:"model"`
	Conditions Settings `json:"conditions"`
	Choice     Settings `json:"choice"`

	Nanos     float64 `json:"ns"`     // its median
	LowNanos  float64 `json:"low_ns"` // and that median's 95% interval
	HighNanos float64 `json:"high_ns"`
	Samples   int     `json:"samples"`
	Joules    float64 `json:"joules,omitempty"` // with -sustain
	// Confirmed is false if the choice only led when the rounds ran out, on too noisy a machine.
	Confirmed bool `json:"confirmed"`
	// Ties are shown to be as good, and Undecided are not shown to be worse.
	Ties      []Settings `json:"ties"`
	Undecided []Settings `json:"undecided"`
	Launches  []Launch   `json:"launches"`
	Tried     int        `json:"tried"`
	Of        int64      `json:"of"`

	// Alone says that the run had no other device or conditions for the benchmark, in any shard.
	Alone bool `json:"-"`
}

// A Launch is how a kernel was built and launched.
type Launch struct {
	Kernel      string   `json:"kernel"`
	Options     []string `json:"options"` // for the compiler
	Grid        [3]int   `json:"grid"`    // in blocks
	Block       [3]int   `json:"block"`   // zeros if the runtime chooses it; Grid is then in threads
	Cluster     [3]int   `json:"cluster,omitzero"`
	Shared      int64    `json:"shared"` // dynamic shared memory, in bytes
	Cooperative bool     `json:"cooperative,omitempty"`
	Count       int      `json:"count,omitempty"` // in one op, if it is more than one
}

// A Setting is an axis with one value.
type Setting struct {
	Axis, Text string
	Word       bool   // the text is neither a number nor true or false
	InC        string // as a macro's value
}

// Settings are some axes with their values, in the axes' order.
type Settings []Setting

// A winnerForm is one of the two forms of the file. An entry E holds a winner with all that its
// file said of it, which may be more or less than this release would.
type winnerForm[E any] struct {
	parse func(text []byte) ([]E, error)
	entry func(Winner) E
	text  func([]E) string
	// place is equal for the entries of one benchmark, device, model and set of conditions, and choice
	// for those of one benchmark, device, model and choice.
	place, choice func(E) string
}

var errNotWinners = errors.New("is not a file of winners")

// PrepareWinners refuses a file that cannot be written, or that holds something else: a
// kernel's own header may well have the name. Out is the run's file of results.
func PrepareWinners(path, out string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() || path == out {
		return fmt.Errorf("%s is no plain file, or is the file of -out", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), folderPerm); err != nil {
		return err
	}
	if _, _, err := mergeWinners(path, nil, nil); err != nil {
		return err
	}
	trial, err := os.CreateTemp(filepath.Dir(path), ".kernmeter-")
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// WriteWinners adds winners to the file, in one step, as JSON or a header as its name says. Each takes
// the place of the file's winner for the same conditions. The rest stay, but for those whose choice
// is among the disqualified, and it returns how many these were.
func WriteWinners(path string, winners, disqualified []Winner) (removed int, err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil && filepath.Ext(target) == filepath.Ext(path) {
		path = target // which would otherwise be left behind, out of date
	}
	defer lockFolder(filepath.Dir(path))() // against the other shards of a run
	text, removed, err := mergeWinners(path, winners, disqualified)
	if err != nil || len(winners)+removed == 0 {
		return 0, err
	}
	return removed, maybe.WriteFile(path, []byte(text), 0o644)
}

// mergeWinners returns the text that the file is to have.
func mergeWinners(path string, winners, disqualified []Winner) (text string, removed int, err error) {
	held, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", 0, err
	}
	held, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), held)
	if err == nil && filepath.Ext(path) == ".json" {
		text, removed, err = jsonForm.merge(held, winners, disqualified)
	} else if err == nil {
		text, removed, err = headerForm.merge(held, winners, disqualified)
	}
	if err != nil {
		return "", 0, fmt.Errorf("will not overwrite %s, which %w", path, err)
	}
	return text, removed, nil
}

func (form winnerForm[E]) merge(held []byte, winners, disqualified []Winner) (text string, removed int, err error) {
	var entries []E
	if len(held) > 0 {
		if entries, err = form.parse(held); err != nil {
			return "", 0, err
		}
	}
	replaced, failed := map[string]bool{}, map[string]bool{}
	for _, w := range disqualified {
		failed[form.choice(form.entry(w))] = true
	}
	var fresh []E
	for _, w := range winners {
		e := form.entry(w)
		fresh, replaced[form.place(e)] = append(fresh, e), true
	}
	entries = slices.DeleteFunc(entries, func(e E) bool { return replaced[form.place(e)] })
	kept := slices.DeleteFunc(entries, func(e E) bool { return failed[form.choice(e)] })
	return form.text(append(kept, fresh...)), len(entries) - len(kept), nil
}

// sortedByAxis makes settings comparable that a tool has put in another order.
func sortedByAxis(fields []Field) []Field {
	return slices.SortedFunc(slices.Values(fields), func(a, b Field) int { return cmp.Compare(a.Key, b.Key) })
}
