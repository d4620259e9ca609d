package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
)

// An Input is what one path holds: the run of a file, or the runs of a folder.
type Input struct {
	Label  string
	Folder bool
	Runs   []*Run // newest first, and published ones last
	// Notes say which files of a folder were passed over, and how runs were ordered.
	Notes []string
}

// Load reads files, folders and, for "-", stdin.
func Load(paths []string, stdin io.Reader) ([]*Input, error) {
	var sources []*Input
	var runs []*Run
	for _, path := range paths {
		source, err := load(path, stdin)
		if err != nil {
			return nil, err
		}
		source.label()
		sources, runs = append(sources, source), append(runs, source.Runs...)
	}
	relabel(sources, func(s *Input) *string { return &s.Label })
	relabel(runs, func(r *Run) *string { return &r.Label })
	return sources, nil
}

// label names the input's machines and configurations, and marks its older points.
func (s *Input) label() {
	for _, run := range s.Runs {
		run.Input = s
		labelVariants(run)
	}
	labelDevices(s)
	markOlder(s)
	markFailures(s)
	for _, run := range s.Runs {
		markSame(run)
		markNeighbours(run)
	}
}

func load(path string, stdin io.Reader) (*Input, error) {
	if path == "-" {
		run, err := Read("stdin", stdin)
		return &Input{Label: "stdin", Runs: []*Run{run}}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return loadFolder(path)
	}
	run, err := loadFile(path, info)
	return &Input{Label: record.Printable(path), Runs: []*Run{run}}, err
}

func loadFile(path string, info os.FileInfo) (*Run, error) {
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s: %w", path, errFileTooLarge)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	run, err := Read(path, file)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	run.modTime = info.ModTime()
	return run, nil
}

func loadFolder(folder string) (*Input, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	source := &Input{Label: record.Printable(filepath.Clean(folder)), Folder: true}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			source.Notes = append(source.Notes, "passed over "+record.Printable(path)+": not a file")
			continue
		}
		switch run, err := loadFile(path, info); {
		case errors.Is(err, record.ErrNoResults):
			source.Notes = append(source.Notes, "passed over "+err.Error())
		case err != nil:
			return nil, err
		default:
			source.Runs = append(source.Runs, run)
		}
	}
	if len(source.Runs) == 0 {
		causes := append([]string{""}, source.Notes[:min(len(source.Notes), 10)]...)
		return nil, fmt.Errorf("%s: %w in this folder%s", source.Label, record.ErrNoResults, strings.Join(causes, "\n  "))
	}
	if err := markPublished(folder, source.Runs); err != nil {
		return nil, err
	}
	slices.SortFunc(source.Runs, func(a, b *Run) int {
		return cmp.Or(b.when().Compare(a.when()), strings.Compare(b.File, a.File))
	})
	published := func(r *Run) bool { return r.Published }
	others := lists.Where(source.Runs, published)
	source.Runs = append(joinShards(slices.DeleteFunc(source.Runs, published)), joinShards(others)...)
	if undated := lists.Where(source.Runs, func(r *Run) bool { return r.Date.IsZero() }); len(undated) > 0 && len(source.Runs) > 1 {
		source.Notes = append(source.Notes, fmt.Sprintf(
			`%s: runs with no "# date:" line (%d, such as %s) are ordered by when their files were last written`,
			source.Label, len(undated), undated[0].File))
	}
	return source, nil
}

// markOlder sets each point's Older. Another device's newer run outdates nothing.
func markOlder(source *Input) {
	if len(source.Runs) < 2 {
		return
	}
	type scope struct{ pkg, machine string }
	newest := map[scope]*Run{}
	for _, run := range source.Runs {
		for _, points := range lists.GroupBy(run.Points, func(p *Result) *Environment { return p.Config }) {
			s := scope{points[0].Config.Pkg(), points[0].Config.Machine}
			newest[s] = cmp.Or(newest[s], run)
			older := !run.Peer(newest[s])
			for _, p := range points {
				p.Older = older
			}
		}
	}
}

// OlderRuns cites the runs of those of points that are Older.
func OlderRuns(points []*Result) []string {
	return lists.Distinct(lists.Where(points, func(p *Result) bool { return p.Older }), func(p *Result) string { return p.Run.Cite() })
}

// Identity is equal for the points of different runs that measure the same thing.
func (p *Result) Identity() string { return p.Config.Machine + p.Config.Pkg() + "\n" + p.Name }

// Current returns each point from the newest run that has it, newest runs first.
// Points that failed, then or later, are left out: their samples may be of a wrong result.
func (s *Input) Current() []*Result {
	var current []*Result
	owner := map[string]*Run{}
	for _, run := range s.Runs {
		for _, p := range run.Points {
			if id := p.Identity(); !p.Failed && !p.FailedLater && cmp.Or(owner[id], run) == run {
				owner[id] = run
				current = append(current, p)
			}
		}
	}
	return current
}
