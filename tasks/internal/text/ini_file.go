package text

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

type iniTask struct {
	Path           string   `arg:"path,required" alias:"dest" help:"The file."`
	Section        string   `arg:"section" help:"The section. Without one, the lines above the first section."`
	Option         string   `arg:"option" help:"The option. Without one, state=absent removes the section."`
	Value          *string  `arg:"value" help:"The option's value."`
	Values         []string `arg:"values" help:"Several values, each on a line of its own."`
	State          string   `arg:"state" choices:"present,absent" default:"present" help:"Whether the option must be there."`
	Exclusive      bool     `arg:"exclusive" default:"true" help:"Act on all of the option's lines, not only those with these values."`
	NoExtraSpaces  bool     `arg:"no_extra_spaces" help:"Write no spaces around the equals sign."`
	IgnoreSpaces   bool     `arg:"ignore_spaces" help:"Leave a line alone if only those spaces differ."`
	AllowNoValue   bool     `arg:"allow_no_value" help:"Allow an option with no value."`
	ModifyInactive bool     `arg:"modify_inactive_option" default:"true" help:"Replace a line on which the option is commented out."`
	Create         bool     `arg:"create" default:"true" help:"Create a missing file and its directories."`
	Backup         bool     `arg:"backup" help:"Keep the old file beside the new, with the time in its name."`
	hostfile.AttributeArgs
}

func (t *iniTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	switch {
	case t.Value != nil && t.Values != nil:
		return tasks.Plan{}, errors.New("give value or values, not both")
	case t.Value != nil:
		t.Values = []string{*t.Value}
	case t.State == "present" && len(t.Values) == 0 && !t.AllowNoValue:
		return tasks.Plan{}, errors.New("value or values is required, unless allow_no_value is true")
	}
	if strings.ContainsAny(t.Section+t.Option+strings.Join(t.Values, ""), "\r\n") || strings.Contains(t.Section, "]") {
		return tasks.Plan{}, errors.New("section, option and value must be single lines, and section can't hold a ]")
	}
	args := hostfile.WriteArgs{AttributeArgs: t.AttributeArgs, Backup: t.Backup}
	plan, _, err := planEdit(ctx, host, t.Path, args, missingPolicy(t.State, t.Create), t.edit)
	return plan, err
}

func (t *iniTask) edit(text string) (string, string, error) {
	lines := splitLines(text)
	if len(lines) == 0 {
		lines = []string{"\n"} // Ansible starts a new file with a blank line
	}
	lines[len(lines)-1] = endLine(lines[len(lines)-1])
	start, end, found := t.findSection(lines)
	body, message := slices.Clone(lines[start:end]), "option changed"
	switch {
	case t.State == "absent" && t.Option == "" && found:
		if t.Section != "" {
			start--
		}
		body, message = nil, "section removed"
	case t.State == "absent":
		body = slices.DeleteFunc(body, t.isUnwanted)
	case !found:
		body, message = append([]string{"[" + t.Section + "]\n"}, t.set(nil)...), "section and option added"
	default:
		if body = t.set(body); len(body) > end-start {
			message = "option added"
		}
	}
	if slices.Equal(body, lines[start:end]) {
		return text, "", nil
	}
	return strings.Join(slices.Replace(lines, start, end, body...), ""), message, nil
}

var sectionHeader = regexp.MustCompile(`^\s*\[([^\]]*)\]`)

// findSection returns the bounds of the section's lines, without its header.
func (t *iniTask) findSection(lines []string) (start, end int, found bool) {
	found = t.Section == ""
	for i, line := range lines {
		header := sectionHeader.FindStringSubmatch(line)
		switch {
		case header == nil:
		case found:
			return start, i, true
		case strings.TrimSpace(header[1]) == strings.TrimSpace(t.Section):
			start, found = i+1, true
		}
	}
	if !found {
		start = len(lines)
	}
	return start, len(lines), found
}

// setting is a line that names the option.
type setting struct {
	inactive, hasValue bool
	value              string
}

func (t *iniTask) parse(line string) (s setting, ok bool) {
	rest := strings.TrimLeft(chomp(line), " \t")
	if s.inactive = strings.HasPrefix(rest, "#") || strings.HasPrefix(rest, ";"); s.inactive {
		rest = strings.TrimLeft(rest[1:], " \t")
	}
	rest, ok = strings.CutPrefix(rest, t.Option)
	rest, s.hasValue = strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
	s.value = strings.TrimLeft(rest, " \t")
	return s, ok && t.Option != "" && (s.hasValue || rest == "") && (!s.inactive || t.ModifyInactive)
}

func (t *iniTask) isUnwanted(line string) bool {
	s, ok := t.parse(line)
	return ok && !s.inactive && (t.Exclusive || slices.Contains(t.Values, s.value))
}

// wanted returns the lines that the option should have.
func (t *iniTask) wanted() []string {
	if t.Option == "" {
		return nil
	}
	if len(t.Values) == 0 {
		return []string{t.Option + "\n"}
	}
	equals := " = "
	if t.NoExtraSpaces {
		equals = "="
	}
	var lines []string
	for _, v := range t.Values {
		if line := t.Option + equals + v + "\n"; !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// set keeps the lines that have a wanted value. If exclusive, the option's other lines take the
// values still missing, or go. Any still missing then follow the section's last setting.
func (t *iniTask) set(body []string) []string {
	missing := t.wanted()
	var spare []int
	for i, line := range body {
		have, ok := t.parse(line)
		if !ok {
			continue
		}
		same := slices.IndexFunc(missing, func(line string) bool {
			want, _ := t.parse(line)
			return want.value == have.value && want.hasValue == have.hasValue
		})
		if same < 0 {
			spare = append(spare, i)
			continue
		}
		if !t.IgnoreSpaces || have.inactive {
			body[i] = missing[same]
		}
		missing = slices.Delete(missing, same, same+1)
	}
	for _, i := range spare {
		if t.Exclusive && len(missing) > 0 {
			body[i], missing = missing[0], missing[1:]
		} else if t.Exclusive {
			body[i] = ""
		}
	}
	body = splitLines(strings.Join(body, ""))
	last := pick(each(body, func(line string) bool {
		line = strings.TrimSpace(line)
		return line != "" && line[0] != '#' && line[0] != ';'
	}), false)
	return slices.Insert(body, last+1, missing...)
}
