package server

import (
	"sync"
	"time"
)

// reloadPeriod is how long a changed file may go unseen.
const reloadPeriod = time.Second

// reloader holds what was read from files, and reads them again when it is used after a while.
type reloader[T any] struct {
	// read is given the value so far, to return if the files are broken.
	read func(last T) (T, error)
	// complain hears of each new error once.
	complain func(error)

	mu        sync.Mutex
	value     T
	readAt    time.Time
	complaint string
}

// start reads the files for the first time, when a mistake is still the caller's to report.
func (r *reloader[T]) start() (err error) {
	r.value, err = r.read(r.value)
	r.readAt = time.Now()
	return err
}

func (r *reloader[T]) get() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) < reloadPeriod {
		return r.value
	}
	if err := r.start(); err == nil {
		r.complaint = ""
	} else if err.Error() != r.complaint {
		r.complaint = err.Error()
		r.complain(err)
	}
	return r.value
}
