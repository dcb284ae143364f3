package files

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

type tempfileTask struct {
	State  string `arg:"state" choices:"file,directory" default:"file" help:"What to make."`
	Path   string `arg:"path" help:"Where to make it. The default is the host's temporary directory."`
	Prefix string `arg:"prefix" default:"ansible." help:"The start of its name."`
	Suffix string `arg:"suffix" help:"The end of its name."`
}

// tempfileScript does without mktemp, whose BusyBox version takes no suffix.
const tempfileScript = `set -eC; umask 077
cd -- "${1:-${TMPDIR:-/tmp}}"
if [ "$3" = directory ]; then mkdir -- "$2"; else : >"./$2"; fi
printf %s "${PWD%/}/$2"`

func (t *tempfileTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if strings.Contains(t.Prefix+t.Suffix, "/") {
		return tasks.Plan{}, errors.New("prefix and suffix can't hold a slash; give the directory as path")
	}
	if err := hostcmd.Paths(ctx, host, &t.Path); err != nil {
		return tasks.Plan{}, err
	}
	result := map[string]string{}
	apply := func(ctx context.Context, host tasks.Writer) error {
		name := t.Prefix + strings.ToLower(rand.Text()[:12]) + t.Suffix
		path, err := hostcmd.Check(ctx, host.Run, "making a temporary "+t.State,
			tasks.Script(tempfileScript, t.Path, name, t.State))
		result["path"], result["state"] = path, t.State
		return err
	}
	change := tasks.Change{Summary: "make a temporary " + t.State, Opaque: true, Apply: apply}
	return tasks.Plan{Output: result, Changes: []tasks.Change{change}}, nil
}
