package provision

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/installer/installer/internal/ansible/ignition"
)

func TestReadsHowTheKubeletIsRun(t *testing.T) {
	config := &ignition.Config{Nodes: []ignition.Node{
		{
			Path:    ignition.UnitDir + "/kubelet.service.d/20-late.conf",
			Content: []byte("# --config=/commented\nEnvironment=\"ARGS=--v=2\""),
		},
		{Path: ignition.UnitDir + "/kubelet.service",
			Content: []byte("ExecStart=/usr/bin/kubelet --v=1 --config /k.conf --config-dir=/d/ \\\n" +
				`--rotate-server-certificates --bootstrap-kubeconfig="/boot" --hostname-override=${NAME}`)},
		{Path: ignition.UnitDir + "/other.service", Content: []byte("ExecStart=/bin/other --config=/other")},
		{Path: "/d/1.conf", Content: []byte("cgroupDriver: systemd")},
		{Path: "/k.conf", Content: []byte("{cgroupDriver: cgroupfs, serverTLSBootstrap: true}")},
	}}
	want := map[string]string{
		"v": "2", "config": "/k.conf", "config-dir": "/d/",
		"rotate-server-certificates": "true", "bootstrap-kubeconfig": "/boot",
	}
	if diff := cmp.Diff(want, kubeletFlags(config)); diff != "" {
		t.Error(diff)
	}
	settings := kubeletSettings(config)
	if settings.Text("cgroupDriver") != "systemd" || settings.Text("serverTLSBootstrap") != "true" {
		t.Errorf("settings %v", settings)
	}
}
