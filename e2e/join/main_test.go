//go:build lab

// Package join tests the built binary against a real cluster whose API server verifies kubelets.
package join

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	certsv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/installer/installer/internal/report"
	"github.com/installer/installer/internal/testkit/labtest"
)

const (
	clientPEM  = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	servingPEM = "/var/lib/kubelet/pki/kubelet-server-current.pem"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the tests mostly wait
	labtest.Main(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// join runs join with a timeout short enough to fail a test that hangs.
func join(t *testing.T, wantExit int, inventory string, args ...string) *report.Report {
	t.Helper()
	return labtest.Report(t, wantExit,
		append([]string{"join", "-i", inventory, "--timeout", "2m", "--soak", "1s"}, args...)...)
}

// joined returns a working node, and its inventory.
func joined(t *testing.T, name string, variables ...string) (*labtest.Host, string) {
	t.Helper()
	h := labtest.Blank(t, name)
	inventory := h.Inventory(t, variables...)
	join(t, 0, inventory)
	return h, inventory
}

// wantRepair checks that one join changes something and leaves the node working, and that the next is idle.
func wantRepair(t *testing.T, node, inventory string, args ...string) report.Host {
	t.Helper()
	r := join(t, 0, inventory, args...)
	if !r.Changed {
		t.Error("join changed nothing")
	}
	labtest.WantWorking(t, node)
	labtest.WantIdle(t, "join", "-i", inventory)
	return r.Hosts[0]
}

// untouched checks that during does not write to the hosts or restart their kubelets.
func untouched(t *testing.T, during func(), hosts ...*labtest.Host) {
	t.Helper()
	var before []string
	for _, h := range hosts {
		before = append(before, h.Fingerprint(t))
	}
	during()
	for i, h := range hosts {
		if after := h.Fingerprint(t); after != before[i] {
			t.Errorf("%s was touched:\n%s\n->\n%s", h.Name, before[i], after)
		}
	}
}

func invocation(t *testing.T, h *labtest.Host) string {
	t.Helper()
	return h.Sh(t, "systemctl show kubelet -p InvocationID")
}

func decisions(host report.Host) []string {
	var all []string
	for _, csr := range host.CSRs {
		all = append(all, csr.Decision+" "+csr.Kind)
	}
	slices.Sort(all)
	return all
}

func wantDecisions(t *testing.T, host report.Host, want ...string) {
	t.Helper()
	if got := decisions(host); !slices.Equal(got, want) {
		t.Errorf("%s: CSRs %q, want %q", host.Host, got, want)
	}
}

func wantWarning(t *testing.T, r *report.Report, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(r.Warnings, "\n"), text) {
		t.Errorf("the warnings %q do not mention %q", r.Warnings, text)
	}
}

// awaitPendingCSR waits until a node has asked for a certificate that nobody has approved.
func awaitPendingCSR(t *testing.T, node string) {
	t.Helper()
	labtest.Eventually(t, time.Minute, func() error {
		if !hasPendingCSR(node) {
			return fmt.Errorf("%s has no pending CSR", node)
		}
		return nil
	})
}

func hasPendingCSR(node string) bool {
	requests := labtest.Client().CertificatesV1().CertificateSigningRequests()
	list := must(requests.List(context.Background(), metav1.ListOptions{}))
	return slices.ContainsFunc(list.Items, func(csr certsv1.CertificateSigningRequest) bool {
		return csr.Spec.Username == "system:node:"+node && len(csr.Status.Conditions) == 0
	})
}

// freezeStatus has the API refuse changes to a Node's status until thaw is called.
func freezeStatus(t *testing.T, node string) (thaw func()) {
	t.Helper()
	name := "freeze-" + node
	labtest.Kubectl(t, fmt.Sprintf(`apply -f - <<'END'
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE],
      resources: [nodes/status], resourceNames: [%[2]s]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
END`, name, node))
	labtest.Eventually(t, time.Minute, func() error {
		_, err := labtest.Client().CoreV1().Nodes().PatchStatus(t.Context(), node, []byte("{}"))
		if err == nil {
			return errors.New("the policy is not in force yet")
		}
		return nil
	})
	return func() {
		_ = labtest.Client().AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().
			Delete(context.Background(), name, metav1.DeleteOptions{})
	}
}

func execShell(t *testing.T, script string, args ...string) ([]byte, error) {
	return exec.CommandContext(t.Context(), "bash", append([]string{"-c", script}, args...)...).CombinedOutput()
}

func resign(t *testing.T, h *labtest.Host, path string, left time.Duration) {
	t.Helper()
	h.Resign(t, path, "/etc/kubernetes/pki/ca", left)
}
