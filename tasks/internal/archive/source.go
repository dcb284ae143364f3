package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
	"github.com/installer/installer/tasks/internal/network"
)

// source is an archive. checksum is its SHA-256.
type source struct {
	name, checksum string
	open           func(context.Context) (io.ReadSeekCloser, error)
}

// with opens the archive, and makes sure that it is still the one that was checked.
func (s source) with(ctx context.Context, use func(io.ReadSeeker) error) error {
	content, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	if checksum, err := digest(content); err != nil || checksum != s.checksum {
		return cmp.Or(err, errors.New(s.name+" changed while it was being read"))
	}
	return use(content)
}

func digest(content io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func (t *unarchiveTask) read(ctx context.Context, host tasks.Host) (s source, members []member, err error) {
	if s, err = t.locate(ctx, host); err != nil {
		return s, nil, err
	}
	if s.checksum == "" {
		content, err := s.open(ctx)
		if err != nil {
			return s, nil, err
		}
		defer content.Close()
		if s.checksum, err = digest(content); err != nil {
			return s, nil, err
		}
		members, err = t.manifests.get(s.checksum, func() ([]member, error) { return readManifest(ctx, content) })
		return s, members, err
	}
	members, err = t.manifests.get(s.checksum, func() (members []member, err error) {
		err = s.with(ctx, func(content io.ReadSeeker) error {
			members, err = readManifest(ctx, content)
			return err
		})
		return members, err
	})
	return s, members, err
}

// locate sets the checksum only for an archive on the host, which can tell it without sending it.
func (t *unarchiveTask) locate(ctx context.Context, host tasks.Host) (source, error) {
	s := source{name: t.Src}
	switch {
	case !t.RemoteSrc && (t.Copy == nil || *t.Copy):
		found, err := host.Controller().Find("files", t.Src)
		s.open = func(context.Context) (io.ReadSeekCloser, error) {
			content, _, err := host.Controller().Open(found)
			return content, err
		}
		return s, err
	case strings.Contains(t.Src, "://"):
		s.name = network.Display(t.Src)
		s.open = func(ctx context.Context) (io.ReadSeekCloser, error) {
			return network.Download(ctx, host, t.Src, t.Validate)
		}
		return s, nil
	}
	if err := hostcmd.Paths(ctx, host, &t.Src); err != nil {
		return s, err
	}
	s.open = func(ctx context.Context) (io.ReadSeekCloser, error) {
		spool, _, err := hostfile.Spool(hostfile.NewReader(ctx, host, t.Src))
		return spool, err
	}
	sums, err := hostfile.Digests(ctx, host, "sha256", t.Src)
	if err == nil {
		s.checksum = sums[0]
	}
	return s, err
}
