package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/installer/installer/internal/testkit/releasetest"
)

var (
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	helpFlag    = regexp.MustCompile(`(?m)^ +(?:-(\w), )?--([a-z-]+)( \S)?`)
)

func TestEveryFlagOfTheLastReleaseIsAccepted(t *testing.T) {
	binary, flags := releasetest.Binary(t), 0
	var visit func(path ...string)
	visit = func(path ...string) {
		help := releasetest.Run(t, ".", append(append([]string{binary}, path...), "--help")...)
		root := newApp(strings.NewReader(""), io.Discard, io.Discard).rootCommand()
		root.InitDefaultHelpCmd()
		root.InitDefaultCompletionCmd()
		cmd, rest, err := root.Find(path)
		if err != nil || len(rest) > 0 {
			t.Errorf("the command %q is gone", path)
			return
		}
		cmd.InitDefaultHelpFlag()
		cmd.InitDefaultVersionFlag()
		_, listed, _ := strings.Cut(help, "\nUsage:")
		for _, old := range helpFlag.FindAllStringSubmatch(listed, -1) {
			flags++
			takesValue := old[3] != "" && !strings.Contains(listed, "--"+old[2]+" count")
			now := cmd.Flag(old[2])
			if now == nil || old[1] != "" && now.Shorthand != old[1] || (now.NoOptDefVal == "") != takesValue {
				t.Errorf("%s: %s is gone, or has changed", cmd.CommandPath(), strings.TrimSpace(old[0]))
			}
		}
		for _, sub := range helpCommand.FindAllStringSubmatch(listed, -1) {
			visit(append(path[:len(path):len(path)], sub[1])...)
		}
	}
	if visit(); flags < 200 {
		t.Errorf("only %d flags were found in the release's help", flags)
	}
}

// The docs show a module, and link to a whole program. Both the release's and today's must work in a user's own module.
func TestGoExamplesWorkOutsideTheCheckout(t *testing.T) {
	const module = "github.com/installer/installer"
	root, dir := releasetest.Root(t), t.TempDir()
	today := func(_ testing.TB, path string) string {
		content, err := os.ReadFile(filepath.Join(root, path))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	files := map[string]string{
		// Our own requirements, so that nothing has to be looked up.
		"go.mod": strings.Replace(today(t, "go.mod"), module, "example.com/user", 1) +
			fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, root),
		"go.sum": today(t, "go.sum"),
	}
	for name, read := range map[string]func(testing.TB, string) string{"released": releasetest.File, "today": today} {
		_, snippet, _ := strings.Cut(read(t, "docs/architecture.md"), "```go\n")
		snippet, _, _ = strings.Cut(snippet, "```")
		files[name+"/example_test.go"] = read(t, "runner/example_test.go")
		files[name+"/module.go"] = fmt.Sprintf("package runner\nimport (\"context\"; \"strings\"; %q; %q)\n%s\n%s\n",
			module+"/tasks", module+"/tasks/builtin", snippet,
			`var _ = append(builtin.Modules(), `+
				`tasks.Module{Name: "own", New: func() tasks.Task { return &hostname{} }})`)
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	output := releasetest.Run(t, dir, "go", "test", "-vet=off", "-v", "./...")
	if strings.Count(output, "--- PASS: Example") != 2 {
		t.Errorf("the examples did not both run:\n%s", output)
	}
}
