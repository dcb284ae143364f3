package node

import (
	"context"
	"strings"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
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

// checkNothingIsForgotten fails rather than remove what an earlier run may have been given, and this one was not.
func (m *member) checkNothingIsForgotten() error {
	if m.nodeConfigName() != nil || m.work.blank || !m.work.managed {
		return nil
	}
	found, _ := nodeconfig.ParseSettings(m.machine.Files[nodeconfig.SettingsPath].Content) // a broken file holds none
	lost := nodeconfig.Unexplained(found, m.spec.Settings)
	// Once a host has been joined over SSH, its flags are the inventory's. Before, they came from -e or a rendered config.
	if m.record == nil || len(m.record.Pinned) == 0 {
		lost = append(lost, nodeconfig.LostFlags(m.machine.Files[nodeconfig.UnitPath].Content, m.nodeConfig())...)
	}
	if len(lost) == 0 {
		return nil
	}
	return failure.New(failure.Usage, "the kubelet would lose settings that this run does not give: "+strings.Join(lost, ", "),
		"give the --node-config and variables that an earlier run had; or, to remove those settings, --node-config ''")
}

// rememberNodeConfig notes the name, or that there is none, for a node whose config this run keeps.
func (m *member) rememberNodeConfig(record *observed.Record) {
	if (m.work.managed || m.work.ignition != nil) && m.NodeConfig != nil || m.work.managed && record.NodeConfig == nil {
		record.NodeConfig = new(valueOf(m.NodeConfig))
	}
}

func valueOf(flag *string) string {
	if flag == nil {
		return ""
	}
	return *flag
}
