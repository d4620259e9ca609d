// Package recorder is the command's side of the C library in src, which a captured program loads.
// It builds the library, sets up the program's environment, and reads what the library wrote.
// src/recorder.h describes those files.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Settings say what to record.
type Settings struct {
	Limit  int64                  // on the bytes of recorded memory
	Top    int                    // how many kernels will get a spec
	Wanted func(name string) bool // whether to record a kernel, by its name in the binary; nil for all
}

// A Session is the folder that one program's processes record into.
type Session struct {
	Folder string

	library  string
	settings Settings
	toClose  []io.Closer
}

// Start makes a session in a new folder under parent.
func Start(ctx context.Context, parent string, settings Settings) (*Session, error) {
	library, err := Library(ctx)
	if err != nil {
		return nil, err
	}
	if strings.Contains(library, ":") {
		return nil, fmt.Errorf("%s cannot be loaded from a path with a colon, which OPENCL_LAYERS takes for a separator", library)
	}
	if parent, err = filepath.Abs(parent); err != nil {
		return nil, err
	}
	s := &Session{library: library, settings: settings}
	removeAbandoned(parent)
	if s.Folder, err = os.MkdirTemp(parent, folderPrefix); err != nil {
		return nil, err
	}
	if held, err := lock(s.Folder); err == nil { // where there are no locks, nobody else gets one either
		s.toClose = append(s.toClose, held)
	}
	if err = os.Mkdir(filepath.Join(s.Folder, "code"), 0o700); err == nil && settings.Wanted != nil {
		err = s.answerWanted(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

const folderPrefix = ".recording-"

// lock takes a session's folder until the file is closed, or this process ends.
func lock(folder string) (*os.File, error) {
	file, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// removeAbandoned removes the sessions of captures that were killed. One that has its folder of code has been locked.
func removeAbandoned(parent string) {
	started, _ := fs.Glob(os.DirFS(parent), folderPrefix+"*/code") // the pattern is sound
	for _, code := range started {
		folder := filepath.Join(parent, filepath.Dir(code))
		if held, err := lock(folder); err == nil {
			_ = errors.Join(os.RemoveAll(folder), held.Close()) // it may be another user's
		}
	}
}

// Environment returns the variables that make a program and its children record.
func (s *Session) Environment() []string {
	filtered := 0
	if s.settings.Wanted != nil {
		filtered = 1
	}
	layers := s.library
	if others := os.Getenv("OPENCL_LAYERS"); others != "" {
		layers += ":" + others // the first is nearest to the runtime
	}
	return append(s.cudaEnvironment(),
		"KERNMETER_CAPTURE="+s.Folder,
		fmt.Sprintf("KERNMETER_CAPTURE_SETTINGS=%d %d %d", s.settings.Limit, s.settings.Top, filtered),
		"OPENCL_LAYERS="+layers,
		"PYOPENCL_NO_CACHE=1", // or it would load a binary, and hide the source
	)
}

// answerWanted serves km_is_wanted, on a socket in the session's folder.
func (s *Session) answerWanted(ctx context.Context) error {
	folder, err := os.Open(s.Folder)
	if err != nil {
		return err
	}
	// The folder's own path may be too long for a socket's.
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/wanted", folder.Fd()))
	if err != nil {
		return errors.Join(err, folder.Close())
	}
	s.toClose = append(s.toClose, listener, folder)
	answer := func(line net.Conn) {
		defer line.Close()
		if name, err := io.ReadAll(line); err == nil && !s.settings.Wanted(string(name)) {
			_, _ = io.WriteString(line, "n") // unanswered, the kernel is recorded in vain
		}
	}
	go func() {
		for line, err := listener.Accept(); err == nil; line, err = listener.Accept() {
			go answer(line)
		}
	}()
	return nil
}

// Close removes all that was recorded.
func (s *Session) Close() (err error) {
	for _, c := range s.toClose {
		err = errors.Join(err, c.Close())
	}
	return errors.Join(err, os.RemoveAll(s.Folder))
}

// CodeFile returns the file of a source or a binary, by its digest.
func (s *Session) CodeFile(digest uint64) string {
	return filepath.Join(s.Folder, "code", fmt.Sprintf("%016x", digest))
}

// SawOpenCL reports whether some process's OpenCL loader took the library as a layer.
func (s *Session) SawOpenCL() bool {
	_, err := os.Stat(filepath.Join(s.Folder, "opencl"))
	return err == nil
}

// Notes returns what the library has to tell the user.
func (s *Session) Notes() []string {
	text, _ := os.ReadFile(filepath.Join(s.Folder, "notes")) // there may be none
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}
