package install

import (
	"testing"

	"github.com/installer/installer/internal/model/kubeadm"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
)

func TestEndpoint(t *testing.T) {
	local := func(key string, value any) []kubeadm.Document {
		return []kubeadm.Document{{"kind": "InitConfiguration", "localAPIEndpoint": map[string]any{key: value}}}
	}
	state := &observed.Host{Addresses: []string{"10.0.0.1", "10.0.0.2", "10.0.0.3"}}
	for want, spec := range map[string]*nodespec.Spec{
		"10.0.0.1:6443":  {Address: "cp1", KubeadmDocuments: local("advertiseAddress", "0.0.0.0")},
		"10.0.0.2:6443":  {Address: "10.0.0.2"},
		"10.0.0.3:8443":  {Address: "10.0.0.2", IPs: []string{"10.0.0.3"}, KubeadmDocuments: local("bindPort", 8443.0)},
		"[fd00::1]:6443": {IPs: []string{"10.0.0.3"}, KubeadmDocuments: local("advertiseAddress", "fd00::1")},
		"api:443":        {Endpoint: "https://api", KubeadmDocuments: local("bindPort", 8443.0)},
	} {
		if got, err := endpoint(spec, state); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
