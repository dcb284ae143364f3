package remote

import (
	"context"
	"errors"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/remote/hostshell"
	"github.com/installer/installer/internal/remote/sshconfig"
)

// Lock keeps other runs off the host until the connection is closed, and reports whether it had to
// wait for one. The lock is an flock on the user's home directory, which for root is closed to others.
func (s *Shell) Lock(ctx context.Context) (waited bool, err error) {
	c := s.conn
	c.mu.Lock()
	first := c.lockHolder == nil
	c.mu.Unlock()
	if !first {
		return c.holdLock(ctx)
	}
	if waited, err = s.takeLock(ctx); err == nil {
		c.mu.Lock()
		c.lockHolder = s
		c.mu.Unlock()
	}
	return waited, err
}

// lockLost reports whether the run took the lock and has since lost the shell that held it.
func (c *Conn) lockLost() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lockHolder != nil && !c.lockHolder.session.Load().Locked()
}

// holdLock takes the lock again if it was lost.
func (c *Conn) holdLock(ctx context.Context) (waited bool, err error) {
	if !c.lockLost() {
		return false, nil
	}
	c.mu.Lock()
	holder := c.lockHolder
	c.mu.Unlock()
	return holder.takeLock(ctx)
}

func (s *Shell) takeLock(ctx context.Context) (waited bool, err error) {
	dir := ""
	if s.conn.target.Local && s.become.User == "" {
		// Under sudo -E, $HOME is another user's. Lock the account's own home, as a run over SSH would.
		dir = sshconfig.LocalUser().HomeDir
	}
	err = s.repeat(ctx, func() error {
		return s.withSession(ctx, func(session *hostshell.Session) error {
			if taken, err := session.Lock(ctx, dir, false); taken || err != nil {
				return err
			}
			waited = true
			s.conn.log("another run holds the host; waiting")
			return s.conn.wait(func() error {
				_, err := session.Lock(ctx, dir, true)
				return err
			})
		})
	})
	if waited && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		locked := failure.New(failure.Locked, "another run, or a command that one left behind, still holds the host",
			"Run again when it has finished, or raise --timeout. "+
				"To see who it is, run `sudo fuser -v ~root` on the host.")
		locked.Err = err
		return true, locked
	}
	return waited, err
}

// unlock frees the lock now, so that a run that starts right after this one need not wait.
func (s *Shell) unlock() {
	session := s.session.Load()
	if session == nil || !session.Locked() || !s.turn.tryEnter() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), unlockTime)
	defer cancel()
	_, _ = await(ctx, func() (any, error) {
		defer s.turn.leave()
		return nil, session.Unlock(ctx)
	}, func(any) {})
}
