package text

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

// whenMissing says what an edit does about a file that is not there.
type whenMissing int

const (
	fail whenMissing = iota
	create
	leave
)

func missingPolicy(state string, mayCreate bool) whenMissing {
	switch {
	case state == "absent":
		return leave
	case mayCreate:
		return create
	}
	return fail
}

// editor returns the new text, and a message that says how it differs.
type editor func(text string) (edited, message string, err error)

type result struct {
	hostfile.Written
	Msg    string `json:"msg"`
	Backup string `json:"backup"`
	Found  *int   `json:"found,omitempty"`
}

// planEdit reads a file, through any link, in one round trip, and plans to write it in another.
func planEdit(
	ctx context.Context, host tasks.Host, path string, args hostfile.WriteArgs, missing whenMissing, edit editor,
) (tasks.Plan, *result, error) {
	out := &result{}
	writer, err := args.Writer()
	if err == nil {
		err = hostcmd.Paths(ctx, host, &path)
	}
	if err != nil {
		return tasks.Plan{}, out, err
	}
	state, err := hostfile.Look(ctx, host, hostfile.Query{Path: path, Follow: true, Limit: hostfile.MaxText})
	if err != nil {
		return tasks.Plan{}, out, err
	}
	before, err := state.Text()
	if err != nil && (state.Exists || missing == fail) {
		return tasks.Plan{}, out, err
	}
	after, message, err := editKeepingForm(before, edit)
	if err != nil {
		return tasks.Plan{}, out, fmt.Errorf("%s: %w", path, err)
	}
	plan := tasks.Plan{Output: out}
	switch {
	case !state.Exists && (missing == leave || after == ""):
		out.State, out.Path, out.Dest, out.Msg = "absent", path, path, "file not present"
	case after == before:
		if plan.Changes, out.Written = writer.Changes(state), writer.Kept(state); len(plan.Changes) > 0 {
			out.Msg = "ownership or permissions changed"
		}
	default:
		writer.MakeParents = true
		plan.Changes, out.Written, err = writer.Edit(state, after)
		out.Msg, out.Backup = message, out.BackupFile
	}
	return plan, out, err
}

const byteOrderMark = "\ufeff"

// editKeepingForm shows the editor a text with no byte-order mark and LF line ends, and puts back
// what it took away.
func editKeepingForm(text string, edit editor) (edited, message string, err error) {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return "", "", errors.New("the file is UTF-16, which can't be edited; convert it to UTF-8")
	}
	text, marked := strings.CutPrefix(text, byteOrderMark)
	crlf := strings.Contains(text, "\r\n") && strings.Count(text, "\r\n") == strings.Count(text, "\n")
	if crlf {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	edited, message, err = edit(text)
	if crlf {
		edited = strings.ReplaceAll(strings.ReplaceAll(edited, "\r\n", "\n"), "\n", "\r\n")
	}
	if marked {
		edited = byteOrderMark + edited
	}
	return edited, message, err
}

// splitLines keeps each line's end.
func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

func chomp(line string) string { return strings.TrimRight(line, "\r\n") }

func endLine(line string) string { return strings.TrimSuffix(line, "\n") + "\n" }

// insert puts whole lines before an index. The line above gets an end if it has none.
func insert(lines []string, at int, added ...string) []string {
	if at > 0 {
		lines[at-1] = endLine(lines[at-1])
	}
	return slices.Insert(lines, at, added...)
}

// pick returns the index of the first or last true item, or -1.
func pick(matches []bool, first bool) int {
	picked := -1
	for i, match := range matches {
		if match {
			if picked = i; first {
				break
			}
		}
	}
	return picked
}

func each(lines []string, test func(string) bool) []bool {
	matches := make([]bool, len(lines))
	for i, line := range lines {
		matches[i] = test(line)
	}
	return matches
}
