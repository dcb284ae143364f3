package files

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/installer/installer/internal/ansible/control"
	"github.com/installer/installer/internal/ansible/jinja"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type templateTask struct {
	Src             string `arg:"src,required" help:"The template, sought in templates/."`
	TrimBlocks      bool   `arg:"trim_blocks" default:"true" help:"Drop the newline after a block tag."`
	LstripBlocks    bool   `arg:"lstrip_blocks" help:"Drop the indentation before a block tag."`
	NewlineSequence string `arg:"newline_sequence" default:"\\n" help:"The line end to write: \\n, \\r\\n or \\r."`
	VariableStart   string `arg:"variable_start_string" default:"{{" help:"What starts a variable."`
	VariableEnd     string `arg:"variable_end_string" default:"}}" help:"What ends a variable."`
	BlockStart      string `arg:"block_start_string" default:"{%" help:"What starts a block."`
	BlockEnd        string `arg:"block_end_string" default:"%}" help:"What ends a block."`
	CommentStart    string `arg:"comment_start_string" default:"{#" help:"What starts a comment."`
	CommentEnd      string `arg:"comment_end_string" default:"#}" help:"What ends a comment."`
	destinationArgs
}

func (t *templateTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	newline := strings.NewReplacer(`\n`, "\n", `\r`, "\r").Replace(t.NewlineSequence)
	if newline != "\n" && newline != "\r\n" && newline != "\r" {
		return tasks.Plan{}, fmt.Errorf(`newline_sequence must be \n, \r\n or \r, not %q`, t.NewlineSequence)
	}
	placer, err := t.placer(ctx, host, nil)
	if err != nil {
		return tasks.Plan{}, err
	}
	options := jinja.FileOptions{
		TrimBlocks: t.TrimBlocks, LstripBlocks: t.LstripBlocks,
		VariableStart: t.VariableStart, VariableEnd: t.VariableEnd,
		BlockStart: t.BlockStart, BlockEnd: t.BlockEnd, CommentStart: t.CommentStart, CommentEnd: t.CommentEnd,
	}
	text, err := host.Controller().(control.Runtime).RenderWith(t.Src, options, t.Dest)
	if err != nil {
		return tasks.Plan{}, err
	}
	if newline != "\n" {
		text = strings.NewReplacer("\r\n", newline, "\n", newline).Replace(text)
	}
	file := source{name: path.Base(t.Src), content: hostfile.Text(text)}
	if placer.preserve {
		found, err := host.Controller().Find("templates", t.Src)
		if err != nil {
			return tasks.Plan{}, err
		}
		file.perm = localPerm(found)
	}
	return placer.file(ctx, file)
}
