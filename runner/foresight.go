package runner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/playbook"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/base/problem"
	"github.com/installer/installer/tasks"
)

// maxForeseen bounds the tasks that one host looks ahead at, since includes may recur without end.
const maxForeseen = 2 * playbook.MaxTasks

// scout goes through a host's tasks ahead of it, and runs none. It looks for one that the host is certain
// to reach and that uses what we lack, so that the host fails whole and not half changed.
type scout struct {
	*worker
	knowledge hostvars.Foresight
	seen      int
	regrouped bool
	// first is the host whose condition counts for all, under run_once and for end_play.
	first *host
	// The host may have left the play, the role, or a block that has a rescue section by now.
	ended, roleEnded, blockFailed bool

	task  string
	cause *tasks.Failure
}

// foresee fails the host, before its first task, if it could not get to the end of the playbook.
func (w *worker) foresee(f frame) flow {
	if w.host.scouted || len(w.book.Gaps) == 0 &&
		!slices.ContainsFunc(w.plays, func(p *play) bool { return p.Unread }) {
		return proceed
	}
	w.host.scouted = true
	if w.lockstep != nil { // so that the first host has its facts
		w.lockstep.Reach(w.host.turn, f.at(0).place.Then(0, ""))
	}
	s := &scout{knowledge: hostvars.Foresight{Unsettled: map[string]bool{}}}
	for _, p := range w.plays[slices.Index(w.plays, w.play):] {
		switch {
		case s.cause != nil:
		case s.isFor(p, w):
			s.worker, s.ended = (&batch{play: p, members: p.targets}).newWorker(w.host), false
			s.first, s.rolesDone = p.targets[0], map[string]bool{}
			if p == w.play {
				s.first = w.members[0]
			}
			s.goThroughPlay(f)
		case p.AddsToInventory:
			s.noteRegrouping()
		}
	}
	if s.cause == nil {
		return proceed
	}
	j := &job{worker: w, task: &playbook.Task{Position: w.Position}, frame: f, title: s.task}
	j.emit(j.event(TaskStarted))
	o := j.failure(f.ctx, s.cause)
	o.halt = true
	return j.recordOutcome(o, (&keywords{scope: j.scope()}).flag("any_errors_fatal", w.AnyErrorsFatal, false))
}

func (s *scout) isFor(p *play, w *worker) bool {
	return p == w.play || p.isTarget[w.host] && (!s.regrouped || !strings.Contains(pattern(p.Hosts), "!"))
}

func (s *scout) goThroughPlay(f frame) {
	f.foresight = &s.knowledge
	if s.needsFacts() {
		s.expectFacts(s.Gather, f)
	}
	if s.readVarsFiles(f) != nil {
		s.knowledge.AnyName = true
	}
	for _, section := range s.Sections {
		s.goThrough(section, f, true)
		for _, exports := range s.exports {
			s.goThrough(slices.Concat(exports.Handlers...), f, false)
		}
	}
}

// goThrough notes what tasks may set. certain says that the host gets to them.
func (s *scout) goThrough(list []*playbook.Task, f frame, certain bool) {
	for _, task := range list {
		if s.seen++; s.cause != nil || s.seen > maxForeseen || f.ctx.Err() != nil {
			return
		}
		switch {
		case task.Kind == playbook.Block:
			s.goThroughBlock(task, f, certain)
		case task.Kind == playbook.RoleBlock:
			s.goThroughRole(task, f, certain)
		case !certain || s.selected(task, f):
			j := &job{worker: s.worker, task: task, frame: f}
			s.visit(j, certain && !s.ended && !s.roleEnded && !s.blockFailed)
			s.noteEffects(j)
		}
	}
}

func (s *scout) goThroughBlock(block *playbook.Task, f frame, certain bool) {
	body, before := f, s.blockFailed
	body.rescuable = f.rescuable || len(block.Rescue) > 0
	s.goThrough(block.Body, body, certain)
	passedOn := s.blockFailed && len(block.Rescue) == 0
	s.blockFailed = before
	s.goThrough(block.Rescue, f, false)
	s.goThrough(block.Always, f, certain)
	s.blockFailed = s.blockFailed || passedOn
}

// goThroughRole knows that a role is left out if the same use of it has already done something.
func (s *scout) goThroughRole(block *playbook.Task, f frame, certain bool) {
	role, before := block.Role(), s.roleEnded
	s.goThrough(block.Body, f, certain && (role.AllowDuplicates || !s.rolesDone[role.Key]))
	s.roleEnded = before
	s.rolesDone[role.Key] = s.rolesDone[role.Key] || s.mayHold(s.scope(block, f), block.When)
}

// firstFalse is Scope.FirstFalse, with an error if an earlier task may change the answer.
func (s *scout) firstFalse(scope *hostvars.Scope, conditions []any) (any, error) {
	return surely(s, func() (any, error) { return scope.FirstFalse(conditions) })
}

// mayHold reports whether conditions are not known to be false.
func (s *scout) mayHold(scope *hostvars.Scope, conditions []any) bool {
	untrue, _ := s.firstFalse(scope, conditions)
	return untrue == nil
}

// onFirstHost evaluates a task's conditions for the host that decides for all.
func (s *scout) onFirstHost(j *job, scope *hostvars.Scope) (untrue any, err error) {
	if known := &s.knowledge; s.first != s.host {
		facts, more := known.Facts, known.MoreFacts
		defer func() { known.Facts, known.MoreFacts = facts, more }()
		known.Facts, known.MoreFacts = nil, more || facts != nil // those gathered early are this host's
		scope = scope.On(s.first.listed)
	}
	return s.firstFalse(scope, j.task.When)
}

// mayBeLeftOut reports whether the first host may skip a task on behalf of this one.
func (s *scout) mayBeLeftOut(j *job, scope *hostvars.Scope) bool {
	once, _ := surely(s, func() (bool, error) {
		return (&keywords{scope: scope}).flag("run_once", j.task.RunOnce, false), nil
	})
	if !once || s.first == s.host {
		return false
	}
	untrue, err := s.onFirstHost(j, scope)
	return untrue != nil || err != nil && problem.AsUnsupported(err) == nil
}

// noteExit notes a task after which the host may leave out the tasks that follow.
func (s *scout) noteExit(j *job) {
	action := ""
	if j.task.Kind == playbook.Meta {
		action = j.task.MetaAction()
	}
	switch {
	case action == "end_play" || action == "end_batch":
		untrue, _ := s.onFirstHost(j, j.scope())
		s.ended = s.ended || untrue == nil || s.mayHold(j.scope(), j.task.When)
	case action == "end_host":
		s.ended = s.ended || s.mayHold(j.scope(), j.task.When)
	case action == "end_role":
		s.roleEnded = s.roleEnded || s.mayHold(j.scope(), j.task.When)
	case j.frame.rescuable && j.task.Calls("fail", "assert"):
		s.blockFailed = s.blockFailed || s.mayHold(j.scope(), j.task.When)
	}
}

func (s *scout) visit(j *job, certain bool) {
	task := j.task
	isInclude := task.Kind == playbook.IncludeTasks || task.Kind == playbook.IncludeRole
	if !isInclude && (!certain || len(task.Gaps) == 0 && !s.book.GapInVariable) {
		return
	}
	items, err := surely(s, func() ([]*value.Map, error) { return s.itemsOf(j) })
	if err != nil {
		untrue, unknown := s.firstFalse(j.scope(), task.When)
		if untrue != nil || unknown == nil && certain && s.report(j, err) {
			return
		}
		items, certain = []*value.Map{nil}, false
	}
	for _, locals := range items {
		scope := j.scope().With(locals)
		untrue, err := s.firstFalse(scope, task.When)
		certain := certain && untrue == nil && !s.mayBeLeftOut(j, scope)
		switch {
		case untrue != nil:
		case err != nil && certain && s.report(j, err):
		case err == nil && certain && s.report(j, s.obstacle(j, scope)):
		case isInclude:
			s.follow(j, scope, locals, certain && err == nil)
		}
	}
}

// surely evaluates something, and gives an error in place of a result that may be another by then.
func surely[T any](s *scout, evaluate func() (T, error)) (sure T, err error) {
	before := s.knowledge.Doubts
	result, err := evaluate()
	if s.knowledge.Doubts > before {
		return sure, errors.New("it depends on an earlier task")
	}
	return result, err
}

// itemsOf returns the variables of each item of a task's loop, or one nil if it has none.
func (s *scout) itemsOf(j *job) ([]*value.Map, error) {
	if j.task.Loop == nil {
		return []*value.Map{nil}, nil
	}
	items, err := j.loopItems(j.scope())
	locals := make([]*value.Map, len(items))
	for i := range items {
		locals[i] = loopLocals(j.task.Loop, items, i)
	}
	return locals, err
}

// obstacle returns why a task whose conditions hold can't start, or nil.
func (s *scout) obstacle(j *job, scope *hostvars.Scope) error {
	if err := j.task.Blocker(); err != nil {
		return err
	}
	if j.task.Module == nil {
		return nil
	}
	_, err := surely(s, func() (*call, error) { return j.newCall(scope, false) })
	return err
}

// report keeps err as the host's failure, if it is the use of something that we lack.
func (s *scout) report(j *job, err error) bool {
	if problem.AsUnsupported(err) == nil || s.cause != nil {
		return s.cause != nil
	}
	s.task = j.frame.secrets.Text(title(j.task, j.task.Name))
	s.cause = unsupported(j.task, fmt.Errorf("the host would reach this task, so nothing has run on it: %w", err))
	return true
}

func unsupported(task *playbook.Task, err error) *tasks.Failure {
	return &tasks.Failure{
		Code: failure.PlaybookInvalid, Message: err.Error(), Err: errors.New("unsupported"),
		Hint: "change the task at " + task.Where() + ", or skip it with a condition or a tag",
	}
}

// follow goes through what an include brings in.
func (s *scout) follow(j *job, scope *hostvars.Scope, locals *value.Map, certain bool) {
	given, err := surely(s, func() (any, error) { return scope.Render(j.task.Args) })
	var included *playbook.Included
	if err == nil && (certain || !slices.Contains(j.frame.scouting, j.task)) {
		included, err = s.preview().Include(j.Play, j.task, given.(*value.Map))
	}
	if err != nil {
		s.knowledge.AnyName, s.knowledge.MoreFacts = true, true
	}
	if err != nil || included == nil {
		return
	}
	f := j.frame
	f.locals, f.scouting = append(slices.Clip(f.locals), locals), append(slices.Clip(f.scouting), j.task)
	s.export(included)
	s.goThrough(included.Tasks, f, certain)
}
