package toolkit

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// pythonVariable names the interpreter whose packages are used.
const pythonVariable = "KERNMETER_PYTHON"

// A python is an installation, in which pip may have put CUDA's libraries and PyTorch's headers.
type python struct {
	prefix   string
	include  string   // the folder of Python.h
	packages []string // the folders that it imports from
}

// Locate does the slow part of finding the toolkits, ahead of their use.
func Locate() { activePython() }

// activePython returns the one that a shell would start, or the zero value.
func activePython() python {
	inVenv := ""
	if venv := os.Getenv("VIRTUAL_ENV"); venv != "" {
		inVenv = filepath.Join(venv, "bin", "python")
	}
	path, err := exec.LookPath(cmp.Or(os.Getenv(pythonVariable), inVenv, "python3"))
	if err != nil {
		return python{}
	}
	return pythonAt(path)
}

func pythonAt(path string) python {
	p, _ := askPython(path) // one that does not start has no packages
	return p
}

// askPython starts the interpreter, since a version manager's may be a script that picks another.
var askPython = remembered(func(path string) (python, error) {
	// The first entry of the path is the working directory, whose files must not be imported.
	const script = "import sys; sys.path[:] = filter(None, sys.path); import sysconfig; print(sys.prefix, sysconfig.get_path('include'), *sys.path, sep='\\n')"
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, path, "-c", script).Output()
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(lines) < 2 {
		return python{}, err
	}
	return python{prefix: lines[0], include: lines[1], packages: lines[2:]}, nil
})

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
