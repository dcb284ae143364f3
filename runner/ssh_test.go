package runner_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/installer/installer/internal/testkit/sshtest"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks"
)

func hostLine(name string, server *sshtest.Server, port int) string {
	return fmt.Sprintf("\n%s ansible_host=%s ansible_port=%d ansible_user=%s ansible_ssh_private_key_file=%s "+
		"ansible_ssh_common_args=%q",
		name, server.Address, port, server.User, server.KeyFile, server.SSHArgs())
}

// overSSH has the action "where", which notes the server that it ran on and $GREETING.
func overSSH(t *testing.T, hosts string) *fixture {
	f := newFixture(t, "[g]"+hosts)
	f.options.Connection = runner.Connection{ConnectTimeout: 10 * time.Second, SSHConfigFile: os.DevNull}
	f.actions["where"] = func(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
		output, err := host.Probe(ctx, tasks.Script(`cat "$HOME/name"; printf %s "$GREETING"`))
		if err == nil {
			f.say(host, string(output.Stdout))
		}
		return tasks.Plan{}, err
	}
	return f
}

func namedServer(t *testing.T, name string) *sshtest.Server {
	server := sshtest.Start(t)
	if err := os.WriteFile(server.Home+"/name", []byte(name), 0o600); err != nil {
		t.Fatal(err)
	}
	return server
}

func TestDelegationAndEnvironment(t *testing.T) {
	one, two := namedServer(t, "one"), namedServer(t, "two")
	f := overSSH(t, hostLine("a", one, one.Port)+hostLine("b", two, two.Port))
	f.run(play("\ntasks: [say: nothing]"))
	if log := one.Log(); strings.Contains(log, "Accepted") {
		t.Errorf("a playbook that needs no connection made one:\n%s", log)
	}

	result := f.run(play(`
environment: {GREETING: "-play"}
tasks:
- do: where
- {do: where, delegate_to: b, environment: {GREETING: "-{{ inventory_hostname }} $x"}}`))
	f.wantHosts(result, "a=ok b=ok")
	f.wantSaid("a:one-play b:two-play a:two-a $x b:two-b $x")
}

func TestDelegationOutsideTheInventory(t *testing.T) {
	own, other := namedServer(t, "own"), namedServer(t, "other")
	f := overSSH(t, hostLine("a", own, own.Port))
	// Such a delegate has the variables of the group all, and none of the task's host.
	f.hosts += fmt.Sprintf("\n[all:vars]\nansible_host=%s\nansible_port=%d\nansible_user=%s\n"+
		"ansible_ssh_private_key_file=%s\nansible_ssh_common_args=%q",
		other.Address, other.Port, other.User, other.KeyFile, other.SSHArgs())
	result := f.run(play(`
tasks:
- {do: where, delegate_to: stranger}
- do: where
- {set_fact: {x: 1}, delegate_to: stranger, delegate_facts: true}`))
	f.wantSaid("a:other a:own")
	if err := result.Err(); err == nil || !strings.Contains(err.Error(), "stranger is not in the inventory") {
		t.Errorf("delegate_facts gave %v", err)
	}
}

func TestFailedWhenCannotHideATaskThatNeverRan(t *testing.T) {
	f := overSSH(t, "\na ansible_connection=local")
	f.wantHosts(f.run(play("\ntasks: [{do: where, environment: {A: '{{ missing }}'}, failed_when: false}]")),
		"a=task-failed")
}

func TestUnreachable(t *testing.T) {
	server := namedServer(t, "up")
	f := overSSH(t, hostLine("a", server, sshtest.FreePort(t)))
	f.options.Connection.ConnectTimeout = 100 * time.Millisecond
	result := f.run(play(`
tasks:
- {do: where, ignore_unreachable: true, register: r}
- block: [{do: where, ignore_errors: true, failed_when: false}]
  rescue: [say: never]
  always: [say: "{{ r.unreachable }}", {do: where, ignore_unreachable: true}, say: on, do: where, say: never]`))
	f.wantSaid("a:True a:on")
	f.wantHosts(result, "a=ssh-unreachable")
	if host := result.Hosts[0]; host.Status != runner.Unreachable || len(host.Tasks) != 4 {
		t.Errorf("%s, with the tasks %+v", host.Status, host.Tasks)
	}
}

// Two names for one machine: the second gets the lock only once the first has been closed.
func TestTheLockIsFreedWhenItsHostIsDone(t *testing.T) {
	server := namedServer(t, "one")
	f := overSSH(t, hostLine("a", server, server.Port)+hostLine("b", server, server.Port))
	f.options.Timeout = 20 * time.Second
	f.actions["lock"] = func(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
		_, err := host.Lock(ctx)
		return tasks.Plan{}, err
	}
	f.wantHosts(f.run(play("\nstrategy: free\ntasks: [do: lock, pause: {seconds: 0.2}, do: where]")), "a=ok b=ok")
}
