package observed

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/version"
)

// Prerequisites is what a kubelet needs of its machine, as found.
type Prerequisites struct {
	// KubeletVersion is nil if the kubelet did not say, and VersionOutput is what it printed.
	KubeletVersion *version.Version
	VersionOutput  string
	Swaps          []string
	CgroupV1       bool
	// MayHaveFirewall says that firewalld or ufw is there to be asked.
	MayHaveFirewall bool
	// APINameUnknown says that the API's name was looked up, and not found.
	APINameUnknown bool

	HasSocket bool
	// RuntimeProblem says why the runtime can't serve the kubelet; "" if it can, as far as is known.
	RuntimeProblem string
	// CgroupDriver is the runtime's; "" if not known.
	CgroupDriver string
	// ConfiguredDriver is the one that containerd would have after a restart; "" if its config was not read.
	ConfiguredDriver string
	// DriverFromRuntime says that the runtime tells a kubelet of 1.31 or later which driver to use.
	DriverFromRuntime bool
	// SandboxImage is the one in the runtime's config, and RuntimeRoot where it keeps images; "" if not known.
	SandboxImage, RuntimeRoot string
	// RuntimeConfig is the file that containerd was started with; "" if it was given none.
	RuntimeConfig string
}

// ContainerdConfig returns the file that containerd reads.
func (p *Prerequisites) ContainerdConfig() string {
	return cmp.Or(p.RuntimeConfig, "/etc/containerd/config.toml")
}

// Blockage is what keeps a machine from the API.
type Blockage struct {
	// Layer is "TCP" or "TLS".
	Layer string
	Cause string
}

// Firewall is firewalld or ufw, running on a machine.
type Firewall struct {
	Name string
	// Zones are those of firewalld's that the machine's interfaces are in.
	Zones []string
	// Open has every TCP port that it may let in, from any source.
	Open []Ports
}

// Ports is a range of them, with both ends.
type Ports struct{ From, To int }
