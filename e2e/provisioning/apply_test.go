//go:build lab && slow

package provisioning

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_2/types"
	"k8s.io/client-go/util/cert"

	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/testkit/labtest"
)

const sharedToken = "shared-token-of-another-tool"

// foreignConfig is laid out as OpenShift's: a kubelet unit of its own, and none of kubeadm's paths.
func foreignConfig(t *testing.T, ca, setting string) string {
	t.Helper()
	var config types.Config
	config.Ignition.Version = "3.2.0"
	for path, content := range map[string]string{
		"/etc/kubernetes/kubelet-ca.crt": ca,
		"/etc/kubernetes/kubeconfig": string(
			nodeconfig.BootstrapKubeconfig("https://10.77.0.10:6443", []byte(ca), sharedToken).Content),
		"/etc/kubernetes/kubelet.conf": "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" +
			"cgroupDriver: cgroupfs\n" +
			"evictionHard: {nodefs.available: 0%}\nserverTLSBootstrap: true\n" +
			"authentication: {x509: {clientCAFile: /etc/kubernetes/kubelet-ca.crt}}\n" + setting,
	} {
		source := "data:;base64," + base64.StdEncoding.EncodeToString([]byte(content))
		config.Storage.Files = append(config.Storage.Files, types.File{
			Node:          types.Node{Path: path, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Contents: types.Resource{Source: &source}},
		})
	}
	config.Systemd.Units = []types.Unit{{Name: "kubelet.service", Enabled: new(true), Contents: new(`[Service]
ExecStart=/usr/bin/kubelet \
  --config=/etc/kubernetes/kubelet.conf \
  --bootstrap-kubeconfig=/etc/kubernetes/kubeconfig \
  --kubeconfig=/var/lib/kubelet/kubeconfig
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
`)}}
	text, err := json.Marshal(config)
	if err != nil {
		t.Fatal(err)
	}
	return save(t, string(text))
}

func TestJoinWithAnotherToolsConfig(t *testing.T) {
	t.Parallel()
	host := labtest.Blank(t, "foreign")
	host.Sh(t, "rm -r /usr/lib/systemd/system/kubelet.service*; systemctl daemon-reload")
	ca := labtest.ControlPlane().Sh(t, "cat "+nodeconfig.CAPath)
	join := func(config string, variables ...string) []string {
		return []string{
			"join", "-i", host.Inventory(t, append(variables, "node_labels: {tier: web}")...), "--ignition", config,
		}
	}
	config, blank := foreignConfig(t, ca, ""), host.Fingerprint(t)

	otherCA, _, err := cert.GenerateSelfSignedCertKey("other", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	labtest.WantFailure(t, labtest.Report(t, 2, join(foreignConfig(t, string(otherCA), ""))...),
		host.Name, "other-cluster")
	labtest.WantFailure(t, labtest.Report(t, 2, join(config, "node_name: other")...),
		host.Name, "inventory-invalid", "set node_name: foreign")
	for _, variable := range []string{
		"node_ip: " + host.IP, "kubelet_config: {maxPods: 42}", "kubelet_extra_args: {v: 2}",
	} {
		name, _, _ := strings.Cut(variable, ":")
		labtest.WantFailure(t, labtest.Report(t, 2, join(config, variable)...),
			host.Name, "inventory-invalid", "lacks "+name)
	}
	check := labtest.Installer(t, append(join(config), "--check", "--diff")...)
	wantIn(t, check.Stdout, "/etc/kubernetes/kubelet.conf: create", "enable kubelet.service")
	if check.ExitCode != 0 || strings.Contains(check.String(), sharedToken) || host.Fingerprint(t) != blank {
		t.Fatal("the check failed, showed the token or changed the host")
	}

	labtest.Report(t, 0, join(config)...)
	labtest.WantWorking(t, host.Name)
	host.Sh(t, "! grep -rsq "+sharedToken+" /etc/kubernetes /var/lib/kubelet/kubeconfig")
	joined := host.Fingerprint(t)
	labtest.WantIdle(t, join(config)...)
	labtest.WantIdle(t, "join", "-i", host.Inventory(t, "node_labels: {tier: web}"))
	if host.Fingerprint(t) != joined {
		t.Error("an idle run changed the host")
	}

	labtest.WantFailure(t, labtest.Report(t, 2, join(foreignConfig(t, ca, "maxPods: many"))...),
		host.Name, "kubelet-crashing")
	labtest.WantIdle(t, join(config)...)
	labtest.Report(t, 0, join(foreignConfig(t, ca, "maxPods: 42"), "kubelet_config: {maxPods: 42}")...)
	if pods := labtest.Node(t, host.Name).Status.Capacity.Pods(); pods.Value() != 42 {
		t.Errorf("after a change of the config, the node takes %s pods", pods)
	}
}

// Each fetch has a new token, which must not count as a change.
func TestJoinThroughAPointer(t *testing.T) {
	t.Parallel()
	host := labtest.Blank(t, "pointed")
	s := serve(t, []string{"role-worker"})
	args := []string{"join", "-i", host.Inventory(t), "--ignition", save(t, s.pointer(t, "--role", "worker"))}
	labtest.Report(t, 0, args...)
	labtest.WantWorking(t, host.Name)
	labtest.WantIdle(t, args...)
}

func TestModuleKeepsUnitsAndOwners(t *testing.T) {
	t.Parallel()
	host := labtest.Blank(t, "applied")
	const unit = `"[Service]\nExecStart=/bin/sleep 1000\n[Install]\nWantedBy=multi-user.target\n"`
	converge := func(sections, script, want string) {
		t.Helper()
		config := save(t, `{"ignition": {"version": "3.4.0"}, `+sections+`}`)
		args := []string{
			"run", save(t, fmt.Sprintf("[{hosts: all, gather_facts: false, tasks: [{ignition: {src: %q}}]}]", config)),
			"-i", host.Inventory(t),
		}
		before := host.Fingerprint(t)
		if !labtest.Report(t, 0, append(args, "--check")...).Changed || host.Fingerprint(t) != before {
			t.Fatal("the check saw no change, or made one")
		}
		labtest.Report(t, 0, args...)
		labtest.WantIdle(t, args...)
		if got := strings.Join(strings.Fields(host.Sh(t, script)), " "); got != want {
			t.Errorf("%s: %q, want %q", script, got, want)
		}
	}
	converge(`"storage": {
			"directories": [{"path": "/srv/d", "user": {"name": "ops"}}],
			"files": [{"path": "/srv/d/f", "user": {"name": "ops"}, "group": {"id": 7}}],
			"links": [{"path": "/srv/l", "target": "d/f", "user": {"name": "ops"}}]},
		"systemd": {"units": [
			{"name": "a.service", "enabled": true, "contents": `+unit+`,
				"dropins": [{"name": "x.conf", "contents": "[Service]\nNice=5\n"}]},
			{"name": "b@.service", "contents": `+unit+`}, {"name": "b@1.service", "enabled": true},
			{"name": "absent.service", "enabled": true}, {"name": "kubelet.service", "mask": true}]}`,
		"stat -c %U:%g /srv/d /srv/d/f /srv/l; systemctl show a -p Nice,ActiveState; "+
			"systemctl is-enabled a b@1 kubelet",
		"ops:0 ops:7 ops:0 Nice=5 ActiveState=inactive enabled enabled masked")
	converge(`"storage": {"files": [{"path": "/srv/d/f", "user": {"id": 0}}]},
		"systemd": {"units": [{"name": "a.service", "enabled": false},
			{"name": "kubelet.service", "mask": false, "enabled": true}]}`,
		"stat -c %U:%g /srv/d/f; systemctl is-enabled a kubelet", "root:7 disabled enabled")
}
