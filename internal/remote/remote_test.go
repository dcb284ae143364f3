package remote

import (
	"bytes"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/installer/installer/internal/testkit/sshtest"
	"github.com/installer/installer/tasks"
)

// TestMain runs more tests at once than there are cores, since they mostly wait.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "5")
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// targetOf reaches a server. The extra arguments come first, and so win.
func targetOf(server *sshtest.Server, args ...string) Target {
	return Target{
		Name: "node", Address: server.Address, Port: server.Port, User: server.User, PrivateKeyFile: server.KeyFile,
		SSHArgs: strings.Join(append(args, server.SSHArgs()), " "),
	}
}

// linkTo returns a link to a server, and a target that goes through it.
func linkTo(t *testing.T, server *sshtest.Server, args ...string) (*sshtest.Link, Target) {
	link := sshtest.NewLink(t, server)
	target := targetOf(server, append(args, "-o HostKeyAlias=["+server.Address+"]:"+portOf(server))...)
	target.Port = link.Port
	return link, target
}

func portOf(server *sshtest.Server) string {
	return server.Endpoint()[strings.LastIndexByte(server.Endpoint(), ':')+1:]
}

func newDialer(t testing.TB, options Options) *Dialer {
	dialer := NewDialer(options)
	t.Cleanup(dialer.Close)
	return dialer
}

func open(t testing.TB, target Target) *Shell {
	return newDialer(t, Options{}).Open(target, nil).As(Become{})
}

func try(t testing.TB, shell *Shell) error {
	_, err := shell.Probe(t.Context(), tasks.Command{Args: []string{"true"}})
	return err
}

func output(t testing.TB, shell *Shell, script string, args ...string) string {
	t.Helper()
	got, err := shell.Run(t.Context(), tasks.Script(script, args...))
	if err != nil || got.ExitCode != 0 {
		t.Fatalf("%s: %v, exit %d, %s", script, err, got.ExitCode, got.Stderr)
	}
	return strings.TrimSpace(string(got.Stdout))
}

// wantFailure checks the code, and that the message or hint has each of the phrases.
func wantFailure(t testing.TB, err error, code string, phrases ...string) {
	t.Helper()
	var got *tasks.Failure
	if !errors.As(err, &got) || got.Code != code || got.Hint == "" {
		t.Fatalf("got %#v, want a failure %s with a hint", err, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(got.Message+"\n"+got.Hint, phrase) {
			t.Errorf("%q is not in:\n%s\n%s", phrase, got.Message, got.Hint)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func exists(path string) func() bool {
	return func() bool { _, err := os.Stat(path); return err == nil }
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func write(t testing.TB, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func runProgram(t testing.TB, name string, args ...string) {
	t.Helper()
	if said, err := exec.Command(sshtest.Program(t, name), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, said)
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// exercise puts a shell through every kind of request, with a small and a large file in dir.
func exercise(t *testing.T, shell *Shell, dir string) {
	t.Helper()
	command := tasks.Script(`cat; printf 'e\0\r\n\003' >&2; exit 3`)
	command.Stdin = randomBytes(5000)
	got, err := shell.Run(t.Context(), command)
	if err != nil || !bytes.Equal(got.Stdout, command.Stdin) || string(got.Stderr) != "e\x00\r\n\x03" ||
		got.ExitCode != 3 {
		t.Fatalf("%v: exit %d, %d bytes, stderr %q", err, got.ExitCode, len(got.Stdout), got.Stderr)
	}
	path := filepath.Join(dir, "file")
	for _, size := range []int{100, 1<<20 + 100} {
		content := randomBytes(size)
		must(t, shell.WriteFile(t.Context(), tasks.File{Path: path, Content: bytes.NewReader(content)}))
		back, err := shell.ReadFile(t.Context(), path)
		must(t, err)
		infos, err := shell.Stat(t.Context(), path)
		must(t, err)
		if !bytes.Equal(back, content) || infos[0].Size != int64(size) {
			t.Fatalf("wrote %d bytes, read %d, stat says %d", size, len(back), infos[0].Size)
		}
	}
}
