package hostshell

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/installer/installer/internal/testkit/sshtest"
	"github.com/installer/installer/tasks"
)

// TestMain runs more tests at once than there are cores, since they mostly wait.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "5")
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // or, under nohup, every shell would inherit ignoring it
	m.Run()
}

// host is a real shell on this machine, with a scratch directory.
type host struct {
	*Session
	t     testing.TB
	dir   string
	shell string
}

// eachShell runs a test with dash, bash and BusyBox as /bin/sh.
func eachShell(t *testing.T, test func(t *testing.T, h *host)) {
	t.Parallel()
	for _, shell := range []string{"dash", "bash", "busybox"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			test(t, startHost(t, shell, Options{}))
		})
	}
}

func startHost(t testing.TB, shell string, options Options) *host {
	t.Helper()
	h := &host{t: t, dir: t.TempDir(), shell: shell}
	command := exec.Command(sshtest.Program(t, shell), "-c", Bootstrap)
	command.Args[0], command.Dir = "sh", h.dir
	command.Env = []string{"PATH=/usr/bin:/bin", "LANG=C.UTF-8", "HOME=" + h.dir}
	if shell == "busybox" {
		applets := t.TempDir()
		must(t, exec.Command(command.Path, "--install", "-s", applets).Run())
		// This hides the machine's own getfattr, which such a host would lack.
		_ = os.Symlink(command.Path, filepath.Join(applets, "getfattr"))
		command.Env[0] = "PATH=" + applets
	}
	stdin, err := command.StdinPipe()
	must(t, err)
	stdout, err := command.StdoutPipe()
	must(t, err)
	stderr, err := command.StderrPipe()
	must(t, err)
	must(t, command.Start())
	hangUp := func() { stdin.Close(); stdout.Close(); stderr.Close() }
	options.HostID = "test"
	h.Session, err = Start(t.Context(), Channel{Stdin: stdin, Stdout: stdout, Stderr: stderr, Close: hangUp}, options)
	must(t, err)
	t.Cleanup(func() {
		h.Close()
		must(t, command.Wait())
	})
	return h
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *host) run(command tasks.Command) tasks.Output {
	h.t.Helper()
	output, err := h.Run(h.t.Context(), command)
	must(h.t, err)
	return output
}

func (h *host) stillWorks() {
	h.t.Helper()
	got := h.run(tasks.Script("echo out; echo err >&2"))
	if string(got.Stdout) != "out\n" || string(got.Stderr) != "err\n" {
		h.t.Fatalf("the next command printed %.80q and %.80q", got.Stdout, got.Stderr)
	}
}

// pidIn waits for a script to write its process id to a file.
func (h *host) pidIn(name string) (pid string) {
	eventually(h.t, name+" is written", func() bool {
		content, _ := os.ReadFile(h.path(name))
		pid = strings.TrimSpace(string(content))
		return pid != ""
	})
	return pid
}

func running(pid string) bool {
	about, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(about), ") Z ")
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// awkward holds every byte but NUL, and what a shell or printf might act on.
func awkward() string {
	text := "-n '\"$(exit 1) `x` \\n %s ${IFS} * é\n\n"
	for b := 1; b < 256; b++ {
		text += string([]byte{byte(b)})
	}
	return text + "\xe2\x82"
}

func TestDirectCommandsAnswerAndStopLikeAnyOther(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		command := tasks.Script(`cat; printf %s "$VALUE" >&2; exit 7`)
		command.Stdin, command.Env = randomBytes(1000), map[string]string{"VALUE": awkward()}
		got, err := h.Run(Direct(t.Context()), command)
		must(t, err)
		if !bytes.Equal(got.Stdout, command.Stdin) || string(got.Stderr) != awkward() || got.ExitCode != 7 {
			t.Errorf("exit %d, %d bytes, stderr %q", got.ExitCode, len(got.Stdout), got.Stderr)
		}

		ctx, cancel := context.WithCancel(Direct(t.Context()))
		ended := make(chan error)
		go func() {
			_, err := h.Run(ctx, tasks.Script("sleep 600 & echo $! >child; wait"))
			ended <- err
		}()
		child := h.pidIn("child")
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) || running(child) {
			t.Errorf("after a cancel: %v, and its child runs: %t", err, running(child))
		}
		h.stillWorks()
	})
}

func TestCommandsAreBinarySafe(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		input := randomBytes(blockSize/2 + 1)
		command := tasks.Script(`cat; printf '%s|%s' "$1" "$VALUE" >&2; exit 7`, awkward())
		command.Stdin, command.Env = input, map[string]string{"VALUE": awkward()}
		got := h.run(command)
		if !bytes.Equal(got.Stdout, input) || string(got.Stderr) != awkward()+"|"+awkward() || got.ExitCode != 7 {
			t.Errorf("exit %d, %d bytes of %d, stderr %q", got.ExitCode, len(got.Stdout), len(input), got.Stderr)
		}
		if after := h.run(tasks.Script(`echo "[$VALUE]"; cat`)); string(after.Stdout) != "[]\n" {
			t.Errorf("the next command saw %q", after.Stdout)
		}
	})
}

func TestCommandOutcomes(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		must(t, os.Mkdir(h.path("-d"), 0o700))
		for _, c := range []struct {
			command        tasks.Command
			stdout, stderr string
			exit           int
		}{
			{tasks.Command{Args: []string{"no-such-program"}}, "", "no-such-program: command not found\n", 127},
			{tasks.Command{Args: []string{"pwd"}, Dir: "-d"}, h.path("-d") + "\n", "", 0},
			{tasks.Command{Args: []string{"/bin/true"}, Env: map[string]string{"PATH": "/none"}}, "", "", 0},
			{tasks.Command{Args: []string{"true"}, Stdin: randomBytes(100_000)}, "", "", 0},
			{tasks.Script("kill -KILL 0"), "", "", 137},
			{tasks.Script("kill -PIPE $$"), "", "", 141},
			{tasks.Script("kill -HUP $$"), "", "", 129},
			{tasks.Script("cat; for fd in 3 4 5 6 7 8 9; do [ ! -e /proc/$$/fd/$fd ] || echo $fd; done"), "", "", 0},
			{tasks.Script("case :$PATH: in *:/usr/sbin:*) echo yes; esac"), "yes\n", "", 0},
		} {
			got := h.run(c.command)
			if string(got.Stdout) != c.stdout || string(got.Stderr) != c.stderr || got.ExitCode != c.exit {
				t.Errorf("%q: exit %d, stdout %q, stderr %q", c.command.Args, got.ExitCode, got.Stdout, got.Stderr)
			}
		}
	})
}

func TestCommandsThatCannotRun(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		for want, command := range map[string]tasks.Command{
			"is empty":             {},
			"NUL":                  {Args: []string{"echo", "a\x00b"}},
			"cannot name":          {Args: []string{"true"}, Env: map[string]string{"A;B": "x"}},
			"directory is missing": {Args: []string{"true"}, Dir: h.path("none")},
			"over the limit of 16": {Args: []string{"true"}, Stdin: make([]byte, maxStdin+1)},
			"outcome is unknown":   tasks.Script("kill -KILL $PPID"),
		} {
			if _, err := h.Run(t.Context(), command); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		h.stillWorks()
	})
}

func TestEndlessOutputIsCutOff(t *testing.T) {
	t.Parallel()
	h := startHost(t, "dash", Options{})
	_, err := h.Run(t.Context(), tasks.Script("echo $$ >pid; exec cat /dev/zero"))
	if err == nil || !strings.Contains(err.Error(), "over the limit of 64 MiB") || running(h.pidIn("pid")) {
		t.Errorf("got %v; still running: %v", err, running(h.pidIn("pid")))
	}
	h.stillWorks()
}

func TestBackgroundChildCannotHoldOrCorruptTheChannel(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		got := h.run(tasks.Script(
			`(trap '' PIPE; until [ -e go ]; do sleep 0.05; done; echo late; echo late >&2; : >done) & echo early`))
		if string(got.Stdout) != "early\n" {
			t.Errorf("stdout is %q", got.Stdout)
		}
		got = h.run(tasks.Script(`: >go; until [ -e done ]; do sleep 0.05; done`))
		if len(got.Stdout)+len(got.Stderr) > 0 {
			t.Errorf("the next command got %q and %q", got.Stdout, got.Stderr)
		}
	})
}

func TestCancelKillsTheCommandAndItsChildren(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { h.pidIn("self"); cancel() }()
		_, err := h.Run(ctx, tasks.Script(`trap '' TERM
			(sleep 100 & echo $! >orphan); setsid sleep 100 & echo $! >session; echo $$ >self
			while :; do echo x; sleep 0.05; done`))
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		for _, name := range []string{"self", "orphan", "session"} {
			eventually(t, name+" has ended", func() bool { return !running(h.pidIn(name)) })
		}
		if h.Alive() {
			h.stillWorks()
		} else {
			t.Error("the session did not survive")
		}
	})
}

func TestHostEnforcesTheDeadlineByItself(t *testing.T) {
	eachShell(t, func(t *testing.T, first *host) {
		h := startHost(t, first.shell, Options{Tick: 200 * time.Millisecond})
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		go func() { h.pidIn("pid"); h.Close() }()
		if _, err := h.Run(ctx, tasks.Script("echo $$ >pid; exec sleep 100")); !errors.Is(err, ErrLost) {
			t.Fatalf("got %v", err)
		}
		eventually(t, "the command has ended", func() bool { return !running(h.pidIn("pid")) })
		if ctx.Err() == nil {
			t.Error("the command was ended before its deadline")
		}
	})
}

func TestSecretsStayOutOfEveryArgv(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		secret := fmt.Sprintf("secret%d", rand.Uint64())
		// Input that is larger than a pipe keeps its writer alive while the command looks around.
		command := tasks.Script(`cat /proc/[0-9]*/cmdline 2>/dev/null; head -c 6 >&2`)
		command.Stdin, command.Env = []byte(strings.Repeat(secret, 4000)), map[string]string{"TOKEN": secret}
		got := h.run(command)
		if string(got.Stderr) != "secret" || !bytes.Contains(got.Stdout, []byte("cmdline")) ||
			bytes.Contains(got.Stdout, []byte(secret)) {
			t.Errorf("stderr is %q; the secret is in an argv: %v",
				got.Stderr, bytes.Contains(got.Stdout, []byte(secret)))
		}
	})
}

func TestLockCoversACommandLeftBehindButNotADaemon(t *testing.T) {
	eachShell(t, func(t *testing.T, h *host) {
		rival := startHost(t, h.shell, Options{})
		lock := func(by *host, wait bool) bool {
			taken, err := by.Lock(t.Context(), h.dir, wait)
			must(t, err)
			return taken
		}
		if !lock(h, false) || lock(rival, false) || !lock(h, false) {
			t.Fatal("the first session should have the lock, and the second not")
		}
		go func() { h.pidIn("daemon"); h.Close() }()
		_, err := h.Run(t.Context(),
			tasks.Script(`(until [ -e stop ]; do sleep 0.05; done; : >stopped) & echo $! >daemon
			until [ -e go ]; do sleep 0.05; done; echo unheard; sleep 0.1; echo unheard; : >finished`))
		if !errors.Is(err, ErrLost) {
			t.Fatalf("got %v", err)
		}
		if time.Sleep(100 * time.Millisecond); lock(rival, false) {
			t.Error("the lock is free while the command runs")
		}
		must(t, os.WriteFile(h.path("go"), nil, 0o600))
		lock(rival, true)
		if _, err := os.Stat(h.path("finished")); err != nil || !running(h.pidIn("daemon")) {
			t.Errorf("the command should have finished (%v), and its daemon live on", err)
		}
		must(t, os.WriteFile(h.path("stop"), nil, 0o600))
		eventually(t, "the daemon has ended", func() bool { return !running(h.pidIn("daemon")) })
	})
}

func BenchmarkRequests(b *testing.B) {
	h := startHost(b, "dash", Options{})
	content := bytes.NewReader([]byte(strings.Repeat("key = value\n", 50)))
	for name, request := range map[string]func() error{
		"run":   func() error { _, err := h.Run(b.Context(), tasks.Command{Args: []string{"true"}}); return err },
		"stat":  func() error { _, err := h.Stat(b.Context(), "/etc/passwd"); return err },
		"read":  func() error { _, err := h.ReadFile(b.Context(), "/etc/passwd"); return err },
		"write": func() error { return h.WriteFile(b.Context(), tasks.File{Path: "file", Content: content}, nil) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, request())
			}
		})
	}
}
