package files

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
	"github.com/installer/installer/tasks/internal/pyregex"
)

type findTask struct {
	Paths         []string `arg:"paths,required" alias:"name,path" help:"The directories to search."`
	Patterns      []string `arg:"patterns" alias:"pattern" help:"Globs, one of which a name must match."`
	Excludes      []string `arg:"excludes" alias:"exclude" help:"Globs that a name must not match."`
	UseRegex      bool     `arg:"use_regex" help:"patterns and excludes are regular expressions, matched from a name's start."`
	FileType      string   `arg:"file_type" choices:"any,directory,file,link" default:"file" help:"The kind of path."`
	Recurse       bool     `arg:"recurse" help:"Search subdirectories."`
	Depth         int      `arg:"depth" help:"With recurse, how many levels."`
	Hidden        bool     `arg:"hidden" help:"Include names that start with a dot."`
	Follow        bool     `arg:"follow" help:"Go into links to directories."`
	Age           string   `arg:"age" help:"At least this old, or if negative at most: a number with s, m, h, d or w."`
	AgeStamp      string   `arg:"age_stamp" choices:"atime,ctime,mtime" default:"mtime" help:"The time that age goes by."`
	Size          string   `arg:"size" help:"At least this large, or if negative at most: a number with b, k, m, g or t."`
	Contains      string   `arg:"contains" help:"A regular expression that matches at the start of a line of the file."`
	ReadWholeFile bool     `arg:"read_whole_file" help:"Search for contains anywhere in the whole text."`
	GetChecksum   bool     `arg:"get_checksum" help:"Return each file's SHA-1."`
}

type findResult struct {
	Files        []description     `json:"files"`
	Matched      int               `json:"matched"`
	Examined     int               `json:"examined"`
	SkippedPaths map[string]string `json:"skipped_paths"`
}

func (t *findTask) Plan(ctx context.Context, host tasks.Host) (tasks.Plan, error) {
	fits, err := t.filter(ctx, host)
	if err == nil {
		err = hostcmd.Paths(ctx, host, hostcmd.Each(t.Paths)...)
	}
	if err != nil {
		return tasks.Plan{}, err
	}
	result := &findResult{Files: []description{}, SkippedPaths: map[string]string{}}
	plan := tasks.Plan{Output: result}
	for _, dir := range t.Paths {
		if dir == "" {
			return plan, errors.New("one of the paths is empty")
		}
		states, unreadable, err := hostfile.Walk(ctx, host, dir, t.walkOptions()...)
		if err != nil {
			return plan, err
		}
		if unreadable != "" {
			result.SkippedPaths[dir] = unreadable
			plan.Warnings = append(plan.Warnings, "skipped "+dir+" or a part of it: "+unreadable)
		}
		result.Examined += len(states)
		states, err = t.named(slices.DeleteFunc(states, func(s hostfile.State) bool { return !fits(s) }))
		if err != nil {
			return plan, err
		}
		if err := t.collect(ctx, host, states, result); err != nil {
			return plan, err
		}
	}
	result.Matched = len(result.Files)
	return plan, nil
}

func (t *findTask) walkOptions() []string {
	var options []string
	if !t.Recurse {
		options = []string{"-maxdepth", "1"}
	} else if t.Depth > 0 {
		options = []string{"-maxdepth", strconv.Itoa(t.Depth)}
	}
	if t.Follow {
		options = append(options, "-follow")
	}
	return options
}

var (
	quantity  = regexp.MustCompile(`^(-?\d{1,15})([a-z]?)$`)
	ageUnits  = map[string]int64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
	sizeUnits = map[string]int64{"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
)

// parseBound returns a test for "at least" or, for a negative text, "at most".
func parseBound(name, text string, units map[string]int64) (func(int64) bool, error) {
	if text == "" {
		return func(int64) bool { return true }, nil
	}
	parts := quantity.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || units[parts[2]] == 0 {
		return nil, fmt.Errorf("%s %q is not a whole number with a known unit", name, text)
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	bound := number * float64(units[parts[2]])
	return func(n int64) bool { return bound >= 0 && float64(n) >= bound || bound < 0 && float64(n) <= -bound }, err
}

// filter returns the test for everything but patterns and content.
func (t *findTask) filter(ctx context.Context, host tasks.Host) (func(hostfile.State) bool, error) {
	oldEnough, ageErr := parseBound("age", t.Age, ageUnits)
	largeEnough, sizeErr := parseBound("size", t.Size, sizeUnits)
	if err := errors.Join(ageErr, sizeErr); err != nil {
		return nil, err
	}
	var now int64
	if t.Age != "" {
		output, err := hostcmd.Check(ctx, host.Probe, "reading the clock", hostcmd.Args("date", "+%s"))
		if err != nil {
			return nil, err
		}
		if _, err := fmt.Sscan(output, &now); err != nil {
			return nil, fmt.Errorf("reading the clock: date gave %q", output)
		}
	}
	return func(s hostfile.State) bool {
		stamp := map[string]int64{"atime": s.Atime, "ctime": s.Ctime, "mtime": s.Mtime}[t.AgeStamp]
		return (t.Hidden || !strings.HasPrefix(path.Base(s.Path), ".")) &&
			(t.FileType == "any" || t.FileType == string(s.Kind)) &&
			oldEnough(now-stamp) && (s.Kind != hostfile.Regular || largeEnough(s.Size))
	}, nil
}

// named keeps the paths that patterns and excludes allow.
func (t *findTask) named(states []hostfile.State) ([]hostfile.State, error) {
	names := make([]string, len(states))
	for i, state := range states {
		names[i] = path.Base(state.Path)
	}
	included, includeErr := t.matchAny(t.Patterns, names)
	excluded, excludeErr := t.matchAny(t.Excludes, names)
	var kept []hostfile.State
	for i, state := range states {
		if (len(t.Patterns) == 0 || included[i]) && !excluded[i] {
			kept = append(kept, state)
		}
	}
	return kept, errors.Join(includeErr, excludeErr)
}

func (t *findTask) matchAny(patterns, names []string) ([]bool, error) {
	matched := make([]bool, len(names))
	for _, pattern := range patterns {
		if t.UseRegex {
			pattern = fromStart(pattern)
		} else {
			pattern = hostfile.GlobPattern(pattern)
		}
		matches, err := pyregex.SearchEach(pattern, names)
		if err != nil {
			return matched, err
		}
		for i, match := range matches {
			matched[i] = matched[i] || match
		}
	}
	return matched, nil
}

func fromStart(pattern string) string { return `\A(?:` + pattern + `)` }

// collect adds the files whose content fits to the result.
func (t *findTask) collect(ctx context.Context, host tasks.Host, states []hostfile.State, result *findResult) error {
	var regular []string
	first := len(result.Files)
	for _, state := range states {
		if t.Contains != "" && t.FileType == "file" {
			if found, err := t.contains(ctx, host, state.Path); err != nil {
				return err
			} else if !found {
				continue
			}
		}
		result.Files = append(result.Files, describe(state.Path, state.Stat))
		if t.GetChecksum && state.Kind == hostfile.Regular {
			regular = append(regular, state.Path)
		}
	}
	sums, err := hostfile.Digests(ctx, host, "sha1", regular...)
	for i := first; len(sums) > 0; i++ {
		if result.Files[i].IsReg {
			result.Files[i].Checksum, sums = sums[0], sums[1:]
		}
	}
	return err
}

func (t *findTask) contains(ctx context.Context, host tasks.Host, name string) (bool, error) {
	text, err := hostfile.ReadText(ctx, host, name)
	if err != nil {
		return false, err
	}
	if t.ReadWholeFile {
		return pyregex.Search(t.Contains, text)
	}
	matches, err := pyregex.SearchEach(fromStart(t.Contains), slices.Collect(strings.Lines(text)))
	return slices.Contains(matches, true), err
}
