// Package sourcetext finds the text that a run's line numbers refer to.
//
// Results hold only a file's name and digest. A text is given out only if it has that digest, so a
// report never shows shares beside other code, and a results file from elsewhere cannot pull in
// a file whose content its writer did not have.
package sourcetext

import (
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // git's name for a file, which takes only resistance to preimages
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kernmeter/kernmeter/internal/record"
)

const (
	maxBytes   = 16 << 20 // of one text
	maxKept    = 2000     // texts in the cache
	maxEntries = 200_000  // that a search of one folder looks at
)

// Digest is git's name for a text with Unix's line ends, so that git can supply an old version.
func Digest(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(text), text))) //nolint:gosec // as above
}

var digestForm = regexp.MustCompile(`^[0-9a-f]{40}$`)

// Read returns a file's text, as a compiler is given it.
func Read(name string) (string, error) {
	info, err := os.Stat(name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxBytes {
		return "", fmt.Errorf("%s is no source file", name)
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	return decode(content)
}

func decode(content []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return string(text), err
}

// keptPath returns where the cache has a text, or "" if there is no cache.
func keptPath(file record.SourceFile) string {
	cache, err := os.UserCacheDir() // package machine does not build for Windows, as benchplot must
	if err != nil || os.Getenv("KERNMETER_CACHE_SIZE") == "0" {
		return ""
	}
	return filepath.Join(cache, "kernmeter", "sources", file.Digest+"-"+path.Base(file.Name))
}

// Keep puts a text in the user's cache, so that a report can show it after the file has been
// edited. If that fails, the report looks elsewhere.
func Keep(file record.SourceFile, text string) {
	name := keptPath(file)
	if name == "" || holds(name, file.Digest) && os.Chtimes(name, time.Time{}, time.Now()) == nil {
		return
	}
	folder := filepath.Dir(name)
	if os.MkdirAll(folder, 0o700) != nil || os.WriteFile(name, []byte(text), 0o600) != nil {
		return
	}
	entries, _ := os.ReadDir(folder)
	if len(entries) <= maxKept {
		return
	}
	used := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			used[entry.Name()] = info.ModTime()
		}
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return used[a.Name()].Compare(used[b.Name()]) })
	for _, entry := range entries[:len(entries)/2] {
		_ = os.Remove(filepath.Join(folder, entry.Name())) // another run may have been quicker
	}
}

func holds(name, digest string) bool {
	text, err := Read(name)
	return err == nil && Digest(text) == digest
}

// A Finder looks for texts in the cache, under a folder, and in that folder's git history.
type Finder struct {
	folder string
	byName map[string][]string // the files under it; nil until they are needed
	texts  map[record.SourceFile]string
}

// NewFinder returns a finder for the folder in which a command was typed.
func NewFinder(folder string) *Finder {
	return &Finder{folder: folder, texts: map[record.SourceFile]string{}}
}

// Text returns the text that a file had in a run, or "" if it cannot be found.
func (f *Finder) Text(file record.SourceFile) string {
	text, known := f.texts[file]
	if known || !digestForm.MatchString(file.Digest) {
		return text
	}
	for _, look := range []func() (string, error){
		func() (string, error) { return Read(keptPath(file)) },
		func() (string, error) { return Read(filepath.Join(f.folder, f.under(file))) },
		func() (string, error) { return f.fromGit(file.Digest) },
	} {
		if found, err := look(); err == nil && Digest(found) == file.Digest {
			text = found
			break
		}
	}
	f.texts[file] = text
	return text
}

// Path returns a file that has the text, for another tool to read. It starts at the finder's
// folder if it can, and so holds in any checkout. With no such file, it is the name alone.
func (f *Finder) Path(file record.SourceFile) string {
	if !digestForm.MatchString(file.Digest) {
		return file.Name
	}
	if name := f.under(file); name != "" {
		return name
	}
	if holds(keptPath(file), file.Digest) {
		return keptPath(file)
	}
	return file.Name
}

// under returns the path from the folder to a file with this name and digest, or "".
func (f *Finder) under(file record.SourceFile) string {
	if f.byName == nil {
		f.list()
	}
	for _, name := range f.byName[path.Base(file.Name)] {
		if holds(filepath.Join(f.folder, name), file.Digest) {
			return name
		}
	}
	return ""
}

// list goes level by level, so that in a huge folder it is the deepest files that are missed.
func (f *Finder) list() {
	f.byName = map[string][]string{}
	for folders, seen := []string{"."}, 0; len(folders) > 0 && seen < maxEntries; folders = folders[1:] {
		entries, _ := os.ReadDir(filepath.Join(f.folder, folders[0])) // some may be closed to us
		seen += len(entries)
		for _, entry := range entries {
			name := filepath.Join(folders[0], entry.Name())
			if !entry.IsDir() {
				f.byName[entry.Name()] = append(f.byName[entry.Name()], name)
			} else if !strings.HasPrefix(entry.Name(), ".") {
				folders = append(folders, name)
			}
		}
	}
}

func (f *Finder) fromGit(digest string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, "git", "cat-file", "blob", digest)
	command.Dir, command.Env = f.folder, append(os.Environ(), "GIT_NO_LAZY_FETCH=1")
	content, err := command.Output()
	if err != nil || len(content) > maxBytes || bytes.IndexByte(content, 0) >= 0 {
		return "", fmt.Errorf("git has no text %s", digest)
	}
	return decode(content)
}
