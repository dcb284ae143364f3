package node

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/installer/installer/internal/model/observed"
	"github.com/installer/installer/internal/model/plan"
	"github.com/installer/installer/tasks"
)

// EditRecord returns the change that makes an edit to a node's record, or none if that changes nothing.
func (a *API) EditRecord(verb string, node observed.Node, edit plan.RecordEdit) []tasks.Change {
	if edit == nil || !edit.Changes(node) {
		return nil
	}
	return []tasks.Change{a.recordChange(verb, node.Name, edit)}
}

func (a *API) recordChange(verb, node string, edit plan.RecordEdit) tasks.Change {
	summary := fmt.Sprintf("%s the record %s/%s", verb, observed.RecordNamespace, observed.RecordName(node))
	return APIChange(summary, func(ctx context.Context) error { return a.SaveRecord(ctx, node, edit) })
}

// SaveRecord stores an edit, and shows it to the approver ahead of the watch.
func (a *API) SaveRecord(ctx context.Context, node string, edit plan.RecordEdit) error {
	record, err := a.Client.UpdateRecord(ctx, node, edit)
	if err == nil {
		a.View.PutRecord(record)
	}
	return err
}

// Cordon returns the change that cordons a Node, or uncordons it.
func (a *API) Cordon(name string, cordoned bool) tasks.Change {
	summary := "cordon Node " + name
	if !cordoned {
		summary = "un" + summary
	}
	return APIChange(summary, func(ctx context.Context) error {
		return a.Client.UpdateNode(ctx, name, func(node *corev1.Node) { node.Spec.Unschedulable = cordoned })
	})
}

// Mark returns the changes that give a Node its labels and taints.
func (a *API) Mark(want plan.Spec, setup plan.Setup, node observed.Node) (changes []tasks.Change) {
	marking := plan.Marks(want, setup, node)
	if marking.Claim != nil {
		changes = append(changes, a.recordChange("write", node.Name, marking.Claim))
	}
	if marking.Mark != nil {
		changes = append(changes, a.EditNode("Node "+node.Name, node, marking.Mark))
	}
	if marking.Release != nil {
		changes = append(changes, a.recordChange("trim", node.Name, marking.Release))
	}
	return changes
}

// EditNode returns the change that makes an edit to a Node.
func (a *API) EditNode(title string, node observed.Node, edit plan.NodeEdit) tasks.Change {
	return APIChange(title+": "+strings.Join(edit.Edits(node.Object), ", "), func(ctx context.Context) error {
		return a.Client.UpdateNode(ctx, node.Name, func(latest *corev1.Node) { edit(latest) })
	})
}
