// Package machine reads and changes a node's machine: the shell scripts, and the parsing of what
// they print. It makes no decisions.
package machine

import (
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"strings"

	"github.com/installer/installer/internal/remote/hostshell"
	"github.com/installer/installer/tasks"
)

//go:embed scripts/*.sh
var scripts embed.FS

// script returns the command that runs one of the scripts, less its comments.
func script(name string, args ...string) tasks.Command {
	text, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		panic(err) // the names are constants
	}
	var code strings.Builder
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimLeft(line, " "); !strings.HasPrefix(line, "#") {
			code.WriteString(line)
		}
	}
	command := tasks.Script(code.String(), args...)
	command.Env = map[string]string{"LC_ALL": "C"}
	command.Repeatable = true // each is written to be
	return command
}

// sections is a probe's output by heading.
type sections map[string]string

// probe runs a script that prints sections, each under a heading that starts with its first
// argument. That is random, so no file's content can pass for a heading.
func probe(ctx context.Context, host tasks.Host, name string, args ...string) (sections, error) {
	boundary := rand.Text()
	output, err := host.Probe(hostshell.Direct(ctx), script(name, append([]string{boundary}, args...)...))
	if err != nil {
		return nil, err
	}
	found := parseSections(string(output.Stdout), boundary)
	if !found.has("end") {
		return nil, fmt.Errorf("cannot examine the host: %s", complaint(output))
	}
	return found, nil
}

func parseSections(text, boundary string) sections {
	found := sections{}
	for _, section := range strings.Split(text, "\n"+boundary+" ")[1:] {
		heading, body, _ := strings.Cut(section, "\n")
		found[heading] = body
	}
	return found
}

func (s sections) has(heading string) bool {
	_, ok := s[heading]
	return ok
}

func (s sections) line(heading string) string { return strings.TrimSpace(s[heading]) }

// run runs a script that changes the host, and returns what it printed. doing completes "cannot ...".
func run(ctx context.Context, host tasks.Writer, doing, name string, args ...string) (string, error) {
	output, err := host.Run(ctx, script(name, args...))
	if err == nil && output.ExitCode != 0 {
		err = fmt.Errorf("cannot %s: %s", doing, complaint(output))
	}
	return string(output.Stdout), err
}

func complaint(output tasks.Output) string {
	if text := strings.TrimSpace(string(output.Stderr)); text != "" {
		return shorten(text)
	}
	return fmt.Sprintf("exit status %d", output.ExitCode)
}

func shorten(text string) string {
	const limit = 800
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}
