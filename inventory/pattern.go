package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/base/textfile"
)

var (
	// colonTerm is a term of a pattern that has no commas. A colon in brackets is a subscript's.
	colonTerm = regexp.MustCompile(`(?:[^\s:\[\]]|\[[^\]]*\])+`)
	subscript = regexp.MustCompile(`^(.+)\[(?:(-?[0-9]+)|([0-9]*):([0-9]*)|([0-9]+)-([0-9]*))\]$`)
	globPart  = regexp.MustCompile(`(?s)\[!?\]?[^\]]*\]|.`)
)

// Match returns the hosts that an Ansible host pattern selects, in Ansible's order. A term "@FILE"
// stands for the terms in that file. Selecting no host is not an error, but an empty pattern is.
func (inv *Inventory) Match(pattern string) ([]*Host, error) {
	terms, err := inv.terms(pattern)
	if err != nil {
		return nil, err
	}
	var selected []*Host
	var filters []string
	for _, term := range terms {
		if term[0] == '!' || term[0] == '&' {
			filters = append(filters, term)
			continue
		}
		hosts, _, err := inv.matchTerm(term)
		if err != nil {
			return nil, err
		}
		selected = append(selected, hosts...)
	}
	if len(filters) > 0 && len(filters) == len(terms) {
		selected = inv.Hosts()
	}
	selected = distinct(selected)
	for _, term := range filters {
		hosts, _, err := inv.matchTerm(term[1:])
		if err != nil {
			return nil, err
		}
		matched := make(map[*Host]bool, len(hosts))
		for _, h := range hosts {
			matched[h] = true
		}
		selected = slices.DeleteFunc(selected, func(h *Host) bool { return matched[h] == (term[0] == '!') })
	}
	return selected, nil
}

// Unmatched returns a warning for each term of a pattern that names no host and no group. Match
// passes over such a term, so a misspelt "!name" excludes nothing.
func (inv *Inventory) Unmatched(pattern string) []string {
	terms, _ := inv.terms(pattern) // Match reports the error
	known := inv.Groups()
	for _, h := range inv.listed {
		known = append(known, h.name)
	}
	var warnings []string
	for _, term := range terms {
		if term[0] == '!' || term[0] == '&' {
			term = term[1:]
		}
		alwaysExists := term == "localhost" || term == "127.0.0.1"
		if _, found, err := inv.matchTerm(term); found || err != nil || alwaysExists {
			continue
		}
		advice := ""
		if len(inv.split(term)) > 1 {
			advice = "; separate all the terms with commas, or all with colons"
		} else if len(warnings) < maxSuggestions {
			advice = base.DidYouMean(term, known)
		}
		warnings = append(warnings, fmt.Sprintf("%q matches no host or group%s", term, advice))
	}
	return warnings
}

func (inv *Inventory) terms(pattern string) ([]string, error) {
	written := inv.split(pattern)
	if len(written) == 0 {
		return nil, errors.New(`the host pattern is empty; name a host or a group, or "all"`)
	}
	var terms []string
	for _, term := range written {
		path, isFile := strings.CutPrefix(term, "@")
		if !isFile {
			terms = append(terms, term)
			continue
		}
		text, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("reading the hosts of %s: %w", term, err)
		}
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				terms = append(terms, line)
			}
		}
	}
	return terms, nil
}

// split cuts a pattern at its commas or, if it has none, at its colons and spaces.
func (inv *Inventory) split(pattern string) []string {
	pattern = strings.TrimSpace(pattern)
	name := strings.TrimLeft(pattern, "!&")
	switch {
	case strings.Contains(pattern, ","):
		terms := strings.Split(pattern, ",")
		for i, term := range terms {
			terms[i] = strings.TrimSpace(term)
		}
		return slices.DeleteFunc(terms, func(term string) bool { return term == "" })
	case inv.hosts[name] != nil, inv.groups[name] != nil, isIPv6(name):
		return []string{pattern}
	case strings.Count(pattern, "[") != strings.Count(pattern, "]"):
		return []string{pattern} // dropping the bracket would select all of "workers[0"
	}
	return colonTerm.FindAllString(pattern, -1)
}

// matchTerm also reports whether the term names anything, be it an empty group.
func (inv *Inventory) matchTerm(term string) (hosts []*Host, found bool, err error) {
	if h := inv.hosts[term]; h != nil {
		return []*Host{h}, true, nil
	}
	if term == "" {
		return nil, false, errors.New(`in a host pattern, "!" and "&" need a name right after them`)
	}
	parts := subscript.FindStringSubmatch(term)
	if parts == nil || term[0] == '~' {
		return inv.matchNames(term)
	}
	if hosts, found, err = inv.matchNames(parts[1]); len(hosts) == 0 {
		return nil, found, err
	}
	if parts[2] == "" {
		from, to := bound(parts[3]+parts[5], 0), bound(parts[4]+parts[6], len(hosts))
		end := min(to, len(hosts)-1) + 1
		return hosts[min(from, end):end], true, nil
	}
	index := bound(parts[2], 0)
	if index < 0 {
		index += len(hosts)
	}
	if index < 0 || index >= len(hosts) {
		return nil, true, fmt.Errorf("%q is out of range: the hosts of %q are numbered 0 to %d",
			term, parts[1], len(hosts)-1)
	}
	return hosts[index : index+1], true, nil
}

func bound(digits string, absent int) int {
	if digits == "" {
		return absent
	}
	n, _ := strconv.Atoi(digits) // out of range gives the nearest int
	return n
}

// matchNames selects by a name, a glob or a ~regular expression.
func (inv *Inventory) matchNames(term string) (hosts []*Host, found bool, err error) {
	if term[0] != '~' && !strings.ContainsAny(term, "*?[") {
		if h := inv.hosts[term]; h != nil && inv.groups[term] == nil {
			return []*Host{h}, true, nil
		}
		return inv.GroupHosts(term), inv.groups[term] != nil, nil
	}
	expression, err := compileTerm(term)
	if err != nil {
		return nil, false, fmt.Errorf("bad host pattern %q: %w", term, err)
	}
	for _, g := range inv.groupOrder {
		if expression.MatchString(g.name) {
			hosts, found = append(hosts, g.allHosts()...), true
		}
	}
	for _, h := range inv.listed {
		if expression.MatchString(h.name) {
			hosts, found = append(hosts, h), true
		}
	}
	return distinct(hosts), found, nil
}

func compileTerm(term string) (*regexp.Regexp, error) {
	if expression, ok := strings.CutPrefix(term, "~"); ok {
		if _, err := regexp.Compile(expression); err != nil {
			return nil, err
		}
		return regexp.Compile("^(?:" + expression + ")")
	}
	return regexp.Compile("^" + globPart.ReplaceAllStringFunc(term, globToRegexp) + "$")
}

func globToRegexp(part string) string {
	switch {
	case part == "*":
		return ".*"
	case part == "?":
		return "."
	case part[0] != '[' || len(part) < 3:
		return regexp.QuoteMeta(part)
	}
	if members, negated := strings.CutPrefix(part[1:len(part)-1], "!"); negated {
		return "[^" + regexp.QuoteMeta(members) + "]"
	}
	return "[" + regexp.QuoteMeta(part[1:len(part)-1]) + "]"
}
