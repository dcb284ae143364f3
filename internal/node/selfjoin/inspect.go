package selfjoin

import (
	"cmp"
	"context"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// inspect reads the host, and connects: as the node if it has a certificate, so that a bootstrap credential
// which has since expired does no harm.
type inspect struct {
	session  *Session
	outcomes *node.Outcomes
}

func (i inspect) decide(ctx context.Context, host tasks.Host, d plan.Decision) (_ plan.Decision, err error) {
	api := i.session.API
	if _, err := host.Lock(ctx); err != nil {
		return d, err
	}
	facts := api.Facts(observed.Node{})
	if facts.Host, err = machine.Inspect(ctx, host); err != nil {
		return d, err
	}
	application := plan.Apply(d.Want.Spec, facts)
	i.outcomes.Named(host.Name(), application.Name)
	i.outcomes.Warn(application.Warning)
	facts.Node.Name, api.Cluster = application.Name, application.Cluster
	if d.Seen, d.Hold = facts, application.Hold; application.Refusal != nil || d.Hold.Holds() {
		return d, node.Refused(application.Refusal)
	}

	if facts.Host.Client.ValidAt(facts.LocalNow) {
		bundle, err := host.ReadFile(ctx, nodeconfig.ClientCertPath)
		if err != nil {
			return d, err
		}
		return d, i.session.becomeNode(ctx, application.Name, bundle)
	}
	if err := i.session.watch(ctx, ""); err != nil {
		return d, explainCredential(err)
	}
	d.Steps = plan.Steps{{Do: plan.RequestCertificate, Why: plan.Missing}}
	state := facts.Host
	facts = api.Facts(facts.Node)
	facts.Host = state
	found, facts, err := node.Decide(ctx, api.Reader(host), plan.PreflightApplication, d.Want, facts)
	d.Seen = facts
	return d, cmp.Or(err, plan.Together(found))
}

// assess reads the node config as the node, and decides on the work.
type assess struct {
	api         *node.API
	outcomes    *node.Outcomes
	certificate *certificate
}

func (a assess) decide(ctx context.Context, host tasks.Host, d plan.Decision) (plan.Decision, error) {
	requested := d.Steps.Has(plan.RequestCertificate)
	if requested && a.certificate.bundle == nil { // the request was only planned, so there is no node to read as
		d.Plan = plan.Plan{Hold: plan.Hold{Reason: "would ask to join"}}
		return d, nil
	}
	facts, err := a.readConfig(ctx, d)
	if err != nil {
		return d, err
	}
	d.Seen, d.Plan = facts, plan.Bootstrap(d.Want, facts)
	if d.Restart() != "" {
		found, probed, err := node.Decide(ctx, a.api.Reader(host), plan.Preflight, d, facts)
		if err := cmp.Or(err, plan.Together(found)); err != nil {
			return d, err
		}
		d.Seen, d.Plan = probed, plan.Bootstrap(d.Want, probed) // the files that are written once depend on the probes
	}
	if requested {
		d.Plan = d.WithCertificate()
	}
	return d, node.Refused(d.Refusal)
}

func (a assess) readConfig(ctx context.Context, d plan.Decision) (observed.Facts, error) {
	// The CA stays the kubeconfig's: what a node may read depends on the pods that it runs.
	cluster := *a.api.Cluster
	seen, err := a.api.Client.Info(ctx, cluster.Version)
	if err != nil {
		return d.Seen, err
	}
	cluster.Kubeadm = seen.Kubeadm
	name := *cmp.Or(d.Want.NodeConfig, new(""))
	config, err := a.api.Client.NodeConfigAsNode(ctx, &cluster, name)
	if err != nil {
		return d.Seen, err
	}
	for _, mistake := range config.NodeConfig.Mistakes() {
		a.outcomes.Warn("--node-config " + name + ": " + mistake)
	}
	facts := a.api.Again(d.Seen, node.NoApprover{})
	facts.Cluster, facts.Config = &cluster, config
	return facts, nil
}
