package text

import (
	"context"
	"fmt"

	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
	"github.com/installer/installer/tasks/internal/pyregex"
)

type replaceTask struct {
	Path    string `arg:"path,required" alias:"dest,destfile,name" help:"The file."`
	Regexp  string `arg:"regexp,required" help:"What to replace. ^ and $ match at each line."`
	Replace string `arg:"replace" help:"The replacement, in which \\1 and \\g<name> stand for groups."`
	After   string `arg:"after" help:"Only replace after the first match of this expression."`
	Before  string `arg:"before" help:"Only replace before a match of this expression."`
	hostfile.WriteArgs
}

func (t *replaceTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	plan, _, err := planEdit(ctx, host, t.Path, t.WriteArgs, fail, t.edit)
	return plan, err
}

func (t *replaceTask) edit(text string) (string, string, error) {
	span, err := t.section(text)
	if span == nil {
		return text, "", err
	}
	replaced, count, err := pyregex.Replace("(?m)"+t.Regexp, t.Replace, text[span[0]:span[1]])
	return text[:span[0]] + replaced + text[span[1]:], fmt.Sprintf("%d replacements made", count), err
}

// section returns the bounds that after and before set, or nil if they don't match.
func (t *replaceTask) section(text string) ([]int, error) {
	if t.After == "" && t.Before == "" {
		return []int{0, len(text)}, nil
	}
	body := ".*"
	if t.After != "" && t.Before != "" {
		body = ".*?"
	}
	start := t.After
	if start == "" {
		start = `\A` // a failed search would otherwise start again at every character
	}
	// The group "rest" runs to the end of the text, so its length gives the section's start.
	pattern := "(?s)" + start + `(?=(?P<rest>.*))(?P<section>` + body + ")" + t.Before
	rest, found, err := pyregex.Expand(pattern, `\g<rest>`, text)
	if !found {
		return nil, err
	}
	section, _, err := pyregex.Expand(pattern, `\g<section>`, text)
	return []int{len(text) - len(rest), len(text) - len(rest) + len(section)}, err
}
