package files

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type statTask struct {
	Path          string `arg:"path,required" alias:"dest,name" help:"The path."`
	Follow        bool   `arg:"follow" help:"Describe what a link points to."`
	GetChecksum   bool   `arg:"get_checksum" default:"true" help:"Return a readable file's checksum."`
	Algorithm     string `arg:"checksum_algorithm" alias:"checksum,checksum_algo" choices:"md5,sha1,sha224,sha256,sha384,sha512" default:"sha1" help:"The kind of checksum."`
	GetMime       bool   `arg:"get_mime" alias:"mime,mime_type,mime-type" default:"true" help:"Return mimetype and charset, which are unknown if the host has no file(1)."`
	GetAttributes bool   `arg:"get_attributes" alias:"attr,attributes" default:"true" help:"Return attr_flags and attributes, which are empty if the host has no lsattr(1)."`
}

// description is what stat and find say of a path.
type description struct {
	Path     string `json:"path"`
	Mode     string `json:"mode"`
	IsDir    bool   `json:"isdir"`
	IsChr    bool   `json:"ischr"`
	IsBlk    bool   `json:"isblk"`
	IsReg    bool   `json:"isreg"`
	IsFifo   bool   `json:"isfifo"`
	IsLnk    bool   `json:"islnk"`
	IsSock   bool   `json:"issock"`
	UID      int64  `json:"uid"`
	GID      int64  `json:"gid"`
	Size     int64  `json:"size"`
	Inode    uint64 `json:"inode"`
	Dev      uint64 `json:"dev"`
	Nlink    uint64 `json:"nlink"`
	Atime    int64  `json:"atime"`
	Mtime    int64  `json:"mtime"`
	Ctime    int64  `json:"ctime"`
	PwName   string `json:"pw_name"`
	GrName   string `json:"gr_name"`
	Rusr     bool   `json:"rusr"`
	Wusr     bool   `json:"wusr"`
	Xusr     bool   `json:"xusr"`
	Rgrp     bool   `json:"rgrp"`
	Wgrp     bool   `json:"wgrp"`
	Xgrp     bool   `json:"xgrp"`
	Roth     bool   `json:"roth"`
	Woth     bool   `json:"woth"`
	Xoth     bool   `json:"xoth"`
	IsUID    bool   `json:"isuid"`
	IsGID    bool   `json:"isgid"`
	Checksum string `json:"checksum,omitempty"`
}

func describe(path string, s hostfile.Stat) description {
	has := func(bit hostfile.Perm) bool { return s.Perm&bit != 0 }
	return description{
		Path: path, Mode: s.Perm.String(), UID: s.UID, GID: s.GID, Size: s.Size, PwName: s.Owner, GrName: s.Group,
		IsDir: s.Kind == hostfile.Directory, IsReg: s.Kind == hostfile.Regular, IsLnk: s.Kind == hostfile.Link,
		IsChr: s.Kind == hostfile.CharDevice, IsBlk: s.Kind == hostfile.BlockDevice,
		IsFifo: s.Kind == hostfile.Pipe, IsSock: s.Kind == hostfile.Socket,
		Inode: s.Inode, Dev: s.Device, Nlink: s.Links, Atime: s.Atime, Mtime: s.Mtime, Ctime: s.Ctime,
		Rusr: has(0o400), Wusr: has(0o200), Xusr: has(0o100), Rgrp: has(0o40), Wgrp: has(0o20), Xgrp: has(0o10),
		Roth: has(0o4), Woth: has(0o2), Xoth: has(0o1), IsUID: has(0o4000), IsGID: has(0o2000),
	}
}

type statResult struct {
	Exists bool `json:"exists"`
	description
	Readable   bool     `json:"readable"`
	Writeable  bool     `json:"writeable"`
	Executable bool     `json:"executable"`
	LnkSource  string   `json:"lnk_source,omitempty"`
	LnkTarget  string   `json:"lnk_target,omitempty"`
	MimeType   string   `json:"mimetype,omitempty"`
	Charset    string   `json:"charset,omitempty"`
	AttrFlags  *string  `json:"attr_flags,omitempty"`
	Attributes []string `json:"attributes,omitzero"`
}

// statScript prints lines of KEY=VALUE, then a link's target and real path, each after a NUL.
const statScript = hostfile.ResolveFunction + `path=$1 follow=$2 format=$3 sum=$4 mime=$5 attributes=$6
if [ ! -e "$path" ] && { [ -n "$follow" ] || [ ! -L "$path" ]; }; then
	case $(LC_ALL=C stat $follow -- "$path" 2>&1) in *'ermission denied'*) echo permission denied >&2; exit 1 ;; esac
	exit 0
fi
stat $follow -c "stat=$format" -- "$path" || exit
[ -r "$path" ] && echo r=yes; [ -w "$path" ] && echo w=yes; [ -x "$path" ] && echo x=yes
[ "$mime" = true ] && echo "mime=$(file -b --mime-type --mime-encoding -- "$path" 2>/dev/null)"
if [ -z "$follow" ] && [ -L "$path" ]; then
	printf '\0'; readlink -- "$path"; printf '\0'
	resolve; readlink -f -- "$path" || printf '%s\n' "$path"
	exit 0
fi
[ -n "$sum" ] && [ -f "$path" ] && [ -r "$path" ] && echo "sum=$("$sum" <"$path")"
[ "$attributes" = true ] && lsattr -d -- "$path" 2>/dev/null | { read -r flags _; echo "flags=$flags"; }
exit 0`

func (t *statTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := hostcmd.Paths(ctx, host, &t.Path); err != nil {
		return tasks.Plan{}, err
	}
	follow, sum := "", ""
	if t.Follow {
		follow = "-L"
	}
	if t.GetChecksum {
		sum = t.Algorithm + "sum"
	}
	command := hostcmd.Script(statScript, t.Path, follow, hostfile.StatFormat, sum,
		strconv.FormatBool(t.GetMime), strconv.FormatBool(t.GetAttributes))
	output, err := hostcmd.Check(ctx, host.Probe, "looking at "+t.Path, command)
	if err != nil || output == "" {
		return tasks.Plan{Output: map[string]any{"stat": map[string]bool{"exists": false}}}, err
	}
	result, err := t.parse(strings.Split(output, "\x00"))
	return tasks.Plan{Output: map[string]any{"stat": result}}, err
}

var attributeNames = map[rune]string{
	'A': "noatime", 'a': "append", 'c': "compressed", 'C': "nocow", 'd': "nodump", 'D': "dirsync", 'e': "extents",
	'E': "encrypted", 'i': "immutable", 'I': "indexed",
	'j': "journalled", 'N': "inline", 's': "zero", 'S': "synchronous",
}

func (t *statTask) parse(parts []string) (statResult, error) {
	values := hostcmd.Assignments(parts[0])
	stat, err := hostfile.ParseStat(values["stat"])
	result := statResult{
		Exists: true, description: describe(t.Path, stat),
		Readable: values["r"] != "", Writeable: values["w"] != "", Executable: values["x"] != "",
	}
	result.Checksum, _, _ = strings.Cut(values["sum"], " ")
	if len(parts) == 3 {
		result.LnkTarget, result.LnkSource = strings.TrimSuffix(parts[1], "\n"), strings.TrimSuffix(parts[2], "\n")
	}
	if t.GetMime {
		mimeType, charset, _ := strings.Cut(values["mime"], "; charset=")
		result.MimeType, result.Charset = cmp.Or(mimeType, "unknown"), cmp.Or(charset, "unknown")
	}
	if t.GetAttributes {
		result.AttrFlags, result.Attributes = new(strings.ReplaceAll(values["flags"], "-", "")), []string{}
		for _, flag := range *result.AttrFlags {
			if name, ok := attributeNames[flag]; ok {
				result.Attributes = append(result.Attributes, name)
			}
		}
	}
	return result, err
}
