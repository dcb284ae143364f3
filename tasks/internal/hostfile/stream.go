package hostfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/internal/remote/hostshell"
	"github.com/installer/installer/tasks"
)

const chunkSize = 2 << 20

// NewReader streams a file from the host, holding one chunk in memory at a time.
func NewReader(ctx context.Context, host tasks.Host, path string) io.Reader {
	return &reader{read: func(chunk int) (tasks.Output, error) {
		// On a regular file dd's reads are whole. On /proc they are not, but such files are small.
		const script = `if [ "$3" = 0 ]; then head -c "$2"; else dd bs="$2" skip="$3" count=1; fi <"$1"`
		return host.Probe(ctx, hostcmd.Script(script, path, strconv.Itoa(chunkSize), strconv.Itoa(chunk)))
	}, path: path}
}

type reader struct {
	read   func(chunk int) (tasks.Output, error)
	path   string
	chunks int
	chunk  bytes.Reader
	ended  bool
}

func (r *reader) Read(p []byte) (int, error) {
	if r.chunk.Len() == 0 && !r.ended {
		output, err := r.read(r.chunks)
		if err != nil {
			return 0, err
		}
		if output.ExitCode != 0 {
			return 0, fmt.Errorf("reading %s: %s",
				r.path, hostcmd.Cause(tasks.Output{Stderr: output.Stderr, ExitCode: output.ExitCode}))
		}
		r.chunks, r.ended = r.chunks+1, len(output.Stdout) < chunkSize
		r.chunk.Reset(output.Stdout)
	}
	return r.chunk.Read(p)
}

// NewSpool returns a file on the controller that has no name, so it is gone once closed.
func NewSpool() (*os.File, error) {
	file, err := os.CreateTemp("", "installer")
	if err != nil {
		return nil, fmt.Errorf("making a temporary file on the controller: %w", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Spool copies a stream to a new spool, and rewinds that.
func Spool(source io.Reader) (file *os.File, size int64, err error) {
	if file, err = NewSpool(); err != nil {
		return nil, 0, err
	}
	if size, err = io.Copy(file, source); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

// copyScript copies $2 to $3 through a temporary file in the directory $1. The rest are the mode, owner and group.
var copyScript = hostshell.CommitFunctions + `_temp=$(mktemp "$1/.installer.XXXXXXXX") || exit
trap _discard EXIT
trap 'exit 1' TERM
cat -- "$2" >"$_temp" && _commit "$3" '' "$4" "$5" "$6"`

// Remote is the content of another file on the same host. It never leaves the host.
func Remote(source State) Content {
	content := Content{Checksum: source.Checksum, Size: source.Size, private: source.private()}
	if source.hasContent {
		content.Text = &source.Content
	}
	content.Put = func(ctx context.Context, host tasks.Writer, file tasks.File) error {
		mode := ""
		if file.Mode != nil {
			mode = PermOf(*file.Mode).String()
		}
		command := hostcmd.Script(copyScript, Parent(file.Path), source.Path, file.Path, mode, file.Owner, file.Group)
		_, err := hostcmd.Check(ctx, host.Run, "copying "+source.Path, command)
		return err
	}
	return content
}
