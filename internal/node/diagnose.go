package node

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// diagnose adds what the host can tell to the failure of a wait. A kubelet that has exited is the
// cause of whatever was seen through the API.
func (m *member) diagnose(ctx context.Context, host tasks.Host, seen *tasks.Failure) error {
	if m.machine == nil || m.hold.reason != "" {
		return seen
	}
	ctx, cancel := detached(ctx, 5*time.Second)
	defer cancel()
	if crash, ok := errors.AsType[*tasks.Failure](m.checkKubeletRuns(ctx, host)); ok && crash.Code == failure.KubeletCrashing {
		return crash
	}
	if last := machine.ReadJournal(ctx, host, m.watchedUnit().Invocation).LastError; last != "" {
		note(seen, "the kubelet's last error", last)
	}
	return seen
}

// watchedUnit is the invocation of the kubelet that this run relies on.
func (m *member) watchedUnit() *observed.Unit {
	if m.done.start != nil {
		return &m.done.start.unit
	}
	return &m.machine.Kubelet
}

// checkKubeletRuns fails if the kubelet has exited. Its Node would stay Ready for most of a minute.
func (m *member) checkKubeletRuns(ctx context.Context, host tasks.Host) error {
	if m.machine == nil || m.hold.reason != "" {
		return nil
	}
	if runs, err := machine.StillRuns(ctx, host, *m.watchedUnit()); runs || err != nil {
		return err
	}
	unit, err := machine.KubeletUnit(ctx, host)
	if err != nil {
		return err
	}
	return m.checkUnit(ctx, host, unit)
}

func (m *member) checkUnit(ctx context.Context, host tasks.Host, unit observed.Unit) error {
	watched := m.watchedUnit()
	if unit.Running() && unit.Invocation == watched.Invocation {
		return nil
	}
	journal := machine.ReadJournal(ctx, host, cmp.Or(watched.Invocation, unit.Invocation))
	if unit.Active == "deactivating" || unit.Running() && journal.Fatal == "" { // someone is restarting it
		watched.Invocation, watched.PID = unit.Invocation, unit.PID
		return nil
	}
	m.crashed = true
	crash := failure.New(failure.KubeletCrashing, "the kubelet exited: "+cmp.Or(journal.LastError, "it logged no error"), m.crashHint(journal.LastError))
	note(crash, "kubelet.service", unit.String())
	return crash
}

func (m *member) crashHint(cause string) string {
	const journal = "on the host, see: journalctl -u kubelet"
	for flag := range m.spec.ExtraArgs {
		if strings.Contains(cause, "--"+flag) && m.work.managed {
			return "correct or remove " + flag + " in kubelet_extra_args (" + m.spec.Where("kubelet_extra_args") + ")"
		}
	}
	switch {
	case strings.Contains(cause, "manager_state") || strings.Contains(cause, "checkpoint"):
		return "the kubelet's saved state is for another CPU or memory policy: drain the node, remove /var/lib/kubelet/*_manager_state and run again"
	case strings.Contains(cause, "flag"):
		return "correct or remove the flag in /etc/default/kubelet, /etc/sysconfig/kubelet or /var/lib/kubelet/kubeadm-flags.env on the host"
	case m.work.managed && len(m.spec.Settings) > 0:
		return "check kubelet_config (" + m.spec.Where("kubelet_config") + "); " + journal
	case m.work.managed && len(m.spec.ExtraArgs) > 0:
		return "check kubelet_extra_args (" + m.spec.Where("kubelet_extra_args") + "); " + journal
	case m.work.managed && strings.Contains(cause, "config"):
		return "if /var/lib/kubelet/config.yaml was edited, delete it and run again; " + journal
	}
	return journal
}

func note(f *tasks.Failure, name, evidence string) {
	if f.Evidence == nil {
		f.Evidence = map[string]string{}
	}
	f.Evidence[name] = evidence
}
