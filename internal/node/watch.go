package node

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/model/observed"
)

// resyncPeriod is how soon a refusal is reconsidered for facts that no watch shows, such as DNS.
const resyncPeriod = time.Minute

// Watch keeps the targets' labels and taints, beside the approver, until ctx ends or the API refuses us.
func (f *Fleet) Watch(ctx context.Context, targets []*nodespec.Spec) error {
	watched := map[*nodespec.Spec]*member{}
	for _, spec := range targets {
		if watched[spec] = f.members[spec.Host.Name()]; watched[spec].name == "" {
			f.Log(spec.Host.Name(), watched[spec].unnamed().Error()+" until join has run there")
		}
	}
	queue := workqueue.NewTyped[string]()
	f.view.Listen(queue.Add)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		defer queue.ShutDown()
		stop(f.resync(ctx, targets, queue))
	}()
	for {
		name, closed := queue.Get()
		if closed || ctx.Err() != nil {
			return f.view.Err()
		}
		if record := f.view.Record(name); record != nil {
			if m := watched[f.roster.Recorded(record)]; m != nil && m.name == "" && m.rename(name) == nil {
				m.enlist(f.Shared)
			}
		}
		if m := watched[f.roster.Host(name)]; m != nil && m.name == name {
			m.keepMarks(ctx)
		}
		queue.Done(name)
	}
}

func (f *Fleet) resync(ctx context.Context, targets []*nodespec.Spec, queue workqueue.TypedInterface[string]) error {
	for next := time.Now(); f.view.Err() == nil; {
		if time.Now().After(next) {
			next = time.Now().Add(resyncPeriod)
			for _, spec := range targets {
				name := f.roster.Name(spec)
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
	if m.spec.Bare || m.Check || node == nil || observed.IsCordoned(node) || m.record.HasLeft() {
		return
	}
	// The view may not show our own last change yet.
	if len(m.markChanges(node)) == 0 || m.refresh(ctx) != nil || m.node == nil {
		return
	}
	if m.isElsewhere(ctx, m.node) {
		if !m.toldElsewhere { // it comes up again each time that the Node is looked at
			m.Log(m.host(), failure.NameTaken+": "+m.nameTaken(", so it gets no labels or taints", "").Error())
		}
		m.toldElsewhere = true
		return
	}
	for _, change := range m.markChanges(m.node) {
		if err := change.Apply(ctx, nil); err != nil {
			if !errors.Is(err, context.Canceled) {
				m.Log(m.host(), err.Error())
			}
			return
		}
		m.Log(m.host(), change.Summary)
	}
}
