package kubeadm

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const roleKey = "node-role.kubernetes.io/control-plane"

// Marks returns the labels and taints that kubeadm's mark-control-plane phase gives the host's Node: in `kubeadm
// init` if runsInit, and otherwise in `kubeadm join`. There are none if the user's documents skip that phase.
func (h Host) Marks(runsInit bool) (labels map[string]string, taints []corev1.Taint, err error) {
	kind, phase := "JoinConfiguration", "control-plane-join/mark-control-plane"
	if runsInit {
		kind, phase = "InitConfiguration", "mark-control-plane"
	}
	var config struct {
		SkipPhases       []string
		NodeRegistration struct{ Taints []corev1.Taint }
	}
	text, err := json.Marshal(h.overlay(Document{"kind": kind}))
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("its %s can't be read: %w", kind, err)
	}
	if slices.Contains(config.SkipPhases, phase) {
		return nil, nil, nil
	}
	if taints = config.NodeRegistration.Taints; taints == nil { // an empty list means none
		taints = []corev1.Taint{{Key: roleKey, Effect: corev1.TaintEffectNoSchedule}}
	}
	return map[string]string{roleKey: "", corev1.LabelNodeExcludeBalancers: ""}, taints, nil
}
