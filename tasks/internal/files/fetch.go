package files

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type fetchTask struct {
	Src              string `arg:"src,required" help:"The file on the host."`
	Dest             string `arg:"dest,required" help:"A directory on the controller, relative to the playbook. The file goes to DEST/HOST/SRC."`
	Flat             bool   `arg:"flat" help:"dest is the file itself or, with a final slash, its directory."`
	FailOnMissing    bool   `arg:"fail_on_missing" default:"true" help:"Fail if src is missing or is no file."`
	ValidateChecksum bool   `arg:"validate_checksum" default:"true" help:"Fail if the file changes while it is fetched."`
}

type fetchResult struct {
	File           string `json:"file"`
	Dest           string `json:"dest,omitempty"`
	Checksum       string `json:"checksum,omitempty"`
	RemoteChecksum string `json:"remote_checksum,omitempty"`
	Msg            string `json:"msg,omitempty"`
}

func (t *fetchTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := hostcmd.Paths(ctx, host, &t.Src); err != nil {
		return tasks.Plan{}, err
	}
	dest, err := t.destination(host)
	if err != nil {
		return tasks.Plan{}, err
	}
	state, err := hostfile.Look(ctx, host, hostfile.Query{Path: t.Src, Follow: true, Checksum: hostfile.AnyChecksum})
	if err != nil {
		return tasks.Plan{}, err
	}
	if state.Kind != hostfile.Regular {
		if _, err = state.Text(); t.FailOnMissing {
			return tasks.Plan{}, err
		}
		return tasks.Plan{Output: fetchResult{File: t.Src, Msg: err.Error()}}, nil
	}
	plan := tasks.Plan{
		Output: fetchResult{File: t.Src, Dest: dest, Checksum: state.Checksum, RemoteChecksum: state.Checksum},
	}
	have, err := localChecksum(dest)
	if err == nil && have != state.Checksum {
		apply := func(ctx context.Context, host tasks.Writer) error { return t.download(ctx, host, state, dest) }
		plan.Changes = []tasks.Change{{Summary: "fetch " + t.Src + " to " + dest, Apply: apply}}
	}
	return plan, err
}

// destination keeps the file below dest, even if src came from the host and has ".." in it.
func (t *fetchTask) destination(host tasks.Host) (string, error) {
	dest := t.Dest
	if rest, ok := strings.CutPrefix(dest, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		dest = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(dest) {
		dest = filepath.Join(host.Controller().PlaybookDir(), dest)
	}
	switch src := path.Clean("/" + t.Src); {
	case !t.Flat:
		return filepath.Join(dest, path.Clean("/"+host.Name()), src), nil
	case strings.HasSuffix(t.Dest, "/"):
		return filepath.Join(dest, path.Base(src)), nil
	}
	return dest, nil
}

func localChecksum(name string) (string, error) {
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("dest %s is not a file; with flat, end a directory with a slash", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha1.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// download touches dest only once the whole file has arrived. A new file is no more readable than its source.
func (t *fetchTask) download(ctx context.Context, host tasks.Host, state hostfile.State, dest string) error {
	if err := os.MkdirAll(filepath.Dir(dest), 0o777); err != nil {
		return err
	}
	// Not renameio: it adds up to 20 bytes to dest's name, and a pod's log may have none to spare.
	temp, err := os.CreateTemp(filepath.Dir(dest), ".installer.*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	hash := sha1.New()
	size, err := io.Copy(io.MultiWriter(temp, hash), hostfile.NewReader(ctx, host, state.Path))
	if err != nil {
		return err
	}
	if t.ValidateChecksum && hex.EncodeToString(hash.Sum(nil)) != state.Checksum {
		return fmt.Errorf("%s changed while it was fetched; validate_checksum=false would accept that", t.Src)
	}
	// As in Ansible, a file that exists is written into, which keeps its owner, links and attributes.
	old, err := os.OpenFile(dest, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(temp.Chmod((state.Perm&0o644 | 0o600).FileMode()), temp.Close()); err != nil {
			return err
		}
		return os.Rename(temp.Name(), dest)
	} else if err != nil {
		return err
	}
	overwriting.Lock()
	defer overwriting.Unlock()
	_, err = io.Copy(old, io.NewSectionReader(temp, 0, size))
	return errors.Join(err, old.Truncate(size), old.Close())
}

// overwriting keeps hosts that share a flat dest from mixing their files.
var overwriting sync.Mutex
