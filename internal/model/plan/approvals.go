package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// signerPatience counts from the last certificate that the cluster signed for anyone: it does
// about 20 a second, so a long queue is no fault.
const signerPatience = 30 * time.Second

// AwaitApprovals waits for every pending CSR of the node to be reviewed, and for every one that this
// run approved to be signed.
func AwaitApprovals(_ Attempt, facts observed.Facts) (*Obstacle, Need) {
	return unfinishedApproval(facts.Node), nil
}

func unfinishedApproval(node observed.Node) *Obstacle {
	if node.ReviewsLag && slices.ContainsFunc(node.CSRs, func(r *observed.CSR) bool { return r.State == csr.Pending }) {
		found := obstacle(forever, failure.Timeout, "its CSRs were still being reviewed",
			"run again, or raise --timeout")
		found.Passing, found.Watched = true, true
		return found
	}
	for _, review := range node.Reviews {
		switch request := node.Reviewed(review); {
		case !review.Approve:
		case review.Err != nil:
			return &Obstacle{Failure: failure.From(review.Err, failure.TaskFailed)}
		case request != nil && !review.DryRun && request.State < csr.Issued:
			return notIssued(request.Request, node)
		}
	}
	return nil
}

// AwaitsSigning reports whether a node has a CSR that is still to be reviewed, or that this run has approved and the
// cluster has yet to sign. Every wait for the node starts with that.
func AwaitsSigning(node observed.Node) bool {
	found := unfinishedApproval(node)
	return found != nil && found.Patience > 0
}

// IsUnheardOf reports whether all that a run without SSH can do for a node is to wait for its client CSR.
func IsUnheardOf(node observed.Node) bool {
	return !node.Exists() && !slices.ContainsFunc(node.CSRs, func(r *observed.CSR) bool {
		return r.Kind == csr.Client || r.State != csr.Issued
	})
}

func notIssued(request *csr.Request, node observed.Node) *Obstacle {
	found := obstacle(signerPatience, failure.CSRNotIssued,
		fmt.Sprintf("%s CSR %s is approved, but the cluster has not signed it", request.Kind, request.Name),
		"check that kube-controller-manager is running, "+
			"with --cluster-signing-cert-file and --cluster-signing-key-file")
	found.Key, found.Watched = strconv.FormatInt(node.LastIssued.UnixNano(), 10), true
	return found
}

// Granted reports whether a CSR that this run approved has its certificate, or but for a dry run would.
func Granted(node observed.Node, kind csr.Kind) bool {
	return slices.ContainsFunc(node.Reviews, func(review observed.Review) bool {
		request := node.Reviewed(review)
		return review.Approve && request != nil && request.Kind == kind &&
			(request.State == csr.Issued || review.DryRun)
	})
}

// awaited returns the CSR of a kind that the kubelet is waiting for, if it is waiting: its newest.
func (w waiting) awaited(kind csr.Kind) *observed.CSR {
	for _, request := range slices.Backward(w.Node.CSRs) {
		// Over SSH we know which credentials the kubelet has, so a stranger's request is not its.
		ourToken := w.attempt.TokenID != "" && request.TokenID() == w.attempt.TokenID
		stranger := w.Host != nil && !request.FromNode() && !ourToken
		if request.Kind == kind && !w.attempt.Start.isOld(request) && !stranger {
			return request
		}
	}
	return nil
}

// stuck says why the awaited CSR of a kind will not yield a certificate, or returns nil.
func (w waiting) stuck(kind csr.Kind) *Obstacle {
	request := w.awaited(kind)
	if request == nil {
		return nil
	}
	// Time for a better one to follow: more if we can't see the kubelet, which may be starting.
	found := &Obstacle{Patience: 2 * time.Second, Key: "stuck"}
	if w.Host == nil {
		found.Patience = 10 * time.Second
	}
	what := fmt.Sprintf("%s CSR %s", kind, request.Name)
	refused := slices.IndexFunc(w.Node.Reviews, func(r observed.Review) bool {
		return r.CSR.UID == request.UID && !r.Approve
	})
	switch {
	case request.State == csr.Approved:
		return notIssued(request.Request, w.Node)
	case request.State == csr.Denied:
		found.Failure = failure.New(failure.CSRRefused, fmt.Sprintf("someone else denied %s: %s", what, request.Remark),
			"allow this node in the approver that denied it, or stop that approver")
	case request.State == csr.Failed:
		found.Failure = failure.New(failure.CSRNotIssued,
			fmt.Sprintf("the cluster would not sign %s: %s", what, request.Remark),
			"see the log of kube-controller-manager")
	case request.State == csr.Pending && refused >= 0:
		found.Failure = w.refusal(what, request, w.Node.Reviews[refused])
	default:
		return nil
	}
	return found
}

func (w waiting) refusal(what string, request *observed.CSR, review observed.Review) *tasks.Failure {
	if review.Err != nil {
		return failure.From(review.Err, failure.CSRRefused)
	}
	hint := "docs/csr.md has the rules; this gives the host a token of its own: " + w.want.Command("join")
	switch unlisted := review.Unlisted; {
	case len(unlisted) > 0 && w.want.Bare:
		hint = "if the node does own that, list it in an inventory, with node_extra_sans: " + quotedList(unlisted) +
			"; or pass --trust-node-addresses"
	case len(unlisted) > 0:
		hint = fmt.Sprintf("if the host does own that, give it this line (%s): node_extra_sans: %s",
			w.want.Where("node_extra_sans"), quotedList(slices.Concat(w.want.ExtraSANs, unlisted)))
	case request.Kind == csr.Serving:
		hint = "have the kubelet report only its own addresses, for one with node_ip; docs/csr.md has the rules"
	}
	if isOutdated(request, w.Node) {
		hint += "\nif the node had that address before, restart its kubelet, and: kubectl delete csr " + request.Name
	}
	return failure.New(failure.CSRRefused, fmt.Sprintf("%s was refused: %s", what, review.Reason), hint)
}

func quotedList(items []string) string { return `["` + strings.Join(items, `", "`) + `"]` }
