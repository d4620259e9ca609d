package record

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A File holds a run's text, in whole lines, for one run at a time.
type File struct {
	file    *os.File
	regular bool  // as opposed to a pipe or a device, which is only written to
	created bool  // by this run
	keep    int64 // the bytes that stay if the next write goes ahead, or fails
	trimmed bool
}

// Open locks the file at path, creating it and its folder if need be, and reads
// what it holds. Unless resume is set it refuses a file that holds results. It
// changes nothing in the file before the first Write.
func Open(path string, resume bool) (*File, *History, error) {
	f, err := openOrCreate(path)
	if err != nil {
		return nil, nil, err
	}
	history, err := f.load(resume)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("%s: %w", path, err), f.file.Close())
	}
	return f, history, nil
}

// Create makes a new file at path, or at path with a number before its extension.
func Create(path string) (*File, error) {
	extension := filepath.Ext(path)
	stem := strings.TrimSuffix(path, extension)
	for attempt := 2; ; attempt++ {
		f, err := create(path)
		if err == nil {
			return f, f.lock()
		}
		if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		path = fmt.Sprintf("%s-%d%s", stem, attempt, extension)
	}
}

const (
	appendMode = os.O_RDWR | os.O_APPEND
	filePerm   = 0o666 // less the umask, as a shell's redirection would give
	folderPerm = 0o777
)

func create(path string) (*File, error) {
	if err := os.MkdirAll(filepath.Dir(path), folderPerm); err != nil {
		return nil, fmt.Errorf("making the folder for results: %s", err.Error()) // not to be taken for ErrExist
	}
	file, err := os.OpenFile(path, appendMode|os.O_CREATE|os.O_EXCL, filePerm)
	if err != nil {
		return nil, err
	}
	return &File{file: file, regular: true, created: true}, nil
}

func openOrCreate(path string) (*File, error) {
	f, err := create(path)
	if !errors.Is(err, fs.ErrExist) {
		return f, err
	}
	info, err := os.Stat(path)
	regular, mode := true, appendMode|os.O_CREATE // a link may point to no file yet
	if err == nil && !info.Mode().IsRegular() {
		regular, mode = false, os.O_WRONLY
	}
	file, err := os.OpenFile(path, mode, filePerm)
	if err != nil {
		return nil, err
	}
	return &File{file: file, regular: regular}, nil
}

func (f *File) load(resume bool) (*History, error) {
	if !f.regular {
		if resume {
			return nil, errors.New("-resume needs a regular file")
		}
		return readHistory(io.NewSectionReader(f.file, 0, 0), "")
	}
	if err := f.lock(); err != nil {
		return nil, err
	}
	size, err := f.wholeLines()
	if err != nil {
		return nil, err
	}
	history, err := readHistory(io.NewSectionReader(f.file, 0, size), filepath.Base(f.Path()))
	switch {
	case err != nil && resume:
		return nil, fmt.Errorf("cannot resume: %w", err)
	case err != nil:
		return nil, fmt.Errorf("will not overwrite it: %w", err)
	case resume && len(history.Samples)+len(history.SearchLog)+len(history.Failures) > 0:
		f.keep = size
		return history, nil
	case len(history.Samples)+len(history.SearchLog) > 0:
		return nil, errors.New("it already holds results: add -resume to complete them, or name another file")
	}
	return readHistory(io.NewSectionReader(f.file, 0, 0), "")
}

// wholeLines returns the file's size less a last line that a power cut or a full
// disk left unfinished: "12.5 ns/o" would pass for a sample.
func (f *File) wholeLines() (int64, error) {
	info, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	tail := make([]byte, min(info.Size(), 64<<10))
	start := info.Size() - int64(len(tail))
	if _, err := f.file.ReadAt(tail, start); err != nil {
		return 0, err
	}
	end := bytes.LastIndexByte(tail, '\n')
	if end < 0 && !strings.HasPrefix(CommentText(FormatKey, Version), string(tail)) && string(tail)+"\n" != CommentText(FormatKey, CountersVersion) {
		return 0, errForeign
	}
	return start + int64(end+1), nil
}

// Path returns the file's path.
func (f *File) Path() string { return f.file.Name() }

// Write appends a record's lines, all of them or none.
func (f *File) Write(r Record) error {
	text := Text(r)
	if text == "" {
		return nil
	}
	if f.regular && !f.trimmed {
		if err := f.file.Truncate(f.keep); err != nil {
			return fmt.Errorf("storing results: %w", err)
		}
		f.trimmed = true
	}
	if _, err := f.file.WriteString(text); err != nil {
		if f.regular {
			err = errors.Join(err, f.file.Truncate(f.keep))
		}
		return fmt.Errorf("storing results: %w", err)
	}
	f.keep += int64(len(text))
	return nil
}

// Sync waits for the disk, which is when a network file system says it is full. If the
// path no longer leads to the file, as after git clean, it writes the results again under
// a free name, and reports that.
func (f *File) Sync() (restored bool, err error) {
	if !f.regular || !f.trimmed {
		return false, nil
	}
	open, err := f.file.Stat()
	if err == nil && open.Size() != f.keep {
		err = fmt.Errorf("another program has changed %s during the run", f.Path())
	}
	if named, _ := os.Stat(f.Path()); err == nil && !os.SameFile(open, named) {
		restored, err = true, f.restore()
	}
	if err = cmp.Or(err, f.file.Sync()); err != nil {
		return false, fmt.Errorf("storing results: %w", err)
	}
	return restored, nil
}

func (f *File) restore() error {
	again, err := Create(f.Path())
	if err != nil {
		return fmt.Errorf("%s was removed during the run, and cannot be written again: %w", f.Path(), err)
	}
	lost := f.file
	f.file = again.file
	_, err = io.Copy(f.file, io.NewSectionReader(lost, 0, f.keep))
	return errors.Join(err, lost.Close())
}

// Close leaves no empty file behind where there was none.
func (f *File) Close() error {
	if f.created && f.keep == 0 {
		return errors.Join(os.Remove(f.Path()), f.file.Close())
	}
	return f.file.Close()
}
