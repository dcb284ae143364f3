package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/testkit/sshtest"
	"github.com/installer/installer/tasks"
)

func TestHostThatIsStillBootingIsRetried(t *testing.T) {
	t.Parallel()
	link, target := linkTo(t, sshtest.Start(t))
	link.SetDown(true)
	pauses := 0
	conn := newDialer(t, Options{}).Open(target, func(pause func() error) error {
		pauses++
		link.SetDown(pauses < 3)
		return pause()
	})
	must(t, try(t, conn.As(Become{})))
	if pauses != 3 || link.Accepted() != 4 {
		t.Errorf("%d pauses and %d connections", pauses, link.Accepted())
	}
}

func TestConnectionCutAtAnyPointOfLoggingInIsRetried(t *testing.T) {
	t.Parallel()
	link, target := linkTo(t, sshtest.Start(t), "-o KexAlgorithms=curve25519-sha256")
	dialer := newDialer(t, Options{})
	for sent := 700; sent < 1900; sent += 110 {
		link.CutAfter(sent)
		conn, before := dialer.Open(target, nil), link.Accepted()
		if err := try(t, conn.As(Become{})); err != nil || link.Accepted() != before+2 {
			t.Errorf("cut after %d bytes: %v, with %d connections", sent, err, link.Accepted()-before)
		}
		conn.Close()
	}
}

func TestUnreachableHostFailsOnceItsTimeIsUp(t *testing.T) {
	t.Parallel()
	var retries atomic.Int32
	dialer := newDialer(t, Options{ConnectTimeout: 700 * time.Millisecond, Log: func(_, _ string) { retries.Add(1) }})
	target := Target{Name: "127.0.0.1", Port: sshtest.FreePort(t), SSHArgs: "-F none -o IdentityAgent=none"}
	shell := dialer.Open(target, nil).As(Become{})
	wantFailure(t, try(t, shell), failure.SSHUnreachable, "connection refused", "ansible_port")
	before := retries.Load()
	wantFailure(t, try(t, shell), failure.SSHUnreachable, "connection refused")
	if before == 0 || retries.Load() != before {
		t.Errorf("%d retries, then %d", before, retries.Load())
	}
}

func TestContextThatEndsWhileConnectingKeepsTheCause(t *testing.T) {
	t.Parallel()
	link, target := linkTo(t, sshtest.Start(t))
	link.SetDown(true)
	ctx, cancel := context.WithCancel(t.Context())
	cancelAtPause := func(pause func() error) error { cancel(); return pause() }
	shell := newDialer(t, Options{}).Open(target, cancelAtPause).As(Become{})
	_, err := shell.Stat(ctx, "/")
	if wantFailure(t, err, failure.SSHUnreachable, "handshake failed"); !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not match the context's error", err)
	}
	link.SetDown(false)
	must(t, try(t, shell))
}

func TestSilentServerIsGivenUpOn(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	var retries atomic.Int32
	dialer := newDialer(t, Options{
		ConnectTimeout: 1500 * time.Millisecond, Log: func(_, _ string) { retries.Add(1) },
		Prompt: func(string) (string, error) { return "", errors.New("nobody is there") },
	})
	target := Target{
		Name:    "127.0.0.1",
		Port:    listener.Addr().(*net.TCPAddr).Port,
		SSHArgs: "-F none -o IdentityAgent=none -o ConnectTimeout=300ms",
	}
	wantFailure(t, try(t, dialer.Open(target, nil).As(Become{})), failure.SSHUnreachable, "handshake did not finish")
	if retries.Load() == 0 {
		t.Error("one attempt took all the time")
	}
}

func TestOnlyRepeatableCommandsAreSentAgain(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t)
	link, target := linkTo(t, server)
	shell := open(t, target)
	for _, repeatable := range []bool{true, false} {
		runs := filepath.Join(t.TempDir(), "runs")
		command := tasks.Script(
			`[ -e "$1" ] && echo again >>"$1" && exit; echo first >"$1"; while [ -e "$1" ]; do sleep 0.1; done`, runs)
		command.Repeatable = repeatable
		go func() { eventually(t, "the command runs", exists(runs)); link.Cut() }()
		_, err := shell.Run(t.Context(), command)
		if repeatable {
			must(t, err)
		} else {
			wantFailure(t, err, failure.SSHUnreachable, "outcome is unknown")
		}
		if got := read(t, runs); strings.Contains(got, "again") != repeatable {
			t.Errorf("repeatable: %v; runs: %q", repeatable, got)
		}
	}
	must(t, try(t, shell))
}

func TestWriteSurvivesACutConnection(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setting string
		size    int
	}{"small": {"", 30_000}, "through the shell": {"", 3 << 20}, "by SFTP": {"Subsystem sftp internal-sftp", 3 << 20}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link, target := linkTo(t, sshtest.Start(t, c.setting))
			path := write(t, filepath.Join(t.TempDir(), "file"), "old")
			dialer := newDialer(t, Options{Log: func(_, message string) {
				if strings.Contains(message, "was lost") && read(t, path) != "old" {
					t.Error("the old file did not survive the cut")
				}
			}})
			shell, content := dialer.Open(target, nil).As(Become{}), randomBytes(c.size)
			must(t, try(t, shell))
			link.CutAfter(c.size / 2)
			must(t, shell.WriteFile(t.Context(), tasks.File{Path: path, Content: bytes.NewReader(content)}))
			if read(t, path) != string(content) || link.Accepted() != 2 || c.setting != "" && shell.noSFTP {
				t.Errorf("%d bytes arrived, over %d connections; gave up SFTP: %v",
					len(read(t, path)), link.Accepted(), shell.noSFTP)
			}
			eventually(t, "the temporary file is gone", func() bool {
				entries, _ := os.ReadDir(filepath.Dir(path))
				return len(entries) == 1
			})
		})
	}
}

func TestKeepalivesNoticeADeadConnection(t *testing.T) {
	t.Parallel()
	link, target := linkTo(t, sshtest.Start(t), "-o ServerAliveInterval=1 -o ServerAliveCountMax=1")
	shell := open(t, target)
	must(t, try(t, shell))
	link.Freeze()
	frozen := time.Now()
	must(t, try(t, shell))
	if took := time.Since(frozen); took >= aliveInterval*aliveCount {
		t.Errorf("it took %s, as if the options had not been given", took)
	}
}

func TestSecondRunWaitsForTheLock(t *testing.T) {
	t.Parallel()
	target, dialer := targetOf(sshtest.Start(t)), newDialer(t, Options{})
	first := dialer.Open(target, nil)
	if waited, err := first.As(Become{}).Lock(t.Context()); waited || err != nil {
		t.Fatalf("waited %v, %v", waited, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	whileWaiting := func() { time.AfterFunc(100*time.Millisecond, cancel) }
	second := dialer.Open(target, func(wait func() error) error { whileWaiting(); return wait() })
	_, err := second.As(Become{}).Lock(ctx)
	wantFailure(t, err, failure.Locked, "another run")

	whileWaiting = first.Close
	if waited, err := second.As(Become{}).Lock(t.Context()); !waited || err != nil {
		t.Fatalf("waited %v, %v", waited, err)
	}
	second.Close()
	if waited, err := dialer.Open(target, nil).As(Become{}).Lock(t.Context()); waited || err != nil {
		t.Fatalf("after Close, the next run waited %v, %v", waited, err)
	}
	if err := try(t, second.As(Become{})); !errors.Is(err, errClosed) {
		t.Errorf("a closed connection gave %v", err)
	}
}

func TestLockIsTakenAgainAfterAReconnect(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t)
	link, target := linkTo(t, server)
	shell := open(t, target)
	_, err := shell.Lock(t.Context())
	must(t, err)
	for _, lose := range []func(){link.Cut, shell.conn.Reset} {
		lose()
		must(t, try(t, shell))
		if got := output(t, shell, `flock -n "$HOME" echo free || echo held`); got != "held" {
			t.Errorf("the lock is %s", got)
		}
	}
}

func TestLockFreesItselfOnlyWhenItsOwnerVanishes(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t)
	link, target := linkTo(t, server)
	dialer := newDialer(t, Options{})
	dialer.tick = 100 * time.Millisecond
	_, err := dialer.Open(target, nil).As(Become{}).Lock(t.Context())
	must(t, err)
	rival := open(t, targetOf(server))
	must(t, try(t, rival))
	// The owner is idle for longer than the host's patience.
	ctx, cancel := context.WithTimeout(t.Context(), 35*dialer.tick)
	defer cancel()
	_, err = rival.Lock(ctx)
	wantFailure(t, err, failure.Locked)

	link.Freeze()
	ctx, cancel = context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	_, err = rival.Lock(ctx)
	must(t, err)
}

func TestIPv6(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	listener.Close()
	server := sshtest.New(t)
	server.Address = "::1"
	server.Run(t)
	for _, address := range []string{"::1", "[::1]"} {
		target := targetOf(server)
		target.Address = address
		if got := output(t, open(t, target), "echo $SSH_CONNECTION"); !strings.HasPrefix(got, "::1 ") {
			t.Errorf("connected as %q", got)
		}
	}
}

// This test is not parallel, since it counts what the whole process holds.
func TestCloseLeavesNothingBehind(t *testing.T) {
	server := sshtest.Start(t, "Subsystem sftp internal-sftp")
	config := writeConfig(t, map[string]*sshtest.Server{"bastion": server, "node": server})
	held := func() (int, int) {
		descriptors, _ := os.ReadDir("/dev/fd")
		return runtime.NumGoroutine(), len(descriptors)
	}
	goroutines, descriptors := held()
	dialer := NewDialer(Options{ConfigFile: config})
	for i, target := range []Target{{Name: "node"}, {Name: "node", SSHArgs: "-J bastion"}, {Local: true}} {
		file := tasks.File{
			Path: filepath.Join(server.Home, fmt.Sprint(i)), Content: bytes.NewReader(randomBytes(2 << 20)),
		}
		must(t, dialer.Open(target, nil).As(Become{}).WriteFile(t.Context(), file))
	}
	dialer.Close()
	eventually(t, "every goroutine and descriptor is gone", func() bool {
		goroutinesNow, descriptorsNow := held()
		return goroutinesNow <= goroutines && descriptorsNow <= descriptors
	})
}

func TestCheckTarget(t *testing.T) {
	must(t, CheckTarget(Target{
		Name: "node", SSHArgs: `-C -o ControlMaster=auto -o ControlPersist=60s -o ProxyCommand="ssh -W %h:%p -q u@b"`,
	}))
	for want, target := range map[string]Target{
		"did you mean stricthostkeychecking": {Name: "node", SSHArgs: "-o StrictHostKeyCheking=no"},
		"RemoteForward: it is not supported": {Name: "node", SSHArgs: "-R 8080:localhost:80"},
		"-N is not supported":                {Name: "node", SSHArgs: "-N"},
		"ansible_port":                       {Name: "node", Port: 70000},
		"not a host name":                    {Name: "node", Address: "a,*"},
		"not safe to put in a command":       {Name: "a;b", SSHArgs: "-o 'ProxyCommand nc %h %p'"},
	} {
		if err := CheckTarget(target); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
