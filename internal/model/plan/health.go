package plan

import (
	"fmt"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// Condition is how a node is doing.
type Condition struct {
	Ready, Serving bool
	Expiry         observed.Expiry
	// Failures has the most telling first.
	Failures []*tasks.Failure
	Warning  string
}

// Health judges a node at one moment, by what the API shows. The Await functions wait for the same
// signs: a heartbeat, Ready, an answer from the kubelet, and certificates that have not expired.
func Health(want Spec, facts observed.Facts) (Condition, Need) {
	var condition Condition
	fail := func(code, message string) {
		condition.Failures = append(condition.Failures,
			failure.New(code, message, "run installer join, which repairs the node or says why it can't"))
	}
	q, node := inquire(want, facts), facts.Node
	if !node.Exists() {
		fail(failure.NodeNotReady, "there is no Node "+node.Name)
		return condition, nil
	}
	beat, serving := q.heartbeat(), q.answers()
	// On a node that is otherwise well, a stale heartbeat may be only its clock.
	fresh := beat.Fresh(q.Now) || serving && node.Ready() && q.heartbeatMoved()
	if condition.Ready, condition.Serving = fresh && node.Ready(), serving; serving {
		condition.Expiry = known(q, q.Expiry, NeedExpiry{})
	}
	expired := func(at time.Time) bool { return !at.IsZero() && !at.After(q.Now) }
	if expired(condition.Expiry.Client) {
		fail(failure.NodeNotReady, "the kubelet's client certificate has expired")
	}
	if !node.Ready() {
		fail(failure.NodeNotReady, notReady(node).Message)
	} else if !fresh {
		fail(failure.NodeNotReady,
			fmt.Sprintf("Node %s says Ready, but its last heartbeat was at %s", node.Name,
				beat.At.UTC().Format("15:04:05Z")))
	}
	if !serving {
		fail(failure.NotServing, unreachableKubelet(node, q.healthz()))
	}
	if expired(condition.Expiry.Serving) {
		fail(failure.NotServing, "the kubelet's serving certificate has expired")
	}
	return conclude(q, condition)
}

// Departed is the hold under which status shows a node that has left.
func Departed(want Spec, node observed.Node) Hold {
	if !node.Record.HasLeft() {
		return Hold{}
	}
	return Hold{Reason: "removed by leave", Skipped: true, Warning: warnIfBack(want, node)}
}
