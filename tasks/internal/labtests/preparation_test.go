//go:build lab

package labtests

import (
	"strings"
	"testing"

	"github.com/installer/installer/internal/testkit/labtest"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks/internal/moduletest"
)

func TestNodePreparation(t *testing.T) {
	t.Parallel()
	host := labtest.Bare(t, "prepared")
	host.WriteFile(t, "/usr/local/sbin/rpm", readFile(t, "testdata/stand-in.sh"))
	host.Sh(t, readFile(t, "testdata/repository.sh")+
		"chmod +x /usr/local/sbin/rpm; apt-get update; apt-get -y install demo-app=2.0")
	for _, step := range []struct {
		name string
		test func(*testing.T, *labtest.Host, *moduletest.Bench)
	}{
		{"hold", testHold}, {"apt_repository", testRepository},
		{"mount", testMount}, {"service_facts", testServiceFacts},
		{"become user", testBecomeUser}, {"owners", testOwners}, {"wait_for_connection", testWaitForConnection},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(t, host, benchOn(t, host)) })
	}
}

// wantTrue runs a task that changes nothing, also under check mode, and then judges conditions.
func wantTrue(t *testing.T, bench *moduletest.Bench, task string, conditions ...string) {
	t.Helper()
	for _, check := range []bool{true, false} {
		that := strings.Join(conditions, `", "`)
		book := `[{hosts: all, gather_facts: false, tasks: [{` + task + `}, assert: {that: ["` + that + `"]}]}]`
		result := bench.Play(t, book, check)
		if result.Status != runner.OK {
			t.Errorf("%s: %s: %v", task, result.Status, result.Failure)
		}
	}
}

func wantDiff(t *testing.T, bench *moduletest.Bench, task, after string) {
	t.Helper()
	if diffs := bench.Task(t, task, true).Diffs; len(diffs) == 0 || !strings.Contains(diffs[0].After, after) {
		t.Errorf("%s: the diffs are %q, want %q", task, diffs, after)
	}
}

func testHold(t *testing.T, host *labtest.Host, bench *moduletest.Bench) {
	bench.Fails(t, "package: {name: demo-app=1.0}", "downgrade")
	bench.Converges(t, "package: {name: demo-app=1.0, allow_downgrade: true}")
	wantDiff(t, bench, "dpkg_selections: {name: demo-app, selection: hold}", "hold")
	bench.Converges(t, "dpkg_selections: {name: demo-app, selection: hold}")
	wantOutput(t, host, "apt-mark showhold", "demo-app")
	bench.Converges(t, "dpkg_selections: {name: demo-app, selection: install}")
	bench.Fails(t, "dpkg_selections: {name: unheard-of, selection: hold}", "does not know")
	wantTrue(t, bench, "package_facts: ", "ansible_facts.packages['demo-app'][0].version == '1.0'",
		"packages.bash[0].source == 'apt'", "'socat' not in packages")
	wantTrue(t, bench, "package_facts: {manager: rpm}", "packages.socat[0].release == '5.el9'",
		"packages.socat[0].epoch is none", "'bash' not in packages")
}

func testRepository(t *testing.T, host *labtest.Host, bench *moduletest.Bench) {
	const line = "deb [trusted=yes] file:/srv/repository ./"
	const files = "cd /etc/apt; grep -r ^deb sources.list* || true; ls sources.list.d"
	bench.Want(t, runner.OK, "apt_repository: {repo: 'deb  [trusted=yes] file:/srv/repository ./ # the same'}")
	bench.Converges(t, "apt_repository: {repo: '"+line+"', state: absent}")
	wantOutput(t, host, files+"; apt-cache show demo-app=2.0 2>/dev/null | grep ^Version || true", "")
	wantDiff(t, bench, "apt_repository: {repo: '"+line+"'}", line)
	bench.Converges(t, "apt_repository: {repo: '"+line+"'}")
	wantOutput(t, host, "apt-cache show demo-app=2.0 | grep ^Version", "Version: 2.0")
	bench.Fails(t, "apt_repository: {repo: 'deb file:/srv/absent ./', update_cache_retries: 1}", "apt-get update")
	bench.Fails(t,
		"apt_repository: {repo: 'deb file:/srv/absent ./', filename: srv_repository, update_cache_retries: 1}",
		"apt-get update")
	bench.Converges(t,
		"apt_repository: {repo: 'deb-src file:/srv/absent ./', filename: more, update_cache: false, mode: '0640'}")
	wantOutput(t, host, "stat -c %a /etc/apt/sources.list.d/*", "640", "644")
	bench.Converges(t, "apt_repository: {repo: 'deb-src file:/srv/absent ./', state: absent, update_cache: false}")
	wantOutput(t, host, files, "sources.list.d/srv_repository.list:"+line, "srv_repository.list")
}

func testMount(t *testing.T, host *labtest.Host, bench *moduletest.Bench) {
	const mount = "mount: {path: /srv/a b, fstype: tmpfs, "
	const state = "cat /etc/fstab; findmnt -rno SOURCE,SIZE '/srv/a b' || true"
	host.WriteFile(t, "/etc/fstab", "# kept\n/swap.img\tnone\tswap\tsw\t0\t0\n")
	bench.Converges(t, "ansible.posix.mount: {name: none, fstype: swap, state: absent}")
	wantDiff(t, bench, mount+"src: one, opts: size=1m, state: mounted}", "size=1m")
	bench.Converges(t, mount+"src: one, opts: size=1m, state: present}")
	wantOutput(t, host, state, "# kept", `one /srv/a\040b tmpfs size=1m 0 0`)
	bench.Converges(t, mount+"src: one, opts: size=1m, state: mounted}")
	host.Sh(t, "touch '/srv/a b/survives'")
	bench.Converges(t, mount+"src: one, opts: size=2m, state: mounted}")
	wantOutput(t, host, state+"; ls '/srv/a b'", "# kept", `one /srv/a\040b tmpfs size=2m 0 0`, "one 2M", "survives")
	bench.Converges(t, mount+"src: two, opts: size=2m, state: mounted}")
	wantOutput(t, host, state+"; ls '/srv/a b'", "# kept", `two /srv/a\040b tmpfs size=2m 0 0`, "one 2M", "survives")
	bench.Converges(t, mount+"state: unmounted}")
	bench.Fails(t, mount+"src: two, opts: nonsense, state: mounted}", "mount /srv/a b")
	wantOutput(t, host, state, "# kept", `two /srv/a\040b tmpfs size=2m 0 0`)
	bench.Want(t, runner.Changed,
		"mount: {path: /srv/a b, src: /etc/apt, fstype: none, opts: bind, boot: false, state: mounted}")
	wantOutput(t, host, "cat /etc/fstab; ls '/srv/a b/sources.list'", "# kept",
		`/etc/apt /srv/a\040b none bind,noauto 0 0`, "/srv/a b/sources.list")
	bench.Converges(t, mount+"state: absent}")
	wantOutput(t, host, state+"; ls /srv", "# kept", "repository")
}

func testServiceFacts(t *testing.T, host *labtest.Host, bench *moduletest.Bench) {
	host.WriteFile(t, "/etc/systemd/system/idle.service",
		"[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n")
	host.WriteFile(t, "/etc/systemd/system/ill.service", "[Service]\nType=oneshot\nExecStart=/bin/false\n")
	host.Sh(t, "systemctl daemon-reload; systemctl start ill || true")
	wantTrue(t, bench, "service_facts: ", "ansible_facts.services['systemd-journald.service'].state == 'running'",
		"services['idle.service'] == dict(name='idle.service', state='inactive', status='disabled', source='systemd')",
		"services['sshd.service'].state == 'active'", "services['ill.service'].state == 'stopped'",
		"services['ill.service'].status == 'failed'")
}

func testBecomeUser(t *testing.T, _ *labtest.Host, bench *moduletest.Bench) {
	bench.Write(t, "who.yaml", `[{hosts: all, gather_facts: false, become: true, tasks: [
  {command: id -un, register: r, failed_when: r.stdout != 'nobody'},
  {command: id -un, register: r, failed_when: r.stdout != 'root', become_user: root}]}]`)
	run := labtest.Installer(t, "run", "-i", bench.Inventory, "--become-user", "nobody", bench.Path("who.yaml"))
	if run.ExitCode != 0 {
		t.Error(run)
	}
}

func testOwners(t *testing.T, host *labtest.Host, bench *moduletest.Bench) {
	host.Sh(t, "cd /tmp; mkdir theirs ours; touch member; tar --owner=4321 -czf a.tgz member")
	bench.Converges(t,
		"unarchive: {src: /tmp/a.tgz, remote_src: true, dest: /tmp/theirs, extra_opts: [-z, --overwrite]}")
	bench.Converges(t, "unarchive: {src: /tmp/a.tgz, remote_src: true, dest: /tmp/ours, extra_opts: [--no-same-owner]}")
	wantOutput(t, host, "stat -c %u /tmp/theirs/member /tmp/ours/member", "4321", "0")
}

func testWaitForConnection(t *testing.T, host *labtest.Host, bench *moduletest.Bench) {
	host.Sh(t, "systemctl stop ssh")
	if result := bench.Task(t, "wait_for_connection: ", true); result.Status != runner.Skipped {
		t.Errorf("check mode gave %s", result.Status)
	}
	bench.Fails(t, "wait_for_connection: {timeout: 0, connect_timeout: 1}", "for a connection")
	// The first attempt is over by then.
	host.Sh(t, "systemd-run --quiet sh -c 'sleep 1.5; systemctl start ssh'")
	for range 2 {
		bench.Want(t, runner.OK, "wait_for_connection: {timeout: 30, connect_timeout: 1, sleep: 0.1}")
	}
	// As when cloud-init has yet to install the key.
	host.Sh(t, "cd /etc/ssh; mv lab_authorized_keys late; "+
		"systemd-run --quiet sh -c 'sleep 2; mv /etc/ssh/late /etc/ssh/lab_authorized_keys'")
	bench.Want(t, runner.OK, "wait_for_connection: {timeout: 30}")
}
