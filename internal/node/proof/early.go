package proof

import (
	"context"

	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/internal/node"
)

// EarlyPods are the test pods that start while their nodes still wait for a serving certificate.
type EarlyPods = node.ByName[*earlyPod]

type earlyPod struct {
	cancel func()
	done   chan struct{}
	// asked says that the pod may exist, and created that it does.
	asked, created bool
}

// StartEarly creates a new node's test pod as soon as the Node is Ready. Whatever goes wrong is left for
// TestPod to meet again, and report.
func (p Proof) StartEarly(ctx context.Context, work node.Work) {
	image := plan.EarlyTestImage(work.Attempt(), p.facts(work))
	if image == "" {
		return
	}
	ctx = context.WithoutCancel(ctx) // it outlives the task
	waiting, cancel := context.WithCancel(ctx)
	early := &earlyPod{cancel: cancel, done: make(chan struct{})}
	p.Early.Set(work.Node(), early)
	go func() {
		defer close(early.done)
		for {
			changed := p.API.View.Changed(work.Node())
			if p.API.Node(work.Node(), node.NoApprover{}).Ready() {
				break
			}
			select {
			case <-changed:
			case <-waiting.Done():
				return
			}
		}
		// To cancel this could let the pod appear after its deletion.
		creating, cancel := context.WithTimeout(ctx, node.CleanUpTime)
		defer cancel()
		early.asked, early.created = true, p.createTestPod(creating, work, image) == nil
	}()
}

// endEarly reports whether StartEarly may have created a pod, and whether it has. That is then the caller's.
func (p Proof) endEarly(work node.Work) (asked, created bool) {
	if p.Early == nil {
		return false, false
	}
	early := p.Early.Get(work.Node())
	if early == nil {
		return false, false
	}
	p.Early.Set(work.Node(), nil)
	early.cancel()
	<-early.done
	return early.asked, early.created
}

// DropEarlyPod deletes the one of a node that has failed before TestPod.
func (p Proof) DropEarlyPod(ctx context.Context, work node.Work) {
	if asked, _ := p.endEarly(work); asked {
		_ = p.API.Client.DeleteTestPod(ctx, work.Node()) // else the node is unproven, and the next run does
	}
}
