package files

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type templateTask struct {
	Src             string `arg:"src,required" help:"The template, sought in templates/."`
	TrimBlocks      bool   `arg:"trim_blocks" default:"true" help:"Drop the newline after a block tag."`
	LstripBlocks    bool   `arg:"lstrip_blocks" help:"Drop the indentation before a block tag."`
	NewlineSequence string `arg:"newline_sequence" default:"\\n" help:"The line end to write: \\n, \\r\\n or \\r."`
	Destination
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
	options := tasks.TemplateOptions{TrimBlocks: t.TrimBlocks, LstripBlocks: t.LstripBlocks, Dest: t.Dest}
	text, err := host.Controller().Render(t.Src, options)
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
