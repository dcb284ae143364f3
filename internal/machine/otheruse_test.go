package machine

import "testing"

func TestOtherUse(t *testing.T) {
	running := Unit{Active: "active", Sub: "running"}
	k3s := func(running bool) []Distribution {
		return []Distribution{{Name: "k3s", Running: running}}
	}
	for name, c := range map[string]struct {
		state       State
		tie         Tie
		join, leave bool
	}{
		"blank":                                             {},
		"k3s, stopped":                                      {state: State{Distributions: k3s(false)}, join: true, leave: true},
		"k3s, beside our old files":                         {state: State{Distributions: k3s(false), KubeletData: true}, tie: Known, join: true, leave: true},
		"k3s in place of our kubelet":                       {state: State{Distributions: k3s(true)}, tie: Certified, join: true, leave: true},
		"our node, which once ran k3s":                      {state: State{Distributions: k3s(false)}, tie: Certified},
		"our node, beside a k3s server":                     {state: State{Distributions: k3s(true), Kubelet: running}, tie: Certified},
		"a standalone kubelet's pods":                       {state: State{RunsPods: true}, join: true, leave: true},
		"pods' data":                                        {state: State{KubeletData: true, PodData: true}, join: true, leave: true},
		"our pods' data":                                    {state: State{KubeletData: true, PodData: true, RunsPods: true}, tie: Known},
		"a config that an image left":                       {state: State{KubeletData: true}, leave: true},
		"an etcd that leave would not touch":                {state: State{EtcdData: true}},
		"our broken node, which once ran k3s":               {state: State{Distributions: k3s(false), Unverified: true}, tie: Known},
		"a node that leave has emptied, which once ran k3s": {state: State{Distributions: k3s(false)}, tie: Known, join: true},
	} {
		join, kubeadm := c.state.CheckNotInOtherUse(c.tie, ToJoin), c.state.CheckNotInOtherUse(c.tie, ToRunKubeadm)
		leave := c.state.CheckNotInOtherUse(c.tie, ToWipe)
		if (join != nil) != c.join || (kubeadm != nil) != c.join || (leave != nil) != c.leave {
			t.Errorf("%s: join finds %v, kubeadm %v, and leave %v", name, join, kubeadm, leave)
		}
	}
	if (&State{EtcdData: true}).CheckNotInOtherUse(Stranger, ToDismantle) == nil {
		t.Error("a stranger's etcd data may be removed")
	}
}
