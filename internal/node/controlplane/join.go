package controlplane

import (
	"context"
	"slices"

	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/kubeadm"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// SharedPairs are the key pairs, beyond etcd's, that a new control-plane host needs.
var SharedPairs = []kubeadm.Pair{kubeadm.ClusterCA, kubeadm.FrontProxyCA, kubeadm.ServiceAccount}

// Kubeadm joins hosts to the control plane, and undoes a join that did not finish.
type Kubeadm struct {
	Peers
	Outcomes *node.Outcomes
}

// Prepare clears the way for kubeadm, and hands the host the shared key pairs.
func (k Kubeadm) Prepare(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	if !work.Kubeadm {
		return tasks.Plan{}, nil
	}
	from, err := k.look(ctx, work.Want.Spec, work.Seen)
	if err != nil {
		return tasks.Plan{}, err
	}
	learners, refusal := plan.ClearEtcd(work.Want.Spec, from.facts)
	if refusal != nil {
		return tasks.Plan{}, refusal
	}
	var changes []tasks.Change
	for _, learner := range learners {
		changes = append(changes, k.removeLearner(work, learner))
	}
	layout := work.Seen.Cluster.Layout()
	keys := from.pki.Files(layout.PKIDir)
	if !work.Seen.Host.KubeadmBegun.IsZero() {
		changes = append(changes, k.undo("undo the kubeadm join that an earlier run did not finish", work))
	} else if err := machine.CheckUnused(ctx, host, layout, keys); err != nil {
		return tasks.Plan{}, err
	} else if work.Seen.Node.Exists() { // kubeadm refuses a name whose Node says Ready
		changes = append(changes, node.APIChange("delete the old Node "+work.Node(), func(ctx context.Context) error {
			return k.deleteNode(ctx, work.Node())
		}))
	}
	bindings, err := k.missingBindings(ctx)
	if err != nil {
		return tasks.Plan{}, err
	}
	summary := "copy the shared key pairs from " + from.host
	begin := node.Change(summary, func(ctx context.Context, host tasks.Writer) error {
		config, err := plan.JoinConfig(work.Decision)
		if err != nil {
			return err
		}
		work.Progress.Reach(plan.KubeadmBegun)
		return machine.BeginKubeadm(ctx, host, layout, config, keys)
	})
	return node.Changes(append(slices.Concat(changes, bindings), begin)...)
}

func (k Kubeadm) removeLearner(work node.Work, learner observed.EtcdMember) tasks.Change {
	return node.APIChange("remove the etcd learner "+learner.String(), func(ctx context.Context) error {
		return k.removeMember(ctx, work.Want.Spec, work.Seen, func(now observed.Facts) *observed.EtcdMember {
			stillLearns := func(m observed.EtcdMember) bool { return m.ID == learner.ID && m.Learner }
			if slices.ContainsFunc(*now.Etcd, stillLearns) {
				return &learner
			}
			return nil
		})
	})
}

func (k Kubeadm) missingBindings(ctx context.Context) (changes []tasks.Change, err error) {
	for _, binding := range kube.ControlPlaneBindings {
		if bound, err := k.API.Client.HasBinding(ctx, binding); err != nil {
			return nil, err
		} else if !bound {
			summary := "let kubeadm read the cluster's config: " + binding.String()
			changes = append(changes, node.APIChange(summary, func(ctx context.Context) error {
				return k.API.Client.EnsureBinding(ctx, binding)
			}))
		}
	}
	return changes, nil
}

// Run starts the kubelet by way of kubeadm, which blocks until the approver has let it in.
func (k Kubeadm) Run(work node.Work) tasks.Change {
	return node.Change("run kubeadm join --control-plane", func(ctx context.Context, host tasks.Writer) error {
		if err := k.Rollout.Confirm(ctx, host.Name()); err != nil {
			return err
		}
		work.Progress.Started(plan.Start{OldCSRs: k.API.View.CSRs(work.Node())})
		if err := host.Wait(func() error { return machine.RunKubeadm(ctx, host, "join") }); err != nil {
			return err
		}
		work.Progress.Reach(plan.KubeadmDone)
		unit, err := machine.KubeletUnit(ctx, host)
		work.Progress.Follow(unit)
		return err
	})
}

// Undo follows a join that was not seen to succeed. If only the connection was lost, kubeadm may have
// gone on, so the mark on the host decides. Locking the host again waits for kubeadm to end.
func (k Kubeadm) Undo(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	k.Outcomes.Afterwards(host.Name(),
		"nothing was undone, as kubeadm may have finished; the next run keeps or undoes the join")
	if state, err := machine.Inspect(ctx, host); err != nil || state.KubeadmBegun.IsZero() {
		return tasks.Plan{}, err
	}
	return node.Changes(k.undo("undo the unfinished kubeadm join", work))
}

// undo takes the host back to blank. Its Node goes first, so that an undo which is cut short can't pass
// for a finished join; then its member, as stopping a voter could cost etcd its quorum.
func (k Kubeadm) undo(summary string, work node.Work) tasks.Change {
	return node.Change(summary, func(ctx context.Context, host tasks.Writer) error {
		k.Outcomes.Afterwards(host.Name(), "the join was not undone; the next run does that")
		if err := k.deleteNode(ctx, work.Node()); err != nil {
			return err
		}
		if work.Seen.Cluster.StackedEtcd() {
			if err := k.RemoveOwnMember(ctx, work.Want.Spec, work.Seen); err != nil {
				return err
			}
		}
		if err := machine.Reset(ctx, host, work.RuntimeEndpoint, work.Seen.Cluster.Layout()); err != nil {
			return err
		}
		k.Outcomes.Afterwards(host.Name(), "")
		return k.deleteNode(ctx, work.Node()) // the kubelet may have registered meanwhile
	})
}

func (k Kubeadm) deleteNode(ctx context.Context, name string) error {
	object, err := k.API.Client.Node(ctx, name)
	if object == nil {
		return err
	}
	return k.API.Client.DeleteNode(ctx, object)
}
