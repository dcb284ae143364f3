//go:build lab

package labtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Inventory writes an inventory with the lab's connection variables and returns its path.
// groups is YAML whose top-level keys are groups, such as Group returns; several can be concatenated.
func Inventory(t testing.TB, groups string) string {
	t.Helper()
	text := fmt.Sprintf(`all:
  vars:
    ansible_user: ops
    ansible_become: true
    ansible_ssh_private_key_file: %[1]s/id_ed25519
    ansible_ssh_common_args: -o UserKnownHostsFile=%[1]s/known_hosts
  children:
    %[2]s
`, Dir(), strings.ReplaceAll(groups, "\n", "\n    "))
	path := filepath.Join(t.TempDir(), "hosts.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Group is the YAML of a group that lists the hosts by name, each with its address.
func Group(name string, hosts ...*Host) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s:\n  hosts:\n", name)
	for _, h := range hosts {
		fmt.Fprintf(&text, "    %s: {ansible_host: %s}\n", h.Name, h.IP)
	}
	return text.String()
}

// Binary is the path of the installer under test.
func Binary() string { return os.Getenv(binaryVariable) }

// Result is how a run of the installer ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int // for a signal that it did not handle, 128 plus its number
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d\n--- stdout\n%s--- stderr\n%s", r.ExitCode, r.Stdout, r.Stderr)
}

// Installer runs the installer to its end, with the lab's KUBECONFIG, an empty HOME and no SSH agent.
// Any exit status is a Result. If the test fails, the output is in its log.
func Installer(t testing.TB, args ...string) Result {
	t.Helper()
	return Start(t, args...).Wait(t)
}

// Process is a running installer.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	wait           func() (Result, error)
}

// Start is Installer without the wait. The process is killed when the test ends.
func Start(t testing.TB, args ...string) *Process {
	t.Helper()
	return StartProgram(t, Binary(), args...)
}

// StartProgram is Start for another build of the installer.
func StartProgram(t testing.TB, binary string, args ...string) *Process {
	t.Helper()
	p := &Process{cmd: exec.CommandContext(t.Context(), binary, args...)}
	p.cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "SSH_AUTH_SOCK=")
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // a test that times out runs no clean-up
	p.cmd.WaitDelay = 5 * time.Second
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.wait = sync.OnceValues(func() (Result, error) {
		code, err := exitStatus(p.cmd.Wait())
		return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), ExitCode: code}, err
	})
	t.Cleanup(func() {
		if result, _ := p.wait(); t.Failed() {
			t.Logf("installer %s: %s", strings.Join(args, " "), result)
		}
	})
	return p
}

// Signal sends the process a signal.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

// AwaitLog waits until the process has written text to stderr.
func (p *Process) AwaitLog(t testing.TB, text string) {
	t.Helper()
	Eventually(t, 10*time.Minute, func() error {
		if !strings.Contains(p.Stderr(), text) {
			return fmt.Errorf("it has not logged %q", text)
		}
		return nil
	})
}

// Kill ends the process at once, if it has not ended.
func (p *Process) Kill() { _ = p.cmd.Process.Kill() }

// KillWhen kills it as soon as a script succeeds on a host. It fails the test if the process ends first.
func (p *Process) KillWhen(t testing.TB, host *Host, script string) {
	t.Helper()
	Eventually(t, 10*time.Minute, func() (err error) {
		if p.Stdout() == "" { // the report comes last
			_, err = host.TrySh(script)
		}
		return err
	})
	if p.Kill(); p.Wait(t).ExitCode != 128+int(syscall.SIGKILL) {
		t.Fatalf("the run ended before this was true: %s", script)
	}
}

// Wait waits for the process to end.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	result, err := p.wait()
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// PeakMiB is the most memory that the process had. It must have ended.
func (p *Process) PeakMiB() int64 {
	return p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
}

// Stdout is what the process has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the process has written there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
