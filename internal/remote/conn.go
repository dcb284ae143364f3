package remote

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/installer/installer/internal/base/failure"
)

// unlockTime bounds the wait for a host to confirm that its lock is free.
const unlockTime = 2 * time.Second

var errClosed = errors.New("the connection to the host has been closed")

// Conn is the way to one host. It dials at first use, and again after a loss.
type Conn struct {
	dialer *Dialer
	target Target
	wait   func(func() error) error
	// route is nil for a local target.
	route func() (*route, error)
	// life ends with Close.
	life    context.Context
	end     context.CancelFunc
	dialing gate

	mu sync.Mutex
	// clients has one connection, unless sshd's MaxSessions forced another. The last is the one to use.
	clients []*client
	shells  map[Become]*Shell
	// lockHolder is the shell that holds the host lock, or must take it again.
	lockHolder *Shell
	// needsTerminal says that sudo has requiretty.
	needsTerminal bool
	reached       bool
	failed        error
	failedUntil   time.Time
}

// Open returns a connection that is not dialled yet. If wait is set, it is called around every
// back-off and every wait for the lock.
func (d *Dialer) Open(target Target, wait func(func() error) error) *Conn {
	if wait == nil {
		wait = func(pause func() error) error { return pause() }
	}
	c := &Conn{dialer: d, target: target, wait: wait, dialing: make(gate, 1), shells: map[Become]*Shell{}}
	c.life, c.end = context.WithCancel(context.Background())
	c.route = sync.OnceValues(func() (*route, error) {
		if target.Local {
			return nil, nil
		}
		r, err := d.route(target)
		if err != nil {
			return nil, failure.Wrap(failure.SSHUnreachable, "the SSH settings cannot be used", err,
				"Correct that setting. To leave ~/.ssh/config out, put -F none in ansible_ssh_common_args.")
		}
		return r, nil
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	d.conns[c] = true
	return c
}

// As returns the shell of a user. Like the connection, it starts at first use.
func (c *Conn) As(become Become) *Shell {
	become = become.normalized(c.loginUser())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shells[become] == nil {
		c.shells[become] = &Shell{conn: c, become: become, turn: make(gate, 1)}
	}
	return c.shells[become]
}

// Close frees the host's lock and ends the connection.
func (c *Conn) Close() {
	c.end()
	c.Reset()
	c.dialer.mu.Lock()
	defer c.dialer.mu.Unlock()
	delete(c.dialer.conns, c)
}

// Reset drops the connection and forgets its failures, so that the next call logs in afresh. A lock
// that was held is then taken again.
func (c *Conn) Reset() {
	c.mu.Lock()
	shells, clients := slices.Collect(maps.Values(c.shells)), c.clients
	c.clients, c.failed = nil, nil
	c.mu.Unlock()
	for _, shell := range shells {
		shell.unlock()
	}
	// The connections go first: on one that has stalled, closing a session would block.
	for _, client := range clients {
		client.Close()
	}
	for _, shell := range shells {
		if session := shell.session.Load(); session != nil {
			session.Close()
		}
	}
}

// Connected starts the log message of a successful login. Every other message is about trouble.
const Connected = "connected to "

func (c *Conn) log(message string) { c.dialer.options.Log(c.target.Name, message) }

// client returns the connection, making one attempt to dial if there is none, or if the one in use
// is full.
func (c *Conn) client(ctx context.Context, full *client) (*client, error) {
	r, err := c.route()
	if err != nil {
		return nil, err
	}
	if err := c.dialing.enter(ctx); err != nil {
		return nil, err
	}
	defer c.dialing.leave()
	if err := c.failedForGood(); err != nil {
		return nil, err
	}
	if current := c.currentClient(); current != nil && current != full {
		return current, nil
	}
	fresh, err := c.dialer.connect(ctx, r, c.log)
	if isFinal(err) {
		return nil, c.remember(err, 0)
	} else if err != nil {
		return nil, err
	}
	c.log(Connected + r.host.Address() + " as " + r.host.User)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		fresh.Close()
		return nil, errClosed
	}
	c.clients, c.reached = append(c.clients, fresh), true
	return fresh, nil
}

func (c *Conn) currentClient() *client {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients = slices.DeleteFunc(c.clients, func(old *client) bool { return !old.alive() })
	if len(c.clients) == 0 {
		return nil
	}
	return c.clients[len(c.clients)-1]
}
