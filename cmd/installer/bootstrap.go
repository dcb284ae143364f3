package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/action/recap"
	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/base/textfile"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/node"
	"github.com/installer/installer/inventory"
	"github.com/installer/installer/playbooks"
	"github.com/installer/installer/runner"
)

func init() { commands = append(commands, (*app).bootstrapCommand) }

// ownVariables are those that a host may set for itself. The others are for whoever approves it to decide.
var ownVariables = []string{"node_name", "node_ip", "node_taints", "kubelet_config", "kubelet_extra_args", "cluster_endpoint", "cluster_ca_hash"}

// asExtraVars corrects where messages say that a variable was set: the inventory is only a stand-in.
var asExtraVars = strings.NewReplacer("(host list)", "-e")

func (a *app) bootstrapCommand() *cobra.Command {
	r := &fleetRun{app: a}
	var name string
	cmd := &cobra.Command{
		Use:   "bootstrap --kubeconfig FILE",
		Short: "On the host itself: join with nothing but a bootstrap kubeconfig",
		Long: `Make this machine a node, as root, with no SSH and no inventory. It obtains a client certificate, reads
the node config with it, starts the kubelet, and returns when that has its serving certificate.
Someone else approves the two CSRs: installer approve. On a healthy node it changes nothing.

-e takes these variables, which mean what they do in an inventory:
  ` + strings.Join(ownVariables, ", "),
		Example: `  installer bootstrap --kubeconfig bootstrap.kubeconfig
  installer bootstrap --kubeconfig - --node node7 -e node_ip=10.0.0.27 <bootstrap.kubeconfig
  installer bootstrap --kubeconfig bootstrap.kubeconfig -e '{kubelet_config: {maxPods: 200}}'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return r.do(cmd.Context(), func(ctx context.Context) error { return r.bootstrap(ctx, name) })
		},
	}
	a.addTimeoutFlag(cmd)
	a.addConnectTimeoutFlag(cmd)
	a.addOutputFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&a.cluster.Kubeconfig, "kubeconfig", "", "the bootstrap kubeconfig `FILE`, or - for standard input")
	flags.StringVar(&name, "node", "", "the node's `NAME` (default the hostname)")
	r.addNodeConfigFlag(cmd)
	flags.StringArrayVarP(&a.source.extraVars, "extra-vars", "e", nil, "set node `VARIABLES` as key=value, YAML, JSON or @file (repeatable)")
	flags.BoolVarP(&a.play.check, "check", "C", false, "show what would change, and change nothing")
	flags.BoolVarP(&a.play.diff, "diff", "D", false, "show how files change; secrets are left out")
	return cmd
}

func (r *fleetRun) bootstrap(ctx context.Context, name string) error {
	if r.cluster.Kubeconfig == "" {
		return errors.New("name the bootstrap kubeconfig with --kubeconfig FILE; installer kubeconfig makes one")
	}
	inv, spec, err := r.readOwnSpec(ctx, name)
	if err != nil {
		return err
	}
	applicant, err := r.readApplicant(ctx, spec.Endpoint)
	if err != nil {
		return err
	}
	r.report.Cluster = applicant.Server()
	o := r.options
	o.Specs, o.Log, o.Check = []*nodespec.Spec{spec}, r.display.Log, r.play.check
	o.Timeout, o.StartTimeout = r.play.timeout, min(r.connect.timeout, r.play.timeout)
	self, err := node.NewSelf(applicant, o)
	if err != nil {
		return reworded(err, failure.Usage)
	}
	if os.Geteuid() != 0 {
		return failure.New(failure.BecomeFailed, "installer bootstrap sets up this machine's kubelet, so it needs root", "run it with sudo")
	}
	defer self.Finish(r.report)
	book, err := runner.Load("bootstrap.yaml", runner.LoadOptions{FS: playbooks.FS, Modules: self.Modules()})
	if err != nil {
		return failure.From(err, failure.PlaybookInvalid)
	}
	result, err := runner.Run(ctx, book, runner.Options{
		Inventory: inv, Forks: 1, Check: r.play.check, Diff: r.play.diff, Timeout: r.play.timeout,
		Connection: runner.Connection{Type: "local"}, Observe: r.display.Observe, Log: r.logConnection,
	})
	if err != nil {
		return err
	}
	recap.AddToReport(r.report, result)
	if failed := r.report.Hosts[0].Failure; failed != nil {
		failed.Message, failed.Hint = asExtraVars.Replace(failed.Message), asExtraVars.Replace(failed.Hint)
	}
	return nil
}

// readOwnSpec describes this machine as an inventory of one, with -e for its variables.
func (a *app) readOwnSpec(ctx context.Context, name string) (*inventory.Inventory, *nodespec.Spec, error) {
	s, err := a.readSecretsAndExtra(ctx)
	if err != nil {
		return nil, nil, err
	}
	for key := range s.extra.All() {
		switch variable := fmt.Sprint(key); {
		case variable == "node_labels" || variable == "node_extra_sans" || variable == "node_role":
			return nil, nil, fmt.Errorf("-e %s: a node can't grant itself that; set it in the inventory of installer approve", variable)
		case !slices.Contains(ownVariables, variable):
			return nil, nil, fmt.Errorf("-e %s: bootstrap has no such variable%s", variable, base.DidYouMean(variable, ownVariables))
		}
	}
	if set, found := s.extra.Get("node_name"); found {
		if name != "" {
			return nil, nil, errors.New("give --node or -e node_name, not both")
		}
		name = fmt.Sprint(set)
	}
	hostname, _ := os.Hostname() // without one, the check below asks for --node
	name = strings.ToLower(strings.TrimSpace(cmp.Or(name, hostname)))
	if err := nodespec.CheckName(name); err != nil {
		return nil, nil, fmt.Errorf("%w; give it one with --node NAME", err)
	}
	if s.inventory, err = inventory.Load(ctx, []string{name + ","}, inventory.Options{}); err != nil {
		return nil, nil, err
	}
	specs, err := a.readSpecs(s)
	if err != nil {
		return nil, nil, reworded(err, failure.InventoryInvalid)
	}
	return s.inventory, specs[0], nil
}

func reworded(err error, fallback string) error {
	cause := failure.From(err, fallback)
	cause.Message = asExtraVars.Replace(cause.Message)
	return cause
}

func (a *app) readApplicant(ctx context.Context, server string) (*kube.Applicant, error) {
	path := a.cluster.Kubeconfig
	var text []byte
	read := make(chan error, 1)
	go func() { // a read from a pipe or a terminal can't be cancelled, so an interrupt leaves it behind
		var err error
		if path != "-" {
			text, err = textfile.Read(path)
		} else if text, err = textfile.ReadAll("(stdin)", a.stdin); err == nil {
			text, err = textfile.Decode("(stdin)", text)
		}
		read <- err
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case err := <-read:
		if err != nil {
			return nil, err
		}
	}
	return kube.NewApplicant(path, text, server)
}
