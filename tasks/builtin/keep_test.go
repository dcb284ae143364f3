package builtin_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/installer/installer/internal/testkit/sshtest"
	"github.com/installer/installer/runner"
	"github.com/installer/installer/tasks/internal/moduletest"
)

// sh runs a script in the bench's directory.
func sh(t *testing.T, bench *moduletest.Bench, script string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir = bench.Dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// eachToolbox runs a test on a host with coreutils, and on one whose PATH starts with BusyBox.
func eachToolbox(t *testing.T, test func(t *testing.T, busybox bool)) {
	sshtest.Program(t, "setfacl")
	sshtest.Program(t, "setfattr")
	t.Run("coreutils", func(t *testing.T) { test(t, false) })
	t.Run("busybox", func(t *testing.T) {
		bin := t.TempDir()
		if err := exec.Command(sshtest.Program(t, "busybox"), "--install", "-s", bin).Run(); err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
		test(t, true)
	})
}

const showAttributes = "getfacl -cn f; getfattr -d f; stat -c '%a %u %g' f"

func TestReplacingKeepsAttributes(t *testing.T) {
	eachToolbox(t, func(t *testing.T, _ bool) {
		for _, task := range []string{
			"lineinfile: {path: '{{ d }}/f', line: new}",
			"blockinfile: {path: '{{ d }}/f', block: new}",
			"replace: {path: '{{ d }}/f', regexp: 'old.*', replace: new}",
			"ini_file: {path: '{{ d }}/f', option: new, value: 1}",
			"sysctl: {sysctl_file: '{{ d }}/f', name: new, value: 1, reload: false}",
			"mount: {fstab: '{{ d }}/f', path: /new, src: a, fstype: b, state: present}",
			"copy: {dest: '{{ d }}/f', content: new}",
			"copy: {dest: '{{ d }}/f', content: \"{{ 'new' * 20000 }}\"}",
			"copy: {dest: '{{ d }}/f', src: '{{ d }}/src/f', remote_src: true}",
			"template: {dest: '{{ d }}/f', src: '{{ d }}/src/f'}",
			"get_url: {dest: '{{ d }}/f', url: 'file://{{ d }}/src/f'}",
			"fetch: {dest: '{{ d }}/f', src: '{{ d }}/src/f', flat: true}",
			"unarchive: {dest: '{{ d }}', src: '{{ d }}/src/a.tar'}",
		} {
			bench := local(t)
			want := sh(t, bench, `mkdir src; echo new >src/f; chmod 660 src/f; tar -C src -cf src/a.tar f
echo old text >f; chmod 600 f; setfacl -m u:4321:rw f; setfattr -n user.note -v kept f; `+showAttributes)
			bench.Converges(t, task)
			if got := sh(t, bench, "grep -q new f; "+showAttributes); got != want {
				t.Errorf("%s: the file has\n%s\nwant\n%s", task, got, want)
			}
			if got := sh(t, bench, "ls -A | xargs"); got != "f play.yaml src" {
				t.Errorf("%s: the directory holds %s", task, got)
			}
		}
	})
}

func TestNoOneGainsRights(t *testing.T) {
	eachToolbox(t, func(t *testing.T, busybox bool) {
		const acl = "echo old >f; chmod 600 f; setfacl -m u:4321:rw f"
		backup := "user::rw- user:4321:rw- group::--- mask::rw- other::---"
		if busybox {
			backup = "user::rw- group::--- other::---"
		}
		for name, c := range map[string]struct{ given, args, file, want string }{
			"a new mode":  {acl, "mode: '0640'", "f", "user::rw- user:4321:rw- group::--- mask::r-- other::---"},
			"the backup":  {acl, "backup: true", "f.*~", backup},
			"default ACL": {"echo old >f; setfacl -dm u:4321:rw .", "", "f", "user::rw- group::r-- other::r--"},
		} {
			bench := local(t)
			sh(t, bench, c.given)
			bench.Converges(t, "lineinfile: {path: '{{ d }}/f', line: new, "+c.args+"}")
			if got := sh(t, bench, "getfacl -cnE "+c.file+" | xargs; ls -A | grep installer || true"); got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
		}
	})
}

func TestHardLinks(t *testing.T) {
	eachToolbox(t, func(t *testing.T, busybox bool) {
		bench := local(t)
		sh(t, bench, "echo a long line >f; ln f twin; setfattr -n user.note -v kept f")
		bench.Converges(t, "lineinfile: {path: '{{ d }}/f', regexp: long, line: short}")
		if got := sh(t, bench, "[ f -ef twin ]; cat twin"); got != "short" {
			t.Errorf("after an edit the other name has %q", got)
		}
		const replace = "copy: {dest: '{{ d }}/f', content: new}"
		if busybox {
			bench.Fails(t, replace, "install coreutils")
		} else {
			bench.Converges(t, replace)
		}
		if got := bench.Read(t, "twin"); got != "short\n" {
			t.Errorf("after a copy the other name has %q", got)
		}
	})
}

func TestRunningProgramIsNeverWrittenInto(t *testing.T) {
	eachToolbox(t, func(t *testing.T, busybox bool) {
		bench := local(t)
		sh(t, bench, "cp /bin/sleep f; setfattr -n user.note -v kept f")
		program := exec.Command(bench.Path("f"), "60")
		program.Args[0] = "sleep"
		if err := program.Start(); err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = program.Process.Kill(), program.Wait() }()
		const replace = "copy: {dest: '{{ d }}/f', content: new}"
		if busybox {
			bench.Fails(t, replace, "a running program uses it")
			sh(t, bench, "cmp f /bin/sleep; setfattr -x user.note f")
		}
		bench.Converges(t, replace)
	})
}

func TestDiffOfAPrivateFileIsWithheld(t *testing.T) {
	const (
		closed = "mkdir -m 750 in; mkdir in/sub; echo secret >in/sub/f"
		shut   = "echo secret >f; chmod 640 f"
	)
	for _, c := range []struct {
		given, task string
		shown       bool
	}{
		{"echo secret >f", "lineinfile: {path: f, line: a}", true},
		{"", "copy: {dest: f, content: secret}", true},
		{"mkdir -m 711 in", "copy: {dest: in/f, content: secret}", true},
		{"echo secret >src", "copy: {dest: new/, src: src}", true},
		{shut, "lineinfile: {path: f, line: a}", false},
		{shut, "blockinfile: {path: f, block: a}", false},
		{shut, "replace: {path: f, regexp: secret}", false},
		{shut, "ini_file: {path: f, option: a, value: b}", false},
		{shut, "sysctl: {sysctl_file: f, name: a, value: 1, reload: false}", false},
		{shut, "mount: {fstab: f, path: /a, src: a, fstype: b, state: present}", false},
		{shut, "copy: {dest: f, content: a, mode: '0644'}", false},
		{shut, "copy: {dest: g, src: f, remote_src: true}", false},
		{shut + "; ln -s f link", "lineinfile: {path: link, line: a}", false},
		{"echo secret >f", "lineinfile: {path: f, line: a, mode: o-r}", false},
		{"", "copy: {dest: f, content: secret, mode: '0600'}", false},
		{shut, "template: {dest: g, src: f, mode: preserve}", false},
		{"echo secret >src", "copy: {dest: new/, src: src, directory_mode: '0700'}", false},
		{closed, "lineinfile: {path: in/sub/f, line: a}", false},
		{closed, "lineinfile: {path: in/new/f, line: secret, create: true}", false},
		{closed + "; ln -s in/sub link", "lineinfile: {path: link/f, line: a}", false},
		{closed + "; ln -s none in/link", "copy: {dest: in/link, content: secret}", false},
	} {
		bench := local(t)
		sh(t, bench, c.given)
		task := c.task
		for _, key := range []string{"{path: ", "{dest: ", "{fstab: ", "{sysctl_file: ", " src: "} {
			task = strings.Replace(task, key, key+bench.Dir+"/", 1)
		}
		for _, check := range []bool{true, false} {
			result := bench.Task(t, task, check)
			text := fmt.Sprint(result.Diffs)
			shown, hidden := strings.Contains(text, "secret"), strings.Contains(text, "(hidden")
			if result.Status != runner.Changed || shown != c.shown || hidden == c.shown {
				t.Errorf("%s; %s: %s (%v), with the diffs %s", c.given, c.task, result.Status, result.Failure, text)
			}
		}
	}
}
