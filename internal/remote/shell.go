package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/remote/hostshell"
	"github.com/installer/installer/tasks"
)

// maxLosses bounds how often one request is sent, in case it is what breaks the connection.
const maxLosses = 3

// Shell acts on a host as one user. It is safe for concurrent use: requests take turns.
type Shell struct {
	conn    *Conn
	become  Become
	session atomic.Pointer[hostshell.Session]

	// turn guards the use of the session, and the fields below.
	turn gate
	// client carries the session.
	client *client
	// refused is sudo's refusal. sudo is not tried again, unless the user was unknown: a later task may create it.
	refused error
	noSFTP  bool
}

// Probe runs a command that changes nothing.
func (s *Shell) Probe(ctx context.Context, command tasks.Command) (tasks.Output, error) {
	command.Repeatable = true
	return s.Run(ctx, command)
}

// Run runs a command. After a lost connection it is sent again only if it is Repeatable.
func (s *Shell) Run(ctx context.Context, command tasks.Command) (output tasks.Output, err error) {
	err = s.do(ctx, func(session *hostshell.Session) error {
		output, err = session.Run(ctx, command)
		if errors.Is(err, hostshell.ErrLost) && !errors.Is(err, hostshell.ErrNotSent) && !command.Repeatable {
			return failure.New(failure.SSHUnreachable,
				"the connection was lost while "+command.Args[0]+" ran, so its outcome is unknown",
				"See on the host whether the command finished, then run again.")
		}
		return err
	})
	return output, err
}

// Stat describes each path, without following a final link.
func (s *Shell) Stat(ctx context.Context, paths ...string) (infos []tasks.FileInfo, err error) {
	err = s.do(ctx, func(session *hostshell.Session) error {
		infos, err = session.Stat(ctx, paths...)
		return err
	})
	return infos, err
}

// ReadFile returns a file's content. For a missing file the error matches fs.ErrNotExist.
func (s *Shell) ReadFile(ctx context.Context, path string) (content []byte, err error) {
	err = s.do(ctx, func(session *hostshell.Session) error {
		content, err = session.ReadFile(ctx, path)
		return err
	})
	return content, err
}

// WriteFile replaces a file atomically. A symbolic link at the path is replaced, not followed.
func (s *Shell) WriteFile(ctx context.Context, file tasks.File) error {
	return s.do(ctx, func(session *hostshell.Session) error { return session.WriteFile(ctx, file, s.upload) })
}

// Dial opens a TCP connection from the host. Where sshd forbids that, the error matches
// errors.ErrUnsupported.
func (s *Shell) Dial(ctx context.Context, address string) (net.Conn, error) {
	if s.conn.target.Local {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	for losses := 1; ; losses++ {
		var via *client
		err := s.conn.retry(ctx, func(ctx context.Context) (err error) {
			via, err = s.conn.client(ctx, nil)
			return err
		})
		if err != nil {
			return nil, err
		}
		conn, err := via.tunnel(ctx, address)
		var refused *dialError
		answered := err == nil || errors.As(err, &refused) || errors.Is(err, errors.ErrUnsupported)
		if answered || ctx.Err() != nil || losses == maxLosses || via.answers(aliveInterval) {
			return conn, err
		}
		<-via.dead
	}
}

// do makes a request under the host lock, if the run has taken that.
func (s *Shell) do(ctx context.Context, request func(*hostshell.Session) error) error {
	return s.repeat(ctx, func() error {
		if _, err := s.conn.holdLock(ctx); err != nil {
			return err
		}
		return s.withSession(ctx, func(session *hostshell.Session) error {
			if s.conn.lockLost() {
				return hostshell.ErrNotSent
			}
			return request(session)
		})
	})
}

// repeat calls try again each time that it loses the connection.
func (s *Shell) repeat(ctx context.Context, try func() error) error {
	for losses := 1; ; losses++ {
		err := try()
		if !errors.Is(err, hostshell.ErrLost) || isFinal(err) {
			return err
		}
		if ctx.Err() != nil || losses == maxLosses {
			return failure.Wrap(failure.SSHUnreachable, fmt.Sprintf("gave up after %d attempts", losses), err,
				"Check the network to the host, and its sshd's log.")
		}
		s.conn.log("the connection was lost; connecting again")
	}
}

// withSession waits for its turn, starts the shell if it is not running, and calls use.
func (s *Shell) withSession(ctx context.Context, use func(*hostshell.Session) error) error {
	if err := s.turn.enter(ctx); err != nil {
		return err
	}
	defer s.turn.leave()
	session := s.session.Load()
	if session != nil && session.Alive() {
		return use(session)
	}
	if session != nil {
		session.Close()
	}
	if ctx.Value(afreshKey{}) != nil {
		s.forget()
	}
	if s.refused != nil {
		return s.refused
	}
	if err := CheckBecome(s.become); err != nil {
		return err
	}
	err := s.conn.retry(ctx, func(ctx context.Context) (err error) {
		session, err = s.start(ctx)
		return err
	})
	if err != nil {
		if failure.From(err, "").Code == failure.BecomeFailed && !errors.Is(err, errUnknownUser) {
			s.refused = err
		}
		return err
	}
	s.session.Store(session)
	if s.conn.life.Err() != nil {
		session.Close()
		return errClosed
	}
	return use(session)
}
