package remote

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/testkit/sshtest"
)

// writeConfig writes an ssh_config that has the given lines and then a block for each server.
func writeConfig(t *testing.T, servers map[string]*sshtest.Server, lines ...string) string {
	for name, s := range servers {
		lines = append(lines, fmt.Sprintf(
			"Host %s\n HostName %s\n Port %d\n User %s\n IdentityFile %q\n UserKnownHostsFile %q\n IdentityAgent none",
			name, s.Address, s.Port, s.User, s.KeyFile, s.KnownHosts))
	}
	return write(t, filepath.Join(t.TempDir(), "config"), strings.Join(lines, "\n")+"\n")
}

func logins(server *sshtest.Server) int { return strings.Count(server.Log(), "Accepted publickey") }

// tryAll probes the hosts at once, and keeps them all connected.
func tryAll(t *testing.T, dialer *Dialer, count int, name func(int) string) []error {
	errs := make([]error, count)
	var hosts sync.WaitGroup
	for i := range count {
		hosts.Go(func() { errs[i] = try(t, dialer.Open(Target{Name: name(i)}, nil).As(Become{})) })
	}
	hosts.Wait()
	return errs
}

func TestSeveralHopsShareOneConnectionEach(t *testing.T) {
	t.Parallel()
	outer, inner, node := sshtest.Start(t), sshtest.Start(t), sshtest.Start(t)
	config := writeConfig(t, map[string]*sshtest.Server{"outer": outer, "inner": inner, "listed nested": node},
		"Host listed", "ProxyJump outer,inner", "Host nested", "ProxyJump inner", "Host inner", "ProxyJump outer")
	nameOf := func(i int) string { return []string{"listed", "nested"}[i%2] }
	for _, err := range tryAll(t, newDialer(t, Options{ConfigFile: config}), 4, nameOf) {
		must(t, err)
	}
	if logins(outer) != 1 || logins(inner) != 1 || logins(node) != 4 {
		t.Errorf("logins: outer %d, inner %d, node %d", logins(outer), logins(inner), logins(node))
	}
}

func TestHundredHostsThroughOneStockBastion(t *testing.T) {
	bastion, node := sshtest.Start(t), sshtest.Start(t)
	config := writeConfig(t, map[string]*sshtest.Server{"bastion": bastion, "node*": node},
		"Host node*", "ProxyJump bastion")
	dialer := newDialer(t, Options{ConfigFile: config, Log: func(host, message string) {
		if !strings.HasPrefix(message, "connected") {
			t.Errorf("%s: %s", host, message)
		}
	}})
	for _, err := range tryAll(t, dialer, 100, func(i int) string { return fmt.Sprint("node", i) }) {
		must(t, err)
	}
	if logins(bastion) != 1 || logins(node) != 100 {
		t.Errorf("logins: bastion %d, hosts %d", logins(bastion), logins(node))
	}
}

func TestLostBastionIsDialledAgain(t *testing.T) {
	t.Parallel()
	bastion, node := sshtest.Start(t), sshtest.Start(t)
	link := sshtest.NewLink(t, bastion)
	config := writeConfig(t, map[string]*sshtest.Server{"bastion": bastion, "node": node},
		"Host bastion", "HostKeyAlias [127.0.0.1]:"+portOf(bastion))
	shell := open(t,
		Target{Name: "node", SSHArgs: fmt.Sprintf("-F %s -J %s@bastion:%d", config, bastion.User, link.Port)})
	must(t, try(t, shell))
	link.Cut()
	must(t, try(t, shell))
	if link.Accepted() != 2 {
		t.Errorf("%d connections to the bastion", link.Accepted())
	}
}

func TestBastionFaultsNameTheBastionAndAreNotRetried(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string][]string{
		"AuthorizedKeysFile none": {failure.SSHAuth, "Host bastion"},
		"AllowTcpForwarding no":   {failure.SSHUnreachable, "AllowTcpForwarding"},
	} {
		bastion := sshtest.Start(t, setting)
		config := writeConfig(t, map[string]*sshtest.Server{"bastion node": bastion}, "Host node", "ProxyJump bastion")
		dialer := newDialer(t, Options{ConfigFile: config})
		for _, err := range tryAll(t, dialer, 5, func(int) string { return "node" }) {
			wantFailure(t, err, want[0], want[1], "jump host bastion")
		}
		if got := strings.Count(bastion.Log(), "Connection from"); got != 1 {
			t.Errorf("%s: %d connections", setting, got)
		}
	}
	circle := writeConfig(t, nil, "Host *", "ProxyJump bastion")
	err := newDialer(t, Options{ConfigFile: circle}).Check(Target{Name: "node"})
	if err == nil || !strings.Contains(err.Error(), "circle") {
		t.Errorf("got %v", err)
	}
}

func TestProxyCommand(t *testing.T) {
	t.Parallel()
	program := sshtest.Program(t, "ssh")
	bastion, node := sshtest.Start(t), sshtest.Start(t)
	config := writeConfig(t, map[string]*sshtest.Server{"bastion": bastion})
	through := func(options string) *Shell {
		return open(t,
			targetOf(node, fmt.Sprintf(`-o ProxyCommand="%s -F %s %s -W %%h:%%p bastion"`, program, config, options)))
	}
	exercise(t, through(""), node.Home)
	if logins(bastion) != 1 {
		t.Errorf("%d logins to the bastion", logins(bastion))
	}
	wantFailure(t, try(t, through("-o PubkeyAuthentication=no")), failure.SSHAuth, "Permission denied")
	wantFailure(t, try(t, open(t, targetOf(node, "-o ProxyCommand=no-such-program"))), failure.SSHUnreachable,
		"no-such-program", "not found")
}
