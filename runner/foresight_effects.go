package runner

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/installer/installer/internal/ansible/control"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/internal/ansible/playbook"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/inventory"
)

// This file tells the scout which variables the tasks that it has passed may have set.

// noteEffects notes which variables a task may set.
func (s *scout) noteEffects(j *job) {
	s.noteExit(j)
	known, task, f := &s.knowledge, j.task, j.frame
	if task.Register != "" {
		known.Unsettled[task.Register] = true
	}
	switch {
	case task.Module == nil:
	case task.Calls("set_fact"):
		known.AnyName = known.AnyName || len(task.MoreArgs) > 0
		for name := range task.Args.All() {
			known.Unsettled[jinja.Str(name)] = true
			known.AnyName = known.AnyName || playbook.IsTemplated(name)
		}
	case task.Calls("group_by", "add_host"):
		s.noteOverrides(j)
		s.noteRegrouping()
		known.AnyName = true
	case task.Calls("include_vars"):
		s.noteOverrides(j)
		known.AnyName = true
	case task.Calls("setup") && !s.host.gathered && task.DelegateTo == nil:
		s.expectFacts(task, f)
		fallthrough
	case task.Calls("setup", "getent") || strings.HasSuffix(task.Module.Name, "_facts"):
		known.MoreFacts = true
	}
}

func (s *scout) noteRegrouping() {
	s.knowledge.Unsettled["groups"], s.knowledge.Unsettled["group_names"], s.regrouped = true, true, true
}

// noteOverrides notes the names that include_vars, group_by or add_host will define, if it can tell them: they
// may beat the inventory's. These modules only read, and the host keeps nothing of the attempt.
func (s *scout) noteOverrides(j *job) {
	var names []string
	items, _ := s.itemsOf(j) // a guess is of use too, since it can only put a failure off
	for _, locals := range items {
		scope := j.scope().With(locals)
		if !s.mayHold(scope, j.task.When) {
			continue
		}
		c, err := j.newCall(scope, false)
		if err != nil {
			continue
		}
		for _, defined := range c.attempt().defined {
			names = append(names, s.namesOf(defined)...)
		}
	}
	for _, name := range names {
		s.knowledge.Unsettled[name] = true
	}
}

func (s *scout) namesOf(defined control.Variables) (names []string) {
	for name := range defined.Included.All() {
		names = append(names, jinja.Str(name))
	}
	added := defined.Addition
	if added == nil || added.Host != s.host.listed.Name() {
		return names
	}
	// Copying the inventory for each host would take quadratic time.
	ofGroups, _ := s.groupVarNames.LoadOrStore(fmt.Sprintf("%q", [][]string{added.Groups, added.Parents}),
		sync.OnceValue(func() []string { return groupVarNames(s.vars.Inventory(), added.Groups, added.Parents) }))
	return slices.AppendSeq(append(names, ofGroups.(func() []string)()...), maps.Keys(added.Vars))
}

// groupVarNames returns the variables that a host gets by joining groups.
func groupVarNames(inv *inventory.Inventory, groups, parents []string) []string {
	const inside, outside = "(inside)", "(outside)"
	inv, err := inv.With(
		inventory.Addition{Host: inside, Groups: groups, Parents: parents}, inventory.Addition{Host: outside})
	if err != nil {
		return nil // the task reports it
	}
	return slices.DeleteFunc(slices.Clone(inv.Host(inside).VarNames()), func(name string) bool {
		with, _ := inv.Host(inside).Var(name)
		without, found := inv.Host(outside).Var(name)
		return found && reflect.DeepEqual(with, without)
	})
}

// expectFacts has the facts of a task that lies ahead gathered now, if a condition needs them. The host
// keeps none of them.
func (s *scout) expectFacts(gather *playbook.Task, f frame) {
	if s.knowledge.Facts != nil || s.host.gathered {
		return
	}
	f.foresight = nil
	j := &job{worker: s.worker, task: gather, frame: f}
	s.knowledge.Facts = sync.OnceValue(func() *value.Map {
		if c, err := j.newCall(j.scope(), false); err == nil {
			if o := c.attempt(); o.failure == nil && len(o.defined) > 0 {
				return o.defined[0].Facts
			}
		}
		for _, conn := range s.host.connections { // an earlier task may be there to wait for the host
			conn.Reset()
		}
		s.knowledge.MoreFacts = true
		return nil
	})
}
