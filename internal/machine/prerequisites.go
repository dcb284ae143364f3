package machine

import (
	"context"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/installer/installer/tasks"
)

// Prerequisites is what a kubelet needs of its machine, as found.
type Prerequisites struct {
	// KubeletVersion is nil if the kubelet did not say, and VersionOutput is what it printed.
	KubeletVersion *version.Version
	VersionOutput  string
	Swaps          []string
	// Flags are those that the unit's environment files add.
	Flags map[string]string
	// Bootstraps says that the unit reads a bootstrap kubeconfig at kubeadm's path.
	Bootstraps bool
	// Proxied says that the kubelet has an HTTPS proxy.
	Proxied bool
	// APINameUnknown says that the API's name was looked up, and not found.
	APINameUnknown bool

	HasSocket bool
	// RuntimeProblem says why the runtime can't serve the kubelet; "" if it can, as far as is known.
	RuntimeProblem string
	// CgroupDriver is the runtime's; "" if not known.
	CgroupDriver string
	// DriverFromRuntime says that the runtime tells a kubelet of 1.31 or later which driver to use.
	DriverFromRuntime bool
}

// ReadPrerequisites examines a machine. apiName is the API's DNS name, or "" if it has none.
func ReadPrerequisites(ctx context.Context, host tasks.Host, kubeletPath, runtimeEndpoint, apiName string) (*Prerequisites, error) {
	found, err := probe(ctx, host, "prerequisites", kubeletPath, SocketPath(runtimeEndpoint), apiName)
	if err != nil {
		return nil, err
	}
	return parsePrerequisites(found), nil
}

// AwaitRuntime waits while the machine is starting a container runtime, as at boot.
func AwaitRuntime(ctx context.Context, host tasks.Host) error {
	_, err := host.Probe(ctx, script("await-runtime"))
	return err
}

var kubeletVersion = regexp.MustCompile(`Kubernetes (v\S+)`)

func parsePrerequisites(found sections) *Prerequisites {
	p := &Prerequisites{
		VersionOutput: shorten(found.line("version")),
		Flags:         parseFlags(strings.Fields(strings.NewReplacer(`"`, " ", `'`, " ", "=--", " --").Replace(found["flags"]))),
		Bootstraps:    found.has("bootstraps"), Proxied: found.has("proxy"),
		APINameUnknown: found.has("dns") && found.line("dns") == "",
		HasSocket:      found.has("socket"),
	}
	if match := kubeletVersion.FindStringSubmatch(found["version"]); match != nil {
		p.KubeletVersion, _ = version.ParseGeneric(match[1])
	}
	for line := range strings.Lines(found["swaps"]) {
		if words := strings.Fields(line); len(words) > 0 {
			p.Swaps = append(p.Swaps, words[0])
		}
	}
	if found.has("plugins") {
		p.RuntimeProblem = criProblem(found["plugins"])
		// containerd split its CRI plugin in 2.0, which is also when it began to report its driver.
		p.DriverFromRuntime = strings.Contains(found["plugins"], "io.containerd.cri.v1")
	}
	if found.line("containerd") != "" {
		p.CgroupDriver = containerdDriver(found["containerd"])
	}
	if found.has("crio") {
		p.CgroupDriver, p.DriverFromRuntime = "systemd", true
		if strings.Contains(found["crio"], `"cgroupfs"`) {
			p.CgroupDriver = "cgroupfs"
		}
	}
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
