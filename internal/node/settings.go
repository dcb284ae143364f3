package node

import (
	"context"
	"fmt"
	"strings"

	"github.com/installer/installer/internal/cluster"
	"github.com/installer/installer/internal/failure"
	"github.com/installer/installer/internal/nodeconfig"
)

// This file keeps a run without --node-config from undoing one with it.

// nodeConfigName returns the ConfigMap for this node: that of the flag, else that of its record.
// It is nil where neither says, as for a host that joined by itself.
func (m *member) nodeConfigName() *string {
	if m.NodeConfig == nil && m.record != nil {
		return m.record.NodeConfig
	}
	return m.NodeConfig
}

// nodeSettings reads a ConfigMap of kubelet settings, once a run.
func (f *Fleet) nodeSettings(ctx context.Context, name *string) (nodeconfig.Settings, error) {
	if name == nil || *name == "" {
		return nil, nil
	}
	return f.settings.Get(ctx, *name, func() (nodeconfig.Settings, error) {
		settings, err := f.client.NodeSettings(ctx, *name)
		f.warnOfUnknown(*name, settings)
		return settings, err
	})
}

func (f *Fleet) warnOfUnknown(name string, settings nodeconfig.Settings) {
	for _, mistake := range settings.Mistakes() {
		f.warnf("--node-config %s: %s", name, mistake)
	}
}

// settleConfig completes the cluster's part of the config for this host, which has been inspected.
func (m *member) settleConfig(ctx context.Context) (err error) {
	m.config = m.clusterConfig
	m.config.CA = m.info.NodeCA(m.machine.Files[nodeconfig.CAPath].Content)
	if m.config.NodeConfig, err = m.nodeSettings(ctx, m.nodeConfigName()); err != nil {
		refusal := *failure.From(err, failure.TaskFailed)
		refusal.Hint += "; or take the node's settings from it away: " + m.command("join --node-config ''")
		return &refusal
	}
	return nil
}

// checkNothingIsForgotten fails rather than remove settings that may have come from --node-config.
func (m *member) checkNothingIsForgotten() error {
	if m.nodeConfigName() != nil || m.work.blank || !m.rewrites(nodeconfig.SettingsPath) {
		return nil
	}
	found, _ := nodeconfig.ParseSettings(m.machine.Files[nodeconfig.SettingsPath].Content) // a broken file holds none
	lost := nodeconfig.Unexplained(found, m.spec.Settings)
	if len(lost) == 0 {
		return nil
	}
	return failure.New(failure.Usage,
		fmt.Sprintf("the kubelet would lose settings that this run does not give: %s, in %s", strings.Join(lost, ", "), nodeconfig.SettingsPath),
		"give the --node-config or kubelet_config that an earlier run had; or, to remove them, --node-config ''")
}

// rememberNodeConfig notes the name, or that there is none, for a node whose config is ours.
func (m *member) rememberNodeConfig(record *cluster.Record) {
	if m.work.managed && (m.NodeConfig != nil || record.NodeConfig == nil) {
		record.NodeConfig = new(valueOf(m.NodeConfig))
	}
}

func valueOf(flag *string) string {
	if flag == nil {
		return ""
	}
	return *flag
}
