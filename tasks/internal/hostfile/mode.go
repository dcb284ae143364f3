package hostfile

import (
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/base"
)

// Perm holds the twelve permission bits as chmod(1) numbers them.
type Perm uint32

func (p Perm) String() string { return fmt.Sprintf("%04o", uint32(p)) }

// FileMode returns the bits as Go numbers them.
func (p Perm) FileMode() fs.FileMode { return base.FileMode(int(p)) }

// PermOf is the reverse of FileMode.
func PermOf(mode fs.FileMode) Perm { return Perm(base.ModeBits(mode)) }

// Mode is a "mode" argument: it gives a file's new bits from its old.
type Mode func(old Perm, isDir bool, umask Perm) Perm

var (
	symbolicClause = regexp.MustCompile(`^([ugoa]*)((?:[-+=][rwxXstugo]*)+)$`)
	symbolicAction = regexp.MustCompile(`[-+=][^-+=]*`)
)

// parseMode reads a number, octal text or a symbolic mode. It returns nil for no mode.
func parseMode(v any) (Mode, error) {
	text := strings.TrimSpace(fmt.Sprint(v))
	switch v := v.(type) {
	case nil:
		return nil, nil
	case int:
		text = strconv.FormatInt(int64(v), 8)
	}
	if bits, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12); err == nil {
		return func(Perm, bool, Perm) Perm { return Perm(bits) }, nil
	}
	var clauses [][]string
	for clause := range strings.SplitSeq(text, ",") {
		parts := symbolicClause.FindStringSubmatch(clause)
		if parts == nil {
			return nil, fmt.Errorf(`mode %q is neither octal, such as "0644", nor symbolic, such as "u=rw,go=r"`,
				fmt.Sprint(v))
		}
		clauses = append(clauses, parts)
	}
	return func(perm Perm, isDir bool, umask Perm) Perm {
		for _, clause := range clauses {
			for _, action := range symbolicAction.FindAllString(clause[2], -1) {
				perm = applyAction(perm, clause[1], action, isDir, umask)
			}
		}
		return perm
	}, nil
}

var whoBits = map[rune]Perm{'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': 0o7777}

// applyAction applies "+x" or the like to the classes in who. With none, it spares the umask's bits.
func applyAction(perm Perm, who, action string, isDir bool, umask Perm) Perm {
	var affected, bits Perm
	for _, class := range who {
		affected |= whoBits[class]
	}
	letters := map[rune]Perm{
		'r': 0o444, 'w': 0o222, 'x': 0o111, 's': 0o6000, 't': 0o1000,
		'u': perm >> 6 & 7 * 0o111, 'g': perm >> 3 & 7 * 0o111, 'o': perm & 7 * 0o111,
	}
	if isDir || perm&0o111 != 0 {
		letters['X'] = 0o111
	}
	for _, letter := range action[1:] {
		bits |= letters[letter]
	}
	if who == "" {
		affected, bits = whoBits['a'], bits&^umask
	}
	switch bits &= affected; action[0] {
	case '+':
		return perm | bits
	case '-':
		return perm &^ bits
	}
	return perm&^affected | bits
}
