package node

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/installer/installer/internal/cluster"
	"github.com/installer/installer/internal/nodespec"
)

// resyncPeriod is how soon a refusal is reconsidered for facts that no watch shows, such as DNS.
const resyncPeriod = time.Minute

// Watch keeps the targets' labels and taints, beside the approver, until ctx ends or the API refuses us.
func (f *Fleet) Watch(ctx context.Context, targets []*nodespec.Spec) error {
	members := map[string]*member{}
	for _, spec := range targets {
		if m := f.members[spec.Host.Name()]; m.name != "" {
			members[m.name] = m
		} else {
			f.Log(m.host(), m.unnamed().Error()+"; set node_name for it")
		}
	}
	queue := workqueue.NewTyped[string]()
	f.view.Listen(queue.Add)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		defer queue.ShutDown()
		stop(f.resync(ctx, members, queue))
	}()
	for {
		name, closed := queue.Get()
		if closed || ctx.Err() != nil {
			return f.view.Err()
		}
		if m := members[name]; m != nil {
			m.keepMarks(ctx)
		}
		queue.Done(name)
	}
}

func (f *Fleet) resync(ctx context.Context, members map[string]*member, queue workqueue.TypedInterface[string]) error {
	for next := time.Now(); f.view.Err() == nil; {
		if time.Now().After(next) {
			next = time.Now().Add(resyncPeriod)
			for name := range members {
				f.approver.Recheck(name)
				queue.Add(name)
			}
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
	}
	return f.view.Err()
}

func (m *member) keepMarks(ctx context.Context) {
	node := m.view.Node(m.name)
	m.record = m.view.Record(m.name)
	if m.spec.Bare || m.Check || node == nil || cluster.IsCordoned(node) || m.record.HasLeft() {
		return
	}
	for _, change := range m.markChanges(node) {
		if err := change.Apply(ctx, nil); err != nil {
			if !errors.Is(err, context.Canceled) {
				m.Log(m.host(), err.Error())
			}
			return
		}
		m.Log(m.host(), change.Summary)
	}
}
