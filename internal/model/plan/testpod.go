package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/observed"
)

// TestPods says on which nodes a test pod is started.
type TestPods string

// The values of --test-pod.
const (
	TestChanged TestPods = "changed"
	TestAll     TestPods = "all"
	TestNone    TestPods = "none"
)

// Test is the decision on a node's test pod. With no Image, there is none.
type Test struct {
	Image         string
	Skip, Warning string
}

// fallbackImage is for a runtime that does not say which sandbox image it uses.
const fallbackImage = "registry.k8s.io/pause:3.10"

// TestFor decides whether to start one. It runs the runtime's sandbox image, which every pod needs anyway.
func TestFor(a Attempt, facts observed.Facts) (Test, Need) {
	q := inquire(a.Want.Spec, facts)
	switch mode := a.Want.TestPods; {
	case mode == TestNone && a.Seen.Node.Record.Faulted(failure.PodFailed):
		return Test{Skip: "--test-pod none",
			Warning: Untested(a, "the last one did not start, and this run has --test-pod none")}, nil
	case mode == TestNone:
		return Test{Skip: "--test-pod none"}, nil
	case mode != TestAll && !a.unproven():
		return Test{Skip: "the node has not been changed"}, nil
	case SkipsReady(a):
		return Test{Skip: "--no-wait-ready", Warning: Untested(a, "this run has --no-wait-ready")}, nil
	}
	image := q.prerequisites(a.RuntimeEndpoint).SandboxImage
	return conclude(q, Test{Image: cmp.Or(image, q.Host.Flags["pod-infra-container-image"], fallbackImage)})
}

// EarlyTestImage is TestFor's image if the pod may be created as soon as the Node is Ready, else "". Only on
// a new Node does Ready show that this run's kubelet is up.
func EarlyTestImage(a Attempt, facts observed.Facts) string {
	test, need := TestFor(a, facts)
	if need != nil || a.Start == nil || a.Kubeadm || a.Seen.Node.Exists() {
		return ""
	}
	return test.Image
}

// Untested is the warning for a node that may be well, and has not been shown to run a pod.
func Untested(a Attempt, why string) string {
	return "no test pod has shown that " + a.Want.Host.Name() + " runs pods: " + why
}

// PodVerdict is how a test pod is doing. With no field set, it has started.
type PodVerdict struct {
	Obstacle *Obstacle
	// Inconclusive says why it can't start, where that is no fault of the node's.
	Inconclusive string
	// Ending says that its container, which ends by itself, has been started. The kubelet has yet to say how it went.
	Ending bool
}

// Troubled reports whether anything has gone wrong with the pod so far.
func (v PodVerdict) Troubled() bool {
	return v.Inconclusive != "" || v.Obstacle != nil && v.Obstacle.Key != silentPod
}

const silentPod = "silent"

const (
	// The kubelet tries a pod again after ten to fifteen seconds.
	podRetryPatience = 16 * time.Second
	// A runtime that says nothing may be pulling the sandbox image.
	podSilencePatience = 2 * time.Minute
)

// JudgePod looks at a node's test pod.
func JudgePod(a Attempt, facts observed.Facts) (PodVerdict, Need) {
	q := inquire(a.Want.Spec, facts)
	test := known(q, q.TestPod, NeedTestPod{})
	blocked := func(patience time.Duration, words string) (PodVerdict, Need) {
		return conclude(q, PodVerdict{Obstacle: q.podFailed(patience, words)})
	}
	if test.Object == nil {
		return conclude(q, PodVerdict{Obstacle: obstacle(podRetryPatience, failure.PodFailed,
			"no test pod has started on "+q.Node.Name,
			"see whether something in the cluster deletes it, and run again")})
	}
	status, state := test.Object.Status, corev1.ContainerState{}
	if len(status.ContainerStatuses) > 0 {
		state = status.ContainerStatuses[0].State
	}
	switch ended, waiting := state.Terminated, cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{}); {
	case state.Running != nil || ended != nil && ended.Reason == "Completed":
		return PodVerdict{}, nil
	case strings.HasPrefix(status.Reason, "OutOf") && slices.ContainsFunc(q.podsHere(), runsOnPodNetwork):
		return conclude(q, PodVerdict{Inconclusive: "it has no room for one more: " + status.Message})
	case status.Reason != "":
		return blocked(0, status.Reason+": "+status.Message)
	case ended != nil:
		return blocked(0, fmt.Sprintf("%s, exit status %d: %s", ended.Reason, ended.ExitCode, ended.Message))
	case strings.Contains(waiting.Reason, "ImagePull"): // so the sandbox is up, from another image than this
		return PodVerdict{Inconclusive: "its sandbox started, but its image could not be pulled: " + waiting.Message},
			nil
	case test.Started: // whatever went wrong before is over
	case test.Warning != "":
		return blocked(podRetryPatience, test.Warning)
	case waiting.Message != "":
		return blocked(podRetryPatience, waiting.Reason+": "+waiting.Message)
	}
	silent := obstacle(podSilencePatience, failure.PodFailed,
		"a test pod has not started on "+q.Node.Name+", and the kubelet reports no reason", seeRuntime)
	silent.Key, silent.Watched = silentPod, true
	endsByItself := slices.ContainsFunc(test.Object.Spec.Containers,
		func(c corev1.Container) bool { return len(c.Args) > 0 })
	return conclude(q, PodVerdict{Obstacle: silent, Ending: test.Started && endsByItself})
}

const seeRuntime = "on the host, see: journalctl -u kubelet -u containerd -u crio"

func (q *inquiry) podsHere() []corev1.Pod { return known(q, q.Pods, NeedPods{ForHint: true}).Items }

func runsOnPodNetwork(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && !pod.Spec.HostNetwork
}

// podFailed is the obstacle of a pod that was refused in these words.
func (q *inquiry) podFailed(patience time.Duration, words string) *Obstacle {
	found := obstacle(patience, failure.PodFailed, "a test pod did not start on "+q.Node.Name+": "+words, seeRuntime)
	found.Notice = found.Message
	if places := settingsBehind(words, known(q, q.RuntimeFiles, NeedRuntimeFiles{})); len(places) > 0 {
		found.Hint = "on the host, mend what is set in " + strings.Join(places, " or ") +
			"; restart the container runtime if you change its config, and run again"
		if strings.Contains(found.Hint, nodeconfig.SettingsPath) {
			found.Hint += "; that file of ours holds kubelet_config (" + q.want.Where("kubelet_config") +
				"), so edit it there"
		}
	}
	// A CNI's config is there, and the Node Ready, well before its agent can give a pod an address.
	starting := func(pod corev1.Pod) bool {
		return mayBeCNIAgent(pod) && observed.BelongsToNode(pod) && !isReady(pod)
	}
	if patience > 0 && aboutNetwork(words) {
		if i := slices.IndexFunc(q.podsHere(), starting); i >= 0 {
			agent := q.podsHere()[i]
			found.Patience, found.Key = forever, "agent"
			found.Failure = WithEvidence(found.Failure, "not Ready there", agent.Namespace+"/"+agent.Name)
		} else if !slices.ContainsFunc(q.podsHere(), observed.IsCNIAgent) { // the config is left from before
			q.awaitCNI(found)
		}
	}
	return found
}

func isReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions,
		func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}
