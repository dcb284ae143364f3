package system

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// fstabEntry is a line of fstab.
type fstabEntry struct{ src, path, fstype, opts, dump, passno string }

// escapeField writes a field as fstab and /proc/self/mountinfo have it.
var escapeField = strings.NewReplacer(`\`, `\134`, " ", `\040`, "\t", `\011`, "\n", `\012`).Replace

var (
	octalEscape  = regexp.MustCompile(`\\[0-3][0-7]{2}`)
	finalComment = regexp.MustCompile(`[ \t]+#.*`)
)

func unescapeField(field string) string {
	return octalEscape.ReplaceAllStringFunc(field, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8)
		return string([]byte{byte(code)})
	})
}

func parseFstabLine(line string) (fstabEntry, bool) {
	fields := strings.Fields(line)
	if comment := slices.IndexFunc(fields, func(field string) bool { return field[0] == '#' }); comment >= 0 {
		fields = fields[:comment]
	}
	if len(fields) < 3 || len(fields) > 6 {
		return fstabEntry{}, false
	}
	fields = append(fields, []string{"defaults", "0", "0"}[len(fields)-3:]...)
	for i, field := range fields {
		fields[i] = unescapeField(field)
	}
	return fstabEntry{fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]}, true
}

func (e fstabEntry) line() string {
	fields := []string{
		escapeField(e.src), escapeField(e.path), escapeField(e.fstype), escapeField(e.opts), e.dump, e.passno,
	}
	return strings.Join(fields, " ") + "\n"
}

// names reports whether e stands for the same mount as a line's entry. Swap areas share the path
// "none" or "swap", so there a src tells them apart.
func (e fstabEntry) names(other fstabEntry) bool {
	otherSwap := other.fstype == "swap" && e.src != "" && e.src != other.src
	return strings.TrimRight(e.path, "/") == strings.TrimRight(other.path, "/") && !otherSwap
}

// editFstab puts in an entry or takes it out, and returns the last that it had for that mount.
func editFstab(text string, entry fstabEntry, wanted bool) (edited string, old fstabEntry) {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if have, ok := parseFstabLine(line); ok && entry.names(have) {
			old, have.path = have, entry.path
			if !wanted {
				continue
			}
			if have != entry {
				line = strings.TrimSuffix(entry.line(), "\n") + finalComment.FindString(line) + "\n"
			}
		}
		out.WriteString(line)
	}
	if wanted && old == (fstabEntry{}) {
		if text != "" && !strings.HasSuffix(text, "\n") {
			out.WriteString("\n")
		}
		out.WriteString(entry.line())
	}
	return out.String(), old
}
