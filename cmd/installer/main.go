// Command installer turns the hosts of an inventory into Kubernetes nodes, and keeps them so.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// version is set by the Makefile.
var version string

func main() {
	// A closed pipe, as in "installer join | head", must not end a run half-way.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	spareEarlyCollections()
	os.Exit(newApp(os.Stdin, os.Stdout, os.Stderr).execute(untilSignal(), os.Args[1:]))
}

// spareEarlyCollections keeps the garbage collector away from a short run, where it would take an eighth of the time.
// It goes by the heap's size, and this block, whose pages are never touched, counts as part of that for a second.
func spareEarlyCollections() {
	block := make([]byte, 16<<20)
	time.AfterFunc(time.Second, func() { runtime.KeepAlive(block) })
}

// interruption is the cause of a context that a signal ended.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string   { return fmt.Sprintf("stopped by a signal (%s)", i.signal) }
func (i interruption) exitStatus() int { return 128 + int(i.signal) }

// untilSignal returns a context that the first signal ends, which starts the clean-up.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Later signals are dropped: timeout(1) and CI runners send two, and the clean-up is bounded.
	go func() { cancel(interruption{(<-signals).(syscall.Signal)}) }()
	return ctx
}
