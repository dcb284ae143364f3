package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/installer/installer/internal/action/phase"
	"github.com/installer/installer/internal/action/recap"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/kubeadm"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/install"
	"github.com/installer/installer/internal/node/prepare"
	"github.com/installer/installer/internal/report"
)

func init() { commands = append(commands, (*app).installCommand) }

// installRun is one call of the install command.
type installRun struct {
	*fleetRun
	pkiDir         string
	manifestFiles  []string
	forceConflicts bool

	founding  install.Founding
	manifests []*unstructured.Unstructured
	// before is what happened before the join.
	before report.Report
}

func (a *app) installCommand() *cobra.Command {
	r := &installRun{fleetRun: &fleetRun{app: a}}
	cmd := &cobra.Command{
		Use:   "install --inventory FILE",
		Short: "Create a cluster if there is none, then join",
		Long: `If every control-plane host of the inventory is reachable and blank, run kubeadm init on the first,
and write the administrator's kubeconfig. Then apply the manifests, and join every host.

A kubeconfig that has content is never replaced. On a cluster that exists, install is join.`,
		Example: `  installer install -i hosts.yaml --kubeconfig admin.conf --apply cni.yaml
  installer install -i hosts.yaml --kubeconfig admin.conf --pki-dir ./pki --check --diff`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return r.do(cmd.Context(), r.install) },
	}
	r.addJoinFlags(cmd)
	cmd.Flags().StringArrayVar(&r.manifestFiles, "apply", nil, "apply the manifests in `FILE`, such as a CNI's, before the other hosts join (repeatable)")
	cmd.Flags().BoolVar(&r.forceConflicts, "force-conflicts", false, "with --apply, take over fields that another manager has set")
	cmd.Flags().StringVar(&r.pkiDir, "pki-dir", "", "create the cluster with the key pairs in `DIR`, named as kubeadm names them")
	return cmd
}

func (r *installRun) install(ctx context.Context) error {
	if err := r.readInputs(ctx); err != nil {
		return err
	}
	if err := r.found(ctx); err != nil {
		return err
	}
	if r.founding.CA() == nil || r.play.check && !r.founding.Kubeconfig.InUse { // there is no cluster to ask
		r.reportPlanOrFailure()
		return nil
	}
	// Whoever could not be inspected is met again by the join.
	r.before.Hosts = slices.DeleteFunc(r.before.Hosts, func(host report.Host) bool { return !host.HasChanges() })
	defer r.report.Prepend(&r.before)
	if slices.ContainsFunc(r.before.Hosts, func(host report.Host) bool { return host.Failure != nil }) {
		return nil
	}
	if err := r.checkCluster(ctx); err != nil {
		return err
	}
	if applied := r.apply(ctx); !applied {
		return nil
	}
	return r.converge(ctx)
}

func (r *installRun) readInputs(ctx context.Context) (err error) {
	if err := r.readJoinInputs(ctx); err != nil {
		return err
	}
	f := &r.founding
	f.Hosts = slices.DeleteFunc(slices.Clone(r.targets.all), func(spec *nodespec.Spec) bool { return spec.Role != nodespec.ControlPlane })
	if len(f.Hosts) == 0 {
		return failure.New(failure.InventoryInvalid, "the inventory has no control-plane host", "list one in the group control_plane")
	}
	f.MayCreate = slices.Contains(r.targets.chosen, f.Hosts[0])
	var pkiErr, manifestErr, kubeconfigErr error
	if r.pkiDir != "" {
		f.PKI, pkiErr = kubeadm.ReadPKI(r.pkiDir, time.Now())
	}
	r.manifests, manifestErr = kube.ReadManifests(r.manifestFiles)
	if f.Kubeconfig, kubeconfigErr = install.FindKubeconfig(r.cluster.Kubeconfig); !f.Kubeconfig.InUse && r.cluster.Context != "" {
		kubeconfigErr = errors.New("--context needs a kubeconfig that exists; a new one has only one context")
	}
	return errors.Join(pkiErr, manifestErr, kubeconfigErr)
}

// found makes sure that there is a cluster, and a kubeconfig for it.
func (r *installRun) found(ctx context.Context) error {
	options, err := r.hostOptions(ctx, r.founding.Hosts)
	if err != nil {
		return err
	}
	before := phase.New(ctx, r.phases.before, r.phases.options)
	if r.founding.Check = r.play.check; !before.Empty() {
		r.founding.Before = func(state *observed.Host) (bool, error) { return r.readyFirstHost(before, state) }
	}
	result, err := r.runBuiltin(ctx, "install.yaml", r.founding.Modules(), options)
	if err != nil {
		return err
	}
	recap.AddToReport(&r.before, result)
	before.AddToReport(&r.before, phase.AfterInspection)
	if r.founding.Created() {
		r.options.Founder = r.founding.Hosts[0]
	}
	return r.founding.Refusal()
}

// readyFirstHost runs --pre and --prepare on the host that is to found the cluster.
func (r *installRun) readyFirstHost(before *phase.Phase, state *observed.Host) (changed bool, err error) {
	first := r.founding.Hosts[0]
	needs := install.Needs(first, state)
	if r.phases.prepare && needs.Version == "" {
		return false, failure.New(failure.InventoryInvalid, "--prepare does not know which version to install, as there is no cluster yet",
			"set it for "+first.Host.Name()+": kubeadm_config: [{kind: ClusterConfiguration, kubernetesVersion: v1.34.3}]")
	}
	r.phases.needs = func(string) prepare.Needs { return needs }
	before.Run([]string{first.Host.Name()})
	failed, changed := before.Outcome(first.Host.Name())
	if failed {
		return changed, errors.New("a playbook before kubeadm init failed")
	}
	return changed, nil
}

func (r *installRun) reportPlanOrFailure() {
	failed := slices.ContainsFunc(r.before.Hosts, func(host report.Host) bool { return host.Failure != nil })
	for _, spec := range r.targets.all {
		if slices.Contains(r.targets.chosen, spec) || slices.Contains(r.founding.Hosts, spec) && failed {
			r.report.Hosts = append(r.report.Hosts, report.Host{Host: spec.Host.Name(), Node: spec.Name, Status: report.Skipped, Summary: "waits for the cluster"})
		}
	}
	r.report.Prepend(&r.before)
}

// checkCluster makes sure that the kubeconfig, and any key pairs, are those of the hosts' cluster.
func (r *installRun) checkCluster(ctx context.Context) error {
	if own := observed.Certificates(r.founding.PKI[kubeadm.ClusterCA.Public]); own != nil && !observed.ShareKey(own, r.founding.CA()) {
		return failure.New(failure.OtherCluster, "the hosts already run a cluster, with another CA than the one in --pki-dir", "leave out --pki-dir, which counts only when a cluster is created")
	}
	if err := r.connectToCluster(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, r.connect.timeout)
	defer cancel()
	version, err := r.client.Version(ctx)
	if err != nil {
		return err
	}
	info, err := r.client.Info(ctx, version)
	if err == nil && !observed.ShareKey(info.CACerts, r.founding.CA()) {
		return failure.New(failure.OtherCluster, fmt.Sprintf("the kubeconfig is for %s, which is not the cluster that the control-plane hosts run", r.client.Server()),
			"name a new file with --kubeconfig, and install writes theirs to it")
	}
	return err
}

// apply applies the manifests, which the report shows as a task of the first control-plane host.
func (r *installRun) apply(ctx context.Context) (ok bool) {
	if len(r.manifests) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, r.play.timeout)
	defer cancel()
	began := time.Now()
	changes, err := r.client.Apply(ctx, r.manifests, r.forceConflicts)
	task := report.Task{Name: "apply manifests", Status: report.OK, Attempts: 1, Seconds: time.Since(began).Round(time.Millisecond).Seconds(), Changes: changes}
	host := report.Host{Host: r.founding.Hosts[0].Host.Name()}
	if len(changes) > 0 {
		task.Status = report.Changed
		if !r.play.check {
			r.display.Log(host.Host, fmt.Sprintf("%s: %d changes", task.Name, len(changes)))
		}
	}
	if err != nil {
		task.Status, host.Failure = report.Failed, report.NewFailure(task.Name, err)
		if host.Failure.Hint == "" {
			host.Failure.Hint = "correct the manifest, and run install again"
		}
	}
	host.Status, host.Tasks = task.Status, []report.Task{task}
	applied := report.Report{Hosts: []report.Host{host}}
	applied.Prepend(&r.before)
	r.before = applied
	return err == nil
}
