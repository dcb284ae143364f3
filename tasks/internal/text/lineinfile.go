package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
	"github.com/installer/installer/tasks/internal/pyregex"
)

type lineTask struct {
	Path         string  `arg:"path,required" alias:"dest,destfile,name" help:"The file."`
	State        string  `arg:"state" choices:"present,absent" default:"present" help:"Whether the line must be there."`
	Line         *string `arg:"line" alias:"value" help:"The line."`
	Regexp       *string `arg:"regexp" alias:"regex" help:"Replace the last line that matches, or remove all that do."`
	SearchString *string `arg:"search_string" help:"Like regexp, but literal text."`
	Backrefs     bool    `arg:"backrefs" help:"Fill in regexp's groups in line. With no match, nothing changes."`
	InsertAfter  string  `arg:"insertafter" help:"Put a new line after the last match of this expression, or at EOF (the default)."`
	InsertBefore string  `arg:"insertbefore" help:"Put a new line before the last match of this expression, or at BOF."`
	FirstMatch   bool    `arg:"firstmatch" help:"Use the first match, not the last."`
	Create       bool    `arg:"create" help:"Create a missing file and its directories."`
	hostfile.WriteArgs

	removed int
}

func (t *lineTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	if err := t.check(); err != nil {
		return tasks.Plan{}, err
	}
	edit := t.add
	if t.State == "absent" {
		edit = t.remove
	}
	plan, out, err := planEdit(ctx, host, t.Path, t.WriteArgs, missingPolicy(t.State, t.Create), edit)
	if t.State == "absent" {
		out.Found = &t.removed
	}
	if t.Regexp != nil && *t.Regexp == "" || t.SearchString != nil && *t.SearchString == "" {
		plan.Warnings = []string{"an empty regexp or search_string matches every line"}
	}
	return plan, err
}

func (t *lineTask) check() error {
	switch {
	case t.InsertAfter != "" && t.InsertBefore != "":
		return errors.New("give insertafter or insertbefore, not both")
	case t.SearchString != nil && (t.Regexp != nil || t.Backrefs):
		return errors.New("search_string can't be used with regexp or backrefs")
	case t.State == "present" && t.Line == nil:
		return errors.New("line is required with state=present")
	case t.State == "present" && t.Backrefs && t.Regexp == nil:
		return errors.New("regexp is required with backrefs=true")
	case t.Line == nil && t.Regexp == nil && t.SearchString == nil:
		return errors.New("one of line, search_string or regexp is required with state=absent")
	}
	return nil
}

// matches marks the lines that regexp or search_string finds, or without those, that equal line.
func (t *lineTask) matches(lines []string) ([]bool, error) {
	switch {
	case t.Regexp != nil:
		return pyregex.SearchEach(*t.Regexp, lines)
	case t.SearchString != nil:
		return each(lines, func(line string) bool { return strings.Contains(line, *t.SearchString) }), nil
	}
	return each(lines, t.isLine), nil
}

func (t *lineTask) isLine(line string) bool { return chomp(line) == chomp(*t.Line) }

func (t *lineTask) remove(text string) (string, string, error) {
	lines := splitLines(text)
	matches, err := t.matches(lines)
	if err != nil {
		return "", "", err
	}
	var kept strings.Builder
	for i, line := range lines {
		if matches[i] {
			t.removed++
		} else {
			kept.WriteString(line)
		}
	}
	return kept.String(), fmt.Sprintf("%d line(s) removed", t.removed), nil
}

func (t *lineTask) add(text string) (string, string, error) {
	lines, line := splitLines(text), *t.Line
	matches, err := t.matches(lines)
	if err != nil {
		return "", "", err
	}
	at := pick(matches, t.FirstMatch)
	if at >= 0 && t.Backrefs {
		if line, _, err = pyregex.Expand(*t.Regexp, line, lines[at]); err != nil {
			return "", "", err
		}
	}
	if at < 0 {
		at = pick(each(lines, t.isLine), false)
	}
	switch {
	case at >= 0 && lines[at] == chomp(line)+"\r\n":
		return text, "", nil
	case at >= 0:
		lines[at] = endLine(line)
		return strings.Join(lines, ""), "line replaced", nil
	case t.Backrefs:
		return text, "", nil
	}
	if at, err = t.place(lines); err != nil {
		return "", "", err
	}
	return strings.Join(insert(lines, at, line+"\n"), ""), "line added", nil
}

// place returns the index for a new line.
func (t *lineTask) place(lines []string) (int, error) {
	anchor := cmp.Or(t.InsertAfter, t.InsertBefore)
	switch {
	case anchor == "BOF":
		return 0, nil
	case anchor == "" || t.InsertAfter == "EOF":
		return len(lines), nil
	}
	matches, err := pyregex.SearchEach(anchor, lines)
	switch at := pick(matches, t.FirstMatch); {
	case at < 0:
		return len(lines), err
	case t.InsertAfter != "":
		return at + 1, nil
	default:
		return at, nil
	}
}
