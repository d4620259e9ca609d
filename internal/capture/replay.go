package capture

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/spec"
	"github.com/kernmeter/kernmeter/internal/spec/command"
)

// A tryFunc checks some specs of a draft's, and returns their outcomes.
type tryFunc func(texts ...string) []*command.Trial

// replay takes drafts through [draft.prove] side by side, so that one worker serves a step of all.
// It returns only an error that is no draft's own.
func replay(ctx context.Context, drafts []*draft) error {
	for _, group := range lists.GroupBy(lists.Where(drafts, func(d *draft) bool { return d.err == nil }), func(d *draft) *command.Trier { return d.trier }) {
		if err := replayOn(ctx, group[0].trier, group); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func replayOn(ctx context.Context, trier *command.Trier, drafts []*draft) error {
	const slowdown = 20 // that a replay may show before it is taken for a hang
	var patience time.Duration
	var steps []func() ([]*command.Trial, bool)
	for _, d := range drafts {
		next, stop := iter.Pull(d.trials)
		defer stop()
		steps, patience = append(steps, next), max(patience, slowdown*d.launch.Time)
	}
	for {
		var trials []*command.Trial
		for _, next := range steps {
			more, _ := next() // a draft that is done has none
			trials = append(trials, more...)
		}
		if trials == nil {
			return nil
		}
		if err := trier.Try(ctx, trials, patience); err != nil {
			return err
		}
	}
}

// trials yields the trials of each step, and goes on once they have their outcomes.
func (d *draft) trials(yield func([]*command.Trial) bool) {
	going := true
	d.err = d.prove(func(texts ...string) []*command.Trial {
		trials := lists.Map(texts, func(text string) *command.Trial {
			return &command.Trial{Contents: spec.Contents{File: d.path(d.name + ".toml"), Text: text}, Err: errors.New("it was not replayed")}
		})
		going = going && (len(trials) == 0 || yield(trials))
		return trials
	})
}

// prove leaves a draft whose spec has passed a check, or says why it cannot be offered.
func (d *draft) prove(try tryFunc) error {
	if err := d.reproduce(try); err != nil {
		return fmt.Errorf("%w%s", err, d.likelyCause())
	}
	if err := d.findUses(try); err != nil {
		return err
	}
	if !slices.ContainsFunc(d.arrays, func(a *array) bool { return a.Changed || a.use == output || a.use == partialOutput }) {
		return errors.New("it changes none of its memory, so it has no result to verify")
	}
	if err := cmp.Or(d.typeStructs(), d.typeHiddenFloats()); err != nil {
		return err
	}
	if d.editable != nil {
		err := d.checkEditable(try)
		if err == nil || !d.recorded.isCompiled() {
			return err
		}
		d.remarks, d.editable = append(d.remarks, fmt.Sprintf("it runs the recorded code, since with its source %v", err)), nil
	}
	return d.checkSpec(try)
}

// reproduce makes sure that the recorded code gives the recorded result, or one that differs only as
// its own replays do from each other.
func (d *draft) reproduce(try tryFunc) error {
	text := d.trialText(func(a *array) string {
		if a.Changed {
			return beforeFile
		}
		return ""
	})
	// Two replays may well agree by chance. More are made only where that matters.
	differences, err := d.compareReplays(try(text, text))
	if err == nil && slices.ContainsFunc(differences, func(diff difference) bool { return diff.verdict == unexplained }) {
		differences, err = d.compareReplays(try(slices.Repeat([]string{text}, 5)...))
	}
	if err != nil {
		return err
	}
	for _, diff := range differences {
		a := diff.array
		switch diff.verdict {
		case unexplained:
			return fmt.Errorf("a replay gives another result: %s", diff)
		case reordered:
			a.unordered = true
			d.remarks = append(d.remarks, a.name+" is written in any order")
		case rounding:
			d.varies = true
			if !a.typed {
				err = cmp.Or(err, d.retype(a, diff.element))
			}
		}
	}
	return err
}

func (d *draft) compareReplays(trials []*command.Trial) ([]difference, error) {
	for _, trial := range trials {
		if trial.Err != nil {
			return nil, fmt.Errorf("its replay failed: %s", headline(trial.Err))
		}
	}
	return d.compareResults(trials, func(a *array) bool { return a.Changed })
}

// compareResults compares what some arrays ended with in trials that have passed with the recording.
func (d *draft) compareResults(trials []*command.Trial, which func(*array) bool) (differences []difference, err error) {
	for _, a := range lists.Where(d.arrays, which) {
		want, err := os.ReadFile(d.launch.After(a.index))
		if err != nil {
			return nil, err
		}
		var distinct [][]byte
		for _, trial := range trials {
			results, err := trial.Results(a.name)
			if err != nil {
				return nil, err
			}
			for _, got := range results {
				if len(distinct) < 2 && !slices.ContainsFunc(distinct, func(known []byte) bool { return bytes.Equal(known, got) }) {
					distinct = append(distinct, got)
				}
			}
		}
		differences = append(differences, compare(a, want, distinct, d.launch))
	}
	return differences, nil
}

// likelyCause returns what may explain a replay that has failed, to follow the failure.
func (d *draft) likelyCause() string {
	if cause := cudaCause(d.launch); cause != "" {
		return "; " + cause
	}
	if d.launch.Code.Binary == 0 && len(d.launch.Code.Sources) == 0 {
		return "; the file of -source may not be what the program's binary was built from"
	}
	return "; it may read memory that is no argument, such as a program's own variables or what a pointer in a buffer leads to, or race with other work"
}

// placeInSpec matches where a message points to in a spec, which the user will not get.
var placeInSpec = regexp.MustCompile(`^.*?\.toml:\d+: `)

func headline(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return placeInSpec.ReplaceAllString(line, "")
}
