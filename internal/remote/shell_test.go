package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/testkit/sshtest"
	"github.com/installer/installer/tasks"
)

func TestEachRequestIsOneRoundTripOnOneSession(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t)
	shell, ctx, path := open(t, targetOf(server)), t.Context(), filepath.Join(server.Home, "file")
	for i, request := range []func() error{
		func() error { _, err := shell.Lock(ctx); return err },
		func() error { return try(t, shell) },
		func() error { return shell.WriteFile(ctx, tasks.File{Path: path, Content: strings.NewReader("text")}) },
		func() error { _, err := shell.Stat(ctx, path, "/etc", "/none"); return err },
		func() error { _, err := shell.ReadFile(ctx, path); return err },
	} {
		must(t, request())
		if got := shell.session.Load().Requests(); got != i+1 {
			t.Fatalf("%d requests took %d round trips", i+1, got)
		}
	}
	log := server.Log()
	if strings.Count(log, "Accepted publickey") != 1 || strings.Count(log, "Starting session") != 1 {
		t.Errorf("want one login and one session:\n%s", log)
	}
}

func TestLocal(t *testing.T) {
	t.Parallel()
	exercise(t, open(t, Target{Name: "here", Local: true}), t.TempDir())
}

func TestUnusualServers(t *testing.T) {
	t.Parallel()
	const withSFTP = "Subsystem sftp internal-sftp"
	for name, c := range map[string]struct {
		settings []string
		// loginShell reads the command line, as it would if it were the account's.
		loginShell string
		sftp       bool
	}{
		"SFTP on":       {settings: []string{withSFTP}, sftp: true},
		"SFTP off":      {},
		"MaxSessions 2": {settings: []string{withSFTP, "MaxSessions 2"}, sftp: true},
		"MaxSessions 1": {settings: []string{withSFTP, "MaxSessions 1"}},
		"rc files print": {settings: []string{
			"Subsystem sftp /usr/lib/openssh/sftp-server",
			`ForceCommand echo Welcome; printf 'no newline' >&2; eval "$SSH_ORIGINAL_COMMAND"`,
		}},
		"fish":    {loginShell: "fish"},
		"tcsh":    {loginShell: "tcsh"},
		"BusyBox": {loginShell: "busybox sh"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.loginShell != "" {
				sshtest.Program(t, strings.Fields(c.loginShell)[0])
				c.settings = []string{"ForceCommand exec " + c.loginShell + ` -c "$SSH_ORIGINAL_COMMAND"`}
			}
			server := sshtest.Start(t, c.settings...)
			shell := open(t, targetOf(server))
			exercise(t, shell, server.Home)
			if shell.noSFTP == c.sftp || c.sftp && !strings.Contains(server.Log(), "subsystem 'sftp'") {
				t.Errorf("SFTP should be used: %v\n%s", c.sftp, server.Log())
			}
		})
	}
}

func TestAccountWithoutAShell(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t, "ForceCommand echo Please log in as ubuntu")
	wantFailure(t, try(t, open(t, targetOf(server))), failure.SSHAuth, "Please log in as ubuntu")
}

func TestConcurrentUseAndCancel(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t)
	shell := open(t, targetOf(server))
	must(t, try(t, shell))
	var callers sync.WaitGroup
	for i := range 12 {
		callers.Go(func() {
			if i%4 == 0 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i+1)*20*time.Millisecond)
				defer cancel()
				_, err := shell.Run(ctx, tasks.Script("echo noise; sleep 100"))
				if !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got %v", err)
				}
			}
			got, err := shell.Run(t.Context(), tasks.Script("echo $1", fmt.Sprint(i)))
			if string(got.Stdout) != fmt.Sprintln(i) {
				t.Errorf("caller %d got %q, %v", i, got.Stdout, err)
			}
		})
	}
	callers.Wait()
	if got := strings.Count(server.Log(), "Starting session"); got != 1 {
		t.Errorf("%d sessions were started", got)
	}
}

func TestDialFromTheHost(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}
	}()
	shell := open(t, targetOf(sshtest.Start(t)))
	conn, err := shell.Dial(t.Context(), listener.Addr().String())
	must(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "ping")
	if echo, err := io.ReadAll(io.LimitReader(conn, 4)); string(echo) != "ping" {
		t.Errorf("got %q, %v", echo, err)
	}
	must(t, conn.SetDeadline(time.Now()))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past the deadline gave %v", err)
	}
	_, err = shell.Dial(t.Context(), fmt.Sprint("127.0.0.1:", sshtest.FreePort(t)))
	if !errors.Is(err, syscall.ECONNREFUSED) || !strings.Contains(err.Error(), "connection refused") {
		t.Errorf("a closed port gave %v", err)
	}
	_, err = open(t, targetOf(sshtest.Start(t, "AllowTcpForwarding no"))).Dial(t.Context(), listener.Addr().String())
	if !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("forbidden forwarding gave %v", err)
	}
}

func TestDialHonoursItsContext(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t)
	link, target := linkTo(t, server)
	shell := open(t, target)
	must(t, try(t, shell))
	link.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := shell.Dial(ctx, server.Endpoint()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
