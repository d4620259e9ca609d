package device

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// WriteHeaders puts a source's headers in a temporary folder, for a compiler that
// reads them from disk. It returns the folder that stands for the source's own, or
// "" if there are no headers.
func WriteHeaders(source Source) (folder string, remove func(), err error) {
	if len(source.Headers) == 0 {
		return "", func() {}, nil
	}
	inner, files, err := NestHeaders(source.Headers)
	if err != nil {
		return "", nil, err
	}
	root, err := WriteTree("", files)
	if err != nil {
		return "", nil, fmt.Errorf("writing the headers: %w", err)
	}
	remove = func() { _ = os.RemoveAll(root) }
	folder = filepath.Join(root, inner)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		remove()
		return "", nil, fmt.Errorf("writing the headers: %w", err)
	}
	return folder, remove, nil
}

// NestHeaders returns headers by their path in a tree where the source lies in
// the folder inner, deep enough for every ../ to stay within the tree.
func NestHeaders(headers map[string]string) (inner string, files map[string]string, err error) {
	depth := 0
	for name := range headers {
		depth = max(depth, strings.Count(path.Clean(name), "../"))
	}
	inner, files = strings.Repeat("_/", depth), map[string]string{}
	for name, text := range headers {
		if path.IsAbs(name) || !filepath.IsLocal(path.Join(inner, name)) {
			return "", nil, fmt.Errorf("%q is not a path from the source's folder", name)
		}
		files[path.Join(inner, name)] = text
	}
	return inner, files, nil
}

// WriteTree writes files to a new folder in parent, and returns that folder.
func WriteTree(parent string, files map[string]string) (string, error) {
	root, err := os.MkdirTemp(parent, "kernmeter-")
	if err != nil {
		return "", err
	}
	for name, text := range files {
		file := filepath.Join(root, name)
		if err = os.MkdirAll(filepath.Dir(file), 0o700); err == nil {
			err = os.WriteFile(file, []byte(text), 0o600)
		}
		if err != nil {
			return "", errors.Join(err, os.RemoveAll(root))
		}
	}
	return root, nil
}
