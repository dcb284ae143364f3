// Package ansiblecfg reads ansible.cfg and the ANSIBLE_* environment variables.
//
// A setting that changes what runs, where, or with what values is honoured or refused. The settings
// come in three groups, so that a command is refused only for one that would have affected it. The
// settings that this package does not name concern Ansible's output, speed or Python, or weaken a
// check.
package ansiblecfg

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/installer/installer/internal/base/problem"
	"github.com/installer/installer/internal/base/textfile"
)

const fileName = "ansible.cfg"

// Config is the environment, and the one file that Ansible would read.
type Config struct {
	// Warnings tell of a file that was ignored.
	Warnings []string

	path    string
	entries map[string]entry // by "section.key"; a section's header is under its name
	// foreign marks another user's file that was found only by being in the working directory.
	foreign bool
}

type entry struct {
	text string
	line int
}

// Read finds and parses the file, if there is one.
func Read() (*Config, error) {
	c := &Config{}
	for _, path := range c.places() {
		info, err := os.Stat(path)
		if err != nil || info.IsDir() {
			continue
		}
		text, err := textfile.Read(path)
		if errors.Is(err, fs.ErrPermission) { // Ansible goes on to the next too
			c.Warnings = append(c.Warnings, err.Error())
			continue
		} else if err != nil {
			return nil, err
		}
		c.path, c.foreign = path, path == fileName && isForeign(info)
		c.entries, err = parse(path, string(text))
		return c, err
	}
	return c, nil
}

func (c *Config) places() []string {
	var places []string
	if named := os.Getenv("ANSIBLE_CONFIG"); named != "" {
		named = resolve(".", named)
		places = append(places, named, filepath.Join(named, fileName))
	}
	if here, err := os.Stat("."); err == nil && here.Mode().Perm()&0o002 == 0 {
		places = append(places, fileName)
	} else if _, err := os.Stat(fileName); err == nil && len(places) == 0 {
		c.Warnings = append(c.Warnings, fileName+" is not read, as anyone may write to this directory; "+
			"if it is yours, set ANSIBLE_CONFIG="+fileName)
	}
	if home, err := os.UserHomeDir(); err == nil {
		places = append(places, filepath.Join(home, ".ansible.cfg"))
	}
	return append(places, "/etc/ansible/ansible.cfg")
}

func isForeign(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	ours := []string{"0", strconv.Itoa(os.Geteuid()), os.Getenv("SUDO_UID")}
	return ok && !slices.Contains(ours, strconv.Itoa(int(stat.Uid)))
}

var (
	comment       = regexp.MustCompile(`^\s*#.*|(^|\s);.*`)
	sectionHeader = regexp.MustCompile(`^\[([^\]]+)\]`)
)

// parse reads the INI dialect of Python's configparser, in which a deeper line continues a value.
func parse(path, text string) (map[string]entry, error) {
	var problems problem.List
	entries := map[string]entry{}
	section, open, openIndent := "", "", 0
	for i, raw := range strings.Split(text, "\n") {
		line := strings.TrimSpace(comment.ReplaceAllString(raw, ""))
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		header, split := sectionHeader.FindStringSubmatch(line), strings.IndexAny(line, "=:")
		switch {
		case line == "":
		case open != "" && indent > openIndent:
			entries[open] = entry{entries[open].text + "\n" + line, entries[open].line}
		case header != nil:
			section, open = strings.ToLower(strings.TrimSpace(header[1])), ""
			entries[section] = entry{line: i + 1}
		case section == "":
			problems.Addf(path, i+1, "this line is in no section; put [defaults] above it")
		case split < 1:
			problems.Addf(path, i+1, "expected [SECTION] or NAME = VALUE")
		default:
			key := strings.ToLower(strings.TrimSpace(line[:split]))
			open, openIndent = section+"."+key, indent
			if first, ok := entries[open]; ok {
				problems.Addf(path, i+1, "%s is already set on line %d; remove one of the two", key, first.line)
			}
			entries[open] = entry{strings.TrimSpace(line[split+1:]), i + 1}
		}
	}
	return entries, problems.Err()
}
