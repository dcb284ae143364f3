package facts

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/installer/installer/internal/remote/hostcmd"
)

const platformScript = `section uname; uname -snrm
section version; uname -v
section fqdn; hostname -f
section bits; getconf LONG_BIT
show /etc/machine-id`

var x86 = regexp.MustCompile(`^i[3-6]86$`)

func parsePlatform(s hostcmd.Sections, f facts) {
	node, machine := word(s["uname"], 1), word(s["uname"], 3)
	fqdn := cmp.Or(s.Line("fqdn"), node)
	short, _, _ := strings.Cut(node, ".")
	_, domain, _ := strings.Cut(fqdn, ".")
	bits := "32"
	if strings.Contains(machine, "64") || machine == "s390x" {
		bits = "64"
	}
	f.add(facts{
		"system": word(s["uname"], 0), "kernel": word(s["uname"], 2), "kernel_version": s.Line("version"),
		"nodename": node, "hostname": short, "fqdn": fqdn, "domain": domain, "machine": machine,
		"architecture": x86.ReplaceAllString(machine, "i386"), "userspace_bits": cmp.Or(s.Line("bits"), bits),
	})
	if machine == "x86_64" || x86.MatchString(machine) {
		f["userspace_architecture"] = map[any]string{"64": "x86_64", "32": "i386"}[f["userspace_bits"]]
	}
	if id := s.Line("/etc/machine-id"); id != "" {
		f["machine_id"] = id
	}
}

const managersScript = `section pkg_mgr
if [ -e /run/ostree-booted ]; then echo atomic_container
elif [ -e /etc/debian_version ] && has apt-get; then echo apt
else for tool in dnf5 dnf yum zypper apk pacman; do has $tool && echo $tool; done; fi
section service_mgr
if [ -d /run/systemd/system ]; then echo systemd
elif has openrc; then echo openrc
elif [ -d /etc/init.d ]; then echo sysvinit
fi`

func parseManagers(s hostcmd.Sections, f facts) {
	f["pkg_mgr"] = cmp.Or(word(s["pkg_mgr"], 0), "unknown")
	f["service_mgr"] = cmp.Or(s.Line("service_mgr"), "service")
}

const userScript = `uid=$(id -u)
section ids; echo "$uid" "$(id -g)"
section passwd; getent passwd "$uid" || grep "^[^:]*:[^:]*:$uid:" /etc/passwd`

func parseUser(s hostcmd.Sections, f facts) {
	entry, uid, gid := strings.Split(s.Line("passwd"), ":"), number(s["ids"]), number(word(s["ids"], 1))
	separator, env := "\n", map[string]string{}
	if strings.Contains(s["env"], "\x00") {
		separator = "\x00"
	}
	for variable := range strings.SplitSeq(s["env"], separator) {
		if name, v, ok := strings.Cut(variable, "="); ok {
			env[name] = v
		}
	}
	f.add(facts{
		"user_id": entry[0], "user_uid": uid, "user_gid": number(item(entry, 3)), "user_gecos": item(entry, 4),
		"user_dir": item(entry, 5), "user_shell": item(entry, 6), "env": env,
		"real_user_id": uid, "effective_user_id": uid, "real_group_id": gid, "effective_group_id": gid,
	})
}

const dateScript = `section date; date '+%s %z %Z %W %N'`

func parseDate(s hostcmd.Sections, f facts) {
	epoch, offset := word(s["date"], 0), word(s["date"], 1)
	zone, err := time.Parse("-0700", offset)
	if err != nil {
		return
	}
	now := time.Unix(int64(number(epoch)), int64(number(word(s["date"], 4)))).In(zone.Location())
	f["date_time"] = map[string]string{
		"year": now.Format("2006"), "month": now.Format("01"), "day": now.Format("02"),
		"hour": now.Format("15"), "minute": now.Format("04"), "second": now.Format("05"),
		"weekday": now.Format("Monday"), "weekday_number": strconv.Itoa(int(now.Weekday())),
		"weeknumber": word(s["date"], 3), "epoch": epoch, "epoch_int": epoch,
		"date": now.Format(time.DateOnly), "time": now.Format(time.TimeOnly),
		"iso8601": now.UTC().Format(time.RFC3339), "iso8601_micro": now.UTC().Format("2006-01-02T15:04:05.000000Z"),
		"iso8601_basic":       strings.Replace(now.Format("20060102T150405.000000"), ".", "", 1),
		"iso8601_basic_short": now.Format("20060102T150405"), "tz": word(s["date"], 2), "tz_offset": offset,
	}
}

func parseDNS(s hostcmd.Sections, f facts) {
	dns, options := facts{}, facts{}
	var servers []string
	for _, line := range hostcmd.Lines(s["/etc/resolv.conf"]) {
		switch words := strings.Fields(line); item(words, 0) {
		case "nameserver":
			servers = append(servers, words[1:]...)
			dns["nameservers"] = servers
		case "domain":
			dns["domain"] = item(words, 1)
		case "search", "sortlist":
			dns[words[0]] = words[1:]
		case "options":
			options.add(flags(words[1:], ":"))
			dns["options"] = options
		}
	}
	f["dns"] = dns
}

// flags reads words that are a name and a value, or only a name, which is then true.
func flags(words []string, separator string) facts {
	found := facts{}
	for _, flag := range words {
		if name, v, ok := strings.Cut(flag, separator); ok {
			found[name] = v
		} else {
			found[name] = true
		}
	}
	return found
}

const kernelScript = `show /proc/cmdline /proc/sys/crypto/fips_enabled /sys/fs/selinux/enforce /etc/selinux/config
[ -e /sys/kernel/security/apparmor ] && section apparmor`

func parseKernel(s hostcmd.Sections, f facts) {
	words, _ := hostcmd.Split(s["/proc/cmdline"]) // with unbalanced quotes there are none, as in Ansible
	f["cmdline"] = flags(words, "=")
	f["fips"] = s.Line("/proc/sys/crypto/fips_enabled") == "1"
	f["apparmor"], f["selinux"] = facts{"status": "disabled"}, facts{"status": "disabled"}
	if _, ok := s["apparmor"]; ok {
		f["apparmor"] = facts{"status": "enabled"}
	}
	if mode, ok := map[string]string{"0": "permissive", "1": "enforcing"}[s.Line("/sys/fs/selinux/enforce")]; ok {
		config := hostcmd.Assignments(s["/etc/selinux/config"])
		f["selinux"] = facts{
			"status": "enabled", "mode": mode, "config_mode": config["SELINUX"], "type": config["SELINUXTYPE"],
		}
	}
}

func parseHostKeys(s hostcmd.Sections, f facts) {
	for _, kind := range []string{"rsa", "ecdsa", "ed25519"} {
		if key, ok := s["/etc/ssh/ssh_host_"+kind+"_key.pub"]; ok {
			name := "ssh_host_key_" + kind + "_public"
			f[name], f[name+"_keytype"] = word(key, 1), word(key, 0)
		}
	}
}

const localScript = `for file in "$fact_path"/*.fact; do
	[ -f "$file" ] || continue
	section "local:$file"
	if [ -x "$file" ]; then "$file" </dev/null; else cat "$file"; fi
done`

func parseLocal(s hostcmd.Sections, f facts) {
	local := facts{}
	for name, text := range s {
		if file, ok := strings.CutPrefix(name, "local:"); ok {
			local[strings.TrimSuffix(path.Base(file), ".fact")] = localFact(file, strings.TrimPrefix(text, "\ufeff"))
		}
	}
	f["local"] = local
}

// localFact reads JSON or INI. As in Ansible, the fact of a file that is neither says so.
func localFact(file, text string) any {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	ini := map[string]map[string]string{}
	var section map[string]string
	for _, line := range hostcmd.Lines(text) {
		line = strings.TrimSpace(line)
		switch separator := strings.IndexAny(line, "=:"); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[' && strings.HasSuffix(line, "]"):
			section = map[string]string{}
			ini[line[1:len(line)-1]] = section
		case section == nil || separator < 0:
			return "error loading facts as JSON or ini - please check content: " + file
		default:
			section[strings.ToLower(strings.TrimSpace(line[:separator]))] = strings.TrimSpace(line[separator+1:])
		}
	}
	return ini
}

const virtualScript = `section virtual
systemd-detect-virt || { [ -e /.dockerenv ] && echo docker; } || { [ -e /run/.containerenv ] && echo podman; }
[ -e /dev/kvm ] && section kvm`

// virtualNames are those of systemd's names that Ansible spells differently.
var virtualNames = map[string]string{
	"qemu": "kvm", "amazon": "kvm", "google": "kvm", "vmware": "VMware", "oracle": "virtualbox",
	"microsoft": "VirtualPC", "container-other": "container", "systemd-nspawn": "container", "lxc-libvirt": "lxc",
}

func parseVirtual(s hostcmd.Sections, f facts) {
	kind, role := strings.TrimSpace(strings.TrimPrefix(s.Line("virtual"), "none")), "guest"
	if _, hypervisor := s["kvm"]; kind == "" && hypervisor {
		kind, role = "kvm", "host"
	} else if kind == "" {
		kind, role = "NA", "NA"
	}
	f["virtualization_type"], f["virtualization_role"] = cmp.Or(virtualNames[kind], kind), role
}
