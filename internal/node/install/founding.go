// Package install holds the modules of playbooks/install.yaml, which makes sure that there is a
// cluster, and a kubeconfig for it. join does the rest.
package install

import (
	"context"
	"crypto/x509"
	"fmt"
	"sync"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/kubeadm"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	plans "github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/tasks"
)

// Founding is what the hosts of one run share. Its modules rely on the linear strategy: every host
// has been inspected, or has failed, before any goes on.
type Founding struct {
	// Hosts are the control-plane hosts of the whole inventory. The first is where a cluster is created.
	Hosts []*nodespec.Spec
	// MayCreate says that --limit takes in the first host.
	MayCreate bool
	// PKI is the user's own key pairs, or nil.
	PKI        kubeadm.PKI
	Kubeconfig Kubeconfig
	Check      bool
	// Before, if not nil, readies the first host, once it is certain that a cluster is to be created.
	Before func(*observed.Host) (changed bool, err error)

	mu      sync.Mutex
	states  map[string]*observed.Host
	begun   *attempt
	created bool
	refusal error
}

// Modules returns the modules.
func (f *Founding) Modules() []tasks.Module {
	f.states = map[string]*observed.Host{}
	var modules []tasks.Module
	for name, do := range map[string]planner{
		"install_inspect": f.inspect, "install_init": f.planInit, "install_undo": f.planUndo, "install_kubeconfig": f.planKubeconfig,
	} {
		modules = append(modules, tasks.Module{Name: name, New: func() tasks.Task { return &task{do} }})
	}
	return modules
}

type planner func(context.Context, tasks.Host) (tasks.Plan, error)

type task struct{ do planner }

func (t *task) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) { return t.do(ctx, host) }

// Refusal returns what is wrong with the command as a whole, if it was found after dialling.
func (f *Founding) Refusal() error { return f.refusal }

// CA returns the cluster's CA, or nil if no cluster was found or created.
func (f *Founding) CA() []*x509.Certificate {
	if _, state := f.witness(); state != nil {
		return append(observed.Certificates(state.Files[nodeconfig.CAPath].Content), state.Kubeconfig.CA...)
	}
	return nil
}

// Created reports whether this run created the cluster.
func (f *Founding) Created() bool { return f.created }

func (f *Founding) inspect(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	// Two runs at once meet at the first host, where the second then finds a cluster.
	if f.isFirst(host) {
		if _, err := host.Lock(ctx); err != nil {
			return tasks.Plan{}, err
		}
	}
	state, err := machine.Inspect(ctx, host)
	if err == nil {
		err = plans.CheckRoot(state)
	}
	if dir := f.Hosts[0].Kubeadm("", "", "").DataDir(); err == nil && dir != kubeadm.DefaultDataDir {
		state.EtcdData, err = machine.HasEtcdData(ctx, host, dir)
	}
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.states[host.Name()] = state
	}
	return tasks.Plan{}, err
}

func (f *Founding) isFirst(host tasks.Host) bool { return host.Name() == f.Hosts[0].Host.Name() }

// witness returns the first host that runs a finished control plane, or nothing.
func (f *Founding) witness() (string, *observed.Host) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, spec := range f.Hosts {
		if state := f.states[spec.Host.Name()]; state != nil && state.APIServer && state.KubeadmBegun.IsZero() {
			return spec.Host.Name(), state
		}
	}
	return "", nil
}

// checkNoCluster fails unless every control-plane host has been seen, and seen to be blank. Only
// that tells "no cluster" from an outage.
func (f *Founding) checkNoCluster() error {
	for i, spec := range f.Hosts {
		name := spec.Host.Name()
		switch state := f.states[name]; {
		case state == nil:
			return failure.New(failure.TaskFailed, fmt.Sprintf("no cluster was created: %s could not be inspected, and may hold one", name),
				"run again when every control-plane host can be reached, or take it out of the inventory")
		case i == 0 && !state.KubeadmBegun.IsZero(): // an earlier run's, which is undone
		case state.APIServer || state.EtcdData || state.Client.Exists || state.Kubeconfig.Exists || !state.KubeadmBegun.IsZero():
			return leftOver(name)
		}
	}
	first := f.states[f.Hosts[0].Host.Name()]
	return plans.CheckNotInOtherUse(first, plans.TieTo(first, nil, ""), plans.ToRunKubeadm)
}

func leftOver(host string) error {
	return failure.New(failure.TaskFailed, fmt.Sprintf("no cluster was created: %s runs no control plane, but holds what is left of a cluster", host),
		"restore that cluster; or, if nothing on the host is needed, run `kubeadm reset` there and remove "+kubeadm.WorkDir)
}
