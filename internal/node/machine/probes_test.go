package machine

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/remote/hostcmd"
)

func TestResources(t *testing.T) {
	got := parseResources(hostcmd.Sections{
		"memory":   "MemTotal:   2048 kB\nMemFree:  1 kB\nMemAvailable:   1024 kB\n",
		"pids":     "1000\n0.5 0.4 0.3 2/400 77\n",
		"writable": "yes\nno\n", "sizes": "4096 100 10 15 50 5\n? ?\n", "mounts": "/my disk\n/\n",
	}, []string{"/a", "/b"})
	want := &observed.Resources{
		Memory: observed.Gauge{Free: 1 << 20, Total: 2 << 20}, PIDs: observed.Gauge{Free: 600, Total: 1000},
		Disks: map[string]observed.Disk{"/a": {
			Mount: "/my disk", Space: observed.Gauge{Free: 10 * 4096, Total: 100 * 4096}, Reserved: 5 * 4096,
			Inodes: observed.Gauge{Free: 5, Total: 50},
		}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, want %+v", got, want)
	}
}

func TestAddressing(t *testing.T) {
	zero := strings.Repeat("0", 32)
	route6 := func(gateway, device string) string {
		return strings.Join([]string{zero, "00", zero, "00", gateway, "0 0 0 0", device}, " ") + "\n"
	}
	got := parseAddressing(hostcmd.Sections{
		"addresses": "1: lo inet 127.0.0.1/8 scope host\n1: lo inet 10.1.1.1/32 scope global\n" +
			"2: eth0 inet 10.0.0.5/24\n" +
			"3: eth1 inet 10.0.2.15/24\n3: eth1 inet6 fe80::1/64\n3: eth1 inet6 2001:db8::1/64\n",
		"named":   "2001:db8::9 STREAM n\n127.0.1.1  STREAM\n127.0.1.1  DGRAM\n",
		"routes4": "Iface Destination Gateway\neth0 0000000A 00000000\neth1 00000000 0202000A\n",
		"routes6": route6(zero, "eth0") + route6("fe80"+zero[4:], "eth1"),
	})
	if text := fmt.Sprint(*got); text != "{true [127.0.1.1 2001:db8::9] [10.0.2.15 10.1.1.1 2001:db8::1]}" {
		t.Error(text)
	}
}

func TestTheErrorThatMatters(t *testing.T) {
	lines := func(messages ...string) string {
		return "E0102 03:04:05.000000 12 a.go:1] " + strings.Join(messages, "\nE0102 03:04:05.000000 12 a.go:1] ")
	}
	const echoed = `"Failed to get status" err="node \"n\" not found"`
	for text, want := range map[string]string{
		lines(`"Refused" id=1`, `"Refused" id=2`, `"Once"`): `"Refused" id=2`,
		lines(`"Cause"`, echoed, echoed):                    `"Cause"`,
		lines(echoed, `"Failed to apply oom score"`):        echoed,
		lines("no way through http://me:secret@proxy"):      "no way through http://me:****@proxy",
	} {
		if got := parseJournal(text).Error; got != want {
			t.Errorf("%s\ngives %s, want %s", text, got, want)
		}
	}
}

func TestSandboxImage(t *testing.T) {
	for _, found := range []hostcmd.Sections{
		{"containerd": "root = \"/images\"\n    sandbox_image = \"pause\"\n  sandbox_mode = \"podsandbox\""},
		{"containerd": "root = '/images'\n  sandboxer = 'podsandbox'\n      sandbox = 'pause'"},
		{"crio": "# root = \"/images\"\n# pause_image = \"pause\""},
	} {
		if p := parsePrerequisites(found); p.SandboxImage != "pause" || p.RuntimeRoot != "/images" {
			t.Errorf("%q gives %+v", found, p)
		}
	}
}
