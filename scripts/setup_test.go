// Package scripts holds the tests of the shell scripts beside it.
package scripts

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A setupMachine has a home with a space in its name, and on its PATH only the
// tools that set-up may count on.
type setupMachine struct {
	t          *testing.T
	bin, cache string
}

func newSetupMachine(t *testing.T) setupMachine {
	home := filepath.Join(t.TempDir(), "a user's home")
	m := setupMachine{t: t, bin: t.TempDir()}
	for _, tool := range []string{"cat", "dirname", "mkdir", "rm", "uname"} {
		path, err := exec.LookPath(tool)
		m.must(err)
		m.must(os.Symlink(path, filepath.Join(m.bin, tool)))
	}
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("RUNTIMES", "")
	t.Setenv("PATH", m.bin)
	cache, err := os.UserCacheDir()
	m.must(err)
	m.cache = filepath.Join(cache, "kernmeter")
	return m
}

func (m setupMachine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// addConda installs a stand-in that makes the prefix, prints its arguments and
// exits with status.
func (m setupMachine) addConda(status string) {
	script := "#!/bin/sh\nmkdir -p \"$5\"\nprintf '<%s>' \"$@\"\nexit " + status + "\n"
	m.must(os.WriteFile(filepath.Join(m.bin, "mamba"), []byte(script), 0o700))
}

// expect runs a script, and checks how it ends and what it says.
func (m setupMachine) expect(command []string, succeeds bool, parts ...string) string {
	m.t.Helper()
	output, err := exec.CommandContext(m.t.Context(), command[0], command[1:]...).CombinedOutput()
	if (err == nil) != succeeds {
		m.t.Errorf("%q ended with %v:\n%s", command, err, output)
	}
	for _, part := range parts {
		if !strings.Contains(string(output), part) {
			m.t.Errorf("%q did not say %q:\n%s", command, part, output)
		}
	}
	return string(output)
}

var installRuntimes = []string{"./runtimes.sh"}

func TestRuntimesAreFetchedOnceFromCondaForge(t *testing.T) {
	m := newSetupMachine(t)
	m.addConda("0")
	first := m.expect(installRuntimes, true, "Fetching", "<"+filepath.Join(m.cache, "runtimes")+">", "<--override-channels><--channel><conda-forge>", "<pocl-cpu=")
	if strings.Contains(first, "<intel-opencl-rt") {
		t.Error("Intel's runtime was put in a path with a space, where it cannot start")
	}
	m.addConda("1")
	if again := m.expect(installRuntimes, true); strings.Contains(again, "Fetching") {
		t.Errorf("a second set-up said %q", again)
	}
}

func TestAFailedInstallLeavesNothing(t *testing.T) {
	m := newSetupMachine(t)
	m.addConda("1")
	m.expect(installRuntimes, false, "could not install")
	if left, err := os.ReadDir(m.cache); err != nil || len(left) != 0 {
		t.Errorf("the cache folder holds %v (%v)", left, err)
	}
}

func TestWithoutCondaSetUpSaysWhatToInstall(t *testing.T) {
	newSetupMachine(t).expect(installRuntimes, false, "no micromamba, mamba or conda", "pocl-opencl-icd")
}

func TestRuntimesCanBeTurnedOff(t *testing.T) {
	m := newSetupMachine(t)
	m.addConda("1")
	t.Setenv("RUNTIMES", "0")
	m.expect(installRuntimes, true, "not installing")
}

func TestWithRunsTheCommand(t *testing.T) {
	m := newSetupMachine(t)
	m.addConda("0")
	m.expect([]string{"./with.sh", "nvrtc", "/bin/sh", "-c", `echo "[$KERNMETER_NVRTC] [$1]"; exit 3`, "sh", "two words"},
		false, "["+filepath.Join(m.cache, "nvrtc", "lib", "libnvrtc.so.12")+"] [two words]")
	m.expect([]string{"./with.sh", "clang", "true"}, false, "usage")
}
