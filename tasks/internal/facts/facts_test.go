package facts

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/installer/installer/internal/remote/hostcmd"
)

func TestDistributions(t *testing.T) {
	for want, s := range map[string]hostcmd.Sections{
		"Debian Debian 12.5 12 bookworm": {
			"/etc/os-release":     "ID=debian\nVERSION_ID=\"12\"\nVERSION_CODENAME=bookworm\n",
			"/etc/debian_version": "12.5\n",
		},
		"Ubuntu Debian 24.04 24 noble": {
			"/etc/os-release":     "ID=ubuntu\nVERSION_ID=\"24.04\"\nVERSION_CODENAME=noble\n",
			"/etc/debian_version": "trixie/sid\n",
		},
		"Rocky RedHat 9.4 9 Blue Onyx": {
			"/etc/os-release": "ID=\"rocky\"\nVERSION=\"9.4 (Blue Onyx)\"\nVERSION_ID=\"9.4\"\n",
		},
		"CentOS RedHat 7.9 7 Core": {
			"/etc/os-release":     "ID=centos\nVERSION=\"7 (Core)\"\nVERSION_ID=7\n",
			"/etc/centos-release": "CentOS Linux release 7.9.2009 (Core)\n",
		},
		"Own OS RedHat 1 1 NA": {
			"/usr/lib/os-release": "ID=own\nNAME='Own OS'\nID_LIKE=\"other fedora\"\nVERSION_ID=1\n",
		},
		"NA NA NA NA NA": {},
	} {
		f := facts{}
		parseDistribution(s, f)
		got := fmt.Sprintf("%v %v %v %v %v", f["distribution"], f["os_family"], f["distribution_version"],
			f["distribution_major_version"], f["distribution_release"])
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

var networkSample = hostcmd.Sections{
	"links": "1: lo: <LOOPBACK,UP> mtu 65536 state UNKNOWN \\ link/loopback 00:00:00:00:00:00\n" +
		"2: br-a@if9: <BROADCAST,UP> mtu 1450 state UP \\ link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff\n",
	"addresses": "1: lo inet 127.0.0.1/8 scope host lo\n2: br-a inet 192.0.2.5/24 brd 192.0.2.255 scope global br-a\n" +
		"2: br-a inet 192.0.2.9/32 scope global br-a\n2: br-a inet6 2001:db8::5/64 scope global\n",
	"route4": "8.8.8.8 via 192.0.2.1 dev br-a src 192.0.2.5 uid 0\n",
}

func TestNetwork(t *testing.T) {
	f := facts{}
	parseNetwork(networkSample, f)
	want := facts{
		"interface": "br-a", "alias": "br-a", "address": "192.0.2.5",
		"gateway": "192.0.2.1", "prefix": "24", "netmask": "255.255.255.0",
		"network": "192.0.2.0", "broadcast": "192.0.2.255",
		"macaddress": "02:00:00:00:00:01", "mtu": 1450, "type": "ether",
	}
	if difference := cmp.Diff(want, f["default_ipv4"]); difference != "" {
		t.Error(difference)
	}
	got := fmt.Sprint(f["all_ipv4_addresses"], f["all_ipv6_addresses"], f["default_ipv6"], f["br_a"] != nil)
	if got != "[192.0.2.5 192.0.2.9] [2001:db8::5] map[] true" {
		t.Errorf("got %s", got)
	}
}

func TestSubsets(t *testing.T) {
	const minimal = "platform distribution pkg_mgr user date_time dns selinux ssh_pub_keys local"
	for subsets, want := range map[string]string{
		"all":                    minimal + " hardware network virtual",
		"!all":                   minimal,
		"network":                minimal + " network",
		"!hardware,!facter":      minimal + " network virtual",
		"!all,!min,default_ipv4": "network",
	} {
		chosen, err := (&setupTask{GatherSubset: []string{subsets}}).choose()
		var got []string
		for _, collector := range chosen {
			got = append(got, collector.names[1])
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, %v; want %s", subsets, got, err, want)
		}
	}
}

// FuzzParsers checks that no answer from a host yields facts that can't be stored.
func FuzzParsers(f *testing.F) {
	f.Add(networkSample["links"], networkSample["addresses"])
	f.Add("", "=\n:\n[\nnameserver\noptions\ncpu cores: 0")
	f.Fuzz(func(t *testing.T, links, rest string) {
		s, gathered := hostcmd.Sections{"links": links}, facts{}
		const sections = "addresses route4 uname passwd ids env date meminfo cpuinfo mounts sizes " +
			"local:a /etc/resolv.conf /etc/os-release /proc/cmdline"
		for name := range strings.FieldsSeq(sections) {
			s[name] = rest
		}
		for _, collector := range collectors {
			collector.parse(s, gathered)
		}
		if _, err := json.Marshal(gathered); err != nil {
			t.Error(err)
		}
	})
}
