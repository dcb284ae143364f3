package kubeadm

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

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
