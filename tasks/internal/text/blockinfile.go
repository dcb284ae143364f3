package text

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
	"github.com/installer/installer/tasks/internal/pyregex"
)

type blockTask struct {
	Path           string `arg:"path,required" alias:"dest,destfile,name" help:"The file."`
	State          string `arg:"state" choices:"present,absent" default:"present" help:"Whether the block must be there."`
	Block          string `arg:"block" alias:"content" help:"The lines between the markers. If empty, the block is removed."`
	Marker         string `arg:"marker" default:"# {mark} ANSIBLE MANAGED BLOCK" help:"The line before and after the block."`
	MarkerBegin    string `arg:"marker_begin" default:"BEGIN" help:"What {mark} is in the first marker."`
	MarkerEnd      string `arg:"marker_end" default:"END" help:"What {mark} is in the second."`
	InsertAfter    string `arg:"insertafter" help:"Put a new block after the last match of this expression, or at EOF (the default)."`
	InsertBefore   string `arg:"insertbefore" help:"Put a new block before the last match of this expression, or at BOF."`
	PrependNewline bool   `arg:"prepend_newline" help:"Keep a blank line before the block."`
	AppendNewline  bool   `arg:"append_newline" help:"Keep a blank line after the block."`
	Create         bool   `arg:"create" help:"Create a missing file and its directories."`
	hostfile.WriteArgs
}

func (t *blockTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	switch {
	case t.InsertAfter != "" && t.InsertBefore != "":
		return tasks.Plan{}, errors.New("give insertafter or insertbefore, not both")
	case t.marker(t.MarkerBegin) == t.marker(t.MarkerEnd) ||
		strings.Count(t.marker(t.MarkerBegin)+t.marker(t.MarkerEnd), "\n") > 2:
		return tasks.Plan{}, errors.New("the markers must be two different single lines, " +
			"or the block could not be found again; put {mark} in marker")
	}
	missing := missingPolicy(t.State, t.Create)
	if !t.Create {
		missing = fail // even to remove a block, as in Ansible
	}
	plan, _, err := planEdit(ctx, host, t.Path, t.WriteArgs, missing, t.edit)
	return plan, err
}

func (t *blockTask) marker(mark string) string {
	return endLine(strings.ReplaceAll(t.Marker, "{mark}", mark))
}

func (t *blockTask) edit(text string) (string, string, error) {
	lines, begin, end := splitLines(text), t.marker(t.MarkerBegin), t.marker(t.MarkerEnd)
	find := func(marker string) int {
		return pick(each(lines, func(line string) bool { return chomp(line) == chomp(marker) }), false)
	}
	first, last := find(begin), find(end)
	at := min(first, last)
	if at >= 0 {
		lines = slices.Delete(lines, at, max(first, last)+1)
	}
	if t.State == "absent" || t.Block == "" {
		return strings.Join(lines, ""), "Block removed", nil
	}
	if at < 0 {
		var err error
		if at, err = t.place(text, lines); err != nil {
			return "", "", err
		}
	}
	block := begin + endLine(t.Block) + end
	if t.PrependNewline && at > 0 && lines[at-1] != "\n" {
		block = "\n" + block
	}
	if t.AppendNewline && at < len(lines) && lines[at] != "\n" {
		block += "\n"
	}
	return strings.Join(insert(lines, at, block), ""), "Block inserted", nil
}

var multilineFlag = regexp.MustCompile(`^\(\?[a-z]*m`)

// place returns the index for a new block. A multi-line pattern is sought in the whole text.
func (t *blockTask) place(text string, lines []string) (int, error) {
	anchor, after := cmp.Or(t.InsertAfter, t.InsertBefore), 0
	if t.InsertAfter != "" {
		after = 1
	}
	switch {
	case t.InsertBefore == "BOF":
		return 0, nil
	case anchor == "" || t.InsertAfter == "EOF":
		return len(lines), nil
	case multilineFlag.MatchString(anchor):
		span, err := pyregex.Index(anchor, text)
		if span == nil {
			return len(lines), err
		}
		return min(strings.Count(text[:span[after]], "\n")+after, len(lines)), nil
	}
	matches, err := pyregex.SearchEach(anchor, lines)
	if at := pick(matches, false); at >= 0 {
		return at + after, nil
	}
	return len(lines), err
}
