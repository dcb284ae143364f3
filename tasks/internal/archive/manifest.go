package archive

import (
	"archive/tar"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/installer/installer/tasks/internal/hostfile"
)

const (
	maxMembers  = 200_000
	maxUnpacked = 64 << 30
	maxDepth    = 100
)

// member is an entry of an archive.
type member struct {
	// index is its position in the archive, or -1 for a directory that the archive only implies.
	index int
	// name is a clean relative path. listed is the name as the archive has it.
	name, listed string
	kind         hostfile.Kind
	perm         hostfile.Perm
	mtime        int64
	// checksum is a file's SHA-1, and target a symbolic link's.
	checksum, target string
	// original is the index of the member that a hard link shares its content with, or else index.
	original int
}

// cleanName refuses a name that leaves the destination. A leading slash is dropped, as tar does.
func cleanName(name string) (string, error) {
	parts := strings.Split(name, "/")
	switch {
	case slices.Contains(parts, ".."):
		return "", fmt.Errorf("the member %q would lead outside dest", name)
	case len(parts) > maxDepth:
		return "", fmt.Errorf("a member is nested deeper than the limit of %d", maxDepth)
	}
	return path.Clean("./" + name), nil
}

func readManifest(ctx context.Context, source io.ReadSeeker) ([]member, error) {
	var members []member
	var unpacked int64
	byName := map[string]member{}
	err := readArchive(source, func(header *tar.Header, content io.Reader) (err error) {
		unpacked += header.Size
		if len(members) == maxMembers || header.Size < 0 || header.Size > maxUnpacked || unpacked > maxUnpacked {
			return fmt.Errorf("it holds more than the limit of %d members or %d GiB", maxMembers, maxUnpacked>>30)
		}
		m := member{
			index:    len(members),
			original: len(members),
			listed:   header.Name,
			perm:     hostfile.Perm(header.Mode & 0o7777),
			mtime:    header.ModTime.Unix(),
		}
		if m.name, err = cleanName(header.Name); err != nil {
			return err
		}
		if err := m.describe(header, content, byName); err != nil {
			return err
		}
		members, byName[m.name] = append(members, m), m
		return ctx.Err()
	})
	return members, err
}

func (m *member) describe(header *tar.Header, content io.Reader, earlier map[string]member) error {
	switch header.Typeflag {
	case tar.TypeDir:
		m.kind = hostfile.Directory
	case tar.TypeSymlink:
		m.kind, m.target = hostfile.Link, header.Linkname
	case tar.TypeLink:
		original := earlier[path.Clean("./"+header.Linkname)]
		if original.kind != hostfile.Regular {
			return fmt.Errorf("the member %q is a hard link to %q, which is no file in the archive",
				header.Name, header.Linkname)
		}
		m.kind, m.checksum, m.perm, m.original = hostfile.Regular, original.checksum, original.perm, original.original
	case tar.TypeReg, tar.TypeGNUSparse:
		hash := sha1.New()
		if _, err := io.Copy(hash, content); err != nil {
			return err
		}
		m.kind, m.checksum = hostfile.Regular, hex.EncodeToString(hash.Sum(nil))
	default:
		return fmt.Errorf("the member %q is a device or pipe, which is not supported", header.Name)
	}
	return nil
}

// manifests remembers archives by their SHA-256, so that one which is the same on many hosts is
// fetched and unpacked once to plan for them all.
type manifests struct {
	known sync.Map // checksum -> *manifest
}

type manifest struct {
	sync.Mutex
	members []member
	read    bool
}

// get does not remember a failure, which may be one host's alone.
func (c *manifests) get(checksum string, read func() ([]member, error)) (members []member, err error) {
	entry, _ := c.known.LoadOrStore(checksum, &manifest{})
	m := entry.(*manifest)
	m.Lock()
	defer m.Unlock()
	if !m.read {
		m.members, err = read()
		m.read = err == nil
	}
	return m.members, err
}
