package origin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// code is the files whose changes can change a result. Results, charts and notes
// must not count, or a run would make its own checkout look changed.
var code = []string{
	"*.go", "*.s", "*.c", "*.cc", "*.cpp", "*.h", "*.hpp", "*.inc",
	"*.cu", "*.cuh", "*.ptx", "*.cl", "*go.mod", "*go.sum",
}

// git's own abbreviation grows with the repository, and -resume compares.
const commitDigits = 7

// Commit names the code in the checkout that holds dir: abc1234, or with
// uncommitted changes abc1234+5f0c2e, which differs for different changes.
func Commit(ctx context.Context, dir string) (string, error) {
	found, err := git(ctx, dir, "rev-parse", "--show-toplevel", "HEAD")
	if err != nil {
		return "", err
	}
	found = strings.TrimSpace(found)
	split := strings.LastIndexByte(found, '\n')
	if split < 0 || len(found) <= split+commitDigits {
		return "", fmt.Errorf("git rev-parse printed %q", found)
	}
	root, commit := found[:split], found[split+1:][:commitDigits]

	status, err := git(ctx, root, slices.Concat(
		[]string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--"}, code)...)
	if err != nil || status == "" {
		return commit, err
	}
	var changed []string
	for entry := range strings.SplitSeq(strings.TrimSuffix(status, "\x00"), "\x00") {
		changed = append(changed, entry[len("XY "):])
	}
	slices.Sort(changed) // git add moves a file in the list
	changes := sha256.New()
	for _, name := range changed {
		// A file that was deleted counts by its name alone.
		content, _ := os.ReadFile(filepath.Join(root, name))
		_, _ = fmt.Fprintf(changes, "%q %x\n", name, sha256.Sum256(content)) // a hash takes any write
	}
	return fmt.Sprintf("%s+%.3x", commit, changes.Sum(nil)), nil
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"--no-optional-locks"}, args)...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return string(out), nil
}

// Describe names the code of the binary at path, given the commit that is stamped into
// it, if any. Git is asked only if the binary has just been built: any other may be older
// than the checkout that it runs in.
func Describe(ctx context.Context, path, stamp string, justBuilt bool) (string, error) {
	clean, dirty := strings.CutSuffix(stamp, "-dirty")
	if stamp != "" && !dirty {
		return stamp, nil
	}
	if stamp == "" && justBuilt {
		if commit, err := Commit(ctx, "."); err == nil {
			return commit, nil
		}
	}
	hash, err := Fingerprint(path)
	if dirty { // git describe says the same of any uncommitted changes
		return clean + "+" + hash, err
	}
	return "build-" + hash, err
}

// Fingerprint names a file whose commit is not known.
func Fingerprint(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }() // it was only read
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return "", err
	}
	return fmt.Sprintf("%.4x", hash.Sum(nil)), nil
}

// CommitOf returns the commit of the checkout that holds the first of some files, if one does,
// and whether it has them all just as they are.
func CommitOf(ctx context.Context, files []string) (commit string, clean bool) {
	dir := filepath.Dir(files[0])
	head, err := git(ctx, dir, "rev-parse", "HEAD")
	if err != nil || len(head) < commitDigits {
		return "", false
	}
	// It fails if a file lies outside the checkout.
	status, err := git(ctx, dir, slices.Concat([]string{"--literal-pathspecs", "status", "--porcelain", "--ignored", "--untracked-files=all", "--"}, files)...)
	return head[:commitDigits], err == nil && status == ""
}
