package hotspot

import (
	"cmp"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kernmeter/kernmeter/internal/device"
	"github.com/kernmeter/kernmeter/internal/lists"
	"github.com/kernmeter/kernmeter/internal/record"
	"github.com/kernmeter/kernmeter/internal/sourcetext"
)

// A file is one that some line table names.
type file struct {
	path string
	text string // as it was compiled; empty if that is not at hand
	name string // the end of path that tells it from the others
}

type frame struct {
	file *file
	line int
}

// A fileSet holds the files of one point.
type fileSet struct {
	files []*file
	users map[*device.LineFile]*file // nil for one that is not the user's
}

func newFileSet() *fileSet { return &fileSet{users: map[*device.LineFile]*file{}} }

func (s *fileSet) add(path, text string) *file {
	i := slices.IndexFunc(s.files, func(f *file) bool { return f.path == path && f.text == text })
	if i < 0 {
		i, s.files = len(s.files), append(s.files, &file{path: path, text: text})
	}
	return s.files[i]
}

// usersFrames returns the part of a stack that the user can edit, so that the time in an intrinsic
// or in tl.sum counts for the line that calls it. A library's own kernel keeps its outermost line.
func (s *fileSet) usersFrames(samples device.LineSamples, source device.Source) (frames []frame) {
	stack := lists.Where(samples.Stack, func(f device.Frame) bool { return f.Line > 0 })
	for _, f := range stack {
		users, known := s.users[f.File]
		if !known {
			users = s.usersFile(*f.File, samples, source)
			s.users[f.File] = users
		}
		if users != nil {
			frames = append(frames, frame{users, f.Line})
		}
	}
	if frames == nil && len(stack) > 0 {
		outermost := stack[len(stack)-1]
		frames = []frame{{s.add(outermost.File.Path, ""), outermost.Line}}
	}
	return slices.Compact(frames)
}

// libraryPath matches the headers of compilers and frameworks, and Triton's standard library.
var libraryPath = regexp.MustCompile(`^/usr/include/|^/(usr/local|opt)/cuda[^/]*/|/targets/[^/]+/include/|/include/c\+\+/|` +
	`-packages/(nvidia|torch)/|/triton/language/`)

// usersFile returns nil for a library's file. Of code that was compiled in this run, the user's
// files are known. Of other code, only their paths tell.
func (s *fileSet) usersFile(named device.LineFile, samples device.LineSamples, source device.Source) *file {
	switch {
	case source.Text != "" && !source.Language.Compiled():
		if name, text := amongSources(named, source); name != "" {
			return s.add(name, text)
		}
		if !source.Uncertain || libraryPath.MatchString(named.Path) {
			return nil
		}
	case libraryPath.MatchString(named.Path):
		return nil
	}
	return s.add(named.Path, textOnDisk(named, samples, source.Dir))
}

// amongSources returns the file of a source that a compiler's path stands for. The compiler may
// have read a copy, or gone through a link, so only the path's end can be trusted.
func amongSources(named device.LineFile, source device.Source) (name, text string) {
	texts := map[string]string{source.Path(): source.Text}
	maps.Copy(texts, source.Headers)
	best := 0
	for _, candidate := range slices.Sorted(maps.Keys(texts)) {
		// A text that stands alone is compiled under its bare name, at which there may be another file.
		fits := named.Size == 0 || named.Size == int64(len(texts[candidate])) || len(texts) == 1
		if common := commonEnd(named.Path, candidate); fits && common > best && (candidate == named.Path || !libraryPath.MatchString(named.Path)) {
			name, best = candidate, common
		}
	}
	return name, texts[name]
}

// commonEnd counts the parts that two paths have in common at their ends.
func commonEnd(a, b string) (count int) {
	as, bs := strings.Split(a, "/"), strings.Split(b, "/")
	for count < min(len(as), len(bs)) && as[len(as)-1-count] == bs[len(bs)-1-count] {
		count++
	}
	return count
}

// textOnDisk returns the text of a file that was compiled earlier, or "" if it may have been edited
// since. A binary that was moved may have a copy in its own folder, which keeps its size but not its time.
func textOnDisk(named device.LineFile, samples device.LineSamples, folder string) string {
	text, _ := sourcetext.Read(named.Path)
	if info, err := os.Stat(named.Path); err == nil && info.Size() == named.Size && info.ModTime().Unix() == named.Modified {
		return text
	}
	if path.Ext(named.Path) == ".py" && definesAt(text, samples) {
		return text
	}
	for end := strings.Split(named.Path, "/"); folder != "" && len(end) > 0; end = end[1:] {
		copied := path.Join(folder, path.Clean("/"+path.Join(end...)))
		if info, err := os.Stat(copied); err == nil && info.Size() == named.Size && copied != named.Path {
			text, _ = sourcetext.Read(copied)
			return text
		}
	}
	return ""
}

// definesAt reports whether a Python file still has a kernel where its line table does. Triton
// keeps its binary through edits to the rest of the file, and compiles again if the kernel changes or moves.
func definesAt(text string, samples device.LineSamples) bool {
	lines := strings.Split(text, "\n")
	if samples.FirstLine < 1 || samples.FirstLine > len(lines) {
		return false
	}
	return strings.Contains(lines[samples.FirstLine-1], "def "+samples.Function+"(")
}

// name gives each file the shortest end of its path that no other has.
func (s *fileSet) name() {
	for _, f := range s.files {
		count := 1
		for _, other := range s.files {
			if other.path != f.path {
				count = max(count, commonEnd(f.path, other.path)+1)
			}
		}
		parts := strings.Split(strings.TrimLeft(f.path, "/"), "/")
		f.name = cmp.Or(path.Join(parts[max(len(parts)-count, 0):]...), "?")
	}
}

// keep returns the files that some lines are in, and has their texts kept for the report.
func (s *fileSet) keep(lines []record.SourceLine) (kept []record.SourceFile) {
	used := map[string]bool{}
	for _, line := range lines {
		used[line.File] = true
		for _, caller := range line.Callers {
			used[caller.File] = true
		}
	}
	for _, same := range lists.GroupBy(s.files, func(f *file) string { return f.name }) {
		// Two texts of one path, as of kernels that were generated, cannot be told apart.
		if f := same[0]; used[f.name] && f.text != "" && len(same) == 1 {
			kept = append(kept, record.SourceFile{Name: f.name, Digest: sourcetext.Digest(f.text)})
			sourcetext.Keep(kept[len(kept)-1], f.text)
		}
	}
	return kept
}
