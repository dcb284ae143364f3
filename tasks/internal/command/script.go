package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type scriptTask struct {
	Cmd        string `arg:"cmd,required,freeform" help:"The script, sought in files/, and its arguments."`
	Executable string `arg:"executable" help:"The interpreter, in place of the script's #! line."`
	guardArgs
}

func (t *scriptTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	words, err := hostcmd.Split(t.Cmd)
	if err != nil {
		return tasks.Plan{}, fmt.Errorf("the command can't be split into words: %w", err)
	}
	if len(words) == 0 {
		return tasks.Plan{}, errors.New("no script given")
	}
	source, err := host.Controller().Find("files", words[0])
	if err != nil {
		return tasks.Plan{}, err
	}
	reason, err := t.skipReason(ctx, host)
	if err != nil || reason != "" {
		return tasks.Plan{Skip: reason}, err
	}
	out := &result{Streams: hostcmd.NewStreams(tasks.Output{})}
	apply := func(ctx context.Context, host tasks.Writer) error { return t.run(ctx, host, source, words[1:], out) }
	change := tasks.Change{Summary: "run " + words[0], Opaque: !t.guarded(), Apply: apply}
	return tasks.Plan{Output: out, Changes: []tasks.Change{change}}, nil
}

func (t *scriptTask) run(ctx context.Context, host tasks.Writer, source string, args []string, out *result) error {
	content, _, err := host.Controller().Open(source)
	if err != nil {
		return err
	}
	defer content.Close()
	interpreter, err := t.interpreter(content)
	if err != nil {
		return err
	}
	parent := ""
	if len(interpreter) == 0 { // a binary has to be executed, which /tmp may forbid
		parent = "~"
		if err := hostcmd.Expand(ctx, host, &parent); err != nil {
			return err
		}
	}
	dir, remove, err := hostcmd.Scratch(ctx, host.Run, parent)
	if err != nil {
		return err
	}
	defer remove()
	script := path.Join(dir, path.Base(source))
	file := tasks.File{Path: script, Content: content, Mode: new(fs.FileMode(0o700))}
	if err := host.WriteFile(ctx, file); err != nil {
		return err
	}
	return out.run(ctx, host, tasks.Command{Args: append(append(interpreter, script), args...), Dir: t.Chdir}, false)
}

// interpreter reads the #! line as the kernel would, so that the script also runs from a noexec
// directory. It returns nothing for a binary.
func (t *scriptTask) interpreter(content io.ReadSeeker) ([]string, error) {
	if t.Executable != "" {
		return hostcmd.Split(t.Executable)
	}
	line, err := bufio.NewReader(io.LimitReader(content, 4096)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil || strings.HasPrefix(line, "\x7fELF") {
		return nil, err
	}
	line, found := strings.CutPrefix(line, "#!")
	if found && strings.HasSuffix(line, "\r\n") {
		return nil, errors.New("the script has Windows (CRLF) line endings; save it with LF")
	}
	if line = strings.TrimSpace(line); !found || line == "" {
		return []string{"/bin/sh"}, nil
	}
	if space := strings.IndexAny(line, " \t"); space > 0 {
		return []string{line[:space], strings.TrimSpace(line[space:])}, nil
	}
	return []string{line}, nil
}
