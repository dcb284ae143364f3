// Package hostshell drives one long-lived POSIX shell on a host. Each request is one round trip.
// server.sh is the other side.
package hostshell

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Bootstrap is the script to start /bin/sh with. It has no character that fish or csh treats
	// specially inside single quotes, and does not spell out the greeting, since sudo may echo it.
	Bootstrap = `printf %s-%s installer started; _nl=${IFS#??}; read -r _line && eval "$_line"`
	// PasswordPrompt is the prompt that Start answers with the password.
	PasswordPrompt = "installer-needs-password:"

	// ExpiredPassword is what sshd says before it asks for a new one, in place of running the shell.
	ExpiredPassword = "Your password has expired"

	greeting = "installer-started"
	// maxNoise bounds what rc files may print before the shell starts.
	maxNoise = 1 << 20
)

var (
	// ErrLost says that the shell went away after a request was sent.
	ErrLost = errors.New("the connection was lost")
	// ErrNotSent says that the shell was gone before a request was sent.
	ErrNotSent = fmt.Errorf("%w", ErrLost)
	// ErrWrongPassword says that the password was asked for a second time.
	ErrWrongPassword = errors.New("the password was refused")
)

// StartError says that the shell ended before it was ready.
type StartError struct {
	// Output is the end of what was printed instead.
	Output string
}

func (e *StartError) Error() string { return "the shell did not start: " + e.Output }

//go:embed server.sh
var serverSource string

// CommitFunctions is the shell code with which WriteFile replaces a file, for scripts that make the
// new one on the host.
//
//go:embed commit.sh
var CommitFunctions string

//go:embed write.sh
var writeSource string

// A session that writes no file is spared the second of these.
var (
	serverScript = sync.OnceValue(func() string { return quote(Compact(serverSource)) })
	writeScript  = sync.OnceValue(func() string { return quote(Compact(CommitFunctions + writeSource)) })
)

// Compact returns a script less its comments and indentation, as the shell reads it a byte at a time.
func Compact(source string) string {
	var code strings.Builder
	for line := range strings.Lines(source) {
		if line = strings.TrimLeft(line, " "); !strings.HasPrefix(line, "#") {
			code.WriteString(line)
		}
	}
	return code.String()
}

// Channel leads to a process that runs Bootstrap.
type Channel struct {
	Stdin          io.Writer
	Stdout, Stderr io.Reader
	// Close must make reads and writes return.
	Close func()
	// Terminal says that the process has a terminal in raw mode, and so a single output stream.
	Terminal bool
}

// Options tune a session.
type Options struct {
	// Password answers PasswordPrompt.
	Password string
	// HostID tells this host's temporary files from those of others on a shared file system.
	HostID string
	// Tick is the unit of time on the host. The controller sends a heartbeat every 5 ticks, and the
	// shell ends after 22 without one. The default is 2 seconds.
	Tick time.Duration
}

const (
	heartbeatTicks = 5
	patienceTicks  = 22
)

// Session is a running shell. It serves one request at a time: callers must take turns.
type Session struct {
	channel Channel
	options Options
	key     string

	chunks  chan chunk
	ended   chan struct{} // the host closed its side
	closed  chan struct{} // we closed ours
	once    sync.Once
	writing sync.Mutex

	// canWrite says that the shell has writeScript.
	canWrite bool
	locked   atomic.Bool
	requests atomic.Int64
}

// Start brings up the shell at the far end of channel. On failure it closes the channel.
func Start(ctx context.Context, channel Channel, options Options) (*Session, error) {
	if options.Tick == 0 {
		options.Tick = 2 * time.Second
	}
	s := &Session{
		channel: channel, options: options, key: rand.Text(),
		chunks: make(chan chunk, 8), ended: make(chan struct{}), closed: make(chan struct{}),
	}
	go s.listen()
	if err := s.handshake(ctx); err != nil {
		s.Close()
		return nil, err
	}
	go s.heartbeat()
	return s, nil
}

func (s *Session) listen() {
	splitOutput := func(data []byte) []chunk { return []chunk{{data: data}} }
	if s.channel.Terminal {
		splitOutput = (&unframer{prefix: []byte("~" + s.key)}).split
	}
	var pumps sync.WaitGroup
	pumps.Go(func() {
		s.pump(s.channel.Stderr, func(data []byte) []chunk { return []chunk{{data: data, stderr: true}} })
	})
	s.pump(s.channel.Stdout, splitOutput)
	pumps.Wait()
	close(s.ended)
	close(s.chunks)
}

// handshake sends the server and waits for its first marker, which leaves all noise behind.
func (s *Session) handshake(ctx context.Context) error {
	id, terminal := rand.Text(), ""
	if s.channel.Terminal {
		terminal = "1"
	}
	opening := fmt.Sprintf("_key=%s _tick=%g _patience=%d _terminal=%s; eval %s\n_k=%s _id=%s; _mark E 0 2>&4\n",
		s.key, s.options.Tick.Seconds(), patienceTicks, terminal, serverScript(), s.key, id)
	// Send server.sh without waiting for the greeting, unless sudo may read it as a password or discard it.
	open := sync.OnceFunc(func() { go s.write([]byte(opening)) })
	if s.options.Password == "" && !s.channel.Terminal {
		open()
	}
	answer := newReply(id)
	answered := false
	for !answer.has(markEnded) {
		select {
		case piece, more := <-s.chunks:
			if !more {
				return &StartError{Output: answer.noise()}
			}
			answer.add(piece)
		case <-ctx.Done():
			return fmt.Errorf("no answer from the shell (it printed %q): %w", answer.noise(), ctx.Err())
		}
		switch prompts := answer.count(PasswordPrompt); {
		case answer.size() > maxNoise:
			return &StartError{Output: "the login scripts print without end"}
		case answer.count(greeting) > 0:
			open()
		case answer.count(ExpiredPassword) > 0:
			return &StartError{Output: ExpiredPassword}
		case prompts > 1:
			return ErrWrongPassword
		case prompts == 1 && !answered:
			answered = true
			go s.write([]byte(s.options.Password + "\n"))
		}
	}
	return nil
}

// noise returns the last lines that a shell printed while it failed to start.
func (r *reply) noise() string {
	text := string(bytes.Join([][]byte{r.stdout.data, r.stderr.data}, []byte("\n")))
	text = strings.NewReplacer(PasswordPrompt, "", greeting, "").Replace(text)
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	text = strings.Join(lines[max(0, len(lines)-4):], "; ")
	return strings.ToValidUTF8(text[max(0, len(text)-600):], "")
}

func (s *Session) heartbeat() {
	ticker := time.NewTicker(heartbeatTicks * s.options.Tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.write([]byte("\n"))
		case <-s.closed:
			return
		case <-s.ended:
			return
		}
	}
}

// write ignores errors: a broken channel shows as the end of its output.
func (s *Session) write(data []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, _ = s.channel.Stdin.Write(data)
}

// Alive reports whether the shell can take requests, as far as is known.
func (s *Session) Alive() bool {
	select {
	case <-s.closed:
		return false
	case <-s.ended:
		return false
	default:
		return true
	}
}

// Requests counts the round trips made so far.
func (s *Session) Requests() int { return int(s.requests.Load()) }

// Close ends the session. A command that is running goes on until it ends or its deadline passes.
func (s *Session) Close() {
	s.once.Do(func() {
		close(s.closed)
		s.channel.Close()
	})
}
