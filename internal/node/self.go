package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/node/approver"
	"github.com/installer/installer/internal/node/machine"
	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/tasks"
)

// Self is a host that joins by itself. It is a fleet of one, so it is assessed, checked and
// configured just as join would; but its view shows only what a host may see, and it approves nothing.
type Self struct {
	*member
	applicant *kube.Applicant
	// issued is a new client certificate and its key, until they are written.
	issued []byte
	// announced is the last pending CSR that the user was told of.
	announced string
}

// NewSelf prepares the one host of options.Specs. It sends no request.
func NewSelf(applicant *kube.Applicant, options Options) (*Self, error) {
	f := &Fleet{Options: options, info: applicant.Info, approver: &approver.Approver{}}
	s := &Self{member: &member{Fleet: f, info: f.info, spec: options.Specs[0]}, applicant: applicant}
	f.members = map[string]*member{s.host(): s.member}
	var err error
	if f.client, err = applicant.Client(s.log); err != nil {
		return nil, err
	}
	return s, f.checkCAHash()
}

// Modules returns those of playbooks/bootstrap.yaml.
func (s *Self) Modules() []tasks.Module {
	fleet := Source(func(context.Context) (*Fleet, error) { return s.Fleet, nil })
	modules := BuiltinModules(fleet)
	for name, do := range map[string]func(context.Context, tasks.Host) (tasks.Plan, error){
		"self_inspect":     s.inspect,
		"self_request":     s.planRequest,
		"self_assess":      s.readConfig,
		"self_credentials": s.planCredentials,
		"self_serving":     s.awaitServing,
		"self_settle":      s.planSettle,
	} {
		modules = append(modules, fleet.module(name, unlessHeld(func(_ *member, ctx context.Context, host tasks.Host) (tasks.Plan, error) { return do(ctx, host) }), ""))
	}
	return modules
}

// Finish ends the watches, and adds what the modules learnt to the report.
func (s *Self) Finish(r *report.Report) {
	if s.view == nil {
		s.view = &kube.View{}
	} else {
		s.view.Close()
	}
	s.Describe(r)
}

func (s *Self) log(message string) { s.Log(s.host(), message) }

// inspect reads the host, and connects: as the node if it has a certificate, so that a bootstrap
// credential which has since expired does no harm.
func (s *Self) inspect(ctx context.Context, host tasks.Host) (_ tasks.Plan, err error) {
	if _, err := host.Lock(ctx); err != nil {
		return tasks.Plan{}, err
	}
	if s.machine, err = machine.Inspect(ctx, host); err != nil {
		return tasks.Plan{}, err
	}
	if err := cmp.Or(s.checkCluster(), s.settleName(), s.checkNotInOtherUse()); err != nil {
		return tasks.Plan{}, err
	}
	// A node may not read kube-root-ca.crt, so its own file speaks for a CA that is newer than the kubeconfig.
	if own := observed.Certificates(s.machine.Files[nodeconfig.CAPath].Content); observed.ShareKey(own, s.info.CACerts) {
		s.info.CACerts = slices.Concat(s.info.CACerts, own)
	}
	if s.machine.APIServer || s.machine.Client.Exists && !s.machine.Managed() {
		return s.leaveToOtherTool()
	}
	if s.machine.Client.ValidAt(time.Now()) {
		bundle, err := host.ReadFile(ctx, nodeconfig.ClientCertPath)
		if err != nil {
			return tasks.Plan{}, err
		}
		return tasks.Plan{}, s.becomeNode(ctx, bundle)
	}
	if err := s.connect(ctx, ""); err != nil {
		return tasks.Plan{}, explainCredential(err)
	}
	// What is sure to fail is found before anyone is asked to approve it.
	s.work = work{managed: true, token: true}
	if err := s.readNeeds(ctx, host, ""); err != nil {
		return tasks.Plan{}, err
	}
	found := []*tasks.Failure{s.checkKubelet(), s.checkVersion(), s.checkClock(), s.checkNodeIP()}
	if valueOf(s.NodeConfig) == "" { // which may name another runtime
		found = append(found, s.checkRuntime())
	}
	return tasks.Plan{}, together(slices.DeleteFunc(found, func(f *tasks.Failure) bool { return f == nil }))
}

func (s *Self) leaveToOtherTool() (tasks.Plan, error) {
	if !s.machine.Client.ValidAt(time.Now()) || !s.machine.Kubelet.Running() {
		return tasks.Plan{}, failure.New(failure.NodeNotReady, "another tool set this host up, and its kubelet is stopped or has no valid certificate",
			"repair it with that tool, or with installer join; or reset the host and run again")
	}
	s.hold.reason = "joined by another tool"
	return skip(s.hold.reason)
}

func (s *Self) settleName() error {
	s.name = cmp.Or(s.machine.Client.Node(), s.spec.Name, s.host())
	if nodespec.CheckName(s.name) != nil || s.name == "localhost" || s.name == "localhost.localdomain" {
		return failure.New(failure.Usage, s.name+" can't be a node's name", "give it one with --node NAME")
	}
	if s.spec.Name != "" && s.name != s.spec.Name {
		s.warnf("this host joined as %s, not %s, and a kubelet is never renamed", s.name, s.spec.Name)
	}
	return nil
}

// connect reaches the API, and watches the CSRs and, unless node is "", that Node.
func (s *Self) connect(ctx context.Context, node string) (err error) {
	reach, cancel := context.WithTimeout(ctx, s.StartTimeout)
	defer cancel()
	if s.info.Version, err = s.client.Version(reach); err != nil {
		return err
	}
	view, err := s.client.WatchAsHost(ctx, node)
	if err != nil {
		return err
	}
	if s.view != nil {
		s.view.Close()
	}
	s.view = view
	return nil
}

func (s *Self) becomeNode(ctx context.Context, bundle []byte) error {
	client, err := s.applicant.NodeClient(bundle, s.log)
	if err != nil {
		return err
	}
	s.client = client
	return s.connect(ctx, s.name)
}

// explainCredential words a refusal for someone who has only a bootstrap kubeconfig.
func explainCredential(err error) error {
	const hint = "make a new one with: installer kubeconfig --node NAME"
	switch {
	case apierrors.IsUnauthorized(err):
		return failure.New(failure.APIForbidden, "the API does not accept the bootstrap kubeconfig: its token has expired, was revoked or is another cluster's", hint)
	case apierrors.IsForbidden(err):
		return failure.New(failure.APIForbidden, failure.From(err, failure.APIForbidden).Message, "the kubeconfig must be able to create, get, list and watch CSRs; "+hint)
	}
	return err
}

// readConfig reads the node config as the node, and decides on the work.
func (s *Self) readConfig(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if s.Check && s.work.token {
		s.hold.reason = "would ask to join"
		return skip(s.hold.reason)
	}
	// The CA stays the kubeconfig's: what a node may read depends on the pods that it runs.
	seen, err := s.client.Info(ctx, s.info.Version)
	if err != nil {
		return tasks.Plan{}, err
	}
	s.info.Kubeadm = seen.Kubeadm
	if s.config, err = s.client.NodeConfigAsNode(ctx, s.info, valueOf(s.NodeConfig)); err != nil {
		return tasks.Plan{}, err
	}
	s.warnOfUnknown(valueOf(s.NodeConfig), s.config.NodeConfig)
	s.config.CA = s.info.NodeCA(s.machine.Files[nodeconfig.CAPath].Content)
	s.node = s.view.Node(s.name)
	s.Adopt = true // inspect has held any host that is another tool's
	if s.work = s.assess(); s.work.working && observed.IsCordoned(s.node) {
		s.work, s.hold.reason = work{}, "cordoned"
		return skip(s.hold.reason)
	}
	if err := s.checkNothingIsForgotten(); err != nil {
		return tasks.Plan{}, err
	}
	if s.work.restart != "" {
		found, err := s.checkHost(ctx, host)
		if err := cmp.Or(err, together(found)); err != nil {
			return tasks.Plan{}, err
		}
		s.work = s.assess() // the files that are written once depend on what has been learnt
	}
	if s.config.Kubelet == nil && s.rewrites(nodeconfig.ConfigPath) {
		s.warnf("the cluster has no ConfigMap %s/kubelet-config that nodes may read, so the kubelet gets the default config", kube.Namespace)
	}
	s.summary = s.work.summary()
	return tasks.Plan{}, nil
}

func (s *Self) planCredentials(context.Context, tasks.Host) (tasks.Plan, error) {
	if s.issued == nil {
		return tasks.Plan{}, nil
	}
	return plan(change("write the client certificate and "+nodeconfig.KubeconfigPath, func(ctx context.Context, host tasks.Writer) error {
		// From here on it is a node with a certificate, whose old one is replaced and must not be removed.
		s.work.token = false
		s.work.discard = slices.DeleteFunc(s.work.discard, func(path string) bool { return path == nodeconfig.ClientCertPath })
		if err := machine.Write(ctx, host, nodeconfig.Kubeconfig(s.applicant.Server(), s.info.CA)); err != nil {
			return err
		}
		return machine.InstallClientCertificate(ctx, host, s.issued)
	}))
}

// awaitServing waits, for as long as an approver may take, until the kubelet's CSR is issued.
func (s *Self) awaitServing(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	hasOne := s.machine.Serving.ValidAt(s.client.Now()) && !slices.Contains(s.work.discard, nodeconfig.ServingCertPath)
	return s.awaitPastOutdated(ctx, host, func(ctx context.Context) (*obstacle, error) {
		request := s.awaited(csr.Serving)
		if !hasOne && request == nil && s.servingIssued() {
			state, err := machine.Inspect(ctx, host)
			if err != nil {
				return nil, err
			}
			hasOne = state.Serving.ValidAt(s.client.Now())
		}
		switch {
		case hasOne || !s.wantsSignedServing(s.work) || request != nil && request.State == csr.Issued:
			s.done.serving = true
			return nil, nil
		case request == nil:
			return s.noServingCSR(), nil
		case request.State == csr.Pending:
			return s.unapproved(request.Request), nil
		}
		return s.stuck(csr.Serving), nil
	})
}

// unapproved is the obstacle of a pending CSR. It tells the user, once, how to remove it.
func (s *Self) unapproved(request *csr.Request) *obstacle {
	approve := fmt.Sprintf("installer approve --inventory FILE --node %s (or, with no checks: kubectl certificate approve %s)", s.name, request.Name)
	what := fmt.Sprintf("%s CSR %s", request.Kind, request.Name)
	if sans := request.SANs(); len(sans) > 0 {
		what += ", for " + strings.Join(sans, " and ") + ","
	}
	if s.announced != request.Name {
		s.announced = request.Name
		s.log(what + " awaits approval: " + approve)
	}
	return &obstacle{patience: forever, Failure: failure.New(failure.Timeout, what+" was not approved in time",
		"this approves it, or says why not: "+approve+"; then run installer bootstrap again, which takes up the same CSR")}
}

// planSettle keeps the new config, or goes back to the one that worked.
func (s *Self) planSettle(context.Context, tasks.Host) (tasks.Plan, error) {
	switch {
	case !s.done.begun && (s.done.start == nil || !s.machine.Unverified):
	case s.done.registered && !s.crashed: // whatever else is wrong, another restart would not mend it
		return plan(change("mark the config as verified", machine.Commit))
	case s.done.begun && s.work.working || s.machine.Backup && s.node != nil:
		return plan(change("restore the previous config, and restart the kubelet", s.restore))
	}
	return tasks.Plan{}, nil
}

func (s *Self) restore(ctx context.Context, host tasks.Writer) error {
	ctx, cancel := detached(ctx, 30*time.Second)
	defer cancel()
	err := machine.Restore(ctx, host)
	if err == nil {
		err = s.startKubelet(ctx, host)
	}
	if err == nil {
		_, err = s.await(ctx, host, s.lookForHeartbeat)
	}
	if err != nil {
		s.aftermath = fmt.Sprintf("the previous config was not seen to work: %v", err)
		return err
	}
	s.aftermath = "the previous config was restored, and the node works with it"
	return machine.Commit(ctx, host)
}
