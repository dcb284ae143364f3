package join

import (
	"context"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/internal/node/controlplane"
	"github.com/installer/installer/internal/node/kubelet"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/internal/node/rollout"
	"github.com/installer/installer/tasks"
)

// settle ends a host's run, however it went: it keeps the new config, or restores the old one.
type settle struct {
	api      *node.API
	rollout  *rollout.Rollout
	kubeadm  controlplane.Kubeadm
	restore  kubelet.Restore
	recorded *node.ByName[*observed.Record]
}

func (s settle) plan(ctx context.Context, host tasks.Host, work node.Work) (tasks.Plan, error) {
	attempt := work.Attempt()
	outcome := plan.Settle(attempt, s.api.Node(work.Node(), node.NoApprover{}))
	if outcome.Casualty {
		s.rollout.Halt(host.Name())
	}
	var changes []tasks.Change
	for _, step := range outcome.Steps {
		switch step.Do {
		case plan.UndoKubeadm:
			return s.kubeadm.Undo(ctx, host, work)
		case plan.RestoreConfig: // a kubelet that was never restarted still runs with the old one
			changes = append(changes, s.restore.Change(work, attempt.Start != nil || plan.MustFinish(work.Decision)))
		case plan.RemoveToken:
			changes = append(changes, kubelet.Remove("remove ", nodeconfig.BootstrapPath))
		case plan.EndKubeadm:
			changes = append(changes, node.Change("remove what an interrupted kubeadm left", machine.EndKubeadm))
		case plan.KeepConfig:
			current := asRecorded(s.recorded, work, work.Seen.Node)
			changes = append(changes, s.api.EditRecord("write", current, plan.RememberNodeConfig(work.Decision))...)
			changes = append(changes, kubelet.KeepConfig())
		}
	}
	return node.Changes(changes...)
}
