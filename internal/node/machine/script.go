// Package machine reads and changes a host through its connection. It holds the shell scripts, and parses what they
// print into the values of package observed. Its callers decide what to do.
package machine

import (
	"context"
	"crypto/rand"
	"embed"
	"fmt"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/internal/remote/hostshell"
	"github.com/installer/installer/tasks"
)

//go:embed scripts/*.sh
var scripts embed.FS

// Where /usr is read-only, as on Flatcar, kubeadm is in /opt/bin, which sudo leaves off the PATH.
const extendPath = "PATH=$PATH:/opt/bin\n"

// flush ends a piece of work. Without it a power cut could bring back the work's mark, or lose the credentials that
// the kubelet and kubeadm write and do not sync.
const flush = "flush() { sync -f /etc /var/lib /var/lib/kubelet 2>/dev/null || true; }\n"

// script returns the command that runs one of the scripts, less its comments.
func script(name string, args ...string) tasks.Command {
	text, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		panic(err) // the names are constants
	}
	code := extendPath + flush + hostshell.Compact(string(text))
	command := hostcmd.Script(code, args...) // every script is safe to run twice
	command.Env = map[string]string{"LC_ALL": "C", "UNIT_PROPERTIES": unitProperties}
	return command
}

// probe runs a script that prints sections, each under a heading that starts with its first
// argument. That is random, so no file's content can pass for a heading.
func probe(ctx context.Context, host tasks.Host, name string, args ...string) (hostcmd.Sections, error) {
	return probeWith(ctx, host, nil, name, args...)
}

// probeWith is probe for a script that reads its standard input.
func probeWith(
	ctx context.Context, host tasks.Host, input []byte, name string, args ...string,
) (hostcmd.Sections, error) {
	boundary := rand.Text()
	command := script(name, append([]string{boundary}, args...)...)
	command.Stdin = input
	output, err := host.Probe(hostshell.Direct(ctx), command)
	if err != nil {
		return nil, err
	}
	found := hostcmd.SplitSections(string(output.Stdout), "\n"+boundary+" ")
	if !found.Has("end") {
		output.Stdout = nil // it holds the files that were read
		return nil, fmt.Errorf("cannot examine the host: %s", hostcmd.Cause(output))
	}
	return found, nil
}

// command runs a program that changes the host. doing completes "cannot ...".
func command(ctx context.Context, host tasks.Writer, doing string, args ...string) error {
	_, err := hostcmd.Check(hostshell.Direct(ctx), host.Run, "cannot "+doing, hostcmd.Args(args...))
	return err
}

// toTheEnd runs commands that are safer finished than killed. If ctx ends, the command goes on as after a lost
// connection, and holds the host's lock until it is done.
func toTheEnd(host tasks.Writer) hostcmd.Runner {
	return func(ctx context.Context, command tasks.Command) (tasks.Output, error) {
		if ctx.Err() != nil {
			return tasks.Output{}, context.Cause(ctx)
		}
		var output tasks.Output
		ended := make(chan error, 1)
		go func() {
			var err error
			output, err = host.Run(context.WithoutCancel(ctx), command)
			ended <- err
		}()
		select {
		case err := <-ended:
			return output, err
		case <-ctx.Done():
			return tasks.Output{}, context.Cause(ctx)
		}
	}
}

func shorten(text string) string {
	const limit = 800
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}
