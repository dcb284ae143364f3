package kube

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/model/observed"
)

// RightsToTest are those without which there is no test pod.
var RightsToTest = namespaced("", "pods", "create", "get", "delete")

const (
	testPodPrefix = "installer-test-"
	testPodLabel  = prefix + "test-pod"
	testContainer = "test"
)

// testPodName is the same in every run, so that the next one finds what a killed one has left.
func testPodName(node string) string {
	return testPodPrefix + strings.TrimPrefix(observed.RecordName(node), observed.RecordPrefix)
}

// newTestPod asks for nothing that the restricted Pod Security level forbids, and for no room on the node.
func newTestPod(node, image string) *corev1.Pod {
	const nobody, lifetime = 65535, 900
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: testPodName(node), Labels: map[string]string{testPodLabel: "true"},
			Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"},
		},
		Spec: corev1.PodSpec{
			NodeName: node, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
			EnableServiceLinks:    new(false),
			ActiveDeadlineSeconds: new(int64(lifetime)), TerminationGracePeriodSeconds: new(int64(1)),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name: testContainer, Image: image, Args: argsToEnd(image), ImagePullPolicy: corev1.PullIfNotPresent,
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

var pauseImage = regexp.MustCompile(`(^|/)pause(-\w+)?([:@]|$)`)

// argsToEnd has pause print its version and exit, as kubeadm's health check does. The kubelet then stops the
// pod unasked, which saves a round of its one-second timer. Another image may not know the flag.
func argsToEnd(image string) []string {
	if pauseImage.MatchString(image) {
		return []string{"-v"}
	}
	return nil
}

// CreateTestPod creates a node's test pod, in place of any that is there.
func (c *Client) CreateTestPod(ctx context.Context, node, image string) error {
	return retryOnRace(func() error {
		err := c.write(ctx, "create a test pod", func(ctx context.Context) error {
			_, err := c.api.pods(Namespace).Create(ctx, newTestPod(node, image), metav1.CreateOptions{})
			return err
		})
		if apierrors.IsAlreadyExists(err) {
			return cmp.Or(c.DeleteTestPod(ctx, node), err)
		}
		return err
	})
}

// EndTestPod asks the kubelet to stop it.
func (c *Client) EndTestPod(ctx context.Context, node string) error {
	return c.deleteTestPod(ctx, node, metav1.DeleteOptions{})
}

// DeleteTestPod deletes it at once, if it is there, even after ctx has ended.
func (c *Client) DeleteTestPod(ctx context.Context, node string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return c.deleteTestPod(ctx, node, *metav1.NewDeleteOptions(0))
}

func (c *Client) deleteTestPod(ctx context.Context, node string, options metav1.DeleteOptions) error {
	return ignoreNotFound(c.write(ctx, "delete the test pod "+testPodName(node), func(ctx context.Context) error {
		return c.api.pods(Namespace).Delete(ctx, testPodName(node), options)
	}))
}
