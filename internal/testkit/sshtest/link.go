package sshtest

import (
	"net"
	"sync"
	"testing"
)

// Link is a TCP relay in front of a server, with the faults of a real network.
type Link struct {
	// Port is where the link listens, on 127.0.0.1.
	Port int

	mu       sync.Mutex
	conns    []net.Conn
	frozen   map[net.Conn]bool
	down     bool
	accepted int
	// allowance is how many more bytes may go to the server before a cut, if it is positive.
	allowance int
}

// NewLink relays to a server until the test ends.
func NewLink(t testing.TB, server *Server) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &Link{Port: listener.Addr().(*net.TCPAddr).Port, frozen: map[net.Conn]bool{}}
	t.Cleanup(func() {
		listener.Close()
		l.Cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			l.connect(near, server.Endpoint())
		}
	}()
	return l
}

func (l *Link) connect(near net.Conn, endpoint string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accepted++
	if l.down {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", endpoint)
	if err != nil {
		near.Close()
		return
	}
	l.conns = append(l.conns, near, far)
	go l.relay(far, near, true)
	go l.relay(near, far, false)
}

func (l *Link) relay(to, from net.Conn, toServer bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.mu.Lock()
		frozen, cut := l.frozen[from], false
		if toServer && l.allowance > 0 {
			l.allowance -= n
			cut = l.allowance <= 0
		}
		l.mu.Unlock()
		if frozen {
			return
		}
		if cut {
			l.Cut()
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			to.Close()
			return
		}
	}
}

// Cut closes the connections that are open. New ones work.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.conns = nil
}

// CutAfter cuts once that many more bytes have been sent towards the server.
func (l *Link) CutAfter(bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.allowance = bytes
}

// Freeze makes the open connections go silent without closing, as in a power cut. New ones work.
func (l *Link) Freeze() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		l.frozen[conn] = true
	}
}

// SetDown says whether new connections are dropped at once.
func (l *Link) SetDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
}

// Accepted counts the connections so far.
func (l *Link) Accepted() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accepted
}
