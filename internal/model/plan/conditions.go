package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/tasks"
)

// troubles lists the conditions that keep pods off a Node although it is Ready.
func troubles(node observed.Node) (found []corev1.NodeCondition) {
	bad := []corev1.NodeConditionType{
		corev1.NodeDiskPressure, corev1.NodeMemoryPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
	}
	if node.Exists() {
		for _, condition := range node.Object.Status.Conditions {
			if condition.Status == corev1.ConditionTrue && slices.Contains(bad, condition.Type) {
				found = append(found, condition)
			}
		}
	}
	return found
}

func isNetwork(condition corev1.NodeCondition) bool {
	return condition.Type == corev1.NodeNetworkUnavailable
}

// unhealthy is the failure of a Node with such conditions, or nil.
func unhealthy(node observed.Node, conditions []corev1.NodeCondition) *tasks.Failure {
	if len(conditions) == 0 {
		return nil
	}
	var texts []string
	for _, condition := range conditions {
		texts = append(texts, fmt.Sprintf("%s (%s)", condition.Type, condition.Message))
	}
	return failure.New(failure.NodeUnhealthy, fmt.Sprintf("Node %s has %s", node.Name, strings.Join(texts, " and ")),
		"see: kubectl describe node "+node.Name)
}

// unproven reports whether a run has to show that a node works, rather than take it as it is.
func (a Attempt) unproven() bool {
	record := a.Seen.Node.Record
	return a.Restart() != "" || record != nil && record.Unproven || record.IsDown()
}

// ConditionsWarning is all that comes of such conditions on a node that has worked, and that this run left alone.
func ConditionsWarning(node observed.Node) string {
	if found := unhealthy(node, troubles(node)); found != nil {
		return found.Message + ", so it takes no new pods"
	}
	return ""
}

// AwaitConditions waits until nothing keeps pods off a node, or is about to.
func AwaitConditions(a Attempt, facts observed.Facts) (*Obstacle, Need) {
	if !a.unproven() {
		return nil, nil
	}
	q, conditions := inquire(a.Want.Spec, facts), troubles(facts.Node)
	if SkipsReady(a) { // the CNI is what clears it
		conditions = slices.DeleteFunc(conditions, isNetwork)
	}
	found := unhealthy(q.Node, conditions)
	q.prerequisites(a.RuntimeEndpoint)
	short := inOrder(q.shortages(known(q, q.Configz, NeedConfigz{}),
		map[string]string{"root-dir": q.Host.Flags["root-dir"]}))
	const lingers = "the kubelet keeps such a condition for five minutes after its cause has gone, " +
		"or until it is restarted"
	switch {
	case len(short) > 0:
		message := "Node " + q.Node.Name + " takes no pods"
		if found != nil {
			message = found.Message
		}
		found = failure.New(failure.NodeUnhealthy, message+": "+strings.Join(short, "; "),
			shortageHint(q.want)+"; "+lingers)
	case len(conditions) == 1 && isNetwork(conditions[0]): // a CNI, or a cloud's route controller, may be on its way
		return conclude(q, &Obstacle{Failure: found, Patience: forever, Notice: found.Message})
	case found != nil:
		found.Hint += "; " + lingers
	}
	return conclude(q, cmp.Or(q.lostPods(a), fatal(found)))
}

// AwaitSoak watches the first node of a rollout until a time. It then asks after the kubelet and its pods once more.
func AwaitSoak(a Attempt, facts observed.Facts, end time.Time) (*Obstacle, Need) {
	w := waitFor(a, facts)
	switch found := unhealthy(w.Node, slices.DeleteFunc(troubles(w.Node), isNetwork)); {
	case found != nil:
		return fatal(found), nil
	case !w.Node.Ready() && !SkipsReady(a):
		return fatal(notReady(w.Node).Failure), nil
	case w.LocalNow.Before(end):
		soaking := obstacle(forever, failure.Timeout, "the node is being watched", "")
		soaking.Watched, soaking.Notice = true,
			"it is the first to get this change, so it is watched before any other restarts"
		return soaking, nil
	case !w.answers():
		return conclude(w.inquiry, w.notServing(w.healthz()))
	case !w.heard(nil):
		return conclude(w.inquiry,
			w.silence(15*time.Second, failure.NodeNotReady,
				"the kubelet of "+w.Node.Name+" has stopped sending heartbeats"))
	}
	return conclude(w.inquiry, w.lostPods(a))
}
