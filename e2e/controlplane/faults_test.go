//go:build lab && slow

package controlplane

import (
	"testing"
	"time"

	"github.com/installer/installer/internal/testkit/labtest"
)

// loseSSHAsKubeadmEnds has the host drop its session and stop sshd just before `kubeadm join` returns.
func loseSSHAsKubeadmEnds(t *testing.T, h *labtest.Host) (restore func()) {
	t.Helper()
	const wrapper = "/usr/local/sbin/kubeadm"
	h.WriteFile(t, wrapper, `#!/bin/sh
`+h.Sh(t, "command -v kubeadm")+` "$@" || exit
[ "$1" = join ] || exit 0
systemctl stop ssh
kill -KILL $(ss -Hntp 'sport = :22' | grep -oP '"sshd",pid=\K[0-9]+')
`)
	h.Sh(t, "chmod +x "+wrapper)
	return func() { h.Sh(t, "rm "+wrapper+"; systemctl start ssh") }
}

const podRuns = "pgrep -xf 'sleep 3601'"

// runStandalonePod runs a static pod under a kubelet that belongs to no cluster.
func runStandalonePod(t *testing.T, h *labtest.Host) {
	t.Helper()
	h.WriteFile(t, "/opt/standalone/pods/pod.yaml", `apiVersion: v1
kind: Pod
metadata: {name: own}
spec:
  hostNetwork: true
  containers: [{name: main, image: "`+labtest.BusyboxImage+`", imagePullPolicy: Never, command: [sleep, "3601"]}]
`)
	h.WriteFile(t, "/opt/standalone/kubelet.yaml", `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /opt/standalone/pods
failCgroupV1: false
enableServer: false
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%}
`)
	h.Sh(t, "systemd-run --unit standalone kubelet --config /opt/standalone/kubelet.yaml")
	labtest.Eventually(t, time.Minute, func() error {
		_, err := h.TrySh(podRuns)
		return err
	})
}
