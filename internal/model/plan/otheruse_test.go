package plan

import (
	"testing"

	"github.com/installer/installer/internal/model/observed"
)

func TestOtherUse(t *testing.T) {
	running := observed.Unit{Active: "active", Sub: "running"}
	k3s := func(running bool) []observed.Distribution {
		return []observed.Distribution{{Name: "k3s", Running: running}}
	}
	for name, c := range map[string]struct {
		state       observed.Host
		tie         tie
		join, leave bool
	}{
		"blank": {},
		"k3s, stopped": {state: observed.Host{Distributions: k3s(false)},
			join: true, leave: true},
		"k3s, beside our old files": {state: observed.Host{Distributions: k3s(false),
			KubeletData: true}, tie: someTie, join: true, leave: true},
		"k3s in place of our kubelet": {state: observed.Host{Distributions: k3s(true)},
			tie: certified, join: true, leave: true},
		"our node, which once ran k3s": {state: observed.Host{Distributions: k3s(false)},
			tie: certified},
		"our node, beside a k3s server": {state: observed.Host{Distributions: k3s(true),
			Kubelet: running}, tie: certified},
		"a standalone kubelet's pods": {state: observed.Host{RunsPods: true}, join: true,
			leave: true},
		"pods' data": {state: observed.Host{KubeletData: true, PodData: true},
			join: true, leave: true},
		"our pods' data": {state: observed.Host{KubeletData: true, PodData: true,
			RunsPods: true}, tie: someTie},
		"a config that an image left":        {state: observed.Host{KubeletData: true}, leave: true},
		"an etcd that leave would not touch": {state: observed.Host{EtcdData: true}},
		"our broken node, which once ran k3s": {state: observed.Host{Distributions: k3s(false),
			Unverified: true}, tie: someTie},
		"a node that leave has emptied, which once ran k3s": {state: observed.Host{Distributions: k3s(false)},
			tie: someTie, join: true},
	} {
		join, kubeadm := checkNotInOtherUse(&c.state, c.tie, toJoin), checkNotInOtherUse(&c.state, c.tie, toRunKubeadm)
		leave := checkNotInOtherUse(&c.state, c.tie, toWipe)
		if (join != nil) != c.join || (kubeadm != nil) != c.join || (leave != nil) != c.leave {
			t.Errorf("%s: join finds %v, kubeadm %v, and leave %v", name, join, kubeadm, leave)
		}
	}
	if checkNotInOtherUse(&observed.Host{EtcdData: true}, noTie, toDismantle) == nil {
		t.Error("a stranger's etcd data may be removed")
	}
}
