package textfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/installer/installer/internal/base/problem"
)

// programTimeout keeps a script that hangs from holding up an unattended run for ever.
const programTimeout = 5 * time.Minute

// programMarks start scripts and Linux and macOS binaries.
var programMarks = []string{"#!", "\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}

// IsProgram reports whether a file is to be run instead of read. The mode alone does not tell:
// Windows and Vagrant mounts make every file executable.
func IsProgram(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4)) // reading it as text reports the error
	return slices.ContainsFunc(programMarks, func(mark string) bool { return bytes.HasPrefix(start, []byte(mark)) })
}

// NotExecutable is the error for a script that lacks the permission to be run.
func NotExecutable(path string) error {
	return problem.Problem{
		File: path, Line: 1, Message: "this is a script, but it is not executable; run chmod +x on it",
	}
}

// Output runs a program and returns what it prints, up to maxSize.
func Output(ctx context.Context, path string, stderr io.Writer, args ...string) ([]byte, error) {
	absolute, err := filepath.Abs(path) // never a search of PATH
	if err != nil {
		return nil, Unreadable(path, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, programTimeout, fmt.Errorf("it took more than %s", programTimeout))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	stdout := &cappedBuffer{full: stop}
	cmd := exec.CommandContext(ctx, absolute, args...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.WaitDelay = time.Second // a daemon that it starts, such as gpg-agent, may keep the pipes
	switch err = cmd.Run(); {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.data, nil
	case errors.Is(err, fs.ErrNotExist):
		err = errors.New("the interpreter on its #! line is missing, or the line ends in CRLF")
	}
	return nil, ioProblem{problem.Problem{File: path, Message: "the program failed: " + err.Error()}, err}
}

type cappedBuffer struct {
	data []byte
	full func(error)
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxSize {
		err := fmt.Errorf("it printed more than the limit of %d MiB", maxSize>>20)
		b.full(err)
		return 0, err
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
