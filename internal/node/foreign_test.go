package node

import (
	"testing"

	"github.com/installer/installer/internal/machine"
)

func TestOtherUse(t *testing.T) {
	running := machine.Unit{Active: "active", Sub: "running"}
	k3s := func(running bool) []machine.Distribution {
		return []machine.Distribution{{Name: "k3s", Running: running}}
	}
	for name, c := range map[string]struct {
		state            machine.State
		certified, known bool
		join, leave      bool
	}{
		"blank":                           {},
		"k3s, stopped":                    {state: machine.State{Distributions: k3s(false)}, join: true, leave: true},
		"k3s, beside our old files":       {state: machine.State{Distributions: k3s(false)}, known: true, join: true, leave: true},
		"k3s in place of our kubelet":     {state: machine.State{Distributions: k3s(true)}, certified: true, known: true, join: true, leave: true},
		"our node, which once ran k3s":    {state: machine.State{Distributions: k3s(false)}, certified: true, known: true},
		"our node, beside a k3s server":   {state: machine.State{Distributions: k3s(true), Kubelet: running}, certified: true, known: true},
		"a standalone kubelet's pods":     {state: machine.State{RunsPods: true}, join: true, leave: true},
		"pods' data":                      {state: machine.State{KubeletData: true, PodData: true}, join: true, leave: true},
		"our pods' data":                  {state: machine.State{KubeletData: true, PodData: true, RunsPods: true}, known: true},
		"a config that an image left":     {state: machine.State{KubeletData: true}, leave: true},
		"an etcd that is no node of ours": {state: machine.State{EtcdData: true}, leave: true},
	} {
		join, _ := otherUse(&c.state, c.certified, c.known, false)
		leave, _ := otherUse(&c.state, c.certified, c.known, true)
		if (join != "") != c.join || (leave != "") != c.leave {
			t.Errorf("%s: join finds %q, and leave %q", name, join, leave)
		}
	}
}
