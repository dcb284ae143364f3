//go:build lab

package main

import (
	"io"
	"net"
	"time"
)

// slowRelay listens on loopback, and adds a delay to each round trip to a server. It stands in for
// netem, which many kernels lack.
func slowRelay(server string, delay time.Duration) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer near.Close()
				time.Sleep(delay) // TCP's own handshake
				far := must(net.Dial("tcp", server))
				go copyLate(far, near, delay)
				_, _ = io.Copy(near, far)
			}()
		}
	}()
	return listener
}

func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 1024)
	defer close(inFlight)
	go func() {
		defer to.Close()
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data)
		}
	}()
	for {
		buffer := make([]byte, 32<<10)
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		inFlight <- packet{buffer[:n], time.Now().Add(delay)}
	}
}
