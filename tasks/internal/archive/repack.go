package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/internal/remote/hostshell"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

// unpack sends the members to the host as a plain tar of our own making, so that the host's tar
// reads only what has been checked, and needs no decompressor.
func unpack(
	ctx context.Context, host tasks.Writer, source io.ReadSeeker, root string, members []placed, noOwners bool,
) error {
	spool, err := hostfile.NewSpool()
	if err != nil {
		return err
	}
	defer spool.Close()
	members, replacements := stage(members)
	buffered := bufio.NewWriterSize(spool, 64<<10)
	owned, err := repack(buffered, source, members)
	if err := cmp.Or(err, buffered.Flush()); err != nil {
		return err
	}
	dir, remove, err := hostcmd.Scratch(ctx, host.Run, "")
	if err != nil {
		return err
	}
	defer remove()
	if err := host.WriteFile(ctx, tasks.File{Path: dir + "/members.tar", Content: spool}); err != nil {
		return err
	}
	options := map[bool]string{true: "-xpf", false: "-xopf"}[owned && !noOwners]
	if len(replacements) > 0 {
		list := tasks.File{Path: dir + "/replace", Content: bytes.NewReader(replacements)}
		if err := host.WriteFile(ctx, list); err != nil {
			return err
		}
	}
	_, err = hostcmd.Check(ctx, host.Run, "unpacking into "+root, hostcmd.Script(unpackScript, root, options, dir))
	return err
}

// unpackScript unpacks into $1, with tar's options $2, what is in the directory $3. The list there calls
// "each" for every file that was staged.
var unpackScript = hostshell.CommitFunctions + `cd -- "$1" || exit
list=$3/replace
[ -f "$list" ] || list=/dev/null
trap 'each() { _temp=$1; _discard; }; . "$list"' EXIT
trap 'exit 1' TERM
TAR_OPTIONS= tar "$2" "$3/members.tar" || exit
each() {
	_temp=$1
	_commit "$2" '' "$3" $(stat -c '%u %g' -- "$1") || { printf 'could not replace %s\n' "$2" >&2; exit 1; }
}
. "$list"`

// stage gives a temporary name to each member that replaces a file, as tar would drop that file's ACL
// and extended attributes. It also returns the list for unpackScript.
func stage(members []placed) (staged []placed, list []byte) {
	staged = slices.Clone(members)
	for i, m := range members {
		if m.kind == hostfile.Regular && m.state.Kind == hostfile.Regular {
			staged[i].name = path.Join(path.Dir(m.name), ".installer."+rand.Text())
			call := shellquote.Join("each", "./"+staged[i].name, "./"+m.name, strconv.FormatUint(uint64(m.perm), 8))
			list = append(list, call+"\n"...)
		}
	}
	return staged, list
}

// repack writes the members; tar makes the directories that are only implied. It reports whether they have owners.
func repack(out io.Writer, source io.ReadSeeker, members []placed) (owned bool, err error) {
	sharing := map[int][]placed{}
	for _, m := range members {
		sharing[m.original] = append(sharing[m.original], m)
	}
	writer, index := tar.NewWriter(out), -1
	err = readArchive(source, func(from *tar.Header, content io.Reader) error {
		index++
		owned = from.Uid != noOwner
		for i, m := range sharing[index] {
			header := &tar.Header{
				Name: "./" + m.name, Mode: int64(m.perm),
				ModTime: from.ModTime.Truncate(time.Second), Format: tar.FormatGNU,
				Uid: max(from.Uid, 0), Gid: from.Gid, Uname: from.Uname, Gname: from.Gname,
			}
			switch {
			case m.kind == hostfile.Directory:
				header.Typeflag = tar.TypeDir
			case m.kind == hostfile.Link:
				header.Typeflag, header.Linkname = tar.TypeSymlink, m.target
			case i > 0:
				header.Typeflag, header.Linkname = tar.TypeLink, "./"+sharing[index][0].name
			default:
				header.Typeflag, header.Size = tar.TypeReg, from.Size
			}
			if err := writer.WriteHeader(header); err != nil {
				return err
			}
			if _, err := io.CopyN(writer, content, header.Size); err != nil {
				return err
			}
		}
		return nil
	})
	return owned, cmp.Or(err, writer.Close())
}
