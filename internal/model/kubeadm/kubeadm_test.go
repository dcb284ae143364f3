package kubeadm

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/installer/installer/internal/model/nodeconfig"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestUsersDocumentsAreMergedOverOurs(t *testing.T) {
	host := Host{APIVersion: APIVersionFor(version.MajorMinor(1, 30)), Name: "cp1", AdvertiseIP: "10.0.0.1",
		Documents: []Document{
			{"kind": "InitConfiguration", "localAPIEndpoint": map[string]any{"bindPort": 8443}},
			{"kind": "ClusterConfiguration", "etcd": map[string]any{"local": map[string]any{"dataDir": "/data"}}},
			{"kind": "KubeProxyConfiguration", "mode": "nftables"},
			{"kind": "JoinConfiguration", "skipPhases": []any{"only-in-join"}},
		}}
	initText, joinText := string(must(host.InitConfig(Cluster{Endpoint: "api:6443"}))), string(must(host.JoinConfig()))
	for _, want := range []string{
		"kubeadm.k8s.io/v1beta3", "advertiseAddress: 10.0.0.1\n  bindPort: 8443",
		"controlPlaneEndpoint: api:6443", "kubeproxy.config.k8s.io", "mode: nftables",
	} {
		if !strings.Contains(initText, want) {
			t.Errorf("no %q in:\n%s", want, initText)
		}
	}
	if strings.Contains(initText, "only-in-join") || !strings.Contains(joinText, "only-in-join") ||
		strings.Contains(joinText, "8443") || host.DataDir() != "/data" {
		t.Errorf("a document went to the wrong command:\n%s\n%s", initText, joinText)
	}
	host.Documents = []Document{{"kind": "JoinConfiguration", "nodeRegistration": map[string]any{"name": "other"}}}
	if _, err := host.JoinConfig(); err == nil {
		t.Error("kubeadm_config renamed the node")
	}
}

func TestReadPKI(t *testing.T) {
	newCA := func() (certificate, key string) {
		private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		return string(must(cert.EncodeCertificates(must(cert.NewSelfSignedCACert(cert.Config{}, private))))),
			string(must(keyutil.MarshalPrivateKeyToPEM(private)))
	}
	ca, key := newCA()
	_, otherKey := newCA()
	leaf, leafKey, _ := cert.GenerateSelfSignedCertKey("leaf", nil, nil)
	now := time.Now().Add(time.Minute)
	for _, c := range []struct {
		files map[string]string
		at    time.Time
		want  string
	}{
		{
			map[string]string{
				"ca.crt": "\ufeff" + strings.ReplaceAll(ca, "\n", "\r\n"), "ca.key": key, "sa.pub": ca, "sa.key": key,
			}, now, "[ca.crt ca.key sa.key sa.pub]",
		},
		{map[string]string{"ca.pem": ca}, now, "no key pair here"},
		{map[string]string{"ca.crt": ca}, now, "ca.key is missing"},
		{map[string]string{"ca.crt": ca, "ca.key": otherKey}, now, "does not match"},
		{map[string]string{"ca.crt": ca + key, "ca.key": key}, now, "private key too"},
		{map[string]string{"ca.crt": string(leaf), "ca.key": string(leafKey)}, now, "not a CA"},
		{map[string]string{"ca.crt": ca, "ca.key": key}, now.AddDate(20, 0, 0), "valid only"},
		{map[string]string{"sa.pub": ca, "sa.key": otherKey}, now, "public half"},
	} {
		dir := t.TempDir()
		for name, content := range c.files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		pki, err := ReadPKI(dir, c.at)
		got := fmt.Sprint(pki)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestMarks(t *testing.T) {
	const usual = "2 labels [node-role.kubernetes.io/control-plane:NoSchedule]"
	for document, want := range map[string][2]string{ // for kubeadm init, and for kubeadm join
		"{kind: ClusterConfiguration}":                                {usual, usual},
		"{kind: InitConfiguration, nodeRegistration: {taints: []}}":   {"2 labels []", usual},
		"{kind: InitConfiguration, nodeRegistration: {taints: null}}": {usual, usual},
		"{kind: JoinConfiguration, nodeRegistration: {taints: [{key: a, value: b, effect: NoExecute}]}}": {
			usual, "2 labels [a=b:NoExecute]",
		},
		"{kind: InitConfiguration, skipPhases: [mark-control-plane]}": {"0 labels []", usual},
	} {
		host := Host{Documents: []Document{must(nodeconfig.ParseSettings([]byte(document)))}}
		for i, runsInit := range []bool{true, false} {
			labels, taints, err := host.Marks(runsInit)
			var texts []string
			for _, taint := range taints {
				texts = append(texts, taint.ToString())
			}
			if got := fmt.Sprint(len(labels), " labels ", texts); err != nil || got != want[i] {
				t.Errorf("%s, runsInit %t: got %s, %v; want %s", document, runsInit, got, err, want[i])
			}
		}
	}
}
