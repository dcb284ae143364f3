package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/installer/installer/internal/report"
)

// terminal returns the descriptor of a stream that is a terminal.
func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// interactive reports whether there is a person to ask.
func (a *app) interactive() bool {
	_, ok := terminal(a.stdin)
	return ok
}

// askSecret reads a line from the terminal without showing it.
func (a *app) askSecret(ctx context.Context, question string) (string, error) {
	fd, ok := terminal(a.stdin)
	if !ok {
		return "", errors.New("there is no terminal to ask on")
	}
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, before) }() // an interrupt must not leave echo off
	fmt.Fprint(a.stderr, question)
	defer fmt.Fprintln(a.stderr)
	return readUnlessDone(ctx, func() (string, error) {
		secret, err := term.ReadPassword(fd)
		return string(secret), err
	})
}

// askLine reads a line from the terminal.
func (a *app) askLine(ctx context.Context, question string) (string, error) {
	fmt.Fprint(a.stderr, report.Printable(question))
	return readUnlessDone(ctx, func() (string, error) {
		line, err := bufio.NewReader(a.stdin).ReadString('\n')
		return strings.TrimRight(line, "\r\n"), err
	})
}

func readUnlessDone(ctx context.Context, read func() (string, error)) (string, error) {
	type answer struct {
		text string
		err  error
	}
	answers := make(chan answer, 1)
	go func() {
		text, err := read()
		answers <- answer{text, err}
	}()
	select {
	case got := <-answers:
		return got.text, got.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
