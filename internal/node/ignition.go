package node

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/installer/installer/internal/ansible/ignition"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/provision"
	"github.com/installer/installer/tasks"
)

// ignitedPath marks a host whose config came from --ignition. It is a stored format, kept where
// leave and `kubeadm reset` remove it.
const ignitedPath = nodeconfig.KubeletDir + "/installer-ignition"

// Ignition is the config that takes the place of ours on workers.
//
// The bootstrap credential in it is never written to a host. It is shared, so join would not
// approve it; the host gets a token for its own name, as in any other join.
type Ignition struct {
	// Source is a path or a URL, and "" without --ignition.
	Source string

	config   *ignition.Config
	flags    map[string]string
	settings nodeconfig.Settings
	// ca is the one that the config's own bootstrap kubeconfig trusts.
	ca []byte
}

// Load fetches the config, once for every host.
func (i *Ignition) Load(ctx context.Context) (err error) {
	if i.Source == "" {
		return nil
	}
	if i.config, err = ignition.Load(ctx, i.Source); err != nil {
		return failure.Wrap(failure.Usage, "--ignition", err, "")
	}
	i.flags, i.settings = provision.KubeletFlags(i.config), provision.KubeletSettings(i.config)
	bootstrapPath := cmp.Or(i.flags["bootstrap-kubeconfig"], nodeconfig.BootstrapPath)
	i.ca = trustedCA(i.config, bootstrapPath)
	i.config.Nodes = slices.DeleteFunc(i.config.Nodes, func(n ignition.Node) bool {
		return n.Path == bootstrapPath || n.Path == nodeconfig.BootstrapPath
	})
	added := []ignition.Node{{Path: ignitedPath, Keep: true, Mode: new(fs.FileMode(0o644))}}
	if bootstrapPath != nodeconfig.BootstrapPath {
		added = append(added, ignition.Node{Path: bootstrapPath, Kind: ignition.Symlink, Target: nodeconfig.BootstrapPath, Overwrite: true})
	}
	// Left over, our drop-in would replace the config's command line.
	for _, ours := range []string{nodeconfig.UnitPath, nodeconfig.SettingsPath, nodeconfig.TaintsPath} {
		if i.config.Find(ours) == nil {
			added = append(added, ignition.Node{Path: ours, Kind: ignition.Absent})
		}
	}
	i.config.Nodes = append(added, i.config.Nodes...)
	return nil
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
		if bundle = append(bundle, cluster.CertificateAuthorityData...); config.Find(cluster.CertificateAuthority) != nil {
			bundle = append(bundle, config.Find(cluster.CertificateAuthority).Content...)
		}
	}
	return bundle
}

// usesIgnition reports whether this host is to have none of our config.
func (m *member) usesIgnition() bool {
	return m.Ignition.config != nil && m.spec.Role == nodespec.Worker && !m.machine.APIServer
}

// getsIgnition leaves out a node that got its config any other way, which keeps it.
func (m *member) getsIgnition() bool {
	return m.usesIgnition() && (m.machine.Ignited || m.work.blank || m.Adopt)
}

// compareIgnition finds what the host lacks of the config.
func (m *member) compareIgnition(ctx context.Context, host tasks.Host) (err error) {
	if !m.getsIgnition() {
		return nil
	}
	if err := m.checkIgnition(); err != nil {
		return err
	}
	if m.work.ignition, err = m.Ignition.config.Plan(ctx, host); err != nil {
		return err
	}
	for _, warning := range m.work.ignition.Warnings {
		m.warnf("--ignition: %s", warning)
	}
	m.work = m.assess()
	m.summary = m.work.summary()
	return nil
}

func (m *member) checkIgnition() error {
	if cas := observed.Certificates(m.Ignition.ca); len(cas) > 0 && !observed.ShareKey(cas, m.info.CACerts) {
		return failure.New(failure.OtherCluster, "the config from --ignition is for another cluster: its bootstrap kubeconfig trusts another CA",
			"point --kubeconfig or --context at the cluster that the config came from")
	}
	name := strings.ToLower(cmp.Or(m.Ignition.flags["hostname-override"], m.machine.Hostname))
	if name != m.name {
		return failure.New(failure.InventoryInvalid,
			fmt.Sprintf("with the config from --ignition the kubelet would call itself %s, and this node is %s", name, m.name),
			fmt.Sprintf("set node_name: %s (%s), or change the host's name", name, m.spec.Where("node_name")))
	}
	return nil
}

// checkIgnitionCarriesAll fails if the config is to replace ours, and lacks something that was asked for.
func (m *member) checkIgnitionCarriesAll() error {
	if !m.getsIgnition() {
		return nil
	}
	var lacking []string
	for _, variable := range m.Ignition.lacks(m.spec) {
		lacking = append(lacking, fmt.Sprintf("%s (%s)", variable, m.spec.Where(variable)))
	}
	if valueOf(m.nodeConfigName()) != "" && !m.Ignition.settings.Includes(nodeconfig.Merge(m.config.NodeConfig, m.spec.Settings)) {
		lacking = append(lacking, "the settings of --node-config "+*m.nodeConfigName())
	}
	if len(lacking) > 0 {
		return failure.New(failure.InventoryInvalid, "the config from --ignition is all that the kubelet gets, and it lacks "+strings.Join(lacking, ", "),
			"put the same values in that config, or take them out here; an address that the host only has to own goes in node_extra_sans")
	}
	return nil
}

// lacks names the variables of a host that the config does not carry out.
func (i *Ignition) lacks(spec *nodespec.Spec) (variables []string) {
	if len(spec.IPs) > 0 && i.flags["node-ip"] != strings.Join(spec.IPs, ",") {
		variables = append(variables, "node_ip")
	}
	if !i.settings.Includes(spec.Settings) {
		variables = append(variables, "kubelet_config")
	}
	for flag, value := range spec.ExtraArgs {
		if !strings.HasSuffix(","+i.flags[flag], ","+value) { // a role's config puts its labels before the user's
			return append(variables, "kubelet_extra_args")
		}
	}
	return variables
}

// ignitionSupplies reports whether the host is about to get a unit.
func (m *member) ignitionSupplies(unit string) bool {
	return m.work.ignition != nil && m.Ignition.config.Supplies(unit)
}

// ignitionSetting is setting for a host whose config comes from --ignition, all or in part.
func (m *member) ignitionSetting(key, flag string) string {
	settings := m.Ignition.settings
	if m.Ignition.config.Find(cmp.Or(m.Ignition.flags["config"], nodeconfig.ConfigPath)) == nil {
		settings = nodeconfig.Merge(m.machine.Config, settings)
	}
	return cmp.Or(m.Ignition.flags[flag], settings.Text(key))
}

func (m *member) checkIgnitionBootstraps() *tasks.Failure {
	if m.Ignition.flags["bootstrap-kubeconfig"] != "" || m.needs.Bootstraps {
		return nil
	}
	return failure.New(failure.CSRMissing, "neither the config from --ignition nor the host's unit has the kubelet ask for a certificate",
		"add --bootstrap-kubeconfig="+nodeconfig.BootstrapPath+" to the config's kubelet.service")
}
