package kernelfile

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/kernmeter/kernmeter/internal/machine"
)

// Store writes files for a compiler that reads them from disk. They are named by
// their paths from one folder, which it returns; it is "" if there are no files.
//
// The folder is named by its content, and remove leaves it, unless there is no cache
// folder to keep it in. OpenCL runtimes cache programs by their text, which holds
// this name: a new name each time would have every round compile again, and a fixed
// one could bring back a build of older headers.
func Store(files map[string]string) (folder string, remove func(), err error) {
	if len(files) == 0 {
		return "", func() {}, nil
	}
	depth := 0 // enough for every ../ to stay within the tree
	for name := range files {
		depth = max(depth, strings.Count(path.Clean(name), "../"))
	}
	inner := strings.Repeat("_/", depth)
	if cache := machine.CacheDir(); cache != "" {
		digest := sha256.Sum256(fmt.Appendf(nil, "%q", files))
		folder = filepath.Join(cache, "headers", fmt.Sprintf("%x", digest[:16]), inner)
		if write(folder, files) == nil {
			return folder, func() {}, nil
		}
	}
	root, err := os.MkdirTemp("", "kernmeter-")
	if err == nil {
		folder = filepath.Join(root, inner)
		if err = write(folder, files); err == nil {
			return folder, func() { _ = os.RemoveAll(root) }, nil
		}
		err = errors.Join(err, os.RemoveAll(root))
	}
	return "", nil, fmt.Errorf("writing the headers: %w", err)
}

// write makes a folder hold these very files. Processes may race to do so.
func write(folder string, files map[string]string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	for name, text := range files {
		if path.IsAbs(name) {
			return fmt.Errorf("%q is not a path from the source's folder", name)
		}
		file := filepath.Join(folder, name)
		if have, err := os.ReadFile(file); err == nil && string(have) == text {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := Replace(file, []byte(text)); err != nil {
			return err
		}
	}
	return nil
}

// Replace writes a file so that no reader sees part of it. It does not wait for the
// disk, so it suits files that are checked when they are read.
func Replace(file string, content []byte) error {
	temporary := file + "." + rand.Text()
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, content, 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, file)
}
