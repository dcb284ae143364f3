// Package facts holds the setup module, which describes a host in one round trip.
package facts

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
	"github.com/installer/installer/tasks/internal/module"
)

// Modules returns the package's modules.
func Modules() []tasks.Module {
	return []tasks.Module{module.Builtin[setupTask]("setup", "Gather the common facts about the host.", "gather_facts")}
}

type setupTask struct {
	GatherSubset  []string `arg:"gather_subset" default:"all" help:"all, min, hardware, network, virtual, or a part of one; ! before a name leaves it out."`
	Filter        []string `arg:"filter" help:"Keep only the facts that match one of these globs."`
	FactPath      string   `arg:"fact_path" default:"/etc/ansible/facts.d" help:"The directory of *.fact files for ansible_local."`
	GatherTimeout int      `arg:"gather_timeout" default:"10" help:"How many seconds to wait for the sizes of mounted file systems."`
}

// facts are named without the prefix "ansible_".
type facts map[string]any

// collector is a part of the script, and the parser of its output.
type collector struct {
	// names are the subsets that ask for it.
	names  []string
	script string
	parse  func(hostcmd.Sections, facts)
}

var collectors = []collector{
	{
		[]string{"min", "platform", "architecture", "kernel", "kernel_version", "machine", "machine_id", "system"},
		platformScript,
		parsePlatform,
	},
	{
		[]string{
			"min", "distribution", "distribution_major_version",
			"distribution_release", "distribution_version", "os_family", "lsb",
		},
		distributionScript,
		parseDistribution,
	},
	{[]string{"min", "pkg_mgr", "service_mgr"}, managersScript, parseManagers},
	{
		[]string{
			"min", "user", "user_dir", "user_gecos", "user_gid", "user_id",
			"user_shell", "user_uid", "real_user_id", "effective_user_id", "env",
		},
		userScript,
		parseUser,
	},
	{[]string{"min", "date_time"}, dateScript, parseDate},
	{[]string{"min", "dns"}, "show /etc/resolv.conf", parseDNS},
	{[]string{"min", "selinux", "apparmor", "fips", "cmdline"}, kernelScript, parseKernel},
	{[]string{"min", "ssh_pub_keys"}, "show /etc/ssh/ssh_host_*_key.pub", parseHostKeys},
	{[]string{"min", "local"}, localScript, parseLocal},
	{
		[]string{"all", "hardware", "mounts", "processor", "processor_cores", "processor_count"},
		hardwareScript,
		parseHardware,
	},
	{
		[]string{
			"all", "network", "interfaces", "all_ipv4_addresses", "all_ipv6_addresses", "default_ipv4", "default_ipv6",
		},
		networkScript,
		parseNetwork,
	},
	{[]string{"all", "virtual", "virtualization_role", "virtualization_type"}, virtualScript, parseVirtual},
}

// neverGathered are Ansible's other subsets. A playbook may leave them out, but not ask for them.
var neverGathered = []string{
	"facter", "ohai", "devices", "python", "caps", "iscsi", "nvme", "fibre_channel_wwn", "loadavg", "chroot", "systemd",
}

// prelude defines show, which prints files with no process, as there are many small ones.
const prelude = `mark=$1 fact_path=$2 timeout=$3
exec 2>/dev/null
section() { printf '%s%s\n' "$mark" "$1"; }
has() { command -v "$1" >/dev/null; }
show() {
	for file; do
		[ -r "$file" ] || continue
		section "$file"
		while IFS= read -r line || { [ -n "$line" ] && printf '%s\n' "$line" && false; }; do
			printf '%s\n' "$line"
		done <"$file"
	done
}
section env; env -0 || env
export PATH="$PATH:/usr/sbin:/sbin" LC_ALL=C
`

func (t *setupTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	chosen, err := t.choose()
	if err != nil {
		return tasks.Plan{}, err
	}
	script, mark := prelude, rand.Text()
	for _, collector := range chosen {
		script += collector.script + "\n"
	}
	command := hostcmd.Script(script+"exit 0", mark, t.FactPath, strconv.Itoa(t.GatherTimeout))
	output, err := hostcmd.Check(ctx, host.Probe, "gathering facts", command)
	if err != nil {
		return tasks.Plan{}, err
	}
	found := hostcmd.SplitSections(output, mark)
	gathered := facts{}
	for _, collector := range chosen {
		collector.parse(found, gathered)
	}
	kept, err := t.filter(gathered)
	return tasks.Plan{Facts: kept}, err
}

// choose follows Ansible: min is gathered unless excluded, and a name that is asked for beats an exclusion.
func (t *setupTask) choose() ([]collector, error) {
	var known, wanted, excluded []string
	for _, collector := range collectors {
		known = append(known, collector.names...)
	}
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	for _, subset := range strings.FieldsFunc(strings.Join(t.GatherSubset, ","), isSeparator) {
		switch name, exclude := strings.CutPrefix(subset, "!"); {
		case exclude && (slices.Contains(known, name) || slices.Contains(neverGathered, name)):
			excluded = append(excluded, name)
		case slices.Contains(known, name):
			wanted = append(wanted, name)
		default:
			return nil, fmt.Errorf("gather_subset %q is not supported%s", name, base.DidYouMean(name, known))
		}
	}
	if len(wanted) == 0 {
		wanted = []string{"all"}
	}
	wanted = append(wanted, "min")
	return slices.DeleteFunc(slices.Clone(collectors), func(c collector) bool {
		among := func(list []string) func(string) bool {
			return func(name string) bool { return slices.Contains(list, name) }
		}
		if slices.ContainsFunc(c.names[1:], among(wanted)) {
			return false
		}
		return !slices.Contains(wanted, c.names[0]) || slices.ContainsFunc(c.names[:2], among(excluded))
	}), nil
}

func (t *setupTask) filter(gathered facts) (map[string]any, error) {
	var patterns []string
	for _, glob := range t.Filter {
		patterns = append(patterns, "(?:"+hostfile.GlobPattern(glob)+")")
	}
	wanted, err := regexp.Compile(strings.Join(patterns, "|"))
	if err != nil {
		return nil, fmt.Errorf("filter: %w", err)
	}
	kept := map[string]any{}
	for name, v := range gathered {
		if wanted.MatchString(name) || wanted.MatchString("ansible_"+name) {
			kept["ansible_"+name] = v
		}
	}
	return kept, nil
}

func (f facts) add(more facts) { maps.Copy(f, more) }

// number reads the first word of a text. What is not a number is 0.
func number(text string) int {
	n, _ := strconv.Atoi(word(text, 0))
	return n
}

// word returns a text's nth word, or "".
func word(text string, n int) string { return item(strings.Fields(text), n) }

func item(items []string, n int) string {
	if n < len(items) {
		return items[n]
	}
	return ""
}

// after returns the word that follows another, or "".
func after(text, key string) string {
	words := strings.Fields(text)
	if i := slices.Index(words, key); i >= 0 {
		return item(words, i+1)
	}
	return ""
}
