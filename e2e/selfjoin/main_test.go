//go:build lab

// Package selfjoin tests hosts that join by themselves, and installer inside the cluster.
package selfjoin

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	certsv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/testkit/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

const patience = 90 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// output runs the installer, which must succeed, and returns what it printed.
func output(t *testing.T, args ...string) string {
	t.Helper()
	run := labtest.Installer(t, args...)
	if run.ExitCode != 0 {
		t.Fatalf("exit status %d", run.ExitCode)
	}
	return run.Stdout
}

func kubectl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "kubectl", append([]string{"--cache-dir", t.TempDir()}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, said)
	}
	return string(said)
}

func apply(t *testing.T, manifests string) {
	t.Helper()
	kubectl(t, manifests, "apply", "--server-side", "--force-conflicts", "-f", "-")
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const nodeConfig = "kube-system/extra-kubelet"

var rbacApplied sync.Once

// as returns the --kubeconfig flag of an account that has the rights printed for it, and no others.
func as(t *testing.T, role string) string {
	t.Helper()
	rbacApplied.Do(func() {
		apply(t, output(t, "manifests", "--rbac-only", "--namespace", "roles", "--node-config", nodeConfig)+
			"---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: extra-kubelet}, "+
			"data: {kubelet: '{maxPods: 77, podsPerCore: 50}'}}")
	})
	token := must(labtest.Client().CoreV1().ServiceAccounts("roles").CreateToken(t.Context(),
		"installer-"+role, &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))
	admin := labtest.RESTConfig()
	kubeconfig := nodeconfig.BootstrapKubeconfig(admin.Host, admin.CAData, token.Status.Token)
	return "--kubeconfig=" + writeFile(t, filepath.Join(t.TempDir(), "kubeconfig"), string(kubeconfig.Content))
}

func sharedKubeconfig(t *testing.T) string {
	t.Helper()
	return output(t, "kubeconfig", as(t, "kubeconfig"), "--service-account", "node-bootstrapper")
}

func clientOf(kubeconfig string) kubernetes.Interface {
	config := must(clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig)))
	config.QPS = -1
	return must(kubernetes.NewForConfig(config))
}

// ask makes a client CSR for a node, as a kubelet with the kubeconfig would, and returns its name.
func ask(t *testing.T, kubeconfig, node string) (name string) {
	t.Helper()
	subject := &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}
	request := &certsv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: node + "-"},
		Spec: certsv1.CertificateSigningRequestSpec{
			Request:    must(cert.MakeCSR(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), subject, nil, nil)),
			SignerName: certsv1.KubeAPIServerClientKubeletSignerName,
			Usages:     []certsv1.KeyUsage{certsv1.UsageDigitalSignature, certsv1.UsageClientAuth},
		},
	}
	labtest.Eventually(t, patience, func() error { // a new token takes a moment to be known
		made, err := clientOf(kubeconfig).CertificatesV1().CertificateSigningRequests().
			Create(t.Context(), request, metav1.CreateOptions{})
		name = made.Name
		return err
	})
	return name
}

func isPending(t *testing.T, name string) bool {
	t.Helper()
	return len(must(labtest.Client().CertificatesV1().CertificateSigningRequests().
		Get(t.Context(), name, metav1.GetOptions{})).Status.Conditions) == 0
}

func awaitApproved(t *testing.T, name string) {
	t.Helper()
	labtest.Eventually(t, patience, func() error {
		if isPending(t, name) {
			return fmt.Errorf("CSR %s is pending", name)
		}
		return nil
	})
}

// awaitLog waits until a process has logged a text at least so many times.
func awaitLog(t *testing.T, p *labtest.Process, text string, times int) {
	t.Helper()
	labtest.Eventually(t, patience, func() error {
		if found := strings.Count(p.Stderr(), text); found < times {
			return fmt.Errorf("%q was logged %d times, want %d", text, found, times)
		}
		return nil
	})
}

// volume is a directory that changes as a ConfigMap's does: by a swap of the link ..data.
type volume struct{ dir string }

func newVolume(t *testing.T, inventory string) volume {
	t.Helper()
	v := volume{t.TempDir()}
	v.set(t, inventory)
	if err := os.Symlink("..data/hosts.yaml", filepath.Join(v.dir, "hosts.yaml")); err != nil {
		t.Fatal(err)
	}
	return v
}

func (v volume) set(t *testing.T, inventory string) {
	t.Helper()
	version, link := must(os.MkdirTemp(v.dir, "..version")), filepath.Join(v.dir, "..data_tmp")
	writeFile(t, filepath.Join(version, "hosts.yaml"), inventory)
	if err := os.Symlink(filepath.Base(version), link); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(link, filepath.Join(v.dir, "..data")); err != nil {
		t.Fatal(err)
	}
}

func workers(names ...string) string {
	return "workers: {hosts: {" + strings.Join(names, ", ") + "}}\n"
}
