package machine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/remote/hostcmd"
)

func TestAddresses(t *testing.T) {
	const ip = `2: eth0    inet 10.0.0.5/24 brd 10.0.0.255 scope global eth0\       valid_lft forever
2: eth0    inet6 2001:DB8::5/64 scope global \       valid_lft forever
3: tun0    inet 10.8.0.2 peer 10.8.0.1/32 scope global tun0
4: kube-ipvs0    inet 10.96.0.1/32 scope global kube-ipvs0
`
	for text, want := range map[string][]string{
		ip: {"10.0.0.5", "2001:db8::5", "10.8.0.2"}, "10.0.0.5 127.0.0.1 fe80::1 \n": {"10.0.0.5"},
	} {
		if got := parseAddresses(text); !slices.Equal(got, want) {
			t.Errorf("addresses %q, want %q", got, want)
		}
	}
}

func TestJournal(t *testing.T) {
	const noise = "Flag --x has been deprecated\nI0102 03:04:05.000000    12 server.go:1] started\n"
	for text, want := range map[string]observed.Journal{
		noise: {},
		noise + "E0102 03:04:05.000000    12 a.go:1] \"No luck\" token=abcdef.0123456789abcdef\n" + noise: {
			Error: `"No luck" token=abcdef.****`,
		},
		"E0102 03:04:05.000000    12 run.go:72] \"command failed\" err=<\n\tline one\n\tline two\n >\n": {
			Fatal: `"command failed" err=< line one line two >`,
			Error: `"command failed" err=< line one line two >`,
		},
		"Segmentation fault\n": {Error: "Segmentation fault"},
	} {
		if got := parseJournal(text); got != want {
			t.Errorf("%q gives %+v, want %+v", text, got, want)
		}
	}
}

func TestRuntimes(t *testing.T) {
	const header = "TYPE ID PLATFORMS STATUS\n"
	dump := func(defaultRuntime string) string {
		return "default_runtime_name = '" + defaultRuntime + `'
  [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.kata.options]
    SystemdCgroup = true
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
    SystemdCgroup = false
`
	}
	for _, c := range []struct {
		found hostcmd.Sections
		want  string
	}{
		{
			hostcmd.Sections{
				"plugins": header + "io.containerd.grpc.v1 cri linux/amd64 ok\n", "containerd": dump("runc"),
			}, "cgroupfs false ",
		},
		{
			hostcmd.Sections{
				"plugins":    header + "io.containerd.cri.v1 runtime - ok\nio.containerd.grpc.v1 cri - ok\n",
				"containerd": dump("kata"),
			}, "systemd true ",
		},
		{
			hostcmd.Sections{"plugins": header + "io.containerd.grpc.v1 cri - error\n"},
			" false containerd's CRI plugin has the status error",
		},
		{
			hostcmd.Sections{"plugins": "ctr: failed to dial\n"},
			" false containerd does not answer: ctr: failed to dial",
		},
		{hostcmd.Sections{"crio": "# cgroup_manager = \"systemd\"\n"}, "systemd true "},
	} {
		p := parsePrerequisites(c.found)
		if got := fmt.Sprintf("%s %t %s", p.CgroupDriver, p.DriverFromRuntime, p.RuntimeProblem); got != c.want {
			t.Errorf("%q gives %q, want %q", c.found, got, c.want)
		}
	}
}

func TestMountsComeDeepestFirstAndOnlyFromBelow(t *testing.T) {
	var table string
	for _, point := range []string{
		"/var/lib/kubelet", `/var/lib/kubelet/a\040b`, "/var/lib/kubelet-other/x", `/var/lib/kubelet/a\040b/c\134040`,
	} {
		table += "1 2 0:1 / " + point + " rw - tmpfs tmpfs rw\n"
	}
	got, want := mountsBelow(table, "/var/lib/kubelet"), []string{`/var/lib/kubelet/a b/c\040`, "/var/lib/kubelet/a b"}
	if !slices.Equal(got, want) {
		t.Errorf("mounts %q, want %q", got, want)
	}
}

func TestKubeadmError(t *testing.T) {
	cause, checks := kubeadmError("[preflight] Running\nerror execution phase preflight:\n\t[ERROR NumCPU]: too few\n" +
		"\t[ERROR Port-6443]: in use\n")
	if !slices.Equal(checks, []string{"NumCPU", "Port-6443"}) || !strings.Contains(cause, "in use") {
		t.Errorf("%q, %q", cause, checks)
	}
	cause, _ = kubeadmError(
		"[etcd] step\nerror: token abcdef.0123456789abcdef failed\nTo see the stack trace of this error")
	if cause != "error: token abcdef.**** failed" {
		t.Errorf("cause %q", cause)
	}
}

// A host may print anything, and a file on it may hold anything.
func FuzzParsers(f *testing.F) {
	f.Add("644 0 11 /x\n")
	f.Add("--a b\x00--c\n \t\nE0102 03:04:05.0 1 a] x\n[ERROR x]: y")
	f.Add("current-context: a\ncontexts: [{name: a, context: {cluster: a}}]\nclusters: [{name: a}]")
	f.Fuzz(func(t *testing.T, text string) {
		const boundary = "A7XK2QPM4ZJ6"
		got := hostcmd.SplitSections("\n"+boundary+" file\n"+text+"\n"+boundary+" end\n", "\n"+boundary+" ")["file"]
		if got != text && !strings.Contains(text, "\n"+boundary+" ") {
			t.Errorf("a file's content %q was read as %q", text, got)
		}
		found := hostcmd.Sections{}
		for heading := range strings.FieldsSeq("addresses unit command modes files kubeconfig client serving " +
			"apiserver clock version swaps plugins containerd containerd-running crio " +
			"memory pids writable sizes mounts named routes4 routes6") {
			found[heading] = text
		}
		parseState(found, true, time.Now())
		parsePrerequisites(found)
		parseResources(found, []string{"/"})
		parseAddressing(found)
		parseJournal(text)
		kubeadmError(text)
		mountsBelow(text, "/")
	})
}

func TestFilesAreCutByTheirSizes(t *testing.T) {
	const modes = "644 0 2 /a\n600 7 0 /empty\n644 0 3 /b\n"
	files, whole := parseFiles(hostcmd.Sections{"modes": modes, "files": "a\nbbb"})
	if !whole || string(files["/a"].Content) != "a\n" ||
		string(files["/b"].Content) != "bbb" || files["/empty"].UID != 7 {
		t.Errorf("files %+v, whole: %t", files, whole)
	}
	for _, replaced := range []string{"a\nbb", "a\nbbbb"} {
		if _, whole := parseFiles(hostcmd.Sections{"modes": modes, "files": replaced}); whole {
			t.Errorf("%q passed for 5 bytes", replaced)
		}
	}
}
