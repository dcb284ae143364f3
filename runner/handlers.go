package runner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/installer/installer/internal/jinja"
	"github.com/installer/installer/internal/playbook"
	"github.com/installer/installer/internal/suggest"
)

// notify marks the handlers that have one of the names, or listen to it.
func (j *job) notify(topics []string) error {
	for _, topic := range topics {
		handlers, known := j.handlersOf(topic)
		if len(handlers) == 0 {
			return fmt.Errorf("no handler is named %q or listens to it%s", topic, suggest.DidYouMean(topic, known))
		}
		if j.notified == nil {
			j.notified = map[*playbook.Task]bool{}
		}
		for _, handler := range handlers {
			j.notified[handler] = true
		}
	}
	return nil
}

// handlersOf returns who answers a notification. Of handlers with one name, the last defined counts.
func (j *job) handlersOf(topic string) (handlers []*playbook.Task, known []string) {
	named := false
	listening := map[string]bool{}
	for _, exports := range slices.Backward(j.exports) {
		for _, handler := range slices.Backward(exports.Handlers) {
			name := handler.Name
			if jinja.IsTemplate(name) {
				name = (&keywords{scope: j.worker.scope(handler, j.frame)}).label(name)
			}
			known = append(known, name)
			// A role that is used twice has its unnamed handlers twice.
			identity := cmp.Or(name, handler.Position.String())
			switch {
			case !named && name != "" && (topic == name || topic == title(handler, name)):
				named = true
			case !slices.Contains(handler.Listen, topic) || listening[identity]:
				continue
			}
			listening[identity] = true
			handlers = append(handlers, handler)
		}
	}
	return handlers, known
}

// flushHandlers runs the notified handlers in the order in which they are defined.
func (w *worker) flushHandlers(f frame) flow {
	f.handler = true
	for _, exports := range w.exports {
		for _, handler := range exports.Handlers {
			if !w.notified[handler] {
				continue
			}
			delete(w.notified, handler)
			order := handler.ID
			if exports == &w.Exports { // the play's own go before those of includes
				order -= playbook.MaxTasks
			}
			if next := w.step(handler, f.at(order)); next != proceed {
				return next
			}
		}
	}
	return proceed
}
