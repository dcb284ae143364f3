package hostfile

import (
	"strings"
	"unicode/utf8"

	"github.com/installer/installer/tasks"
)

const othersRead, othersSearch Perm = 0o004, 0o001

// Diff shows the change of a file to this content and mode. It is nil for what is not a small text.
// Logs and reports have more readers than the host, so it withholds a text that not all may read there.
func (s State) Diff(content Content, perm Perm) *tasks.Diff {
	isText := func(text string) bool {
		return len(text) <= MaxDiff && utf8.ValidString(text) && !strings.Contains(text, "\x00")
	}
	switch {
	case content.Text == nil || s.Kind == Regular && !s.hasContent || !isText(s.Content) || !isText(*content.Text):
		return nil
	case s.private() || content.private || perm&othersRead == 0:
		return &tasks.Diff{Path: s.Path, After: "(hidden, as not everyone on the host may read it)\n"}
	}
	return &tasks.Diff{Path: s.Path, Before: s.Content, After: *content.Text}
}

func (s State) private() bool { return !s.reachable || s.Kind == Regular && s.Perm&othersRead == 0 }

// Below returns the state of a file whose missing directories are about to be made with the attributes.
func (s State) Below(dirs Attributes) State {
	if len(s.Missing(Parent(s.Path))) > 0 && dirs.Perm(s, Directory)&othersSearch == 0 {
		s.reachable = false
	}
	return s
}

// allSearchable takes the modes of directories in octal, the deepest first. It ignores one right below a
// shared directory such as /tmp: mktemp gives those mode 0700 whatever they hold, so that is no sign of a
// secret.
func allSearchable(modes []string) bool {
	for i, mode := range modes {
		temporary := i+1 < len(modes) && modes[i+1] == "1777"
		if !temporary && !strings.ContainsAny(mode[len(mode)-1:], "1357") {
			return false
		}
	}
	return len(modes) > 0
}
