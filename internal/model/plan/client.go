package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/observed"
)

// AwaitClient waits until the kubelet has a client certificate that works.
//
// Without SSH, one that was issued in this run is enough. One that someone else approved counts if the
// kubelet is heard from, and a missing one only if the Node is Ready too.
func AwaitClient(a Attempt, facts observed.Facts) (*Obstacle, Need) {
	if found := unfinishedApproval(facts.Node); found != nil || facts.Host == nil && Granted(facts.Node, csr.Client) {
		return found, nil
	}
	w := waitFor(a, facts)
	found := w.unheard()
	if found == nil && w.Host == nil && !a.Want.NoWaitReady && !w.Node.Ready() {
		request := w.awaited(csr.Client)
		if request == nil || request.State != csr.Issued || !Granted(w.Node, csr.Serving) {
			found = w.unready()
		}
	}
	return conclude(w.inquiry, found)
}

// AwaitHeartbeat waits to hear from the kubelet: from the one that this run started, if it did.
func AwaitHeartbeat(a Attempt, facts observed.Facts) (*Obstacle, Need) {
	w := waitFor(a, facts)
	return conclude(w.inquiry, w.unheard())
}

// heard reports whether the kubelet has a fresh heartbeat. start is nil unless this run started it.
func (q *inquiry) heard(start *Start) bool {
	if !q.Node.Exists() {
		return false
	}
	if start != nil { // the Lease would not do: a kubelet renews it before the step that it may crash in
		at := observed.ReadyCondition(q.Node.Object).LastHeartbeatTime.Time
		return !at.Equal(start.LastHeartbeat) && !at.Before(start.At)
	}
	// A Lease renewed since we first read it is fresh, even if the node's clock is wrong.
	beat := q.heartbeat()
	return beat.Fresh(q.HostNow()) || beat.At.After(beat.First)
}

func (w waiting) unheard() *Obstacle {
	start, name := w.attempt.Start, w.Node.Name
	if w.heard(start) {
		return nil
	}
	if found := w.stuck(csr.Client); found != nil {
		return found
	}
	if found := w.stuck(csr.Serving); found != nil && w.Host == nil {
		return found
	}
	const patience = 90 * time.Second // a kubelet that runs, and can reach the API, is not silent for this long
	switch {
	case w.awaited(csr.Client) == nil && (w.attempt.Steps.Has(CreateToken) || w.Host == nil && !w.Node.Exists()):
		return cmp.Or(w.misnamed(), w.silence(patience, failure.CSRMissing, "no client CSR has come for "+name))
	case !w.Node.Exists():
		return w.silence(patience, failure.NodeNotReady, "the kubelet has not registered Node "+name)
	}
	found := w.silence(patience, failure.NodeNotReady, "the kubelet of "+name+" sends no heartbeat")
	found.Key, found.Failure = "silent", WithEvidence(found.Failure, "Ready", describeReady(w.Node))
	switch running := w.Node.Object.Status.NodeInfo.KubeletVersion; {
	case start == nil && w.Host != nil:
		found.Patience, found.Hint = 30*time.Second, seeJournal+"; if it hangs: systemctl restart kubelet"
	case start != nil && slices.Contains([]string{"v1.32.0", "v1.32.1", "v1.32.2"}, running):
		found.Hint = "this kubelet may report nothing after a restart; upgrade it to 1.32.3 or later"
	}
	return found
}

// misnamed finds a pending CSR for what looks like this node under another spelling, such as its FQDN.
// Over SSH the kubelet gets its name from us.
func (w waiting) misnamed() *Obstacle {
	if w.Host != nil {
		return nil
	}
	for _, request := range known(w.inquiry, w.Lookalikes, NeedLookalikes{}) {
		if request.State == csr.Pending {
			found := obstacle(3*time.Second, failure.CSRMissing,
				fmt.Sprintf("no CSR asks for the name %s, but %s asks for %q", w.Node.Name, request.Name, request.Node),
				"if that is this host, list it under that name: node_name: "+request.Node)
			found.Key = "misnamed"
			return found
		}
	}
	return nil
}
