package provision

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/installer/installer/internal/ansible/ignition"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
)

// ignitedPath marks a host whose config came from --ignition. It is a stored format, kept where
// leave and `kubeadm reset` remove it.
const ignitedPath = nodeconfig.KubeletDir + "/installer-ignition"

// ForJoin returns an Ignition config as join applies it, and what it says about the kubelet.
//
// The bootstrap credential in it is never written to a host. It is shared, so join would not approve it;
// the host gets a token for its own name, as in any other join.
func ForJoin(given *ignition.Config) (*ignition.Config, *plan.Ignition) {
	config, flags := *given, kubeletFlags(given)
	bootstrapPath := cmp.Or(flags["bootstrap-kubeconfig"], nodeconfig.BootstrapPath)
	kubelet := &plan.Ignition{
		Flags: flags, Settings: kubeletSettings(given), CA: observed.Certificates(trustedCA(given, bootstrapPath)),
		HasUnit:   given.Supplies(kubeletUnit),
		HasConfig: given.Find(cmp.Or(flags["config"], nodeconfig.ConfigPath)) != nil,
	}
	kubelet.Digest = digest(given)
	config.Nodes = []ignition.Node{{Path: ignitedPath, Keep: true, Mode: new(fs.FileMode(0o644))}}
	if bootstrapPath != nodeconfig.BootstrapPath {
		config.Nodes = append(config.Nodes, ignition.Node{
			Path: bootstrapPath, Kind: ignition.Symlink, Target: nodeconfig.BootstrapPath, Overwrite: true,
		})
	}
	// Left over, our drop-in would replace the config's command line.
	for _, ours := range []string{nodeconfig.UnitPath, nodeconfig.SettingsPath, nodeconfig.TaintsPath} {
		if given.Find(ours) == nil {
			config.Nodes = append(config.Nodes, ignition.Node{Path: ours, Kind: ignition.Absent})
		}
	}
	for _, node := range given.Nodes {
		if node.Path != bootstrapPath && node.Path != nodeconfig.BootstrapPath {
			config.Nodes = append(config.Nodes, node)
		}
	}
	return &config, kubelet
}

func trustedCA(config *ignition.Config, kubeconfigPath string) []byte {
	file := config.Find(kubeconfigPath)
	if file == nil {
		return nil
	}
	kubeconfig, err := clientcmd.Load(file.Content)
	if err != nil {
		return nil
	}
	var bundle []byte
	for _, cluster := range kubeconfig.Clusters {
		bundle = append(bundle, cluster.CertificateAuthorityData...)
		if named := config.Find(cluster.CertificateAuthority); named != nil {
			bundle = append(bundle, named.Content...)
		}
	}
	return bundle
}

// digest tells one config from another.
func digest(config *ignition.Config) string {
	text, _ := json.Marshal(config) // it has only strings, numbers and bytes
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
