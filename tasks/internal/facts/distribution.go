package facts

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
)

const distributionScript = `show /etc/os-release /usr/lib/os-release ` +
	`/etc/debian_version /etc/lsb-release /etc/centos-release`

// distributions gives Ansible's name and family for an ID of os-release.
var distributions = map[string]struct{ name, family string }{
	"debian": {"Debian", "Debian"}, "raspbian": {"Debian", "Debian"}, "ubuntu": {"Ubuntu", "Debian"},
	"linuxmint": {"Linux Mint", "Debian"}, "pop": {"Pop!_OS", "Debian"}, "kali": {"Kali", "Debian"},
	"rhel": {"RedHat", "RedHat"}, "rhcos": {"RedHat", "RedHat"},
	"centos": {"CentOS", "RedHat"}, "fedora": {"Fedora", "RedHat"},
	"rocky": {"Rocky", "RedHat"}, "almalinux": {"AlmaLinux", "RedHat"}, "ol": {"OracleLinux", "RedHat"},
	"amzn": {"Amazon", "RedHat"}, "openeuler": {"openEuler", "RedHat"},
	"sles": {"SLES", "Suse"}, "suse": {"SuSE", "Suse"}, "opensuse-leap": {"openSUSE Leap", "Suse"},
	"opensuse-tumbleweed": {"openSUSE Tumbleweed", "Suse"},
	"alpine":              {"Alpine", "Alpine"}, "arch": {"Archlinux", "Archlinux"}, "flatcar": {"Flatcar", "Flatcar"},
}

var (
	parenthesised = regexp.MustCompile(`\(([^)]+)\)`)
	dottedVersion = regexp.MustCompile(`\b\d+(?:\.\d+)+`)
)

func unquotedAssignments(text string) map[string]string {
	values := hostcmd.Assignments(text)
	for key, v := range values {
		values[key] = strings.Trim(v, `"' `)
	}
	return values
}

func parseDistribution(s hostcmd.Sections, f facts) {
	release := unquotedAssignments(cmp.Or(s["/etc/os-release"], s["/usr/lib/os-release"]))
	id := strings.ToLower(release["ID"])
	name := cmp.Or(distributions[id].name, release["NAME"], "NA")
	family := distributions[id].family
	for like := range strings.FieldsSeq(release["ID_LIKE"]) {
		family = cmp.Or(family, distributions[like].family)
	}
	// These two give only their major version in os-release.
	precise := map[string]string{"debian": s["/etc/debian_version"], "centos": s["/etc/centos-release"]}[id]
	parts := strings.Split(dottedVersion.FindString(precise), ".")
	version := cmp.Or(strings.Join(parts[:min(2, len(parts))], "."), release["VERSION_ID"], "NA")
	major, _, _ := strings.Cut(version, ".")
	codename := cmp.Or(release["VERSION_CODENAME"], item(parenthesised.FindStringSubmatch(release["VERSION"]), 1))
	if release["NAME"] == "CentOS Stream" {
		codename = "Stream"
	}
	f.add(facts{
		"distribution": name, "os_family": cmp.Or(family, name), "distribution_version": version,
		"distribution_major_version": major, "distribution_release": cmp.Or(codename, "NA"), "lsb": facts{},
	})
	if id == "debian" && len(parts) > 1 {
		f["distribution_minor_version"] = parts[1]
	}
	lsb := unquotedAssignments(s["/etc/lsb-release"])
	if len(lsb) > 0 || family == "Debian" {
		f["lsb"] = facts{
			"id":            cmp.Or(lsb["DISTRIB_ID"], name),
			"codename":      cmp.Or(lsb["DISTRIB_CODENAME"], codename),
			"major_release": major,
			"release":       cmp.Or(lsb["DISTRIB_RELEASE"], release["VERSION_ID"]),
			"description":   cmp.Or(lsb["DISTRIB_DESCRIPTION"], release["PRETTY_NAME"]),
		}
	}
}
