//go:build lab

package selfjoin

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/installer/installer/internal/testkit/labtest"
)

// It is not parallel, so it runs before any test has applied the manifests.
func TestSharedAccountIsMadeAndMayOnlyAsk(t *testing.T) {
	kubectl(t, "", "-n", "kube-system", "delete", "--ignore-not-found", "serviceaccount/node-bootstrapper",
		"clusterrolebinding/installer:node-bootstrapper:kube-system")
	account := clientOf(output(t, "kubeconfig", "--service-account", "node-bootstrapper"))

	config := labtest.RESTConfig()
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:kube-system:nobody"}
	anyones := rightsOf(t, must(kubernetes.NewForConfig(config)))
	own := slices.DeleteFunc(rightsOf(t, account), func(right string) bool { return slices.Contains(anyones, right) })
	if diff := cmp.Diff([]string{"[create get list watch] [certificatesigningrequests]"}, own); diff != "" {
		t.Errorf("its rights beyond any account's (-want +got):\n%s", diff)
	}
	_, err := account.CoreV1().ConfigMaps("kube-system").Get(t.Context(), "kubelet-config", metav1.GetOptions{})
	if !apierrors.IsForbidden(err) {
		t.Errorf("reading a ConfigMap: %v", err)
	}
}

func rightsOf(t *testing.T, client kubernetes.Interface) (rights []string) {
	review := &authorizationv1.SelfSubjectRulesReview{
		Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: "kube-system"},
	}
	for _, rule := range must(client.AuthorizationV1().SelfSubjectRulesReviews().
		Create(t.Context(), review, metav1.CreateOptions{})).Status.ResourceRules {
		rights = append(rights, fmt.Sprint(rule.Verbs, rule.Resources))
	}
	return rights
}

func TestNodeKubeconfigGetsNoOtherName(t *testing.T) {
	t.Parallel()
	kubeconfig := output(t, "kubeconfig", as(t, "kubeconfig"), "--node", "Mine")
	approver := labtest.Start(t, "approve", "--watch", as(t, "approve-watch"), "--node", "mine,yours")
	other := ask(t, kubeconfig, "yours")
	awaitApproved(t, ask(t, kubeconfig, "mine"))
	awaitLog(t, approver, "refused client CSR "+other, 1)
	if !isPending(t, other) {
		t.Error("the token got another node's name")
	}
}

func TestKubeconfigRefusals(t *testing.T) {
	t.Parallel()
	apply(t, `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: installer-node-gone}, `+
		`data: {record.json: '{"version": 1, "node": "gone", "left": true}'}}`)
	for want, args := range map[string][]string{
		"removed by installer leave": {"--node", "gone"},
		"accepts no CSR":             {"--service-account", "default"},
		"api-forbidden":              {"--node", "any", as(t, "renewals")},
	} {
		run := labtest.Installer(t, append([]string{"kubeconfig"}, args...)...)
		if run.ExitCode != 1 || run.Stdout != "" || !strings.Contains(run.Stderr, want) {
			t.Errorf("kubeconfig %v does not fail with %q", args, want)
		}
	}
}
