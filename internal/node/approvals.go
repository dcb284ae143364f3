package node

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
)

// signerPatience counts from the last certificate that the cluster signed for anyone: it does
// about 20 a second, so a long queue is no fault.
const signerPatience = 30 * time.Second

// unfinishedApproval waits for every pending CSR of the node to be reviewed, and for every one that
// this run approved to be signed.
func (m *member) unfinishedApproval() (*obstacle, error) {
	requests := m.view.CSRs(m.name) // first: the decisions then take in at least these
	decisions, current := m.approver.Reviews(m.name)
	if !current && slices.ContainsFunc(requests, func(r *observed.CSR) bool { return r.State == csr.Pending }) {
		return &obstacle{Failure: failure.New(failure.Timeout, "its CSRs were still being reviewed", "run again, or raise --timeout"), patience: forever, passing: true, watched: true}, nil
	}
	for _, decision := range decisions {
		if !decision.Approve {
			continue
		}
		if decision.Err != nil {
			return nil, decision.Err
		}
		if request := latest(requests, decision); request != nil && !m.Check && request.State < csr.Issued {
			return m.notIssued(request), nil
		}
	}
	return nil, nil
}

func latest(requests []*observed.CSR, decision observed.Review) *observed.CSR {
	if i := slices.IndexFunc(requests, func(r *observed.CSR) bool { return r.UID == decision.CSR.UID }); i >= 0 {
		return requests[i]
	}
	return nil
}

// issuedInThisRun reports whether a CSR that this run approved has its certificate, or in check mode would.
func (m *member) issuedInThisRun(kind csr.Kind) bool {
	requests := m.view.CSRs(m.name)
	decisions, _ := m.approver.Reviews(m.name)
	return slices.ContainsFunc(decisions, func(decision observed.Review) bool {
		request := latest(requests, decision)
		return decision.Approve && request != nil && request.Kind == kind && (request.State == csr.Issued || m.Check)
	})
}

func (m *member) notIssued(request *observed.CSR) *obstacle {
	return &obstacle{
		Failure: failure.New(failure.CSRNotIssued, fmt.Sprintf("%s CSR %s is approved, but the cluster has not signed it", request.Kind, request.Name),
			"check that kube-controller-manager is running, with --cluster-signing-cert-file and --cluster-signing-key-file"),
		patience: signerPatience, key: strconv.FormatInt(m.view.LastIssued().UnixNano(), 10), watched: true,
	}
}

// awaited returns the CSR of a kind that the kubelet is waiting for, if it is waiting: its newest.
func (m *member) awaited(kind csr.Kind) *observed.CSR {
	for _, request := range slices.Backward(m.view.CSRs(m.name)) {
		old := m.done.start != nil && m.done.start.follows(request)
		// Over SSH we know which credentials the kubelet has, so a stranger's request is not its.
		stranger := m.machine != nil && !request.FromNode() && (m.done.tokenID == "" || request.TokenID() != m.done.tokenID)
		if request.Kind == kind && !old && !stranger {
			return request
		}
	}
	return nil
}

// stuck says why the awaited CSR of a kind will not yield a certificate, or returns nil.
func (m *member) stuck(kind csr.Kind) *obstacle {
	request := m.awaited(kind)
	if request == nil {
		return nil
	}
	// Time for a better one to follow: more if we can't see the kubelet, which may be starting.
	found := &obstacle{patience: 2 * time.Second, key: "stuck"}
	if m.machine == nil {
		found.patience = 10 * time.Second
	}
	what := fmt.Sprintf("%s CSR %s", kind, request.Name)
	switch request.State {
	case csr.Approved:
		return m.notIssued(request)
	case csr.Denied:
		found.Failure = failure.New(failure.CSRRefused, fmt.Sprintf("someone else denied %s: %s", what, request.Remark), "allow this node in the approver that denied it, or stop that approver")
	case csr.Failed:
		found.Failure = failure.New(failure.CSRNotIssued, fmt.Sprintf("the cluster would not sign %s: %s", what, request.Remark), "see the log of kube-controller-manager")
	default:
		decisions, _ := m.approver.Reviews(m.name)
		i := slices.IndexFunc(decisions, func(d observed.Review) bool { return d.CSR.UID == request.UID && !d.Approve })
		if i < 0 || request.State != csr.Pending {
			return nil
		}
		found.Failure = failure.New(failure.CSRRefused, fmt.Sprintf("%s was refused: %s", what, decisions[i].Reason), m.refusalHint(decisions[i]))
		if m.isOutdated(request) {
			found.Hint += "\nif the node had that address before, restart its kubelet, and: kubectl delete csr " + request.Name
		}
		if err := decisions[i].Err; err != nil {
			found.Failure = new(*failure.From(err, failure.CSRRefused))
		}
	}
	return found
}

func (m *member) refusalHint(decision observed.Review) string {
	switch unlisted := decision.Unlisted; {
	case len(unlisted) > 0 && m.spec.Bare:
		return fmt.Sprintf("if the node does own that, list it in an inventory, with node_extra_sans: %s; or pass --trust-node-addresses", quotedList(unlisted))
	case len(unlisted) > 0:
		return fmt.Sprintf("if the host does own that, give it this line (%s): node_extra_sans: %s",
			m.spec.Where("node_extra_sans"), quotedList(slices.Concat(m.spec.ExtraSANs, unlisted)))
	case decision.CSR.Kind == csr.Serving:
		return "have the kubelet report only its own addresses, for one with node_ip; docs/csr.md has the rules"
	}
	return "run installer join, which gives the host a token of its own; docs/csr.md has the rules"
}

func quotedList(items []string) string { return `["` + strings.Join(items, `", "`) + `"]` }

// nearlyNamed finds a pending CSR for what looks like this node under another spelling, such as its FQDN.
func (m *member) nearlyNamed() *obstacle {
	for _, name := range m.view.NamesLike(m.name) {
		requests := m.view.CSRs(name)
		if name == m.name || m.roster.Host(name) != nil || len(requests) == 0 || requests[len(requests)-1].State != csr.Pending {
			continue
		}
		return &obstacle{
			Failure: failure.New(failure.CSRMissing,
				fmt.Sprintf("no CSR asks for the name %s, but %s asks for %q", m.name, requests[len(requests)-1].Name, name),
				fmt.Sprintf("if that is this host, list it under that name: node_name: %s", name)),
			patience: 3 * time.Second, key: "nearly",
		}
	}
	return nil
}
