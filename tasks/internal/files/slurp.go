package files

import (
	"context"
	"encoding/base64"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type slurpTask struct {
	Src string `arg:"src,required" alias:"path" help:"The file, of up to 32 MiB."`
}

func (t *slurpTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := hostcmd.Paths(ctx, host, &t.Src); err != nil {
		return tasks.Plan{}, err
	}
	text, err := hostfile.ReadText(ctx, host, t.Src)
	if err != nil {
		return tasks.Plan{}, err
	}
	content := base64.StdEncoding.EncodeToString([]byte(text))
	return tasks.Plan{Output: map[string]string{"content": content, "encoding": "base64", "source": t.Src}}, nil
}
