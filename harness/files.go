package harness

import (
	"io/fs"
	"testing/fstest"
)

// Files is sources given as strings, by file name:
//
//	harness.Files{"scale.cu": cudaText, "scale.cl": openclText}
type Files map[string]string

// Open makes Files an [fs.FS].
func (f Files) Open(name string) (fs.File, error) {
	files := fstest.MapFS{}
	for path, text := range f {
		files[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return files.Open(name)
}
