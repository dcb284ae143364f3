package plan

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// Ignition is what the config from --ignition says about the kubelet. On workers it takes the place of our config.
type Ignition struct {
	Flags    map[string]string
	Settings nodeconfig.Settings
	// CA is what the config's own bootstrap kubeconfig trusts.
	CA []*x509.Certificate
	// HasUnit and HasConfig say that it supplies kubelet.service, and the kubelet's main config file.
	HasUnit, HasConfig bool
	// Digest tells one config from another.
	Digest string
}

// checkIgnition fails if the config is to replace ours, and lacks something that was asked for.
func (c config) checkIgnition(p Plan) *tasks.Failure {
	if !p.Ignited {
		return nil
	}
	var lacking []string
	for _, variable := range c.want.Ignition.lacks(c.want.Spec) {
		lacking = append(lacking, fmt.Sprintf("%s (%s)", variable, c.want.Where(variable)))
	}
	if c.Settings != nil && !c.want.Ignition.Settings.Includes(nodeconfig.Merge(*c.Settings, c.want.Settings)) {
		lacking = append(lacking, "the settings of --node-config "+*nodeConfigName(c.want, c.Node))
	}
	if len(lacking) == 0 {
		return nil
	}
	return failure.New(failure.InventoryInvalid,
		"the config from --ignition is all that the kubelet gets, and it lacks "+strings.Join(lacking, ", "),
		"put the same values in that config, or take them out here; "+
			"an address that the host only has to own goes in node_extra_sans")
}

// lacks names the variables of a host that the config does not carry out.
func (i *Ignition) lacks(want Spec) (variables []string) {
	if len(want.IPs) > 0 && i.Flags["node-ip"] != strings.Join(want.IPs, ",") {
		variables = append(variables, "node_ip")
	}
	if !i.Settings.Includes(want.Settings) {
		variables = append(variables, "kubelet_config")
	}
	for flag, value := range want.ExtraArgs {
		if !strings.HasSuffix(","+i.Flags[flag], ","+value) { // a role's config puts its labels before the user's
			return append(variables, "kubelet_extra_args")
		}
	}
	return variables
}

// IgnitionFits fails if the config is for another cluster or another node. It is part of preflight,
// as a playbook before the join may yet change the host's name.
func IgnitionFits(d Decision) *tasks.Failure {
	ignition, node := d.Want.Ignition, d.Seen.Node.Name
	if len(ignition.CA) > 0 && !observed.ShareKey(ignition.CA, d.Seen.Cluster.CACerts) {
		return failure.New(failure.OtherCluster,
			"the config from --ignition is for another cluster: its bootstrap kubeconfig trusts another CA",
			"point --kubeconfig or --context at the cluster that the config came from")
	}
	if name := strings.ToLower(cmp.Or(ignition.Flags["hostname-override"], d.Seen.Host.Hostname)); name != node {
		return failure.New(failure.InventoryInvalid,
			fmt.Sprintf("with the config from --ignition the kubelet would call itself %s, and this node is %s", name,
				node),
			fmt.Sprintf("set node_name: %s (%s), or change the host's name", name, d.Want.Where("node_name")))
	}
	return nil
}

// ignitionSetting returns a setting of a host whose config comes from --ignition, all or in part.
func (c config) ignitionSetting(key, flag string) string {
	settings := c.want.Ignition.Settings
	if !c.want.Ignition.HasConfig {
		settings = nodeconfig.Merge(c.Host.Config, settings)
	}
	return cmp.Or(c.want.Ignition.Flags[flag], settings.Text(key))
}
