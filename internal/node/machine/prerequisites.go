package machine

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

// ReadPrerequisites reads what preflight checks. apiName is the API's DNS name, or "" if it has none.
func ReadPrerequisites(
	ctx context.Context, host tasks.Host, kubeletPath, runtimeEndpoint, apiName string,
) (*observed.Prerequisites, error) {
	found, err := probe(ctx, host, "prerequisites", kubeletPath, observed.SocketPath(runtimeEndpoint), apiName)
	if err != nil {
		return nil, err
	}
	return parsePrerequisites(found), nil
}

// ReadRuntimeAsConfigured reads the runtime's part of that. It prefers what containerd's config files say, which is
// what a restart would bring, to what it runs with.
func ReadRuntimeAsConfigured(ctx context.Context, host tasks.Host, endpoint string) (*observed.Prerequisites, error) {
	found, err := probe(ctx, host, "prerequisites", "", observed.SocketPath(endpoint), "", "dump")
	if err != nil {
		return nil, err
	}
	delete(found, "containerd-running")
	p := parsePrerequisites(found)
	p.CgroupDriver = cmp.Or(p.ConfiguredDriver, p.CgroupDriver)
	return p, nil
}

// AwaitRuntime waits while the machine is starting a container runtime, as at boot.
func AwaitRuntime(ctx context.Context, host tasks.Host) error {
	_, err := host.Probe(ctx, script("await-runtime"))
	return err
}

var (
	kubeletVersion = regexp.MustCompile(`Kubernetes (v\S+)`)
	// containerd 1 calls it sandbox_image, and 2 sandbox. CRI-O prints a value that is its default as a comment.
	sandboxImage   = regexp.MustCompile(`(?m)^[# ]*(?:sandbox_image|sandbox|pause_image) *= *["']([^"']+)`)
	containerdRoot = regexp.MustCompile(`(?m)^root *= *["'](/[^"']*)`)
	crioRoot       = regexp.MustCompile(`(?m)^[# ]*root *= *"(/[^"]*)`)
)

func firstGroup(pattern *regexp.Regexp, text string) string {
	return append(pattern.FindStringSubmatch(text), "", "")[1]
}

func parsePrerequisites(found hostcmd.Sections) *observed.Prerequisites {
	p := &observed.Prerequisites{
		VersionOutput:   shorten(found.Line("version")),
		APINameUnknown:  found.Has("dns") && found.Line("dns") == "",
		HasSocket:       found.Has("socket"),
		CgroupV1:        found.Has("cgroup-v1"),
		MayHaveFirewall: found.Has("firewall"),
		RuntimeConfig:   found.Line("containerd-config"),
	}
	p.KubeletVersion, _ = version.ParseGeneric(firstGroup(kubeletVersion, found["version"]))
	for line := range strings.Lines(found["swaps"]) {
		if words := strings.Fields(line); len(words) > 0 {
			p.Swaps = append(p.Swaps, words[0])
		}
	}
	if found.Has("plugins") {
		p.RuntimeProblem = criProblem(found["plugins"])
		if _, words, said := strings.Cut(found.Line("plugin-errors"), "Message:"); said && p.RuntimeProblem != "" {
			p.RuntimeProblem += ": " + shorten(strings.TrimSpace(words))
		}
		// containerd split its CRI plugin in 2.0, which is also when it began to report its driver.
		p.DriverFromRuntime = strings.Contains(found["plugins"], "io.containerd.cri.v1")
	}
	if found.Line("containerd") != "" {
		p.ConfiguredDriver = containerdDriver(found["containerd"])
		p.CgroupDriver = p.ConfiguredDriver
		p.SandboxImage, p.RuntimeRoot = firstGroup(sandboxImage, found["containerd"]),
			firstGroup(containerdRoot, found["containerd"])
	}
	if found.Has("crio") {
		p.CgroupDriver, p.DriverFromRuntime = "systemd", true
		p.SandboxImage, p.RuntimeRoot = firstGroup(sandboxImage, found["crio"]), firstGroup(crioRoot, found["crio"])
		if strings.Contains(found["crio"], `"cgroupfs"`) {
			p.CgroupDriver = "cgroupfs"
		}
	}
	parseRunningContainerd(found["containerd-running"], p)
	parseCRI(found["cri-status"], found["cri-config"], p)
	return p
}

// criProblem reads `ctr plugins ls`.
func criProblem(plugins string) string {
	if !strings.HasPrefix(plugins, "TYPE") {
		return "containerd does not answer: " + shorten(strings.TrimSpace(plugins))
	}
	for line := range strings.Lines(plugins) {
		if words := strings.Fields(line); len(words) > 2 && words[1] == "cri" {
			if status := words[len(words)-1]; status != "ok" {
				return "containerd's CRI plugin has the status " + status
			}
			return ""
		}
	}
	return "containerd runs without its CRI plugin"
}

// containerdDriver finds the default runtime's SystemdCgroup in lines of `containerd config dump`.
func containerdDriver(dump string) string {
	dump = strings.NewReplacer(`"`, "", `'`, "", " ", "").Replace(dump)
	runtime, table := "runc", ""
	for line := range strings.FieldsSeq(dump) {
		if name, ok := strings.CutPrefix(line, "default_runtime_name="); ok {
			runtime = name
		} else if strings.HasPrefix(line, "[") {
			table = line
		} else if line == "SystemdCgroup=true" && strings.HasSuffix(table, ".runtimes."+runtime+".options]") {
			return "systemd"
		}
	}
	return "cgroupfs"
}
