//go:build lab

package join

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/installer/installer/internal/testkit/labtest"
)

func TestNodeConfigIsRemembered(t *testing.T) {
	t.Parallel()
	h := labtest.Blank(t, "mindful")
	inventory := h.Inventory(t)
	setting := func(text string) {
		labtest.Kubectl(t, "-n default create configmap mindful --from-literal kubelet='"+text+
			"' --dry-run=client -o yaml | kubectl --kubeconfig /etc/kubernetes/admin.conf apply -f -")
	}
	wantLimit := func(limit string) {
		t.Helper()
		err := mentions(labtest.Kubectl(t, "get --raw /api/v1/nodes/mindful/proxy/configz"), `"podPidsLimit":`+limit)
		if err != nil {
			t.Error(err)
		}
	}
	setting("{podPidsLimit: 4321}")
	join(t, 0, inventory, "--node-config", "default/mindful")
	untouched(t, func() { labtest.WantIdle(t, "join", "-i", inventory) }, h)

	setting("{podPidsLimit: 5432}")
	wantRepair(t, "mindful", inventory)
	wantLimit("5432")

	labtest.Kubectl(t, "-n default create configmap fatal --from-literal kubelet='{podPidsLimit: 1, maxPods: -1}'")
	labtest.WantFailure(t, join(t, 2, inventory, "--node-config", "default/fatal"), "mindful", "kubelet-crashing")
	labtest.WantIdle(t, "join", "-i", inventory) // what was undone is not remembered

	setting("{podPidLimit: 4321}")
	r := join(t, 1, inventory, "--node-config", "default/mindful")
	if !strings.Contains(r.Error.Message, "podPidsLimit") {
		t.Errorf("a misspelt setting gives %+v", r.Error)
	}

	labtest.Kubectl(t, "-n default delete configmap mindful")
	wantRefusal(t, []string{"join", "-i", inventory}, h, "usage", "default/mindful", "--node-config ''")
	wantRepair(t, "mindful", inventory, "--node-config", "")
	wantLimit("-1")
}

// Not parallel: it restarts the controller manager, which signs the other tests' certificates.
func TestCAOfARotationStays(t *testing.T) {
	const caPath, manifest = "/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/manifests/kube-controller-manager.yaml"
	cp := labtest.ControlPlane()
	h, inventory := joined(t, "rotating")
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	next := strings.TrimSpace(
		string(must(cert.EncodeCertificates(must(cert.NewSelfSignedCACert(cert.Config{CommonName: "next"}, key))))))
	publish := func(file string, wantNext bool) {
		cp.Sh(t, "sed 's|--root-ca-file=.*|--root-ca-file="+file+"|' "+
			manifest+" >/root/manifest; cat /root/manifest >"+manifest)
		labtest.Eventually(t, 2*time.Minute, func() error {
			bundle := labtest.Kubectl(t, `-n kube-system get configmap kube-root-ca.crt -o 'jsonpath={.data.ca\.crt}'`)
			if strings.Contains(bundle, next) != wantNext {
				return errors.New("kube-root-ca.crt has not changed yet")
			}
			return nil
		})
	}
	both := cp.Sh(t, "cat "+caPath) + "\n" + next + "\n"
	cp.WriteFile(t, "/etc/kubernetes/pki/both.crt", both)
	publish("/etc/kubernetes/pki/both.crt", true)
	untouched(t, func() { labtest.WantIdle(t, "join", "-i", inventory) }, h) // its turn has not come
	h.WriteFile(t, caPath, both)
	untouched(t, func() { labtest.WantIdle(t, "join", "-i", inventory) }, h)

	publish(caPath, false) // the rotation is called off
	if wantRepair(t, "rotating", inventory); strings.Contains(h.Sh(t, "cat "+caPath), next) {
		t.Error("a CA that the cluster does not trust is still on the node")
	}
}
