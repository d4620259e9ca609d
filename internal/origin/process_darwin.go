package origin

import (
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Each function here returns zero values for what it cannot learn.

func process(pid int) (name string, parent int) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", 0
	}
	return unix.ByteSliceToString(info.Proc.P_comm[:]), int(info.Eproc.Ppid)
}

func workingDir(pid int) string { return lsof(pid, "cwd") }

func openFile(pid, fd int) string { return lsof(pid, strconv.Itoa(fd)) }

// lsof ships with macOS, whose own call for this needs cgo.
func lsof(pid int, descriptor string) string {
	fields, _ := exec.Command("/usr/sbin/lsof", "-a", "-p", strconv.Itoa(pid), "-d", descriptor, "-Fn").Output()
	_, path, _ := strings.Cut(string(fields), "\nn")
	return strings.TrimSuffix(path, "\n")
}
