package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func printed(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if _, err := run(args, &out); err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return out.String()
}

func TestHelpListsWhatASubcommandTakes(t *testing.T) {
	listed := func(args ...string) []string {
		return strings.Fields(strings.Join(regexp.MustCompile(`(?m)^  -\S+`).FindAllString(printed(t, args...), -1), ""))
	}
	for _, test := range []struct{ name, has, lacks string }{
		{"run", "-out", "-run"}, {"check", "-compile-for", "-out"}, {"check", "-json", "-count"}, {"devices", "-device", "-json"},
	} {
		flags := listed(test.name, "-h")
		if !slices.Contains(flags, test.has) || slices.Contains(flags, test.lacks) || !slices.Equal(flags, listed("help", test.name)) {
			t.Errorf("%s lists %v, want %s and not %s", test.name, flags, test.has, test.lacks)
		}
	}
	if flags := listed("init", "-h"); len(flags) > 0 {
		t.Errorf("init lists %v", flags)
	}
}

func TestCompletion(t *testing.T) {
	for typed, want := range map[string]string{
		"c":                  "check capture completion",
		"-count 3 r":         "run",
		"run a.toml -laun":   "-launch-timeout",
		"run --resu":         "--resume",
		"check -resu":        "",
		"run -timer ":        "cupti events",
		"run -resume ":       "",
		"run -out -timer":    "",
		"completion z":       "zsh",
		"devices -device ho": "host",
	} {
		if got := strings.Join(strings.Fields(printed(t, append([]string{"__complete"}, strings.Split(typed, " ")...)...)), " "); got != want {
			t.Errorf("%q is completed by %q, want %q", typed, got, want)
		}
	}
}

func TestEachShellAsksTheCommand(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	for shell, script := range map[string]string{
		"bash": `eval "$(kernmeter completion bash)"; COMP_WORDS=(kernmeter run -timer ''); COMP_CWORD=3; _kernmeter kernmeter; echo "${COMPREPLY[@]}"`,
		"zsh":  `compdef() {}; compadd() { print ${(P)2} }; eval "$(kernmeter completion zsh)"; words=(kernmeter run -timer ''); CURRENT=4; _kernmeter`,
		"fish": `kernmeter completion fish | source; complete -C 'kernmeter run -timer ' | string match -r '^(?:cupti|events)$'`,
	} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip("it is not installed")
			}
			out, err := exec.CommandContext(t.Context(), shell, "-c", script).CombinedOutput()
			if got := strings.Join(strings.Fields(string(out)), " "); err != nil || got != "cupti events" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}
