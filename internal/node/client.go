package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// awaitClient waits until the kubelet has a client certificate that works.
func (m *member) awaitClient(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	return m.await(ctx, host, func(ctx context.Context) (*obstacle, error) {
		if found, err := m.unfinishedApproval(); found != nil || err != nil {
			return found, err
		}
		if m.machine == nil {
			return m.lookForClientThroughAPI(ctx)
		}
		found, err := m.lookForHeartbeat(ctx)
		m.done.registered = found == nil && err == nil
		return found, err
	})
}

// lookForClientThroughAPI accepts a certificate issued in this run. One that someone else approved
// counts if the kubelet is heard from, and a missing one only if the Node is Ready too.
func (m *member) lookForClientThroughAPI(ctx context.Context) (*obstacle, error) {
	if m.issuedInThisRun(csr.Client) {
		return nil, nil
	}
	if found, err := m.lookForHeartbeat(ctx); found != nil || err != nil {
		return found, err
	}
	if request := m.awaited(csr.Client); m.NoWaitReady || observed.IsReady(m.view.Node(m.name)) || request != nil && request.State == csr.Issued && m.issuedInThisRun(csr.Serving) {
		return nil, nil
	}
	return m.lookForReady(ctx)
}

// lookForHeartbeat waits to hear from the kubelet: from the one that this run started, if it did.
func (m *member) lookForHeartbeat(ctx context.Context) (*obstacle, error) {
	node := m.view.Node(m.name)
	if alive, err := m.hasFreshHeartbeat(ctx, node); alive || err != nil {
		return nil, err
	}
	if found := m.stuck(csr.Client); found != nil {
		return found, nil
	}
	// A kubelet that is running, and can reach the API, does not stay silent for this long.
	patience, hint := 90*time.Second, "on the host, see: journalctl -u kubelet"
	if m.machine == nil {
		patience, hint = forever, "run installer join, which looks at the host and says why"
		if found := m.stuck(csr.Serving); found != nil {
			return found, nil
		}
	}
	request := m.awaited(csr.Client)
	switch {
	case request == nil && (m.work.token || m.machine == nil && node == nil):
		if found := m.nearlyNamed(); found != nil && m.machine == nil {
			return found, nil
		}
		return &obstacle{Failure: failure.New(failure.CSRMissing, "no client CSR has come for "+m.name, hint), patience: patience}, nil
	case node == nil:
		return &obstacle{Failure: failure.New(failure.NodeNotReady, "the kubelet has not registered Node "+m.name, hint), patience: patience}, nil
	}
	silent := failure.New(failure.NodeNotReady, fmt.Sprintf("the kubelet of %s sends no heartbeat", m.name), hint)
	note(silent, "Ready", describeReady(node))
	if m.done.start == nil && m.machine != nil {
		patience, silent.Hint = 30*time.Second, hint+"; if it hangs: systemctl restart kubelet"
	}
	if slices.Contains([]string{"v1.32.0", "v1.32.1", "v1.32.2"}, node.Status.NodeInfo.KubeletVersion) && m.done.start != nil {
		silent.Hint = "this kubelet may report nothing after a restart; upgrade it to 1.32.3 or later"
	}
	return &obstacle{Failure: silent, patience: patience, key: "silent"}, nil
}

func (m *member) hasFreshHeartbeat(ctx context.Context, node *corev1.Node) (bool, error) {
	if node == nil {
		return false, nil
	}
	// The Lease would not do after a start: a kubelet renews it before the step that it may crash in.
	if start := m.done.start; start != nil {
		at := observed.ReadyCondition(node).LastHeartbeatTime.Time
		return !at.Equal(start.lastHeartbeat) && !at.Before(start.unit.Started), nil
	}
	if time.Since(m.heardAt) < time.Second { // as preflight has, just now
		return true, nil
	}
	now := m.client.Now()
	if m.machine != nil {
		now = time.Now().Add(m.machine.ClockOffset)
	}
	beat, err := m.client.Heartbeat(ctx, node)
	if m.firstHeartbeat.IsZero() {
		m.firstHeartbeat = beat.At
	}
	// One that has moved on is fresh, whatever the node's clock says.
	if err != nil || !beat.Fresh(now) && !beat.At.After(m.firstHeartbeat) {
		return false, err
	}
	m.heardAt = time.Now()
	return true, nil
}
